"""The blocking collectives on buffers."""

from collections.abc import Callable, Sequence
from typing import Any

from tagwire._datatypes.specs import BufSpec
from tagwire._progress import interrupts
from tagwire.mpi._comm import plans, state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._data.op import SUM, Op


class BlockingCollectives(CommBase):
    def Barrier(self) -> None:
        """Returns once every rank has called it."""
        run(self, "Barrier", plans.barrier, ())

    def Allreduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Combines all ranks' buffers element by element with `op`, into `recvbuf` on every rank."""
        run(self, "Allreduce", plans.allreduce, (sendbuf, recvbuf, op))

    def Reduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM, root: int = 0) -> None:
        """Combines all ranks' buffers element by element with `op`, into `recvbuf` at `root`."""
        run(self, "Reduce", plans.reduce, (sendbuf, recvbuf, op, root))

    def Bcast(self, buf: BufSpec, root: int = 0) -> None:
        """Copies `root`'s buffer into `buf` on every rank."""
        run(self, "Bcast", plans.bcast, (buf, root))

    def Gather(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Puts every rank's buffer into `recvbuf` at `root`, in the order of the ranks."""
        run(self, "Gather", plans.gather, (sendbuf, recvbuf, root))

    def Gatherv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Gathers a buffer of any length from each rank at `root`. Its `recvbuf` has counts and displacements."""
        run(self, "Gatherv", plans.gatherv, (sendbuf, recvbuf, root))

    def Scatter(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Sends each rank an equal part of `root`'s `sendbuf`."""
        run(self, "Scatter", plans.scatter, (sendbuf, recvbuf, root))

    def Scatterv(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Sends each rank a part of `root`'s `sendbuf`, which gives the counts and displacements."""
        run(self, "Scatterv", plans.scatterv, (sendbuf, recvbuf, root))

    def Allgather(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Puts every rank's buffer into `recvbuf` on every rank, in the order of the ranks."""
        run(self, "Allgather", plans.allgather, (sendbuf, recvbuf))

    def Allgatherv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Gathers a buffer of any length from each rank at every rank."""
        run(self, "Allgatherv", plans.allgatherv, (sendbuf, recvbuf))

    def Alltoall(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Sends part `r` of `sendbuf` to rank `r`, and receives an equal part from each rank."""
        run(self, "Alltoall", plans.alltoall, (sendbuf, recvbuf))

    def Alltoallv(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Sends each rank its own part of `sendbuf`, with a count and a displacement for each."""
        run(self, "Alltoallv", plans.alltoallv, (sendbuf, recvbuf))

    def Alltoallw(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Like `Alltoallv`, with a datatype for each rank and displacements in bytes."""
        run(self, "Alltoallw", plans.alltoallw, (sendbuf, recvbuf))

    def Reduce_scatter_block(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Combines all ranks' buffers with `op`, and gives each rank an equal part of the result."""
        run(self, "Reduce_scatter_block", plans.reduce_scatter_block, (sendbuf, recvbuf, op))

    def Reduce_scatter(
        self, sendbuf: BufSpec, recvbuf: BufSpec, recvcounts: Sequence[int] | None = None, op: Op = SUM
    ) -> None:
        """Combines all ranks' buffers with `op`, and gives rank `r` a part of `recvcounts[r]` elements."""
        run(self, "Reduce_scatter", plans.reduce_scatter, (sendbuf, recvbuf, recvcounts, op))

    def Scan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Gives each rank the buffers of the ranks up to and including itself, combined with `op`."""
        run(self, "Scan", plans.scan, (sendbuf, recvbuf, op))

    def Exscan(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = SUM) -> None:
        """Gives each rank the buffers of the ranks before it, combined with `op`."""
        run(self, "Exscan", plans.exscan, (sendbuf, recvbuf, op))


def run(handle: object, call: str, plan: Callable[..., plans.Plan], arguments: tuple[Any, ...]) -> None:
    comm = state.live(handle)
    interrupts.hold()
    try:
        plans.run(comm, plan(comm, *arguments), call)
    finally:
        interrupts.release()
