"""The collectives on objects. A reduction's `op` may be any function of two objects."""

from collections.abc import Callable, Iterable
from typing import Any

from tagwire._collectives import folds, objects
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi._comm import plans
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._data.op import SUM, Op
from tagwire.mpi._data.pickling import pickle

Function = Callable[[Any, Any], Any]


@uninterrupted
class ObjectCollectives(CommBase):
    def barrier(self) -> None:
        """Returns once every rank has called it."""
        plans.run(self._live_(), plans.barrier(self._live_()), "barrier")

    def bcast(self, obj: Any, root: int = 0) -> Any:
        """Returns `root`'s object on every rank."""
        comm = self._live_()
        return comm.run(objects.bcast(comm.core, obj, comm.root(root), pickle._codec), "bcast")

    def gather(self, sendobj: Any, root: int = 0) -> list[Any] | None:
        """Returns a list of every rank's object at `root`, and None elsewhere."""
        comm = self._live_()
        gathered: list[Any] | None = comm.run(
            objects.gather(comm.core, sendobj, comm.root(root), pickle._codec), "gather"
        )
        return gathered

    def scatter(self, sendobj: Iterable[Any] | None, root: int = 0) -> Any:
        """Returns this rank's item of `root`'s sequence."""
        comm = self._live_()
        root = comm.root(root)
        outgoing = self._one_each_(sendobj) if root == comm.core.rank else None
        return comm.run(objects.scatter(comm.core, outgoing, root, pickle._codec), "scatter")

    def allgather(self, sendobj: Any) -> list[Any]:
        """Returns a list of every rank's object."""
        comm = self._live_()
        gathered: list[Any] = comm.run(objects.allgather(comm.core, sendobj, pickle._codec), "allgather")
        return gathered

    def alltoall(self, sendobj: Iterable[Any] | None) -> list[Any]:
        """Sends item `r` of `sendobj` to rank `r`, and returns a list with an item from each rank."""
        comm = self._live_()
        gathered: list[Any] = comm.run(objects.alltoall(comm.core, self._one_each_(sendobj), pickle._codec), "alltoall")
        return gathered

    def reduce(self, sendobj: Any, op: Function = SUM, root: int = 0) -> Any:
        """Returns all ranks' objects combined with `op` at `root`, and None elsewhere."""
        comm = self._live_()
        function, root = _function(op), comm.root(root)
        return comm.run(folds.reduce(comm.core, sendobj, function, root, pickle._codec), "reduce", function)

    def allreduce(self, sendobj: Any, op: Function = SUM) -> Any:
        """Returns all ranks' objects combined with `op`."""
        comm = self._live_()
        function = _function(op)
        return comm.run(folds.allreduce(comm.core, sendobj, function, pickle._codec), "allreduce", function)

    def scan(self, sendobj: Any, op: Function = SUM) -> Any:
        """Returns the objects of the ranks up to and including this one, combined with `op`."""
        comm = self._live_()
        function = _function(op)
        return comm.run(folds.scan(comm.core, sendobj, function, pickle._codec), "scan", function)

    def exscan(self, sendobj: Any, op: Function = SUM) -> Any:
        """None on rank 0."""
        comm = self._live_()
        function = _function(op)
        return comm.run(folds.exscan(comm.core, sendobj, function, pickle._codec), "exscan", function)

    def _one_each_(self, sendobj: Iterable[Any] | None) -> Iterable[Any]:
        return [None] * self.Get_size() if sendobj is None else sendobj


def _function(op: Function) -> Function:
    return op._live_().on_objects if isinstance(op, Op) else op
