"""A slow rank, on purpose.

One rank of a ring has more to do, so all the others wait. See how a profile finds its line.
"""

import argparse
import time

import numpy as np

import tagwire

STEP_SECONDS = 0.05

parser = argparse.ArgumentParser()
parser.add_argument("--seconds", type=float, default=15, help="about how long it runs")
steps = max(1, round(parser.parse_args().seconds / STEP_SECONDS))

comm = tagwire.world()
following, preceding = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size

edge = np.ones(2000)
for _ in range(steps):
    time.sleep(0.25 * STEP_SECONDS)  # Every rank's share of the work.
    if comm.rank == comm.size // 2:
        time.sleep(0.75 * STEP_SECONDS)  # What only this rank does.
    edge = comm.sendrecv(edge, following, preceding).data

total = comm.allreduce(edge.sum())
if comm.rank == 0:
    print(f"after {steps} steps, the edges add up to {total:,.0f}")
