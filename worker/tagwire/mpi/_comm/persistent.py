"""The persistent collectives. All ranks must start them in the same order."""

from collections.abc import Sequence

from tagwire._datatypes.specs import BufSpec
from tagwire._progress import interrupts
from tagwire.mpi._comm import plans, state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._data.op import SUM, Op
from tagwire.mpi._info import INFO_NULL, Info
from tagwire.mpi._requests import request
from tagwire.mpi._requests.request import Prequest


class PersistentCollectives(CommBase):
    def Barrier_init(self, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Barrier` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.barrier(comm))

    def Bcast_init(self, buf: BufSpec, root: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Bcast` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.bcast(comm, buf, root))

    def Gather_init(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Gather` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.gather(comm, sendbuf, recvbuf, root))

    def Gatherv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Gatherv` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.gatherv(comm, sendbuf, recvbuf, root))

    def Scatter_init(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Scatter` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.scatter(comm, sendbuf, recvbuf, root))

    def Scatterv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Scatterv` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.scatterv(comm, sendbuf, recvbuf, root))

    def Allgather_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Allgather` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.allgather(comm, sendbuf, recvbuf))

    def Allgatherv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Allgatherv` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.allgatherv(comm, sendbuf, recvbuf))

    def Alltoall_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Alltoall` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.alltoall(comm, sendbuf, recvbuf))

    def Alltoallv_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Alltoallv` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.alltoallv(comm, sendbuf, recvbuf))

    def Alltoallw_init(self, sendbuf: BufSpec, recvbuf: BufSpec, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Alltoallw` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.alltoallw(comm, sendbuf, recvbuf))

    def Reduce_init(
        self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, root: int = 0, info: Info = INFO_NULL
    ) -> Prequest:
        """Returns a persistent request, which does `Reduce` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.reduce(comm, sendbuf, recvbuf, op, root))

    def Allreduce_init(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Allreduce` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.allreduce(comm, sendbuf, recvbuf, op))

    def Reduce_scatter_block_init(
        self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, info: Info = INFO_NULL
    ) -> Prequest:
        """Returns a persistent request, which does `Reduce_scatter_block` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.reduce_scatter_block(comm, sendbuf, recvbuf, op))

    def Reduce_scatter_init(
        self,
        sendbuf: BufSpec,
        recvbuf: BufSpec,
        recvcounts: Sequence[int] | None = None,
        op: Op = SUM,
        info: Info = INFO_NULL,
    ) -> Prequest:
        """Returns a persistent request, which does `Reduce_scatter` each time it is started."""
        comm = state.live(self)
        interrupts.hold()
        try:
            return request.persistent_collective(comm, plans.reduce_scatter(comm, sendbuf, recvbuf, recvcounts, op))
        finally:
            interrupts.release()

    def Scan_init(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Scan` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.scan(comm, sendbuf, recvbuf, op))

    def Exscan_init(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request, which does `Exscan` each time it is started."""
        comm = state.live(self)
        return request.persistent_collective(comm, plans.exscan(comm, sendbuf, recvbuf, op))
