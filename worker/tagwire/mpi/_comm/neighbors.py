"""Collectives among the neighbours in a topology."""

from collections.abc import Iterable
from typing import Any

from tagwire._collectives import objects
from tagwire._datatypes import arguments
from tagwire._datatypes.specs import BufSpec
from tagwire.mpi._comm import plans, state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data.pickling import pickle
from tagwire.mpi._info import INFO_NULL, Info
from tagwire.mpi._requests import request
from tagwire.mpi._requests.request import Prequest, Request

CODEC = pickle._codec


class NeighborCollectives(CommBase):
    def neighbor_allgather(self, sendobj: Any) -> list[Any]:
        """An object from each incoming edge, and None where the neighbour is PROC_NULL."""
        comm = state.live(self)
        return _exchange(comm, [sendobj] * len(comm.topology.destinations), "neighbor_allgather")

    def neighbor_alltoall(self, sendobj: Iterable[Any] | None) -> list[Any]:
        """Sends one object to each neighbour, and returns a list with one from each."""
        comm = state.live(self)
        edges = len(comm.topology.destinations)
        outgoing = [None] * edges if sendobj is None else arguments.exactly(edges, sendobj)
        return _exchange(comm, outgoing, "neighbor_alltoall")

    def Neighbor_allgather(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Sends `sendbuf` to every neighbour, and gathers a block from each."""
        comm = state.live(self)
        comm.run(plans.neighbor_allgather(comm, sendbuf, recvbuf), "Neighbor_allgather")

    def Neighbor_allgatherv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Like `Neighbor_allgather`, with a count and a displacement for each neighbour."""
        comm = state.live(self)
        comm.run(plans.neighbor_allgatherv(comm, sendbuf, recvbuf), "Neighbor_allgatherv")

    def Neighbor_alltoall(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Sends each neighbour its own block, and gathers a block from each."""
        comm = state.live(self)
        comm.run(plans.neighbor_alltoall(comm, sendbuf, recvbuf), "Neighbor_alltoall")

    def Neighbor_alltoallv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Like `Neighbor_alltoall`, with a count and a displacement for each neighbour."""
        comm = state.live(self)
        comm.run(plans.neighbor_alltoallv(comm, sendbuf, recvbuf), "Neighbor_alltoallv")

    def Neighbor_alltoallw(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Like `Neighbor_alltoallv`, with a datatype for each neighbour and displacements in bytes."""
        comm = state.live(self)
        comm.run(plans.neighbor_alltoallw(comm, sendbuf, recvbuf), "Neighbor_alltoallw")

    def Ineighbor_allgather(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Neighbor_allgather`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.neighbor_allgather(comm, sendbuf, recvbuf), "Ineighbor_allgather")

    def Ineighbor_allgatherv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Neighbor_allgatherv`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.neighbor_allgatherv(comm, sendbuf, recvbuf), "Ineighbor_allgatherv")

    def Ineighbor_alltoall(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Neighbor_alltoall`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.neighbor_alltoall(comm, sendbuf, recvbuf), "Ineighbor_alltoall")

    def Ineighbor_alltoallv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Neighbor_alltoallv`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.neighbor_alltoallv(comm, sendbuf, recvbuf), "Ineighbor_alltoallv")

    def Ineighbor_alltoallw(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Neighbor_alltoallw`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.neighbor_alltoallw(comm, sendbuf, recvbuf), "Ineighbor_alltoallw")

    def Neighbor_allgather_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Neighbor_allgather` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.neighbor_allgather(comm, sendbuf, recvbuf))

    def Neighbor_allgatherv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Neighbor_allgatherv` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.neighbor_allgatherv(comm, sendbuf, recvbuf))

    def Neighbor_alltoall_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Neighbor_alltoall` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.neighbor_alltoall(comm, sendbuf, recvbuf))

    def Neighbor_alltoallv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Neighbor_alltoallv` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.neighbor_alltoallv(comm, sendbuf, recvbuf))

    def Neighbor_alltoallw_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Neighbor_alltoallw` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.neighbor_alltoallw(comm, sendbuf, recvbuf))


def _exchange(comm: CommState, outgoing: list[Any], call: str) -> list[Any]:
    exchange = objects.neighbor_exchange(comm.core, outgoing, comm.topology.sends(), comm.topology.sources, CODEC)
    incoming: list[Any] = comm.run(exchange, call)
    return incoming
