"""Taking turns. The tools that mpi4py builds on windows exist only by name."""

from typing import Any, Self

from tagwire.mpi import MPI
from tagwire.mpi._unsupported import Missing

__all__ = ["Condition", "Counter", "Mutex", "Semaphore", "Sequential"]


class Sequential:
    """A block that the ranks of `comm` run one after another, in rank order. It uses messages with `tag`."""

    def __init__(self, comm: MPI.Intracomm, tag: int = 0) -> None:
        self.comm = comm
        self.tag = tag

    def begin(self) -> None:
        if self.comm.rank > 0:
            self.comm.Recv(bytearray(), self.comm.rank - 1, self.tag)

    def end(self) -> None:
        if self.comm.rank + 1 < self.comm.size:
            self.comm.Send(b"", self.comm.rank + 1, self.tag)

    def __enter__(self) -> Self:
        self.begin()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.end()


class _OnWindows:
    _needs_windows = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        Missing(f"Win, which {type(self).__name__} needs,", "one-sided communication")()


class Counter(_OnWindows):
    pass


class Mutex(_OnWindows):
    pass


class Condition(_OnWindows):
    pass


class Semaphore(_OnWindows):
    pass
