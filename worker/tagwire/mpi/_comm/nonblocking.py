"""The non-blocking collectives. They advance while the program computes."""

from collections.abc import Sequence

from tagwire._datatypes.specs import BufSpec
from tagwire._progress import interrupts
from tagwire.mpi._comm import plans, state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._data.op import SUM, Op
from tagwire.mpi._requests import request
from tagwire.mpi._requests.request import Request


class NonblockingCollectives(CommBase):
    def Ibarrier(self) -> Request:
        """Starts `Barrier`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.barrier(comm), "Ibarrier")

    def Ibcast(self, buf: BufSpec, root: int = 0) -> Request:
        """Starts `Bcast`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.bcast(comm, buf, root), "Ibcast")

    def Igather(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> Request:
        """Starts `Gather`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.gather(comm, sendbuf, recvbuf, root), "Igather")

    def Igatherv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> Request:
        """Starts `Gatherv`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.gatherv(comm, sendbuf, recvbuf, root), "Igatherv")

    def Iscatter(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> Request:
        """Starts `Scatter`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.scatter(comm, sendbuf, recvbuf, root), "Iscatter")

    def Iscatterv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> Request:
        """Starts `Scatterv`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.scatterv(comm, sendbuf, recvbuf, root), "Iscatterv")

    def Iallgather(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Allgather`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.allgather(comm, sendbuf, recvbuf), "Iallgather")

    def Iallgatherv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Allgatherv`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.allgatherv(comm, sendbuf, recvbuf), "Iallgatherv")

    def Ialltoall(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Alltoall`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.alltoall(comm, sendbuf, recvbuf), "Ialltoall")

    def Ialltoallv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Alltoallv`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.alltoallv(comm, sendbuf, recvbuf), "Ialltoallv")

    def Ialltoallw(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Alltoallw`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.alltoallw(comm, sendbuf, recvbuf), "Ialltoallw")

    def Ireduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, root: int = 0) -> Request:
        """Starts `Reduce`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.reduce(comm, sendbuf, recvbuf, op, root), "Ireduce")

    def Iallreduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> Request:
        """Starts `Allreduce`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.allreduce(comm, sendbuf, recvbuf, op), "Iallreduce")

    def Ireduce_scatter_block(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> Request:
        """Starts `Reduce_scatter_block`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(
            comm, plans.reduce_scatter_block(comm, sendbuf, recvbuf, op), "Ireduce_scatter_block"
        )

    def Ireduce_scatter(
        self, sendbuf: BufSpec, recvbuf: BufSpec, recvcounts: Sequence[int] | None = None, op: Op = SUM
    ) -> Request:
        """Starts `Reduce_scatter`, and returns its request."""
        comm = state.live(self)
        interrupts.hold()
        try:
            return request.of_collective(
                comm, plans.reduce_scatter(comm, sendbuf, recvbuf, recvcounts, op), "Ireduce_scatter"
            )
        finally:
            interrupts.release()

    def Iscan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> Request:
        """Starts `Scan`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.scan(comm, sendbuf, recvbuf, op), "Iscan")

    def Iexscan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> Request:
        """Starts `Exscan`, and returns its request."""
        comm = state.live(self)
        return request.of_collective(comm, plans.exscan(comm, sendbuf, recvbuf, op), "Iexscan")
