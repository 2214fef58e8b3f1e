"""What the handles of one communicator share, and the checks and errors that go through its error handler."""

from typing import Any

from tagwire import _constants as c
from tagwire._collectives.payloads import Steps
from tagwire._datatypes import arguments
from tagwire._engine.operation import Operation
from tagwire._errors import MPIError, code_of, error, reraise
from tagwire._native import handles, states
from tagwire._ops import blocking
from tagwire._progress import interrupts
from tagwire._progress.communicator import Communicator
from tagwire._progress.teams import Routine
from tagwire.mpi._errhandler import ERRORS_RETURN, Reaction
from tagwire.mpi._handles import live_communicator
from tagwire_common.errors import Error


class CommState:
    """The fields start at False or None."""

    core: Communicator
    """None before Init."""
    members: list[int]
    """Like `rank` and `size`, of the local group."""
    remote_members: list[int]
    """Empty for an intra-communicator."""
    peer_count: int
    """How many ranks a message can go to."""
    usable: bool
    has_job_attributes: bool
    topology: Any
    plain_handle: Any
    """What an error handler is given."""

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.reaction: Reaction = ERRORS_RETURN._live_()
        self.attributes: dict[int, Any] = {}
        self.hints: dict[str, str] = {}
        self.group_creations: dict[object, int] = {}
        self.gathered_counts: list[int] = []
        """Those of the last Reduce_scatter that was not given them."""

    def open(self, core: Communicator) -> None:
        self.core, self.is_inter, self.usable = core, core.first_group != 0, True
        scope = self.core.scope
        self.rank, self.size = scope.rank - scope.first_local, scope.local_size
        self.first_peer, self.peer_count = scope.first_peer, scope.peer_count
        self.members = list(scope.members[scope.first_local : scope.first_local + self.size])
        peers = scope.members[self.first_peer : self.first_peer + self.peer_count] if self.is_inter else ()
        self.remote_members = list(peers)

    def error(self, code: int, detail: str) -> MPIError:
        """Runs the error handler, and returns the exception for the caller to raise."""
        interrupts.hold()
        try:
            failure = error(code, detail)
            failure._is_handled = True
            self.reaction(self.plain_handle, failure)
        finally:
            interrupts.release()
        return failure

    def translate(self, cause: BaseException) -> BaseException:
        """The engine's errors become MPI's. Any other, such as that of a user's operation, stays as it is."""
        return self.error(code_of(cause), str(cause)) if isinstance(cause, Error) else cause

    def destination(self, dest: int) -> int:
        """Like `source` and `root`, this gives the rank as the core counts it."""
        rank = arguments.small(dest)
        if not states.PROC_NULL <= rank < self.peer_count:
            raise self.no_such_rank(dest)
        return rank if rank < 0 else self.first_peer + rank

    def source(self, source: int) -> int:
        rank = arguments.small(source)
        if not states.ANY_SOURCE <= rank < self.peer_count:
            raise self.no_such_rank(source)
        return rank if rank < 0 else self.first_peer + rank

    def tag(self, tag: int, lowest: int) -> int:
        number = arguments.small(tag)
        if not lowest <= number <= states.LARGEST_TAG:
            problem = f"a tag is from 0 to {states.LARGEST_TAG}, and this one is {tag}"
            raise self.error(c.ERR_TAG, problem) if number < 0 else OverflowError(problem)
        return number

    def root(self, root: int) -> int:
        rank = arguments.small(root)
        if 0 <= rank < self.peer_count:
            return self.first_peer + rank
        if self.is_inter and rank in (c.ROOT, states.PROC_NULL):
            return states.PROC_NULL if rank == states.PROC_NULL else self.core.rank
        raise self.no_such_rank(root, c.ERR_ROOT)

    def require_intra(self, purpose: str) -> None:
        if self.is_inter:
            raise self.error(c.ERR_COMM, f"{purpose} needs an intra-communicator, which Merge makes of this one")

    def no_such_rank(self, rank: int, code: int = c.ERR_RANK) -> MPIError:
        group = "a remote group" if self.is_inter else "a communicator"
        return self.error(code, f"{group} of size {self.peer_count} has no rank {rank}")

    def run(self, work: Routine | Steps[Any], call: str, op: object = None) -> Any:
        try:
            return blocking.run(self.core, work, call, op)
        except Error as cause:
            reraise(self.translate(cause), cause)

    def start(self, work: Routine | Steps[Any]) -> Operation:
        interrupts.hold()
        try:
            return self.core.start(work)
        except Error as cause:
            reraise(self.translate(cause), cause)
        finally:
            interrupts.release()


def live(handle: object) -> CommState:
    """The state behind a handle that must be a usable communicator."""
    state = handles.state_of(handle)
    if isinstance(state, CommState):
        comm = state
        if comm.usable:
            return comm
    refused: CommState = live_communicator(handle)
    return refused
