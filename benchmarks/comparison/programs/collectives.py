"""Collectives back to back on the world, and then the memory that the ranks hold."""

from pathlib import Path

import numpy as np
from mpi4py import MPI
from timing import report, seconds_each

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size


def slowest(seconds):
    largest = np.empty(1)
    comm.Allreduce(np.array([seconds]), largest, MPI.MAX)
    return float(largest[0])


def measure(case, call, *arguments):
    def repeat(count):
        for _ in range(count):
            call(*arguments)

    report(rank, case, size, seconds_each(repeat, slowest))


def allreduce(case, items):
    total = np.zeros(items)
    measure(case, comm.Allreduce, np.full(items, rank + 1.0), total)
    assert (total == size * (size + 1) / 2).all()


def mebibytes(file, field):
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


measure("barrier", comm.Barrier)
allreduce("allreduce 8 B", 1)
measure("object allreduce", comm.allreduce, 1.5)
assert comm.allreduce(1.5) == 1.5 * size
allreduce("allreduce 1 MiB", 1 << 17)

data = np.full(1 << 17, rank + 1.0)
measure("bcast 1 MiB", comm.Bcast, data)
assert (data == 1).all()

blocks = np.zeros((size, 128))
measure("alltoall 1 KiB", comm.Alltoall, np.full((size, 128), float(rank)), blocks)
assert (blocks == np.arange(size)[:, None]).all()

peak, proportional = mebibytes("status", "VmHWM:"), mebibytes("smaps_rollup", "Pss:")
report(rank, "resident", size, slowest(peak))
report(rank, "proportional", size, slowest(proportional))
