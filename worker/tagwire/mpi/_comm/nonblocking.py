"""The non-blocking collectives. They advance while the program computes."""

from collections.abc import Callable, Sequence
from typing import Any

from tagwire._datatypes.specs import BufSpec
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi._comm import plans
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._data.op import SUM, Op
from tagwire.mpi._requests.request import Request, started


@uninterrupted
class NonblockingCollectives(CommBase):
    def _start_(self, plan: Callable[..., plans.Plan], *arguments: Any) -> Request:
        comm = self._live_()
        return started(comm, comm.start(plans.schedule(comm, plan(comm, *arguments))), None, None)

    def Ibarrier(self) -> Request:
        """Starts `Barrier`, and returns its request."""
        return self._start_(plans.barrier)

    def Ibcast(self, buf: BufSpec, root: int = 0) -> Request:
        """Starts `Bcast`, and returns its request."""
        return self._start_(plans.bcast, buf, root)

    def Igather(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> Request:
        """Starts `Gather`, and returns its request."""
        return self._start_(plans.gather, sendbuf, recvbuf, root)

    def Igatherv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> Request:
        """Starts `Gatherv`, and returns its request."""
        return self._start_(plans.gatherv, sendbuf, recvbuf, root)

    def Iscatter(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> Request:
        """Starts `Scatter`, and returns its request."""
        return self._start_(plans.scatter, sendbuf, recvbuf, root)

    def Iscatterv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> Request:
        """Starts `Scatterv`, and returns its request."""
        return self._start_(plans.scatterv, sendbuf, recvbuf, root)

    def Iallgather(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Allgather`, and returns its request."""
        return self._start_(plans.allgather, sendbuf, recvbuf)

    def Iallgatherv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Allgatherv`, and returns its request."""
        return self._start_(plans.allgatherv, sendbuf, recvbuf)

    def Ialltoall(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Alltoall`, and returns its request."""
        return self._start_(plans.alltoall, sendbuf, recvbuf)

    def Ialltoallv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Alltoallv`, and returns its request."""
        return self._start_(plans.alltoallv, sendbuf, recvbuf)

    def Ialltoallw(self, sendbuf: BufSpec, recvbuf: BufSpec) -> Request:
        """Starts `Alltoallw`, and returns its request."""
        return self._start_(plans.alltoallw, sendbuf, recvbuf)

    def Ireduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, root: int = 0) -> Request:
        """Starts `Reduce`, and returns its request."""
        return self._start_(plans.reduce, sendbuf, recvbuf, op, root)

    def Iallreduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> Request:
        """Starts `Allreduce`, and returns its request."""
        return self._start_(plans.allreduce, sendbuf, recvbuf, op)

    def Ireduce_scatter_block(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> Request:
        """Starts `Reduce_scatter_block`, and returns its request."""
        return self._start_(plans.reduce_scatter_block, sendbuf, recvbuf, op)

    def Ireduce_scatter(
        self, sendbuf: BufSpec, recvbuf: BufSpec, recvcounts: Sequence[int] | None = None, op: Op = SUM
    ) -> Request:
        """Starts `Reduce_scatter`, and returns its request."""
        return self._start_(plans.reduce_scatter, sendbuf, recvbuf, recvcounts, op)

    def Iscan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> Request:
        """Starts `Scan`, and returns its request."""
        return self._start_(plans.scan, sendbuf, recvbuf, op)

    def Iexscan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> Request:
        """Starts `Exscan`, and returns its request."""
        return self._start_(plans.exscan, sendbuf, recvbuf, op)
