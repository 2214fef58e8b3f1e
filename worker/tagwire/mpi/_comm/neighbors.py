"""Collectives among the neighbours in a topology."""

from collections.abc import Iterable
from typing import Any

from tagwire._collectives import objects
from tagwire._datatypes.arguments import exactly
from tagwire._datatypes.specs import BufSpec
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi._comm import neighbor_plans
from tagwire.mpi._comm.blocking import BlockingCollectives, run
from tagwire.mpi._comm.nonblocking import NonblockingCollectives
from tagwire.mpi._comm.persistent import PersistentCollectives
from tagwire.mpi._data.pickling import pickle
from tagwire.mpi._info import INFO_NULL, Info
from tagwire.mpi._requests.request import Prequest, Request


@uninterrupted
class NeighborCollectives(BlockingCollectives, NonblockingCollectives, PersistentCollectives):
    def neighbor_allgather(self, sendobj: Any) -> list[Any]:
        """An object from each incoming edge, and None where the neighbour is PROC_NULL."""
        return self._exchange_objects_([sendobj] * len(self._live_().topology.destinations), "neighbor_allgather")

    def neighbor_alltoall(self, sendobj: Iterable[Any] | None) -> list[Any]:
        """Sends one object to each neighbour, and returns a list with one from each."""
        edges = len(self._live_().topology.destinations)
        outgoing = [None] * edges if sendobj is None else exactly(edges, sendobj)
        return self._exchange_objects_(outgoing, "neighbor_alltoall")

    def _exchange_objects_(self, outgoing: list[Any], call: str) -> list[Any]:
        comm = self._live_()
        sends = comm.topology.addressed(outgoing)
        return list(comm.run(objects.neighbor_exchange(comm.core, sends, comm.topology.sources, pickle._codec), call))

    def Neighbor_allgather(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Sends `sendbuf` to every neighbour, and gathers a block from each."""
        run(self, "Neighbor_allgather", neighbor_plans.allgather, (sendbuf, recvbuf))

    def Neighbor_allgatherv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Like `Neighbor_allgather`, with a count and a displacement for each neighbour."""
        run(self, "Neighbor_allgatherv", neighbor_plans.allgatherv, (sendbuf, recvbuf))

    def Neighbor_alltoall(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Sends each neighbour its own block, and gathers a block from each."""
        run(self, "Neighbor_alltoall", neighbor_plans.alltoall, (sendbuf, recvbuf))

    def Neighbor_alltoallv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Like `Neighbor_alltoall`, with a count and a displacement for each neighbour."""
        run(self, "Neighbor_alltoallv", neighbor_plans.alltoallv, (sendbuf, recvbuf))

    def Neighbor_alltoallw(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Like `Neighbor_alltoallv`, with a datatype for each neighbour and displacements in bytes."""
        run(self, "Neighbor_alltoallw", neighbor_plans.alltoallw, (sendbuf, recvbuf))

    def Ineighbor_allgather(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Neighbor_allgather`, and returns its request."""
        return self._start_(neighbor_plans.allgather, sendbuf, recvbuf)

    def Ineighbor_allgatherv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Neighbor_allgatherv`, and returns its request."""
        return self._start_(neighbor_plans.allgatherv, sendbuf, recvbuf)

    def Ineighbor_alltoall(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Neighbor_alltoall`, and returns its request."""
        return self._start_(neighbor_plans.alltoall, sendbuf, recvbuf)

    def Ineighbor_alltoallv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Neighbor_alltoallv`, and returns its request."""
        return self._start_(neighbor_plans.alltoallv, sendbuf, recvbuf)

    def Ineighbor_alltoallw(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Neighbor_alltoallw`, and returns its request."""
        return self._start_(neighbor_plans.alltoallw, sendbuf, recvbuf)

    def Neighbor_allgather_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Neighbor_allgather` each time it is started."""
        return self._prepare_(neighbor_plans.allgather, sendbuf, recvbuf)

    def Neighbor_allgatherv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Neighbor_allgatherv` each time it is started."""
        return self._prepare_(neighbor_plans.allgatherv, sendbuf, recvbuf)

    def Neighbor_alltoall_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Neighbor_alltoall` each time it is started."""
        return self._prepare_(neighbor_plans.alltoall, sendbuf, recvbuf)

    def Neighbor_alltoallv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Neighbor_alltoallv` each time it is started."""
        return self._prepare_(neighbor_plans.alltoallv, sendbuf, recvbuf)

    def Neighbor_alltoallw_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Neighbor_alltoallw` each time it is started."""
        return self._prepare_(neighbor_plans.alltoallw, sendbuf, recvbuf)
