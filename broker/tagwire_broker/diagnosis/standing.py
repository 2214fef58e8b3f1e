"""A deadlock that has been proven, for as long as it lasts.

Not every later round proves it again: most do not question the ranks, and a rank that still runs may be sending to
the others. It stands until one of its ranks is seen to have left its call, or something happens that will free one.
"""

from collections.abc import Iterable

from tagwire_broker.diagnosis.job_view import waits_of
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_common.protocol.messages import RankSnapshot


class StandingDeadlock:
    def __init__(self, report: Diagnosis, snapshots: Iterable[RankSnapshot]) -> None:
        self.report = report
        stuck = set(report.deadlocked)
        waits = {each.rank: waits_of(each) for each in snapshots if each.rank in stuck}
        self._serials = {rank: {wait.serial for wait in each} for rank, each in waits.items()}
        self._contexts = {need.context for each in waits.values() for wait in each for need in wait.needs}

    def involves(self, context: int) -> bool:
        return context in self._contexts

    def holds(self, snapshots: Iterable[RankSnapshot]) -> bool:
        return not any(self._has_moved(each) for each in snapshots if each.rank in self._serials)

    def _has_moved(self, snapshot: RankSnapshot) -> bool:
        """Shared memory shows the wait of only one thread, and a view leaves out a thread that is awake just then."""
        published = snapshot.telemetry.wait if snapshot.telemetry and snapshot.process != "exited" else None
        serials = {wait.serial for wait in (*waits_of(snapshot), published) if wait}
        return not serials or not serials <= self._serials[snapshot.rank]
