"""Sends and receives under way, messages that wait for a receive, and the communicators that they belong to."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tagwire._engine.matching import Entry
from tagwire._native import contents, headers, metrics, spares, states
from tagwire._native.buffers import Buffer
from tagwire_common.errors import Error, OutsideWindow, PeerFailed, Revoked, Truncated

HASHED = 1 << 39  # The top bit of the `SIZES_BITS`.


class Scope:
    """A communicator, as far as the engine knows it. `members` are world ranks."""

    def __init__(self, context: int, members: Sequence[int], rank: int) -> None:
        self.context = context
        self.members = tuple(members)
        self.ranks = {member: index for index, member in enumerate(members)}
        self.rank = rank
        self.failed: list[int] = []
        """Dead members, by their rank here."""
        self.acknowledged = 0
        self.odd_parts: dict[int, dict[int, Operation]] = {}
        """The receives of collectives under way whose messages were of another type, by tag and peer."""


class Operation(Entry):
    """Once a receive has matched, `peer`, `tag` and `nbytes` are its message's. The fields start at zero or None."""

    kind: int
    scope: Scope
    buffer: Buffer | None
    """Let go of when done, unless it is what the engine allocated for a receive."""
    allocates: bool
    nbytes: int
    capacity: int
    is_object: bool
    sync: bool
    out_of_credit: bool
    protocol: int
    number: int
    moving: bool
    """Matched, so it ends without a further call on either side."""
    done: bool
    cancelled: bool
    failure: int
    culprit: int
    """The rank whose death it failed for, or the one that a lock had to wait for."""
    found_signature: int
    found_label: int
    has_odd_type: bool
    """The type signature of its message contradicts its own, and the program has yet to be told."""
    site: int
    usage: object
    """What `--check` keeps about it."""
    is_lent: bool
    """An eager send whose receiver is to copy it from where it lies, or a get that is answered from there."""
    compared: bool
    """Its peer has been sent its signature."""
    claim: Operation | None
    """The probe that claimed this receive's message."""
    keeps_claim: bool
    """The message stays claimed if its receive is interrupted."""
    result: object
    """A claimed Message, what a task returned or raised, a received object and its error, a send's digest, or the
    datatype of a receive of mixed elements that `has_odd_type`.
    """
    watchers: list[Callable[[], None]] | None

    @property
    def error(self) -> BaseException | None:
        # Built on demand: an exception's constructor is Python code, where a signal could interrupt the engine.
        if self.failure == states.SUCCEEDED:
            return None
        if self.failure == states.RAISED:
            assert isinstance(self.result, BaseException)
            return self.result
        here = f"rank {self.scope.rank}"
        if self.failure == states.REVOKED:
            return Revoked(f"{here}: the communicator has been revoked; shrink() gives a working one")
        if self.failure == states.PEER_FAILED:
            culprit = self.scope.ranks.get(self.culprit, self.culprit)
            if self.kind == states.LOCK and self.culprit != self.peer:
                target = self.scope.ranks[self.peer]
                return PeerFailed(f"{here}: rank {culprit} has died while it held the lock on rank {target}", culprit)
            return PeerFailed(f"{here}: the call depends on rank {culprit}, which has died", culprit)
        if self.failure == states.OUTSIDE_WINDOW:
            return detached(self.scope.rank, self.scope.ranks[self.culprit])
        if self.failure == states.PEER_RAISED:
            return Error(f"{here}: rank {self.scope.ranks.get(self.culprit)} has left this collective with an error")
        if self.failure == states.TRUNCATED:
            message = f"a {self.nbytes}-byte message from rank {self.scope.ranks.get(self.peer)} (tag {self.tag})"
            text = f"{here}: {message} does not fit the {self.capacity}-byte buffer; probe() gives its size"
        else:
            text = f"{here}: the ranks disagree on the sizes in a collective: {self._disagreement()}"
        found, own = contents.name_of(self.found_label & contents.ELEMENT), contents.name_of(self.label)
        if self.has_odd_type and found != own:
            text += f". The message holds {found}, and the buffer is for {own}"
        return Truncated(text, self.nbytes, self.capacity)

    def _disagreement(self) -> str:
        if self.failure == states.PEER_MISMATCHED:
            return f"rank {self.scope.ranks.get(self.culprit)} has found that out, and left it"
        other = f"rank {self.scope.ranks.get(self.peer)}"
        if self.signature == self.found_signature:
            return f"{other} sent {self.nbytes} bytes, and this rank's buffer or count is for {self.capacity}"
        return f"{other} gave {describe_sizes(self.found_signature)}, and this rank {describe_sizes(self.signature)}"


def detached(rank: int, target: int) -> OutsideWindow:
    return OutsideWindow(f"rank {rank}: rank {target} had detached the memory of an access, which did not take place")


def signature_of_counts(counts: list[int]) -> int:
    """For a collective whose ranks all know the size of every block. No single size is as large as this."""
    return hash(tuple(counts)) & (HASHED - 1) | HASHED


def describe_sizes(signature: int) -> str:
    if signature >= HASHED:
        return f"a list of counts with the checksum {signature & 0xFFFF:04x}"
    if signature >= headers.SIZED:
        return f"{signature - headers.SIZED} bytes"
    return "an object" if signature == headers.OBJECTS else "counts of its own"


class Message(Entry):
    """A message that has been announced, from its first packet until its last byte is in a receive's buffer."""

    nbytes: int
    number: int
    protocol: int
    is_object: bool
    announced_only: bool
    """Its data comes once it has been matched."""
    description: Buffer | None
    """Where the sender's memory holds the data, if the transport can tell."""
    fetched: bool
    """It has credit, but its data is apart from its envelope: it was lent, or announced for lack of credit."""
    is_shared: bool
    """Its sender copies a part of it into the receive's buffer."""
    answered: bool
    loaded: object
    """The result of the receive that put it back."""
    stash: Buffer | None
    cursor: int
    missing: int
    settled: bool
    """Its sender has had credit and answer, so it is a message that was put back."""
    receive: Operation | None

    def holds_up_sender(self) -> bool:
        return (self.protocol != metrics.EAGER or self.fetched) and not self.settled and not self.answered


spares.keep(Operation)
spares.keep(Message)


class Completions:
    """Ends operations, and tells the progress loop that there is news."""

    def __init__(self) -> None:
        self.count = 0
        self.watched: list[Operation] = []

    def finish(self, operation: Operation) -> None:
        operation.done = True
        # A wildcard that has learned of a death may be posted again.
        if not operation.allocates and not (operation.failure == states.PEER_FAILED and operation.peer < 0):
            operation.buffer = None
        self.count += 1
        if operation.watchers is not None:
            self.watched.append(operation)

    def fail(self, operation: Operation, failure: int, culprit: int) -> None:
        operation.failure = failure
        operation.culprit = culprit
        self.finish(operation)
