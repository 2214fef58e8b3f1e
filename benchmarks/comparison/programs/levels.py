"""The collectives that have a form with two levels, for a job on several workers: levels.py [BYTES...]"""

import sys

import numpy as np
from mpi4py import MPI
from timing import report, seconds_each

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size


def measure(name, nbytes, send, recv):
    call = getattr(comm, name)

    def repeat(count):
        for _ in range(count):
            call(send, recv)
        comm.Barrier()  # A root that only sends would otherwise be timed alone.

    report(rank, f"{size} ranks", f"{name}, {nbytes}", seconds_each(repeat, lambda own: comm.allreduce(own, MPI.MAX)))


for nbytes in map(int, sys.argv[1:] or (8, 4096, 128 << 10)):
    items = nbytes // 8
    one, each = np.full(items, rank + 1.0), np.full((size, items), rank + 1.0)
    own, blocks, column = np.zeros(items), np.zeros((size, items)), np.arange(1, size + 1)[:, None]
    measure("Gather", nbytes, one, blocks)
    assert rank or (blocks == column).all()
    measure("Scatter", nbytes, blocks, own)
    assert (own == rank + 1).all()
    measure("Alltoall", nbytes, each, blocks)
    assert (blocks == column).all()
    measure("Scan", nbytes, one, own)
    assert (own == column[: rank + 1].sum()).all()
    measure("Reduce_scatter_block", nbytes, each, own)
    assert (own == column.sum()).all()
