"""The persistent collectives. All ranks must start them in the same order."""

from collections.abc import Callable, Sequence
from typing import Any

from tagwire._datatypes.specs import BufSpec
from tagwire._ops.requests import RequestState
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi._comm import plans
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data.op import SUM, Op
from tagwire.mpi._info import INFO_NULL, Info
from tagwire.mpi._requests.request import Prequest, persistent


class _Planned(RequestState):
    def __init__(self, comm: CommState, plan: plans.Plan) -> None:
        self.comm, self.owner, self.is_persistent, self._plan = comm.core, comm, True, plan

    def start(self) -> None:
        self.operation = self.comm.start(plans.schedule(self.owner, self._plan))


@uninterrupted
class PersistentCollectives(CommBase):
    def _prepare_(self, plan: Callable[..., plans.Plan], *arguments: Any) -> Prequest:
        comm = self._live_()
        return persistent(_Planned(comm, plan(comm, *arguments)))

    def Barrier_init(self, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Barrier` each time it is started."""
        return self._prepare_(plans.barrier)

    def Bcast_init(self, buf: BufSpec, root: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Bcast` each time it is started."""
        return self._prepare_(plans.bcast, buf, root)

    def Gather_init(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Gather` each time it is started."""
        return self._prepare_(plans.gather, sendbuf, recvbuf, root)

    def Gatherv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Gatherv` each time it is started."""
        return self._prepare_(plans.gatherv, sendbuf, recvbuf, root)

    def Scatter_init(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Scatter` each time it is started."""
        return self._prepare_(plans.scatter, sendbuf, recvbuf, root)

    def Scatterv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Scatterv` each time it is started."""
        return self._prepare_(plans.scatterv, sendbuf, recvbuf, root)

    def Allgather_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Allgather` each time it is started."""
        return self._prepare_(plans.allgather, sendbuf, recvbuf)

    def Allgatherv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Allgatherv` each time it is started."""
        return self._prepare_(plans.allgatherv, sendbuf, recvbuf)

    def Alltoall_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Alltoall` each time it is started."""
        return self._prepare_(plans.alltoall, sendbuf, recvbuf)

    def Alltoallv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Alltoallv` each time it is started."""
        return self._prepare_(plans.alltoallv, sendbuf, recvbuf)

    def Alltoallw_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Alltoallw` each time it is started."""
        return self._prepare_(plans.alltoallw, sendbuf, recvbuf)

    def Reduce_init(
        self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, root: int = 0, info: Info = INFO_NULL
    ) -> Prequest:
        """Returns a persistent request, which does `Reduce` each time it is started."""
        return self._prepare_(plans.reduce, sendbuf, recvbuf, op, root)

    def Allreduce_init(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Allreduce` each time it is started."""
        return self._prepare_(plans.allreduce, sendbuf, recvbuf, op)

    def Reduce_scatter_block_init(
        self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, info: Info = INFO_NULL
    ) -> Prequest:
        """Returns a persistent request, which does `Reduce_scatter_block` each time it is started."""
        return self._prepare_(plans.reduce_scatter_block, sendbuf, recvbuf, op)

    def Reduce_scatter_init(
        self,
        sendbuf: BufSpec,
        recvbuf: BufSpec,
        recvcounts: Sequence[int] | None = None,
        op: Op = SUM,
        info: Info = INFO_NULL,
    ) -> Prequest:
        """Returns a persistent request, which does `Reduce_scatter` each time it is started."""
        return self._prepare_(plans.reduce_scatter, sendbuf, recvbuf, recvcounts, op)

    def Scan_init(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Scan` each time it is started."""
        return self._prepare_(plans.scan, sendbuf, recvbuf, op)

    def Exscan_init(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Exscan` each time it is started."""
        return self._prepare_(plans.exscan, sendbuf, recvbuf, op)
