"""Keeps an eye on one running job, in rounds of snapshots from its workers."""

from collections import deque
from collections.abc import Callable

from msgspec import structs

from tagwire_broker import diagnosis
from tagwire_broker.core.ended_ranks import EARLIER_RANKS, EndedRanks, legend, summed
from tagwire_broker.core.job_findings import JobFindings
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.scheduling.record import Record, Share
from tagwire_common.protocol.messages import RankExited, RankSnapshot, Sample, Snapshot
from tagwire_common.protocol.views import Telemetry
from tagwire_common.statuses import OWN_FAILURE
from tagwire_common.system.containment import contained
from tagwire_common.system.loop import Loop

ROUND_SECONDS = 1.0

_CONFIRMING_SECONDS = 0.2
_PATIENCE_SECONDS = 2.0
_FRESH_SECONDS = 0.9
_RECENT_SECONDS = 10.0
_KEPT_ROUND_EVERY_SECONDS = 2.5
_REST_FACTOR = 20
"""Diagnosing a job of hundreds of ranks that merely waits must not take up the broker."""
_FAILED = Diagnosis("running", "tagwire could not diagnose the job this time; the broker's log says why")

Asker = Callable[[Diagnosis], object]


class JobMonitor:
    """A round reads only shared memory, unless some rank has sat in one call since the last, or somebody asks why.

    `on_round` gets each round's snapshots and, if the ranks were inspected, its diagnosis.
    """

    def __init__(
        self,
        loop: Loop,
        record: Record,
        send: Callable[[str, Sample], object],
        on_round: Callable[[list[RankSnapshot], Diagnosis | None], object],
    ) -> None:
        self.exits: dict[int, RankExited] = {}
        self.telemetry: dict[int, Telemetry] = {}
        self.diagnosis: Diagnosis | None = None
        """From the latest round, if that inspected the ranks."""
        self.deadlock: diagnosis.StandingDeadlock | None = None
        self.hangs = diagnosis.HangWatch(record.spec.options.warn_after, record.hanging)
        self.new_hang: Diagnosis | None = None
        """The report of the latest round, if that has a hang to warn of."""
        self.findings = JobFindings(record)
        self._ended_ranks = EndedRanks(keeps_all=record.spec.options.check or record.spec.options.profile)
        self._recent: deque[tuple[float, list[RankSnapshot]]] = deque()
        self._loop = loop
        self._record = record
        self._send = send
        self._on_round = on_round
        self._askers: list[Asker] = []
        self._answer: tuple[float, Diagnosis] | None = None
        self._sample = Sample(record.attempt, int(loop.time() * 1000))  # Unlike the nonces from before a restart.
        self._awaited: set[str] = set()
        self._current: dict[int, RankSnapshot] = {}
        self._previous: list[RankSnapshot] = []
        self._suspicious = False
        self._confirming = False
        self._resting_until = 0.0
        self._overtaken = False
        """Since this round began, something has happened that frees ranks."""
        self._timer = loop.call_later(ROUND_SECONDS, self._begin)

    def ask(self, asker: Asker) -> None:
        if self._answer and self._loop.time() - self._answer[0] < _FRESH_SECONDS:
            asker(self._answer[1])
            return
        self._askers.append(asker)
        if len(self._askers) == 1 and not self._awaited:
            self._begin()

    def take_exit(self, exited: RankExited) -> None:
        self.exits[exited.rank] = exited
        self.findings.take_reading(exited)
        if exited.telemetry:
            self.telemetry[exited.rank] = exited.telemetry

    def take_world_end(self, ranks: range) -> None:
        self._ended_ranks.recent.extend(ranks)

    def take_revocation(self, context: int) -> None:
        self._overtaken = True
        if self.deadlock and self.deadlock.involves(context):
            self._withdraw_deadlock()

    def take_end(self, rank: int, failed: bool) -> None:
        """Of a rank that nobody stopped. In a job that carries on, a failure makes the others' calls raise."""
        was_deadlocked = self.deadlock is not None and rank in self.deadlock.report.deadlocked
        if self._record.spec.options.on_failure == "continue" if failed else was_deadlocked:
            self._overtaken = True
            self._withdraw_deadlock()

    def take_snapshot(self, share: Share, snapshot: Snapshot) -> None:
        if snapshot.nonce == self._sample.nonce and share.worker in self._awaited:
            ranks = set(share.ranks)
            self._current.update((each.rank, each) for each in snapshot.ranks if each.rank in ranks)
            self._awaited.remove(share.worker)
            if not self._awaited:
                self._complete()

    def close(self, report: Diagnosis) -> None:
        self._timer.cancel()
        self._awaited.clear()
        self._tell_askers(report)

    def _withdraw_deadlock(self) -> None:
        if self.deadlock:
            self.deadlock = self.diagnosis = self._answer = None

    def _after(self, seconds: float, step: Callable[[], None]) -> None:
        self._timer.cancel()
        self._timer = self._loop.call_later(seconds, step)

    def _begin(self) -> None:
        asked = bool(self._askers)
        self._sample = Sample(self._record.attempt, self._sample.nonce + 1, asked or self._suspicious, asked)
        self._overtaken = False
        self._after(_PATIENCE_SECONDS, self._complete)
        done = (rank for world in self._record.worlds for part in world.parts if part.done for rank in part.ranks)
        self._current = {rank: self._ended(rank) for rank in (*done, *self._ended_ranks.recent)}
        for share in self._record.shares:
            if not share.done and not share.suspended:  # Questions would pile up for as long as that lasts.
                self._awaited.add(share.worker)
                self._send(share.worker, self._sample)

    def _ended(self, rank: int) -> RankSnapshot:
        status = self._record.ranks[rank].exit_code
        return RankSnapshot(
            rank,
            "exited",
            joined=rank in self.telemetry,
            telemetry=self.telemetry.get(rank),
            status=OWN_FAILURE if status is None else status,
        )

    def _as_announced(self, snapshot: RankSnapshot) -> RankSnapshot:
        """A rank that ends in a job's grace has left, whatever its status, so no call will raise on its account."""
        if exited := self.exits.get(snapshot.rank):
            snapshot = structs.replace(snapshot, observations=exited.observations)
        has_left = snapshot.status and self._record.ranks[snapshot.rank].state == "ended"
        return structs.replace(snapshot, status=0) if has_left else snapshot

    def _complete(self) -> None:
        self._awaited.clear()
        self._after(ROUND_SECONDS, self._begin)
        previous, current = self._previous, [self._as_announced(self._current[rank]) for rank in sorted(self._current)]
        self._previous = current
        self.telemetry.update((each.rank, each.telemetry) for each in current if each.telemetry)
        earlier, self.diagnosis = self.diagnosis, _FAILED if self._sample.inspect else None
        began = self._loop.time()
        suspicious = proof_may_follow = False
        was_deadlocked, self.new_hang = self.deadlock is not None, None
        with contained("diagnose a job"):
            suspicious = diagnosis.worth_inspecting(previous, current)
            proof_may_follow = diagnosis.worth_inspecting(current, current)
            suspicious |= self.hangs.take_round(current, began)
            self._remember(current, began)
            if self._sample.inspect:
                self.diagnosis = self._diagnose(previous, current)
                self.new_hang = self.diagnosis if self.hangs.take_report(self.diagnosis, began) else None
            self._follow_deadlock(earlier, current)
        if earlier and self.diagnosis and (was_deadlocked or self.diagnosis.verdict == "waiting"):
            self._resting_until = began + _REST_FACTOR * (self._loop.time() - began)
        self._suspicious = suspicious and self._loop.time() + ROUND_SECONDS >= self._resting_until
        # A proof takes two inspections in a row that find the same waits.
        proof_may_follow &= not (earlier and self._suspicious)
        if self.diagnosis and self._sample.stacks and (self._confirming or not proof_may_follow):
            self._answer = (self._loop.time(), self.diagnosis)
            self._confirming = False
            self._tell_askers(self.diagnosis)
        elif self._askers or (self._suspicious and not (earlier and self.diagnosis)) or self._is_unsettled:
            self._confirming = self._sample.stacks
            self._after(_CONFIRMING_SECONDS, self._begin)
        self._forget_early_ranks(previous)
        self._on_round(current, self.diagnosis)

    def _forget_early_ranks(self, previous: list[RankSnapshot]) -> None:
        for rank in self._ended_ranks.take_excess({each.rank for each in previous if each.process == "exited"}):
            self.exits.pop(rank, None)
            self.findings.forget(rank)
            if last := self.telemetry.pop(rank, None):
                self.telemetry[EARLIER_RANKS] = summed(self.telemetry.get(EARLIER_RANKS), last)

    def _diagnose(self, previous: list[RankSnapshot], current: list[RankSnapshot]) -> Diagnosis:
        record = self._record
        carries_on, recent = record.spec.options.on_failure == "continue", self._recent[0][1]
        kept = {*self._ended_ranks.recent, *(rank for world in record.worlds for rank in world.ranks)}
        early = [self._as_announced(self._ended(rank)) for rank in range(len(record.ranks)) if rank not in kept]
        report = diagnosis.diagnose(
            len(record.ranks), [*early, *previous], [*early, *current], carries_on=carries_on, recent=recent
        )
        named = {record.ranks[rank].world for finding in report.findings for rank in finding.ranks}
        worlds = named | {world.first for world in record.worlds}
        report = structs.replace(report, spawned=legend(rank for rank in record.ranks if rank.world in worlds))
        return self.findings.add_to(report) if self._sample.stacks else report

    def _remember(self, current: list[RankSnapshot], now: float) -> None:
        """Keeps a few rounds, of which the oldest shows what the ranks have done over the last seconds."""
        for each in current:
            self.findings.take_reading(each)
        if not self._recent or now - self._recent[-1][0] >= _KEPT_ROUND_EVERY_SECONDS:
            self._recent.append((now, [structs.replace(each, view=None, observations=None) for each in current]))
        while len(self._recent) > 1 and now - self._recent[0][0] > _RECENT_SECONDS:
            self._recent.popleft()

    def _follow_deadlock(self, earlier: Diagnosis | None, current: list[RankSnapshot]) -> None:
        if self.deadlock and not self.deadlock.holds(current):
            self.deadlock = None
        report = self.diagnosis
        if report is None or not report.deadlocked or self._overtaken:
            return
        # Ranks seldom get stuck in the same instant. If the rest look about to be, the next round has the whole story.
        about_to_join = all(report.ranks[rank].state in ("blocked", "exited") for rank in report.still_running)
        if self.deadlock or not (report.still_running and about_to_join) or (earlier and earlier.deadlocked):
            self.deadlock = diagnosis.StandingDeadlock(report, current)

    @property
    def _is_unsettled(self) -> bool:
        return self._suspicious and self.deadlock is None and bool(self.diagnosis and self.diagnosis.deadlocked)

    def _tell_askers(self, report: Diagnosis) -> None:
        askers, self._askers = self._askers, []
        for asker in askers:
            asker(report)
