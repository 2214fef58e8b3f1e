"""What the programs about windows share."""

from contextlib import contextmanager
from functools import partial

import numpy as np
from mpi4py import MPI
from recording import case

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
right, left = (rank + 1) % size, (rank - 1) % size


def ints(*values):
    return np.array(values, "i")


def numbered(count=8, dtype="i"):
    return (100 * rank + np.arange(count)).astype(dtype)


class Exposed:
    """A window that holds a copy of `values`, with displacements that count items whatever its flavor."""

    def __init__(self, flavor, values, comm=world):
        self.comm, self.starts, self.scale = comm, [0] * comm.size, 1
        if flavor == "created":
            self.cells = values.copy()
            self.win = MPI.Win.Create(self.cells.view("B"), values.itemsize, comm=comm)
        elif flavor == "dynamic":
            self.cells, self.win = values.copy(), MPI.Win.Create_dynamic(comm=comm)
            self.win.Attach(self.cells.view("B"))
            self.starts, self.scale = comm.allgather(self.cells.ctypes.data), values.itemsize
        else:
            make = MPI.Win.Allocate if flavor == "allocated" else MPI.Win.Allocate_shared
            self.win = make(values.nbytes, values.itemsize, comm=comm)
            self.cells = np.frombuffer(self.win.tomemory(), values.dtype)
            with self.lock(comm.rank):
                self.cells[:] = values
        comm.Barrier()

    def at(self, target, index):
        return self.starts[target] + index * self.scale

    @contextmanager
    def lock(self, target, *how):
        self.win.Lock(target, *how)
        try:
            yield self.win
        finally:
            self.win.Unlock(target)

    def contents(self):
        """This rank's memory, once all ranks have finished their accesses."""
        self.comm.Barrier()
        with self.lock(self.comm.rank, MPI.LOCK_SHARED):
            values = self.cells.copy()
        self.comm.Barrier()
        return values

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.comm.Barrier()
        if self.win.flavor == MPI.WIN_FLAVOR_DYNAMIC:
            self.win.Detach(self.cells.view("B"))
        self.win.Free()


def each_flavor(function):
    """A case for each flavor that can span workers. The function is given what makes an `Exposed` from values."""
    for flavor in ("created", "allocated", "dynamic"):
        run = partial(function, partial(Exposed, flavor))
        run.__name__ = f"{function.__name__}_{flavor}"
        case(run)


@contextmanager
def freeing(handle):
    try:
        yield handle
    finally:
        handle.Free()


def host():
    """Its size depends on how the job is laid out, so what is recorded must not."""
    return freeing(world.Split_type(MPI.COMM_TYPE_SHARED))


def group_of(*ranks):
    with freeing(world.group) as everyone:
        return freeing(everyone.Incl(sorted(set(ranks))))
