"""The blocking collectives on buffers. Compiled calls come here for their hard cases."""

from collections.abc import Callable, Sequence
from typing import Any

from tagwire.mpi._comm import plans
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._data.op import SUM, Op
from tagwire.mpi._data.specs import BufSpec


class BlockingCollectives(CommBase):
    def _run(self, call: str, plan: Callable[..., plans.Plan], *arguments: Any) -> None:
        comm = self._live()
        comm.run(plans.schedule(comm, plan(comm, *arguments)), call)

    def _Barrier(self) -> None:
        self._run("Barrier", plans.barrier)

    def _Allreduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> None:
        self._run("Allreduce", plans.allreduce, sendbuf, recvbuf, op)

    def _Bcast(self, buf: BufSpec, root: int) -> None:
        self._run("Bcast", plans.bcast, buf, root)

    def Gather(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        self._run("Gather", plans.gather, sendbuf, recvbuf, root)

    def Gatherv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        self._run("Gatherv", plans.gatherv, sendbuf, recvbuf, root)

    def Scatter(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        self._run("Scatter", plans.scatter, sendbuf, recvbuf, root)

    def Scatterv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        self._run("Scatterv", plans.scatterv, sendbuf, recvbuf, root)

    def Allgather(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        self._run("Allgather", plans.allgather, sendbuf, recvbuf)

    def Allgatherv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        self._run("Allgatherv", plans.allgatherv, sendbuf, recvbuf)

    def Alltoall(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        self._run("Alltoall", plans.alltoall, sendbuf, recvbuf)

    def Alltoallv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        self._run("Alltoallv", plans.alltoallv, sendbuf, recvbuf)

    def Alltoallw(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        self._run("Alltoallw", plans.alltoallw, sendbuf, recvbuf)

    def Reduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, root: int = 0) -> None:
        self._run("Reduce", plans.reduce, sendbuf, recvbuf, op, root)

    def Reduce_scatter_block(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        self._run("Reduce_scatter_block", plans.reduce_scatter_block, sendbuf, recvbuf, op)

    def Reduce_scatter(
        self, sendbuf: BufSpec, recvbuf: BufSpec, recvcounts: Sequence[int] | None = None, op: Op = SUM
    ) -> None:
        self._run("Reduce_scatter", plans.reduce_scatter, sendbuf, recvbuf, recvcounts, op)

    def Scan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        self._run("Scan", plans.scan, sendbuf, recvbuf, op)

    def Exscan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        self._run("Exscan", plans.exscan, sendbuf, recvbuf, op)
