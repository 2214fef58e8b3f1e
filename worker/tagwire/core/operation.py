"""Sends and receives under way, messages that wait for a receive, and the communicators that they belong to."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tagwire._native import states
from tagwire._native.buffers import Buffer
from tagwire.core.matching import Entry
from tagwire.errors import PeerFailed, Revoked, Truncated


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
    result: object
    """A claimed Message, or what a task returned or raised."""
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
            return PeerFailed(f"{here}: the call depends on rank {culprit}, which has died", culprit)
        message = f"{here}: a {self.nbytes}-byte message from rank {self.scope.ranks.get(self.peer)}"
        buffer = f"does not fit the {self.capacity}-byte buffer"
        if self.context != self.scope.context:
            text = f"{message} {buffer}; the ranks disagree on the sizes in a collective"
        else:
            text = f"{message} (tag {self.tag}) {buffer}; probe() gives its size"
        return Truncated(text, self.nbytes, self.capacity)


class Message(Entry):
    """A message that has been announced, from its first packet until its last byte is in a receive's buffer."""

    nbytes: int
    number: int
    protocol: int
    is_object: bool
    announced_only: bool
    """Its data comes when asked for. `stash` is then where the sender's memory holds it, if the transport can tell."""
    stash: Buffer | None
    cursor: int
    missing: int
    settled: bool
    """Its sender has had credit and answer, so it is a message that was put back."""
    receive: Operation | None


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
