"""The blocking collectives on buffers. Compiled calls come here for their hard cases."""

from collections.abc import Callable, Sequence
from typing import Any

from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi._comm import plans
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._data.op import SUM, Op
from tagwire.mpi._data.specs import BufSpec


@uninterrupted
class BlockingCollectives(CommBase):
    def _run_(self, call: str, plan: Callable[..., plans.Plan], *arguments: Any) -> None:
        comm = self._live_()
        plans.run(comm, plan(comm, *arguments), call)

    @uninterrupted
    def _Barrier_(self) -> None:
        self._run_("Barrier", plans.barrier)

    @uninterrupted
    def _Allreduce_(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> None:
        self._run_("Allreduce", plans.allreduce, sendbuf, recvbuf, op)

    @uninterrupted
    def _Reduce_(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op, root: int) -> None:
        self._run_("Reduce", plans.reduce, sendbuf, recvbuf, op, root)

    @uninterrupted
    def _Bcast_(self, buf: BufSpec, root: int) -> None:
        self._run_("Bcast", plans.bcast, buf, root)

    @uninterrupted
    def _Gather_(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> None:
        self._run_("Gather", plans.gather, sendbuf, recvbuf, root)

    def Gatherv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Gathers a buffer of any length from each rank at `root`. Its `recvbuf` has counts and displacements."""
        self._run_("Gatherv", plans.gatherv, sendbuf, recvbuf, root)

    @uninterrupted
    def _Scatter_(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> None:
        self._run_("Scatter", plans.scatter, sendbuf, recvbuf, root)

    def Scatterv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Sends each rank a part of `root`'s `sendbuf`, which gives the counts and displacements."""
        self._run_("Scatterv", plans.scatterv, sendbuf, recvbuf, root)

    @uninterrupted
    def _Allgather_(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        self._run_("Allgather", plans.allgather, sendbuf, recvbuf)

    def Allgatherv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Gathers a buffer of any length from each rank at every rank."""
        self._run_("Allgatherv", plans.allgatherv, sendbuf, recvbuf)

    @uninterrupted
    def _Alltoall_(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        self._run_("Alltoall", plans.alltoall, sendbuf, recvbuf)

    def Alltoallv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Sends each rank its own part of `sendbuf`, with a count and a displacement for each."""
        self._run_("Alltoallv", plans.alltoallv, sendbuf, recvbuf)

    def Alltoallw(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Like `Alltoallv`, with a datatype for each rank and displacements in bytes."""
        self._run_("Alltoallw", plans.alltoallw, sendbuf, recvbuf)

    def Reduce_scatter_block(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Combines all ranks' buffers with `op`, and gives each rank an equal part of the result."""
        self._run_("Reduce_scatter_block", plans.reduce_scatter_block, sendbuf, recvbuf, op)

    def Reduce_scatter(
        self, sendbuf: BufSpec, recvbuf: BufSpec, recvcounts: Sequence[int] | None = None, op: Op = SUM
    ) -> None:
        """Combines all ranks' buffers with `op`, and gives rank `r` a part of `recvcounts[r]` elements."""
        self._run_("Reduce_scatter", plans.reduce_scatter, sendbuf, recvbuf, recvcounts, op)

    def Scan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Gives each rank the buffers of the ranks up to and including itself, combined with `op`."""
        self._run_("Scan", plans.scan, sendbuf, recvbuf, op)

    def Exscan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Gives each rank the buffers of the ranks before it, combined with `op`."""
        self._run_("Exscan", plans.exscan, sendbuf, recvbuf, op)
