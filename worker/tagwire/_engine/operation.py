"""Sends and receives under way, messages that wait for a receive, and the communicators that they belong to."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tagwire._engine.matching import Entry
from tagwire._native import contents, headers, metrics, spares, states
from tagwire._native.buffers import Buffer
from tagwire_common.errors import Error, OutsideWindow, PeerFailed, Revoked, Truncated

HASHED = 1 << 39  # The top bit of the `SIZES_BITS`.
PAIRED = 1 << 38  # Below it are two sizes.
PAIRED_BITS = 19


class Scope:
    """A communicator, as far as the engine knows it. `members` are job ranks.

    An inter-communicator has the members of both its groups, in one order on both sides, and the first `first_group`
    of them are one group. The *peers* are those that the program's messages go to and come from: the remote group,
    or else all.
    """

    def __init__(self, context: int, members: Sequence[int], rank: int, first_group: int = 0) -> None:
        self.context = context
        self.members = tuple(members)
        self.ranks = {member: index for index, member in enumerate(members)}
        self.rank, self.first_group = rank, first_group
        first, second = (0, first_group), (first_group, len(self.members) - first_group)
        self.first_local, self.local_size = first if rank < first_group else second
        self.first_peer, self.peer_count = first if 0 < first_group <= rank else second
        self.failed: list[int] = []
        """Dead members, by their rank here."""
        self.acknowledged = 0
        self.odd_parts: dict[int, dict[int, Operation]] = {}
        """The receives of collectives under way whose messages were of another type, by tag and peer."""

    def is_peer(self, member: int) -> bool:
        rank = self.ranks.get(member, -1)
        return self.first_peer <= rank < self.first_peer + self.peer_count

    def acknowledge_lost_peer(self) -> int:
        """Acknowledges the deaths up to the next one of a peer, and returns that member. -1 if there is none."""
        for place in range(self.acknowledged, len(self.failed)):
            if self.is_peer(self.members[self.failed[place]]):
                self.acknowledged = place + 1
                return self.members[self.failed[place]]
        return -1

    def rank_in_group(self, member: int) -> int:
        """The number by which the program knows a member. Any other process keeps its job rank."""
        if member not in self.ranks:
            return member
        return self.ranks[member] - (self.first_peer if self.is_peer(member) else self.first_local)

    def name_of(self, member: int) -> str:
        return f"{'remote ' if self.first_group and self.is_peer(member) else ''}rank {self.rank_in_group(member)}"

    def own_name(self) -> str:
        return self.name_of(self.members[self.rank])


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
        here = self.scope.own_name()
        if self.failure == states.REVOKED:
            return Revoked(f"{here}: the communicator has been revoked; shrink() gives a working one")
        if self.failure == states.PEER_FAILED:
            culprit, name = self.scope.rank_in_group(self.culprit), self.scope.name_of(self.culprit)
            if self.kind == states.LOCK and self.culprit != self.peer:
                target = self.scope.ranks[self.peer]
                return PeerFailed(f"{here}: {name} has died while it held the lock on rank {target}", culprit)
            return PeerFailed(f"{here}: the call depends on {name}, which has died", culprit)
        if self.failure == states.OUTSIDE_WINDOW:
            return detached(self.scope.rank, self.scope.ranks[self.culprit])
        if self.failure == states.PEER_RAISED:
            return Error(f"{here}: {self.scope.name_of(self.culprit)} has left this collective with an error")
        if self.failure == states.TRUNCATED:
            message = f"a {self.nbytes}-byte message from {self.scope.name_of(self.peer)} (tag {self.tag})"
            text = f"{here}: {message} does not fit the {self.capacity}-byte buffer; probe() gives its size"
        else:
            text = f"{here}: the ranks disagree on the sizes in a collective: {self._disagreement()}"
        found, own = contents.name_of(self.found_label & contents.ELEMENT), contents.name_of(self.label)
        if self.has_odd_type and found != own:
            text += f". The message holds {found}, and the buffer is for {own}"
        return Truncated(text, self.nbytes, self.capacity)

    def _disagreement(self) -> str:
        if self.failure == states.PEER_MISMATCHED:
            return f"{self.scope.name_of(self.culprit)} has found that out, and left it"
        other = self.scope.name_of(self.peer)
        if self.signature == self.found_signature:
            return f"{other} sent {self.nbytes} bytes, and this rank's buffer or count is for {self.capacity}"
        return f"{other} gave {describe_sizes(self.found_signature)}, and this rank {describe_sizes(self.signature)}"


def detached(rank: int, target: int) -> OutsideWindow:
    return OutsideWindow(f"rank {rank}: rank {target} had detached the memory of an access, which did not take place")


def signature_of_counts(counts: list[int]) -> int:
    """For a collective whose ranks all know the size of every block. No single size is as large as this."""
    return hash(tuple(counts)) & (HASHED - 1) | HASHED


def signature_of_pair(first: int, second: int) -> int:
    """For a collective in which the two groups of an inter-communicator send blocks of these sizes."""
    if first == second:
        return headers.SIZED + first
    if (first | second) >> PAIRED_BITS:
        return signature_of_counts([first, second])
    return PAIRED | first << PAIRED_BITS | second


def describe_sizes(signature: int) -> str:
    if signature >= HASHED:
        return f"a list of counts with the checksum {signature & 0xFFFF:04x}"
    if signature >= PAIRED:
        first, second = divmod(signature - PAIRED, 1 << PAIRED_BITS)
        return f"{first} bytes one way and {second} the other"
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
