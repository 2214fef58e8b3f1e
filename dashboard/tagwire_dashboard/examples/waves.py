"""Waves on a pond.

Neighbours swap the edges of their strips in small eager messages, and rank 0 gathers large snapshots.
"""

import argparse
import math
import time

import numpy as np

import tagwire

ROWS, COLUMNS = 48, 512
UP, DOWN, SNAPSHOT = 1, 2, 3

parser = argparse.ArgumentParser()
parser.add_argument("--seconds", type=float, default=30)
seconds = parser.parse_args().seconds

comm = tagwire.world()
above, below = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
height = np.zeros((ROWS + 2, COLUMNS))  # The first and last rows are the neighbours'.
speed = np.zeros((ROWS, COLUMNS))
rain = np.random.default_rng(comm.rank)


def step() -> None:
    requests = [
        comm.irecv_into(height[0], above, DOWN),
        comm.irecv_into(height[-1], below, UP),
        comm.isend_buffer(height[1], above, UP),
        comm.isend_buffer(height[-2], below, DOWN),
    ]
    tagwire.wait_all(requests, timeout=60)
    mine = height[1:-1]
    pull = height[:-2] + height[2:] + np.roll(mine, 1, axis=1) + np.roll(mine, -1, axis=1) - 4 * mine
    speed[:] = 0.995 * (speed + 0.2 * pull)
    mine += speed


def highest_wave() -> float:
    """Rank 0 gets the answer."""
    if comm.rank != 0:
        comm.send(height[1:-1], 0, SNAPSHOT)
        return math.nan
    strips = [height[1:-1], *(comm.recv(source, SNAPSHOT).data for source in range(1, comm.size))]
    return float(np.vstack(strips).max())


start = time.monotonic()
frames = steps = 0
while (elapsed := comm.bcast(time.monotonic() - start)) < seconds:
    height[rain.integers(1, ROWS + 1), rain.integers(COLUMNS)] += 1  # A raindrop.
    for _ in range(round(5 + 3 * math.sin(elapsed / 3))):  # Gusts come and go.
        step()
        steps += 1
    highest = highest_wave()
    frames += 1
    if comm.rank == 0 and frames % 10 == 1:
        print(f"{elapsed:5.1f} s  step {steps:5}  highest wave {highest:.3f}")
    time.sleep(0.1)

if comm.rank == 0:
    print(f"{steps} steps on a pond of {comm.size * ROWS} x {COLUMNS}")
