"""Copies the engine's pending operations and messages as plain numbers, at a cost that the caller limits.

A copy refers to nothing, so it keeps none of the program's buffers alive. This runs under the engine's lock and is
therefore compiled. The simulator runs it too.
"""

from collections.abc import Iterable
from itertools import islice

from tagwire._engine.engine import Engine
from tagwire._engine.matching import Entry
from tagwire._engine.operation import Message, Operation
from tagwire._native import contents, states
from tagwire_common.protocol.views import LISTED_ENVELOPES

MESSAGE = -1
UNKNOWN = -2
"""Kinds of `Pending`, besides those of operations."""


class Pending:
    """The fields start at zero. `nbytes` is -1 for a receive without a buffer."""

    kind: int
    context: int
    peer: int
    tag: int
    mask: int
    since: int
    nbytes: int
    protocol: int
    site: int
    moving: bool
    held: bool
    sync: bool
    out_of_credit: bool


class Needs:
    """What some operations still wait for, with the current steps of a schedule in its place.

    Beyond the first hundred, operations that differ only in their tags are listed once: a proof needs no more.
    `cut` says that a limit was reached, so that there may be other needs than those in `found`.
    """

    def __init__(self, most_looked_at: int, most_found: int) -> None:
        self.found: list[Pending] = []
        self.cut = False
        self.looked_at = 0
        self.most_looked_at = most_looked_at
        self.most_found = most_found
        self.seen: set[object] = set()
        self.latest: dict[int, Operation] = {}
        """By peer and kind. Comparing with one of these is several times cheaper than making a key."""

    def add(self, operations: Iterable[Operation]) -> None:
        for operation in operations:
            if self.looked_at >= self.most_looked_at or len(self.found) >= self.most_found:
                self.cut = True
                return
            self.looked_at += 1
            if operation.done:
                continue
            if operation.kind == states.TASK:
                self._add_steps(operation)
            else:
                self._add_one(operation)

    def _add_steps(self, schedule: Operation) -> None:
        steps = getattr(schedule.result, "operations", None)
        if steps:
            self.add(steps)
        else:
            self._add_one(schedule)

    def _add_one(self, operation: Operation) -> None:
        detailed = len(self.found) < LISTED_ENVELOPES
        place = 16 * operation.peer + operation.kind
        latest = self.latest.get(place)
        if not detailed and latest is not None and _alike(operation, latest):
            return
        self.latest[place] = operation
        key = (
            operation.kind,
            operation.context,
            operation.peer,
            operation.moving,
            operation.queued,
            operation.sync,
            operation.tag if detailed else -1,
            operation.mask if detailed else -1,
        )
        if key not in self.seen:
            self.seen.add(key)
            self.found.append(copy_of(operation))


def copy_of(entry: Entry) -> Pending:
    copy = Pending()
    copy.context, copy.peer, copy.tag = entry.context, entry.peer, entry.tag
    copy.mask, copy.since, copy.site = entry.mask, entry.since, entry.label >> contents.BITS
    if isinstance(entry, Message):
        message = entry
        copy.kind, copy.nbytes, copy.protocol = MESSAGE, message.nbytes, message.protocol
    elif isinstance(entry, Operation):
        operation = entry
        copy.kind, copy.protocol, copy.moving = operation.kind, operation.protocol, operation.moving
        copy.held, copy.sync, copy.out_of_credit = operation.queued, operation.sync, operation.out_of_credit
        if operation.kind == states.SEND:
            copy.nbytes = operation.nbytes
        else:
            copy.nbytes = -1 if operation.buffer is None else operation.buffer.nbytes
    return copy


def unknown() -> Pending:
    """Stands for whatever else a wait may be waiting for."""
    copy = Pending()
    copy.kind = UNKNOWN
    return copy


def oldest_sends(engine: Engine, most: int, to_the_living: bool = False) -> list[Operation]:
    found: list[Operation] = []
    for peer in engine.peers.known:
        if (peer.unanswered or peer.held_count) and not (to_the_living and peer.state != states.ALIVE):
            for sends in (peer.unanswered.values(), peer.held[0], peer.held[1]):
                found.extend(islice(sends, most - len(found)))
    return found


def undrained(engine: Engine, most: int) -> list[Operation]:
    """What keeps a rank that is leaving."""
    found = oldest_sends(engine, most, True)
    for user in engine.window_users:
        if len(found) < most and engine.peers.get(user.peer).state == states.ALIVE:
            found.append(user)
    return found


def _alike(first: Operation, second: Operation) -> bool:
    return (
        first.kind == second.kind
        and first.context == second.context
        and first.peer == second.peer
        and first.moving == second.moving
        and first.queued == second.queued
        and first.sync == second.sync
    )
