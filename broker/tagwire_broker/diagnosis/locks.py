"""Who stands in the way of a rank that waits for the lock of a window.

A rank that waits for a lock knows only whose window it is. The lock's table, in its target's snapshot or that of a rank
on the same worker, says who holds it. `with_blockers` puts a need for each of those in the place of the rank's own, and
the proof and the graph then treat a lock like any other wait for known ranks.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from tagwire_common.protocol.messages import RankSnapshot
from tagwire_common.protocol.views import Envelope, Frame, LockEntry, Wait

_MOST_BLOCKERS = 64
"""A lock needs all of them to release it, so leaving some out can only make a wait seem more hopeful."""


def with_blockers(snapshots: Iterable[RankSnapshot]) -> list[RankSnapshot]:
    snapshots = list(snapshots)
    locks = _Locks(snapshots)
    return [locks.resolve(snapshot) for snapshot in snapshots] if locks.tables else snapshots


class _Locks:
    def __init__(self, snapshots: list[RankSnapshot]) -> None:
        views = [(each.rank, each.view) for each in snapshots if each.view]
        self.tables = {(table.context, table.target): table.entries for _, view in views for table in view.lock_tables}
        self._places = {(rank, held.context, held.target): held.where for rank, view in views for held in view.locks}

    def resolve(self, snapshot: RankSnapshot) -> RankSnapshot:
        rank, view, telemetry = snapshot.rank, snapshot.view, snapshot.telemetry
        if view:
            view = replace(view, threads=[replace(each, wait=self._wait(rank, each.wait)) for each in view.threads])
        if telemetry:
            telemetry = replace(telemetry, wait=self._wait(rank, telemetry.wait))
        return replace(snapshot, view=view, telemetry=telemetry)

    def _wait(self, rank: int, wait: Wait | None) -> Wait | None:
        if wait is None or wait.mode != "all" or not any(need.lock for need in wait.needs):
            return wait
        return replace(wait, needs=[each for need in wait.needs for each in list(self._needs(rank, need)) or [need]])

    def _needs(self, rank: int, need: Envelope) -> Iterator[Envelope]:
        if lock := need.lock:
            for blocker in _blockers(self.tables.get((need.context, lock.target), []), rank):
                where = self._place(blocker.rank, need.context, lock.target) if blocker.is_holder else None
                known = replace(lock, is_held=blocker.is_holder, taken_at=where)
                yield replace(need, peer=blocker.rank, state="unmatched", lock=known)

    def _place(self, rank: int, context: int, target: int) -> Frame | None:
        return self._places.get((rank, context, target)) or self._places.get((rank, context, None))


def _blockers(entries: list[LockEntry], rank: int) -> list[LockEntry]:
    """The holders that conflict with the rank's request, or failing those the first such request before it."""
    place = next((index for index, entry in enumerate(entries) if entry.rank == rank and not entry.is_holder), None)
    if place is None:
        return []
    conflicting = [entry for entry in entries[:place] if entry.is_exclusive or entries[place].is_exclusive]
    return [entry for entry in conflicting if entry.is_holder][:_MOST_BLOCKERS] or conflicting[:1]
