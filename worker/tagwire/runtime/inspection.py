"""Turns the live engine into the frozen views that diagnosis reads."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from types import FrameType
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from tagwire._native import headers, metrics, states
from tagwire.core.engine import Engine
from tagwire.core.matching import EVERY_BIT, Entry
from tagwire.core.operation import Message, Operation
from tagwire.runtime import collective_tags, stacks
from tagwire.runtime.segment import decode_telemetry
from tagwire.runtime.views import LISTED_ENVELOPES, Collective, CommView, Envelope, RankView, Wait
from tagwire.runtime.waiters import Waiter

if TYPE_CHECKING:
    from tagwire.runtime.session import Session

_PROTOCOLS: tuple[Literal["eager", "sync", "rendezvous"], ...] = ("eager", "sync", "rendezvous")
_PUBLISHED_NEEDS = 12
_LISTED_COMMS = 256


def view(session: Session) -> RankView:
    driver, engine = session.driver, session.driver.engine
    driver.catch_up()
    with driver:
        # A thread that wakes meanwhile waits for the lock, so queues, waits and counts are of one instant.
        frames = stacks.frames_of_other_threads()
        asleep = {ident: waiter for ident, waiter in dict(driver.waits).items() if waiter.call}
        # A non-blocking collective may be between two steps on one of our threads, say in a slow reduction.
        stepping = any(all(step.done for step in task.operations) for task in list(session.schedules))
        waits = {
            ident: _wait(waiter, _needs(waiter.unfinished()), frames.get(ident))
            for ident, waiter in asleep.items()
            if not (waiter.satisfied() or engine.completions.watched or stepping)
        }
        posted = [_envelope(entry) for entry in engine.receiver.posted.entries(LISTED_ENVELOPES)]
        unexpected = [_envelope(entry) for entry in engine.receiver.unexpected.entries(LISTED_ENVELOPES)]
        pending = (send for peer in engine.peers.known for send in engine.sender.pending(peer))
        sends = [_envelope(send) for send in islice(pending, LISTED_ENVELOPES)]
        awaited = _needs(list(session.background.awaited))
        telemetry = decode_telemetry(engine.metrics.snapshot())
    in_use = {need.context for wait in waits.values() for need in wait.needs}
    channels = sorted(session.channels.values(), key=lambda channel: channel.context not in in_use)
    comms = [
        CommView(each.context, str(each.name), list(each.members), [*map(collective_of, each.recent_collectives())])
        for each in channels[:_LISTED_COMMS]
    ]
    return RankView(
        threads=stacks.program_threads(frames, waits),
        comms=comms,
        posted=posted,
        unexpected=unexpected,
        sends=sends,
        awaited=awaited,
        schedules=len(session.schedules),
        alarm_armed=stacks.alarm_armed(),
        packets_sent=telemetry.packets_sent,
        packets_taken=telemetry.packets_taken,
        child_may_signal=stacks.child_may_signal(),
    )


def own_wait(waiter: Waiter) -> Wait:
    """The calling thread's wait, short enough for its place in shared memory."""
    return _wait(waiter, _needs(waiter.unfinished()[:_PUBLISHED_NEEDS])[:_PUBLISHED_NEEDS], sys._getframe())


def unreceived(engine: Engine) -> list[Envelope]:
    """Followed by the latest sends, as `moving`: only the broker can tell whether those were received."""
    known = [*map(_envelope, [*engine.receiver.unexpected.entries(LISTED_ENVELOPES), *engine.sender.unreceived])]
    return known + [
        replace(_addressed(peer, context, tag), kind="send", state="moving", nbytes=nbytes)
        for peer, context, tag, nbytes in engine.sender.latest_departures()
    ]


def collective_of(tag: int) -> Collective:
    return Collective(*collective_tags.decode(tag))


def _wait(waiter: Waiter, needs: list[Envelope], frame: FrameType | None) -> Wait:
    seconds = (time.monotonic_ns() - waiter.since) / 1e9
    where = next(stacks.program_frames(frame), None)
    return Wait(waiter.call, waiter.serial, waiter.mode, needs, waiter.timer is not None, seconds, where)


def _needs(operations: Iterable[Operation]) -> list[Envelope]:
    """One for each peer, context, kind and state beyond the first hundred: a proof needs no more than that."""
    needs: dict[object, Envelope] = {}
    for operation in _leaves(operations):
        kind = operation.kind, operation.context, operation.peer, operation.moving, operation.queued, operation.sync
        key = (kind, operation.tag, operation.mask) if len(needs) < LISTED_ENVELOPES else kind
        if key not in needs:
            needs[key] = replace(_envelope(operation), age=0.0)
    return list(needs.values())


def _leaves(operations: Iterable[Operation]) -> Iterator[Operation]:
    for operation in operations:
        if not operation.done:
            steps = getattr(operation.result, "operations", None) if operation.kind == states.TASK else None
            yield from [operation] if steps is None else _leaves(steps)


def _addressed(peer: int, context: int, tag: int) -> Envelope:
    internal = context & headers.INTERNAL
    return Envelope(
        "message",
        context & ~headers.INTERNAL,
        None if peer < 0 else peer,
        None if internal else tag,
        collective=collective_of(tag) if internal else None,
    )


def _envelope(entry: Entry) -> Envelope:
    age = (time.monotonic_ns() - entry.since) / 1e9 if entry.since else 0.0
    base = replace(_addressed(entry.peer, entry.context, entry.tag), age=age)
    if isinstance(entry, Message):
        return replace(base, nbytes=entry.nbytes, protocol=_PROTOCOLS[entry.protocol])
    assert isinstance(entry, Operation)
    if entry.kind in (states.TASK, states.AGREEMENT):
        return replace(base, kind="agree", tag=None)
    if entry.kind == states.SEND:
        return replace(
            base,
            kind="send",
            state="held" if entry.queued else "moving" if entry.moving else "unmatched",
            nbytes=entry.nbytes,
            protocol=_PROTOCOLS[metrics.SYNC if entry.sync else entry.protocol],
            out_of_credit=entry.out_of_credit,
        )
    return replace(
        base,
        kind="receive" if entry.kind == states.RECEIVE else "probe",
        tag=base.tag if entry.mask or entry.moving else None,
        state="moving" if entry.moving else "unmatched",
        mask=entry.mask if 0 < entry.mask < EVERY_BIT else None,
        nbytes=None if entry.buffer is None else entry.buffer.nbytes,
    )
