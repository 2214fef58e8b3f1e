"""The facts about a job that two successive rounds of snapshots establish."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from tagwire_broker.diagnosis import bystanders, locks, words
from tagwire_common.protocol.messages import RankSnapshot
from tagwire_common.protocol.metric_names import QUEUES
from tagwire_common.protocol.views import Collective, CommView, Envelope, Telemetry, Wait

LASTING_SECONDS = 1.0
"""A wait that only one snapshot has seen counts as a stall from this age."""
_IDLE_FILES = ("/threading.py", "/selectors.py", "/concurrent/futures/_base.py")
"""A thread whose innermost frame is there waits for another, or for an event."""
_WORKING_CPU_SHARE = 0.2
_LEAST_WORKING_CPU_SHARE = 0.07
"""A periodic thread uses less of a core than these. One that computes gets more, and the second is for a crowd."""


class Packets(NamedTuple):
    sent: Counter[int]
    taken: Counter[int]


class Rank:
    """One rank, now, in the round before and some seconds ago. Any of the snapshots may be missing."""

    def __init__(
        self,
        number: int,
        before: RankSnapshot | None,
        now: RankSnapshot | None,
        lately: RankSnapshot | None = None,
    ) -> None:
        self.lately = lately
        self.number = number
        self.before = before
        self.now = now
        self.view = now.view if now else None
        self.telemetry = now.telemetry if now else None
        self.packets = _packets(now)
        self.earlier = _packets(before)
        self.ended = now is not None and now.process == "exited"
        self.ended_earlier = before is not None and before.process == "exited"
        self.dead = now is not None and self.ended and now.status != 0
        self.exited = self.ended and not self.dead
        self._working_share = max(_WORKING_CPU_SHARE * (now.core_share if now else 1), _LEAST_WORKING_CPU_SHARE)
        self.debugged_at = now.debugged_at if now else None
        self.stopped = now is not None and (now.process == "stopped" or self.debugged_at is not None)
        last_words = now.observations if now and self.ended else None
        self.caught = self.view.caught if self.view else last_words.caught if last_words else []
        self.waits = waits_of(now)
        self.leaving = any(wait.call == "exit" for wait in self.waits)
        self.finalizing = [wait.call for wait in self.waits] == ["Finalize"]

    @cached_property
    def unmoved(self) -> bool:
        """Both rounds had the rank's own word, and show the same waits."""
        if not (self.view and self.before and self.before.view) or _escape_conditions(self.before):
            return False
        return list(map(_identity, self.waits)) == list(map(_identity, waits_of(self.before)))

    @cached_property
    def escape_conditions(self) -> list[str]:
        """The ways in which the rank could go on with no other rank's help, each completing "rank 0 ..."."""
        return _escape_conditions(self.now)

    @cached_property
    def polls(self) -> list[Wait]:
        """What it keeps asking for with test or iprobe, unless it works in between or its next poll will find that."""
        if not (self.view and (polling := self.view.polling)) or self.stopped:
            return []
        is_known = self.before and self.before.view and self.before.view.polling
        if polling.idle_seconds < (1 - self._working_share) * polling.seconds or not (
            is_known or polling.seconds >= LASTING_SECONDS
        ):
            return []
        needs = [need for wait in polling.asked for need in wait.needs if need.kind == "probe"]
        held = [message for message in self.view.unexpected if not message.collective]
        return polling.asked if all(differences(need, message) for need in needs for message in held) else []

    @cached_property
    def keeps_timing_out(self) -> bool:
        before, now = self.before.telemetry if self.before else None, self.telemetry
        if not (before and now) or now.counters.get(_TIMEOUTS, 0) <= before.counters.get(_TIMEOUTS, 0):
            return False
        return traffic_of(now) == traffic_of(before)

    @cached_property
    def stalls(self) -> list[Wait]:
        """The calls that have lasted, or what stands in for one: a polling loop or an `await`."""
        if self.ended or self.stopped:
            return []
        seen = {wait.serial for wait in waits_of(self.before)}
        lasting = [
            wait
            for wait in self.waits
            if wait.serial in seen or wait.seconds >= LASTING_SECONDS or (wait.timed and self.keeps_timing_out)
        ]
        if self.view and self.view.awaited and not lasting:
            seconds = min(need.age for need in self.view.awaited)
            if seconds >= LASTING_SECONDS or self._awaited_earlier():
                lasting = [Wait("await", -1, "any", self.view.awaited, False, seconds, self.view.awaited_at)]
        return lasting + self.polls

    @cached_property
    def works_meanwhile(self) -> bool:
        """Something of it has stalled, but its program is busy elsewhere, and so is not to be called stuck."""
        if not (self.now and self.view and self.view.threads):
            return False
        main, polling = self.view.threads[0], self.view.polling if self.polls else None
        main_waits = main.wait or self.view.awaited or (polling and polling.in_main_thread)
        if not main_waits and main.stack and not main.stack[-1].file.endswith(_IDLE_FILES):
            return True
        if all(thread.wait for thread in self.view.threads):
            return False
        if any(frame.file.endswith("/subprocess.py") for thread in self.view.threads for frame in thread.stack):
            return True
        # A loop of polls may itself fill a core, and the rank has set its threads' work against that already.
        now = self.now
        shares = [
            (_cpu_seconds(now, not polling) - _cpu_seconds(then, not polling)) / (now.seconds - then.seconds)
            for then in (self.before, self.lately)
            if then and then.seconds < now.seconds
        ]
        return min(shares, default=0.0) >= self._working_share

    def _awaited_earlier(self) -> bool:
        before = self.before.view if self.before else None
        if not (before and self.view) or self.packets != self.earlier:
            return False
        return list(map(_ageless, before.awaited)) == list(map(_ageless, self.view.awaited))

    @property
    def is_through(self) -> bool:
        """It has made its last call."""
        return self.ended or self.leaving or self.finalizing

    @property
    def waits_for_the_unknown(self) -> bool:
        return any(need.kind == "unknown" for wait in self.stalls for need in wait.needs)

    @property
    def in_calls(self) -> bool:
        return bool(self.waits) and not self.stopped

    @property
    def forwards(self) -> bool:
        """Non-blocking collectives may advance in it, whatever its program does."""
        return not self.ended and (self.view is None or self.view.schedules > 0)

    @property
    def depths(self) -> dict[str, int]:
        listed = (self.view.posted, self.view.unexpected, self.view.sends) if self.view else ([], [], [])
        gauges = self.telemetry.gauges if self.telemetry and not self.ended else {}
        return {
            queue: max(len(entries), gauges.get(f"queue_depth.{queue}", 0))
            for queue, entries in zip(QUEUES, listed, strict=True)
        }

    def wait_in(self, context: int, call: Collective) -> Wait | None:
        for wait in self.waits or self.stalls:
            if any((need.context, need.collective) == (context, call) for need in wait.needs):
                return wait
        return None

    def is_voting(self, context: int) -> bool:
        return any(need.kind == "agree" and need.context == context for wait in self.waits for need in wait.needs)


class JobView:
    def __init__(
        self,
        size: int,
        previous: Iterable[RankSnapshot],
        current: Iterable[RankSnapshot],
        carries_on: bool = False,
        recent: Iterable[RankSnapshot] = (),
    ) -> None:
        self.carries_on = carries_on
        before, now, lately = (
            {snapshot.rank: snapshot for snapshot in locks.with_blockers(each)} for each in (previous, current, recent)
        )
        self.ranks = [Rank(number, before.get(number), now.get(number), lately.get(number)) for number in range(size)]
        self.dead = {rank.number for rank in self.ranks if rank.dead}
        self._comms: dict[int, dict[int, CommView]] = {}
        for rank in self.ranks:
            for comm in rank.view.comms if rank.view else ():
                self._comms.setdefault(comm.context, {})[rank.number] = comm
        self._collectives: dict[int, dict[int, dict[int, Collective]]] = {}
        self._members: dict[int, list[Rank]] = {}
        self._absent: dict[tuple[int, Collective], list[int]] = {}

    def members(self, context: int) -> Sequence[int]:
        """Everyone, for a communicator that no rank has described."""
        comm = self._comm(context)
        return comm.members if comm else list(range(len(self.ranks)))

    def sources(self, context: int, number: int) -> Sequence[int]:
        """Whom a rank's receive from ANY_SOURCE can hear from. On an inter-communicator, that is the other group."""
        comm = self._comm(context)
        if not (comm and comm.first_group):
            return self.members(context)
        first, second = comm.members[: comm.first_group], comm.members[comm.first_group :]
        return second if number in first else first

    def member_ranks(self, context: int) -> list[Rank]:
        if context not in self._members:
            self._members[context] = [self.ranks[number] for number in self.members(context)]
        return self._members[context]

    def comm_name(self, context: int) -> str:
        comm = self._comm(context)
        return comm.name if comm and comm.name else words.unnamed_comm(context)

    def _comm(self, context: int) -> CommView | None:
        return next(iter(self._comms.get(context, {}).values()), None)

    def is_met(self, need: Envelope) -> bool:
        """Whether some rank is in the call that this one waits for at a port."""
        needs = (each for rank in self.ranks for wait in rank.waits for each in wait.needs)
        return any(each.kind == "port" and each.tag == need.tag and each.part != need.part for each in needs)

    def will_raise(self, need: Envelope) -> bool:
        """It depends on a dead rank, so the call is about to raise PeerFailed."""
        if need.collective:
            return bool(self.dead) and not self.dead.isdisjoint(self.members(need.context))
        return need.peer in self.dead or (need.lock is not None and need.lock.target in self.dead)

    def collectives(self, context: int) -> dict[int, dict[int, Collective]]:
        """What each rank is known to have called, by the collective's number. Messages speak for ranks that cannot."""
        if context not in self._collectives:
            calls = [(rank, call) for rank, comm in self._comms.get(context, {}).items() for call in comm.collectives]
            for rank in self.ranks:
                own = [(rank.number, need) for wait in (*rank.waits, *rank.polls) for need in wait.needs]
                arrived = [(message.peer, message) for message in rank.view.unexpected] if rank.view else []
                calls += [
                    (caller, each.collective)
                    for caller, each in (*own, *arrived)
                    if caller is not None and each.collective and each.context == context
                ]
            by_number = self._collectives[context] = {}
            for caller, call in calls:
                by_number.setdefault(call.number, {})[caller] = call
            for callers in by_number.values():
                callers |= bystanders.agreeing(callers, lambda number: self.sources(context, number)[0])
        return self._collectives[context]

    def absent(self, context: int, call: Collective) -> list[int]:
        """The members that are known not to have entered this collective, or to have entered another in its place."""
        if (context, call) not in self._absent:
            calls = self.collectives(context)
            later = {rank for number, callers in calls.items() if number > call.number for rank in callers}
            entered = calls.get(call.number, {})
            wanted = self._directly_awaited(context, call)
            self._absent[context, call] = [
                number
                for number in self.members(context)
                if (
                    entered[number] != call
                    if number in entered
                    else number not in later and (self.ranks[number].view is not None or number in wanted)
                )
            ]
        return self._absent[context, call]

    def _directly_awaited(self, context: int, call: Collective) -> set[int | None]:
        needs = (need for rank in self.ranks for wait in (*rank.waits, *rank.polls) for need in wait.needs)
        return {need.peer for need in needs if (need.context, need.collective) == (context, call)}


_TIMEOUTS = "timers.timeout.fired"


def traffic_of(telemetry: Telemetry) -> int:
    """It grows with each message and each one-sided access."""
    return sum(sum(each.values()) for each in (telemetry.messages_sent, telemetry.messages_matched, telemetry.accesses))


def _cpu_seconds(snapshot: RankSnapshot, with_own: bool) -> float:
    """Of its child processes, and perhaps its own."""
    total = max(snapshot.usage.cpu_seconds if snapshot.usage else 0.0, snapshot.cpu_seconds)
    return total if with_own else total - snapshot.cpu_seconds


def differences(receive: Envelope, message: Envelope) -> list[str]:
    """What keeps a receive from taking one of the program's messages."""
    mask = -1 if receive.mask is None else receive.mask
    fields = {
        "tag": receive.tag is not None and (receive.tag ^ (message.tag or 0)) & mask,
        "comm": receive.context != message.context,
        "source": receive.peer not in (None, message.peer),
    }
    return [field for field, differs in fields.items() if differs]


def _packets(snapshot: RankSnapshot | None) -> Packets | None:
    if snapshot is None:
        return None
    if source := snapshot.view or snapshot.telemetry:
        return Packets(Counter(source.packets_sent), Counter(source.packets_taken))
    return None if snapshot.joined else Packets(Counter(), Counter())


def waits_of(snapshot: RankSnapshot | None) -> list[Wait]:
    if snapshot is None or snapshot.process == "exited":
        return []
    if snapshot.view:
        return [thread.wait for thread in snapshot.view.threads if thread.wait]
    return [snapshot.telemetry.wait] if snapshot.telemetry and snapshot.telemetry.wait else []


def _escape_conditions(snapshot: RankSnapshot | None) -> list[str]:
    if snapshot is None or snapshot.view is None or snapshot.process == "stopped":
        return ["did not answer"]
    if snapshot.debugged_at:
        return ["is being debugged"]
    view = snapshot.view
    busy = [thread.name for thread in view.threads if thread.wait is None]
    found = [f"waits with a timeout in {wait.call}" for wait in waits_of(snapshot) if wait.timed]
    if view.awaited:
        found.append("awaits in an event loop, where other tasks can run")
    elif view.polling:
        found.append("is polling, and may give up")
    elif busy and len(busy) < len(view.threads):
        found.append(f"has {'another live thread' if len(busy) == 1 else 'other live threads'} ({words.listing(busy)})")
    elif busy:
        found.append("is polling, and may give up")
    if view.alarm_armed:
        found.append("has an alarm armed")
    if view.child_may_signal:
        found.append("handles a signal that its child process may send")
    if view.handled_signals:
        found.append(f"handles {words.listing(view.handled_signals)}, which may be sent to it")
    if view.has_native_callers:
        found.append("has a native thread, which may yet call")
    return found


def _ageless(envelope: Envelope) -> Envelope:
    return replace(envelope, age=0.0)


def _identity(wait: Wait) -> tuple[int, frozenset[Envelope]]:
    return wait.serial, frozenset(map(_ageless, wait.needs))
