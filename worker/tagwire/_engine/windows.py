"""What a rank keeps for each of its windows: as the origin of accesses, and as their target."""

from __future__ import annotations

from collections import deque

from tagwire._engine.operation import Operation, Scope
from tagwire._engine.peers import Peer
from tagwire._native import headers
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet
from tagwire._native.locks import LockTable
from tagwire._native.shapes import Ranges, Shape
from tagwire._native.windows import Access, WindowMemory


class Target:
    """One rank's part of a window, as this rank knows it. The other fields start at zero or None."""

    table: LockTable | None
    """If the two ranks share the memory that it lies in."""
    memory: WindowMemory | None
    """If this rank can reach it without packets. It then has the `table` too."""
    peer: Peer | None
    awaited: deque[Operation] | None
    """The requests that the target has yet to answer, which it does in order."""
    is_unconfirmed: bool
    """The latest request will get no answer, so nothing would show that it has been served."""
    backlog: int
    """What the requests since the latest answer to all of them may take of the two ranks' memory."""
    lent: int
    """How many of the `awaited` answers may come straight from the window."""
    sent_shape: Shape | None
    lock_request: Operation | None
    buried: int
    """How many of the dead this rank has told the `table` of."""
    has_refused: bool
    """An access was outside the memory of a dynamic window, and the program has yet to be told."""
    detachments: int
    """The `table`'s count when the `ranges` were last known to be right."""
    epoch: int
    post: Operation | None
    """These two are for the rules of epochs, which are not the engine's."""
    locked_at: int
    """For diagnosis, one more than the site of the Lock whose epoch is open."""

    def __init__(self, index: int, rank: int, nbytes: int, unit: int) -> None:
        self.index = index
        self.rank = rank
        self.nbytes = nbytes
        self.unit = unit
        self.ranges = Ranges()
        """For another rank's part of a dynamic window, those that this rank has asked about."""
        self.ranges.add(0, nbytes)

    def is_idle(self) -> bool:
        """All that this rank has asked of it by packet is done."""
        return not self.is_unconfirmed and not self.awaited


class Origin:
    """What the target keeps for a rank that sends it requests. The fields start at zero or None."""

    shape: Shape | None
    access: Access | None
    """The one whose fragments are arriving, unless it has been refused."""
    taken: int
    """How many of its bytes have been served."""
    stash: Buffer | None
    """A description whose fragments are arriving, or the start of an item that a fragment has ended in."""


class Window:
    def __init__(self, scope: Scope, targets: list[Target], is_dynamic: bool) -> None:
        self.scope = scope
        self.context = scope.context
        self.targets = targets
        self.own = targets[scope.rank]
        self.is_dynamic = is_dynamic
        self.origins: dict[int, Origin] = {}
        self.busy: dict[Target, None] = {}
        """The targets that have been sent requests since they were last found idle."""
        self.locked_at = 0
        """For diagnosis, one more than the site of the Lock_all whose epoch is open."""
        self.notes: list[tuple[int, Buffer]] = []
        """What `--check` has been told of accesses to this rank's part, and by whom."""

    def packet(self, kind: int, number: int, tag: int, size: int, signature: int) -> Packet:
        packet = Packet.__new__(Packet)
        packet.kind, packet.context, packet.number = kind, self.context, number
        packet.tag, packet.size, packet.signature = tag, size, signature
        return packet


def load(packet: Packet, payload: Buffer, length: int, must_copy: bool) -> Packet:
    packet.payload, packet.length, packet.must_copy = payload, length, must_copy
    return packet


def signature_of(access: Access, wants_answer: bool) -> int:
    detail = access.itemsize if access.kernel is None else access.kernel.code
    signature = access.action | detail << headers.DETAIL_SHIFT
    if access.shape is not None:
        signature |= headers.SHAPED
    if access.result is not None:
        signature |= headers.FETCHES
    return signature | headers.WANTS_ANSWER if wants_answer else signature
