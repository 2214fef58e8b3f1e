"""Mandelbrot task farm.

Rank 0 hands out tiles and takes answers from ANY_SOURCE, with a timeout. The tiles come back by rendezvous.
"""

import argparse
import time

import numpy as np
from numpy.typing import NDArray

import tagwire

SIDE, DEPTH, TILES_ACROSS = 96, 40, 12
TASK, TILE = 1, 2

parser = argparse.ArgumentParser()
parser.add_argument("--seconds", type=float, default=30)
seconds = parser.parse_args().seconds

comm = tagwire.world()


def render(number: int) -> NDArray[np.int64]:
    """For each point of a tile, the steps that it takes to escape."""
    row, column = divmod(number % TILES_ACROSS**2, TILES_ACROSS)
    across = np.linspace(0, 1, SIDE, endpoint=False)
    c = ((column + across) + 1j * (row + across[:, None])) * 2.6 / TILES_ACROSS - (2.0 + 1.3j)
    z, steps = np.zeros_like(c), np.zeros(c.shape, np.int64)
    for _ in range(DEPTH):
        near = abs(z) < 2
        z[near] = z[near] ** 2 + c[near]
        steps += near
    return steps


def work() -> None:
    while (number := comm.recv(0, TASK).data) is not None:
        tile = render(number)
        time.sleep(0.04 + 0.005 * tile.mean())  # As if each step were hard work.
        comm.send(tile, 0, TILE)


def lead() -> None:
    deadline = time.monotonic() + seconds
    for rank in range(1, comm.size):
        comm.send(rank - 1, rank, TASK)
    given, done, inside = comm.size - 1, 0, 0
    while done < given:
        try:
            answer = comm.recv(tagwire.ANY_SOURCE, TILE, timeout=0.03)
        except tagwire.Timeout:
            continue
        done += 1
        inside += int((answer.data == DEPTH).sum())
        more = time.monotonic() < deadline
        comm.send(given if more else None, answer.source, TASK)
        given += more
        if done % 48 == 0:
            print(f"tile {done:5} came from rank {answer.source}")
    print(f"{done} tiles, with {inside:,} points inside the set")


if comm.size < 2:
    raise SystemExit("a task farm needs at least 2 ranks")
if comm.rank == 0:
    lead()
else:
    work()
