"""A deadlock, on purpose.

The ranks pass blocks around a ring until one uses the wrong tag. See how tagwire explains it.
"""

import argparse
import itertools
import math
import time

import numpy as np

import tagwire

BLOCK, BATON, TYPO = 1, 7, 8

parser = argparse.ArgumentParser()
parser.add_argument("--seconds", type=float, default=5, help="how long all goes well")
seconds = parser.parse_args().seconds

comm = tagwire.world()
following, preceding = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size

start = time.monotonic()
for lap in itertools.count(1):
    blocks = [np.ones(1500 * (1 + comm.rank % 4) * size) for size in range(1, round(6 + 3 * math.sin(lap / 12)))]
    sends = [comm.isend(block, following, BLOCK) for block in blocks]
    time.sleep(0.08)
    total = sum(comm.recv(preceding, BLOCK, timeout=60).data.sum() for _ in blocks)
    tagwire.wait_all(sends)
    if lap % 10 == 1 and comm.rank == lap // 10 % comm.size:
        print(f"lap {lap:4}: rank {comm.rank} added up {total:,.0f} numbers")

    if comm.rank == 0:
        tag = BATON if time.monotonic() - start < seconds else TYPO
        if tag == TYPO:
            print(f"lap {lap:4}: rank 0 passes the baton with tag {TYPO}, not {BATON}")
        comm.send(lap, following, tag)
        comm.recv(preceding, BATON)
    else:
        baton = comm.recv(preceding, BATON)
        comm.send(baton.data, following, BATON)
