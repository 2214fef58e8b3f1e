"""Arbitrates the votes of one job's ranks, so that all of them reach the same decision whoever dies meanwhile."""

from collections.abc import Set

from tagwire_common.protocol.control import Decision, Vote

REMEMBERED_DECISIONS = 256
"""Kept with the job, for workers that missed one while the broker restarted."""


class Ballot:
    """An open agreement. It is not stored: workers repeat their ranks' votes to a broker that has restarted."""

    def __init__(self, first: Vote) -> None:
        self._first = first
        self._waiting_for = set(first.members)
        self._flag = first.flag
        self._known_to_all = set(first.known_failed)

    def cast(self, rank: int, vote: Vote) -> None:
        if rank in self._waiting_for:
            self._waiting_for.remove(rank)
            self._flag &= vote.flag
            self._known_to_all.intersection_update(vote.known_failed)

    def decide(self, dead: Set[int], left: Set[int]) -> Decision | None:
        """None until every member has voted, died or left."""
        if any(rank not in dead and rank not in left for rank in self._waiting_for):
            return None
        absent = self._waiting_for | (dead & set(self._first.members))
        return Decision(
            self._first.context, self._first.round, self._flag, sorted(absent), sorted(absent - self._known_to_all)
        )
