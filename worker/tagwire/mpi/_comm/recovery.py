"""Carrying on after a rank has died: the calls of user-level failure mitigation (ULFM)."""

from collections.abc import Callable
from operator import index
from typing import TYPE_CHECKING, Any

from tagwire import _constants as c
from tagwire._datatypes.regions import bytes_of, memory_of
from tagwire._ops import communicators
from tagwire._ops.receives import decide
from tagwire._ops.requests import RequestState
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi._comm import state
from tagwire.mpi._comm.creation import Creation, child
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._group import Group, group_of
from tagwire.mpi._requests.request import Request, handle_for

if TYPE_CHECKING:
    from tagwire.mpi._comm.classes import Intracomm


FLAG_BITS = 32


class _Agreement(RequestState):
    """Acts once on the decision."""

    def __init__(self, comm: CommState, flag: int, act: Callable[[Any], None]) -> None:
        self.comm, self.owner, self.operation, self.has_effects = comm.core, comm, comm.core.agree(flag), True
        self._act: Callable[[Any], None] | None = act

    def settle(self) -> None:
        act, self._act = self._act, None
        if act is not None and self.operation is not None and not self.operation.failure:
            act(self.operation.result)

    def cancel(self) -> None:
        """A vote cannot be taken back."""


class Recovery(Creation):
    @uninterrupted
    def Revoke(self) -> None:
        """Makes every rank's present and future calls on this communicator raise ERR_REVOKED."""
        state.live(self).core.revoke()

    def Is_revoked(self) -> bool:
        """Whether this rank has learnt that the communicator is revoked."""
        return state.live(self).core.is_revoked()

    def Get_failed(self) -> Group:
        """The members known to be dead, of either group, in the order in which that was learned."""
        comm = state.live(self)
        return group_of(Group, [comm.core.members[rank] for rank in comm.core.failed()])  # type: ignore[no-any-return]

    def Ack_failed(self, num_to_ack: int | None = None) -> int:
        """Acknowledges the first `num_to_ack` of `Get_failed` (by default all), and says how many now are."""
        comm = state.live(self)
        count = comm.core.size if num_to_ack is None else index(num_to_ack)
        if count < 0:
            raise comm.error(c.ERR_ARG, f"cannot acknowledge {count} failures")
        return comm.core.acknowledge_failures(count)

    @uninterrupted
    def Agree(self, flag: int) -> int:
        """The bitwise AND of the live ranks' flags. All raise ERR_PROC_FAILED if any had not acknowledged a death.

        An inter-communicator gives each group the flags of the other.
        """
        comm = state.live(self)
        decision = decide(comm.core, _vote(comm, index(flag)), "Agree")
        _check_acknowledged(comm, decision)
        return _outcome(comm, decision)

    @uninterrupted
    def Iagree(self, flag: Any) -> Request:
        """`flag` is a buffer of one C int, which the result replaces."""
        comm = state.live(self)
        view, code = bytes_of(flag, True), memory_of(flag, True).type_code()
        if code.lstrip("@=<") not in ("i", "i4") or len(view) != 4:
            raise ValueError(f"expecting a buffer of one item with format 'i', got {len(view)} bytes of {code!r}")
        cell = view.cast("i")

        def store(decision: Any) -> None:
            cell[0] = _outcome(comm, decision)
            _check_acknowledged(comm, decision)

        return handle_for(_Agreement(comm, _vote(comm, cell[0]), store), "Iagree")

    @uninterrupted
    def Shrink(self) -> "Intracomm":
        """A new communicator of the live ranks. Works on a revoked communicator.

        It is null if the whole remote group of an inter-communicator has died.
        """
        comm = state.live(self)
        return _survivors(self._part_class_(), comm, decide(comm.core, 0, "Shrink"))

    @uninterrupted
    def Ishrink(self) -> tuple[Any, Request]:
        """The new communicator is null until the request has been waited for."""
        shrunk = self._part_class_()._of_(None)
        return shrunk, start_shrink(self, shrunk._share_)


def start_shrink(handle: Creation, adopt: Callable[[Any], None]) -> Request:
    comm, cls = state.live(handle), handle._part_class_()
    return handle_for(_Agreement(comm, 0, lambda decision: adopt(_survivors(cls, comm, decision))), "Ishrink")


def _vote(comm: CommState, flag: int) -> int:
    """Each group of an inter-communicator has one half of a vote's bits, and leaves the others set."""
    if not comm.is_inter:
        return flag
    half = FLAG_BITS if comm.core.scope.first_local else 0
    cleared: int = ~flag & (1 << FLAG_BITS) - 1
    if flag >> FLAG_BITS - 1 not in (0, -1):
        raise OverflowError(f"a flag is a signed {FLAG_BITS}-bit number, and {flag} is not")
    return _signed(~(cleared << half), 2 * FLAG_BITS)


def _outcome(comm: CommState, decision: Any) -> int:
    if not comm.is_inter:
        return int(decision.flag)
    return _signed(decision.flag >> (FLAG_BITS if comm.core.scope.first_peer else 0), FLAG_BITS)


def _signed(number: int, bits: Any) -> int:
    """Its lowest `bits`, in two's complement."""
    sign: int = 1 << bits - 1
    return (number & sign - 1) - (number & sign)


def _survivors(cls: "type[Intracomm]", comm: CommState, decision: Any) -> "Intracomm":
    members = [member for member in comm.core.members if member not in decision.absent]
    return child(cls, comm, communicators.part_of(comm.core, members, ("shrink", decision.round)))


def _check_acknowledged(comm: CommState, decision: Any) -> None:
    if decision.unacknowledged:
        ranks = ", ".join(map(comm.core.scope.name_of, decision.unacknowledged))
        raise comm.error(c.ERR_PROC_FAILED, f"not every rank had acknowledged the loss of {ranks}")
