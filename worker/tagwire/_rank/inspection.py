"""Describes a snapshot of the live rank as the frozen views that diagnosis reads."""

from __future__ import annotations

import time
from collections.abc import Container
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tagwire._engine.engine import Engine
from tagwire._native import contents, sites
from tagwire._progress.pending import Pending, copy_of
from tagwire._progress.waiters import Waiter
from tagwire._progress.waiting import await_sites
from tagwire._rank import observer, process, signals, snapshot, stacks
from tagwire._rank.envelopes import UNKNOWN, addressed, collective_of, envelope_of, lock_table_of
from tagwire._rank.segment import decode_telemetry
from tagwire_common.protocol.views import (
    GENERALIZED_REQUESTS,
    LISTED_ENVELOPES,
    WAKEUPS,
    CommView,
    Envelope,
    Frame,
    HeldLock,
    Polling,
    RankView,
    Wait,
    cited_frame,
    clipped,
)

if TYPE_CHECKING:
    from tagwire._rank.session import Session


def view(session: Session) -> RankView:
    session.loop.catch_up()
    return _describe(snapshot.take(session))


def own_wait(waiter: Waiter) -> Wait:
    """The calling thread's wait, short enough for its place in shared memory."""
    return _wait(snapshot.own_wait(waiter), time.monotonic_ns(), sites.frame_of(sites.here()))


def unreceived(engine: Engine, with_every_site: bool = False) -> list[Envelope]:
    """Followed by the latest sends, as `moving`: only the broker can tell whether those were received."""
    held = [*engine.receiver.unexpected.entries(LISTED_ENVELOPES), *list(engine.receiver.claimed)[:LISTED_ENVELOPES]]
    if with_every_site:  # A check names every line that has sent one.
        listed = {(each.peer, each.label >> contents.BITS) for each in held}
        others = {(each.peer, each.label >> contents.BITS): each for each in engine.receiver.unexpected.entries()}
        held += [each for key, each in others.items() if key not in listed]
    entries = [*held, *engine.sender.unreceived]
    return _envelopes(list(map(copy_of, entries)), time.monotonic_ns()) + [
        replace(addressed(peer, context, tag), kind="send", state="moving", nbytes=nbytes, site=site)
        for peer, context, tag, nbytes, site in engine.sender.latest_departures()
    ]


def _has_library_at_work() -> bool:
    if not process.has_c_libraries():
        return False
    from tagwire._rank import native_threads

    return native_threads.any_at_work()


def _describe(taken: snapshot.Snapshot) -> RankView:
    now = taken.now_ns
    generalized = {comm.context for comm in taken.comms if comm.name == GENERALIZED_REQUESTS}
    waits = {
        ident: _as_called(_wait(taken.waits[ident], now, cited_frame(thread.frames), generalized), taken.comms)
        for ident, thread in taken.threads.items()
        if ident in taken.waits
    }
    telemetry = decode_telemetry(taken.telemetry)
    return RankView(
        threads=stacks.program_threads(taken.threads, waits),
        comms=list(map(_comm, taken.comms)),
        posted=_envelopes(taken.posted, now),
        unexpected=_envelopes(taken.unexpected, now),
        sends=_envelopes(taken.sends, now),
        awaited=_envelopes(taken.awaited, now),
        schedules=taken.schedules,
        alarm_armed=signals.alarm_armed(),
        packets_sent=telemetry.packets_sent,
        packets_taken=telemetry.packets_taken,
        child_may_signal=signals.child_may_signal(),
        handled_signals=signals.handled_from_outside(),
        has_native_callers=taken.has_native_callers or _has_library_at_work(),
        steps=_envelopes(taken.steps),
        awaited_at=_frame(next(reversed(list(await_sites.values())), 0)),
        polling=_polling(taken, generalized),
        caught=observer.caught(),
        lock_tables=[lock_table_of(*table) for table in taken.lock_tables],
        locks=[HeldLock(context, target, _frame(site)) for context, target, site in taken.locks],
    )


def _comm(comm: snapshot.CommCopy) -> CommView:
    calls = list(map(collective_of, comm.collectives))
    return CommView(comm.context, clipped(comm.name), comm.members, calls, comm.first_group)


def _polling(taken: snapshot.Snapshot, generalized: Container[int]) -> Polling | None:
    if not taken.polls:
        return None
    asked = [  # No blocking call has a negative serial.
        Wait(call, -since, mode, _needs(needs, generalized), False, (taken.now_ns - since) / 1e9, _frame(site))
        for call, mode, site, needs, since in taken.polls
    ]
    seconds = (taken.now_ns - taken.polling_since) / 1e9
    return Polling(asked, seconds, taken.polling_idle_ns / 1e9, taken.polls_in_main_thread)


def _frame(site: int) -> Frame | None:
    where = sites.frame_of(site)
    return where and stacks.with_source(where)


def _needs(needs: list[Pending], generalized: Container[int]) -> list[Envelope]:
    return list(dict.fromkeys(UNKNOWN if need.context in generalized else envelope_of(need) for need in needs))


def _wait(wait: snapshot.WaitCopy, now_ns: int, where: Frame | None, generalized: Container[int] = ()) -> Wait:
    seconds = (now_ns - wait.since) / 1e9
    where = where and stacks.with_source(where)
    return Wait(wait.call, wait.serial, wait.mode, _needs(wait.needs, generalized), wait.timed, seconds, where)


def _as_called(wait: Wait, comms: list[snapshot.CommCopy]) -> Wait:
    """The program knows nothing of the receive in which a semaphore or a condition sleeps."""
    if len(wait.needs) == 1 and (need := wait.needs[0]).kind == "receive" and not need.collective:
        for comm in comms:
            if comm.context == need.context and comm.name in WAKEUPS:
                call, ending = WAKEUPS[comm.name]
                return replace(wait, call=call, needs=[replace(need, kind="epoch", part=ending)])
    return wait


def _envelopes(entries: list[Pending], now_ns: int = 0) -> list[Envelope]:
    return [envelope_of(entry, now_ns) for entry in entries]
