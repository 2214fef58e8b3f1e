"""The blocking collectives on buffers."""

from collections.abc import Sequence

from tagwire._datatypes.specs import BufSpec
from tagwire._progress import interrupts
from tagwire.mpi._comm import plans, state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._data.op import SUM, Op


class BlockingCollectives(CommBase):
    def Barrier(self) -> None:
        """Returns once every rank has called it."""
        comm = state.live(self)
        comm.run(plans.barrier(comm), "Barrier")

    def Allreduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Combines all ranks' buffers element by element with `op`, into `recvbuf` on every rank."""
        comm = state.live(self)
        comm.run(plans.allreduce(comm, sendbuf, recvbuf, op), "Allreduce")

    def Reduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, root: int = 0) -> None:
        """Combines all ranks' buffers element by element with `op`, into `recvbuf` at `root`."""
        comm = state.live(self)
        comm.run(plans.reduce(comm, sendbuf, recvbuf, op, root), "Reduce")

    def Bcast(self, buf: BufSpec, root: int = 0) -> None:
        """Copies `root`'s buffer into `buf` on every rank."""
        comm = state.live(self)
        comm.run(plans.bcast(comm, buf, root), "Bcast")

    def Gather(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Puts every rank's buffer into `recvbuf` at `root`, in the order of the ranks."""
        comm = state.live(self)
        comm.run(plans.gather(comm, sendbuf, recvbuf, root), "Gather")

    def Gatherv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Gathers a buffer of any length from each rank at `root`. Its `recvbuf` has counts and displacements."""
        comm = state.live(self)
        comm.run(plans.gatherv(comm, sendbuf, recvbuf, root), "Gatherv")

    def Scatter(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Sends each rank an equal part of `root`'s `sendbuf`."""
        comm = state.live(self)
        comm.run(plans.scatter(comm, sendbuf, recvbuf, root), "Scatter")

    def Scatterv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Sends each rank a part of `root`'s `sendbuf`, which gives the counts and displacements."""
        comm = state.live(self)
        comm.run(plans.scatterv(comm, sendbuf, recvbuf, root), "Scatterv")

    def Allgather(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Puts every rank's buffer into `recvbuf` on every rank, in the order of the ranks."""
        comm = state.live(self)
        comm.run(plans.allgather(comm, sendbuf, recvbuf), "Allgather")

    def Allgatherv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Gathers a buffer of any length from each rank at every rank."""
        comm = state.live(self)
        comm.run(plans.allgatherv(comm, sendbuf, recvbuf), "Allgatherv")

    def Alltoall(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Sends part `r` of `sendbuf` to rank `r`, and receives an equal part from each rank."""
        comm = state.live(self)
        comm.run(plans.alltoall(comm, sendbuf, recvbuf), "Alltoall")

    def Alltoallv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Sends each rank its own part of `sendbuf`, with a count and a displacement for each."""
        comm = state.live(self)
        comm.run(plans.alltoallv(comm, sendbuf, recvbuf), "Alltoallv")

    def Alltoallw(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Like `Alltoallv`, with a datatype for each rank and displacements in bytes."""
        comm = state.live(self)
        comm.run(plans.alltoallw(comm, sendbuf, recvbuf), "Alltoallw")

    def Reduce_scatter_block(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Combines all ranks' buffers with `op`, and gives each rank an equal part of the result."""
        comm = state.live(self)
        comm.run(plans.reduce_scatter_block(comm, sendbuf, recvbuf, op), "Reduce_scatter_block")

    def Reduce_scatter(
        self, sendbuf: BufSpec, recvbuf: BufSpec, recvcounts: Sequence[int] | None = None, op: Op = SUM
    ) -> None:
        """Combines all ranks' buffers with `op`, and gives rank `r` a part of `recvcounts[r]` elements."""
        comm = state.live(self)
        interrupts.hold()
        try:
            comm.run(plans.reduce_scatter(comm, sendbuf, recvbuf, recvcounts, op), "Reduce_scatter")
        finally:
            interrupts.release()

    def Scan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Gives each rank the buffers of the ranks up to and including itself, combined with `op`."""
        comm = state.live(self)
        comm.run(plans.scan(comm, sendbuf, recvbuf, op), "Scan")

    def Exscan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Gives each rank the buffers of the ranks before it, combined with `op`."""
        comm = state.live(self)
        comm.run(plans.exscan(comm, sendbuf, recvbuf, op), "Exscan")
