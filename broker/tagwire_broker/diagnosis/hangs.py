"""Decides when a hang that cannot be proven is worth a warning: once it has lasted, and once for each wait."""

from collections.abc import Iterable, Mapping, Sequence

from tagwire_broker.diagnosis.job_view import traffic_of, waits_of
from tagwire_broker.diagnosis.report import Diagnosis, RankReport
from tagwire_common.protocol.messages import RankSnapshot

_NOTICE_SECONDS = 1.5
"""Ranks are inspected so long before a warning is due, since it takes two inspections that agree."""


class HangWatch:
    """A wait is a rank's time at one line with no message sent or received, or its stay in one blocking call."""

    def __init__(self, warn_after: float, was_hanging: bool = False) -> None:
        self.is_hanging = was_hanging
        self._warn_after = warn_after
        self._traffic: dict[int, tuple[int, float]] = {}
        """Each rank's count of messages, and since when it has stood."""
        self._waited: dict[int, int] = {}
        self._serials: dict[int, int] = {}
        self._timed: set[int] = set()
        self._seen: dict[int, object] = {}
        self._explained: dict[int, object] = {}
        self._has_forgotten = was_hanging

    def take_round(self, snapshots: Iterable[RankSnapshot], now: float) -> bool:
        """Whether the ranks should be inspected. Polls and timeouts show only in the counters."""
        is_due = False
        self._timed.clear()
        for each in snapshots:
            if each.telemetry is None or each.process == "exited":
                continue
            count = traffic_of(each.telemetry)
            if self._traffic.get(each.rank, (None,))[0] != count:
                self._traffic[each.rank] = count, now
            waited, wait = each.telemetry.waited_ns, each.telemetry.wait
            is_waiting = waited > self._waited.get(each.rank, 0)
            self._waited[each.rank] = waited
            self._serials[each.rank] = wait.serial if wait and not wait.timed else 0
            if each.view and (each.view.awaited or any(wait.timed for wait in waits_of(each))):
                self._timed.add(each.rank)
            is_due |= is_waiting and now - self._traffic[each.rank][1] >= self._warn_after - _NOTICE_SECONDS
        return bool(self._warn_after) and (is_due or self.is_hanging)

    def take_report(self, report: Diagnosis, now: float) -> bool:
        """Whether it shows a hang that is to be explained now."""
        waiting = {number: report.ranks[number] for number in report.hung}
        earlier, self._seen = self._seen, {number: self._identity(rank) for number, rank in waiting.items()}
        # Each cause is judged by its own ranks: one that comes to wait for those later neither delays nor repeats it.
        hangs = [
            [number for number in finding.ranks if number in waiting]
            or (report.hung if finding.cause == "stopped_rank" else [])
            for finding in report.findings
            if finding.cause not in ("unproven", "caught_exception")
        ]
        hangs = [ranks for ranks in hangs if ranks and self._warn_after and self._has_lasted(ranks, waiting, now)]
        is_new = any(
            all(earlier.get(number) == self._seen[number] != self._explained.get(number) for number in ranks)
            for ranks in hangs
        )
        if is_new:
            self._explained |= {number: self._seen[number] for ranks in hangs for number in ranks}
            is_new, self._has_forgotten = not self._has_forgotten, False
        self.is_hanging = any(self._explained.get(number) == self._seen[number] for ranks in hangs for number in ranks)
        return is_new

    def _identity(self, rank: RankReport) -> object:
        """A thread's heartbeats do not make another's blocking call a new wait."""
        return self._serials.get(rank.rank) or (
            self._traffic.get(rank.rank),
            rank.where,
            [need.tag for need in rank.needs],
        )

    def _has_lasted(self, ranks: Sequence[int], waiting: Mapping[int, RankReport], now: float) -> bool:
        def seconds(rank: RankReport) -> float:
            """An `await`, or a call with a timeout, may be one of many."""
            is_timed = rank.rank in self._timed
            return now - self._traffic[rank.rank][1] if is_timed else rank.seconds or 0.0

        return min(seconds(waiting[number]) for number in ranks) >= self._warn_after
