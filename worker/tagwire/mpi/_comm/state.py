"""What the handles of one communicator share, and the checks and errors that go through its error handler."""

from collections.abc import Generator, Sequence
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from tagwire._collectives import blocking
from tagwire._engine.operation import Operation
from tagwire._progress.communicator import Communicator
from tagwire.mpi import _constants as c
from tagwire.mpi._attributes import Labels
from tagwire.mpi._errhandler import ERRORS_RETURN, Reaction
from tagwire.mpi._errors import MPIError, code_of, error
from tagwire.mpi._status import Status
from tagwire_common.errors import Error

T = TypeVar("T")
Schedule = Generator[Sequence[Operation], None, T]

LARGEST_TAG = 2**31 - 1


class CommState(Labels):
    core: Communicator
    """Missing before Init, after Finalize, and until Ishrink has finished."""
    usable = False
    has_job_attributes = False
    is_pool = False
    """Only rank 0 runs the program. The others serve its executors until it exits."""
    topology: Any = None
    reaction: Reaction = staticmethod(ERRORS_RETURN._live_())
    first_reaction: ClassVar[Reaction | None] = None
    """That of every new communicator. If None, each inherits its parent's."""
    plain_handle: Any = None
    """What an error handler is given."""

    def __init__(self, name: str = "") -> None:
        super().__init__(name)
        self.hints: dict[str, str] = {}
        self.group_creations: dict[object, int] = {}
        self.gathered_counts: list[int] = []
        """Those of the last Reduce_scatter that was not given them."""

    def open(self, core: Communicator) -> None:
        self.core, self.usable = core, True

    @cached_property
    def members(self) -> list[int]:
        return list(self.core.members)

    def error(self, code: int, detail: str) -> MPIError:
        """Runs the error handler, and returns the exception for the caller to raise."""
        failure = error(code, detail)
        self.reaction(self.plain_handle, failure)
        return failure

    def translate(self, cause: BaseException) -> BaseException:
        """The engine's errors become MPI's. Any other, such as that of a user's operation, stays as it is."""
        return self.error(code_of(cause), str(cause)) if isinstance(cause, Error) else cause

    def check_destination(self, dest: int, tag: int) -> None:
        if not 0 <= dest < self.core.size and dest != c.PROC_NULL:
            raise self.no_such_rank(dest)
        if not 0 <= tag <= LARGEST_TAG:
            raise self._bad_tag(tag)

    def check_source(self, source: int, tag: int) -> None:
        if not c.PROC_NULL <= source < self.core.size:
            raise self.no_such_rank(source)
        if not c.ANY_TAG <= tag <= LARGEST_TAG:
            raise self._bad_tag(tag)

    def _bad_tag(self, tag: int) -> Exception:
        problem = f"a tag is from 0 to {LARGEST_TAG}, and this one is {tag}"
        return self.error(c.ERR_TAG, problem) if tag < 0 else OverflowError(problem)

    def root(self, root: int) -> int:
        if not 0 <= root < self.core.size:
            raise self.no_such_rank(root, c.ERR_ROOT)
        return int(root)

    def no_such_rank(self, rank: int, code: int = c.ERR_RANK) -> MPIError:
        return self.error(code, f"a communicator of size {self.core.size} has no rank {rank}")

    def describe(self, operation: Operation, status: Status | None) -> None:
        """Fills `status` from a receive or probe."""
        if status is not None:
            status._fill_(self.core.source_of(operation), operation.tag, operation.nbytes)

    def run(self, schedule: Schedule[T], call: str, op: object = None) -> T:
        try:
            result: T = blocking.run(self.core, schedule, call, op)
        except Error as cause:
            raise self.translate(cause) from None
        return result

    def start(self, schedule: Schedule[Any]) -> Operation:
        try:
            return self.core.start(schedule)
        except Error as cause:
            raise self.translate(cause) from None

    @cached_property
    def finished(self) -> Operation:
        """An operation with nothing to wait for."""
        return self.core.start(_nothing())


def _nothing() -> Schedule[None]:
    yield from ()
