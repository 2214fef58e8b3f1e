"""The collectives on objects. A reduction's `op` may be any function of two objects."""

from collections.abc import Callable, Iterable
from typing import Any

from tagwire._collectives import folds, objects
from tagwire._ops import inter_objects
from tagwire.mpi._comm import plans, state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data import op as operations
from tagwire.mpi._data.op import SUM, Op
from tagwire.mpi._data.pickling import pickle

CODEC = pickle._codec
Function = Callable[[Any, Any], Any]


class ObjectCollectives(CommBase):
    def barrier(self) -> None:
        """Returns once every rank has called it."""
        comm = state.live(self)
        comm.run(plans.barrier(comm), "barrier")

    def bcast(self, obj: Any, root: int = 0) -> Any:
        """Returns `root`'s object on every rank."""
        comm = state.live(self)
        bcast = inter_objects.bcast if comm.is_inter else objects.bcast
        return comm.run(bcast(comm.core, obj, comm.root(root), CODEC), "bcast")

    def gather(self, sendobj: Any, root: int = 0) -> list[Any] | None:
        """Returns a list of every rank's object at `root`, and None elsewhere."""
        comm = state.live(self)
        gather = inter_objects.gather if comm.is_inter else objects.gather
        gathered: list[Any] | None = comm.run(gather(comm.core, sendobj, comm.root(root), CODEC), "gather")
        return gathered

    def scatter(self, sendobj: Iterable[Any] | None, root: int = 0) -> Any:
        """Returns this rank's item of `root`'s sequence."""
        comm = state.live(self)
        root = comm.root(root)
        outgoing = _one_each(comm, sendobj) if root == comm.core.rank else None
        scatter = inter_objects.scatter if comm.is_inter else objects.scatter
        return comm.run(scatter(comm.core, outgoing, root, CODEC), "scatter")

    def allgather(self, sendobj: Any) -> list[Any]:
        """Returns a list of every rank's object."""
        comm = state.live(self)
        allgather = inter_objects.allgather if comm.is_inter else objects.allgather
        gathered: list[Any] = comm.run(allgather(comm.core, sendobj, CODEC), "allgather")
        return gathered

    def alltoall(self, sendobj: Iterable[Any] | None) -> list[Any]:
        """Sends item `r` of `sendobj` to rank `r`, and returns a list with an item from each rank."""
        comm = state.live(self)
        alltoall = inter_objects.alltoall if comm.is_inter else objects.alltoall
        gathered: list[Any] = comm.run(alltoall(comm.core, _one_each(comm, sendobj), CODEC), "alltoall")
        return gathered

    def reduce(self, sendobj: Any, op: Function = SUM, root: int = 0) -> Any:
        """Returns all ranks' objects combined with `op` at `root`, and None elsewhere."""
        comm = state.live(self)
        function, root = _function(op), comm.root(root)
        reduce = inter_objects.reduce if comm.is_inter else folds.reduce
        return comm.run(reduce(comm.core, sendobj, function, root, CODEC), "reduce", function)

    def allreduce(self, sendobj: Any, op: Function = SUM) -> Any:
        """Returns all ranks' objects combined with `op`."""
        comm = state.live(self)
        function = _function(op)
        allreduce = inter_objects.allreduce if comm.is_inter else folds.allreduce
        return comm.run(allreduce(comm.core, sendobj, function, CODEC), "allreduce", function)

    def scan(self, sendobj: Any, op: Function = SUM) -> Any:
        """Returns the objects of the ranks up to and including this one, combined with `op`."""
        comm = state.live(self)
        comm.require_intra("a scan")
        function = _function(op)
        return comm.run(folds.scan(comm.core, sendobj, function, CODEC), "scan", function)

    def exscan(self, sendobj: Any, op: Function = SUM) -> Any:
        """None on rank 0."""
        comm = state.live(self)
        comm.require_intra("a scan")
        function = _function(op)
        return comm.run(folds.exscan(comm.core, sendobj, function, CODEC), "exscan", function)


def _one_each(comm: CommState, sendobj: Iterable[Any] | None) -> Iterable[Any]:
    return [None] * comm.peer_count if sendobj is None else sendobj


def _function(op: Function) -> Function:
    return operations.live(op).on_objects if isinstance(op, Op) else op
