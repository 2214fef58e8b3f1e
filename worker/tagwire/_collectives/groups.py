"""The parts of an inter-communicator's team that run one of the usual algorithms among themselves."""

from typing import TypeVar

from tagwire._collectives.call import Participants
from tagwire._progress.placement import node_boundaries

P = TypeVar("P", bound=Participants)


def groups_of(whole: Participants, rank: int) -> tuple[range, range]:
    """The group that has this rank, and the other."""
    cut = whole.team.first_group
    first, second = range(cut), range(cut, whole.size)
    return (first, second) if rank < cut else (second, first)


def own_group(whole: P) -> P:
    return _among(whole, list(groups_of(whole, whole.rank)[0]))


def from_root(whole: P, root: int) -> P:
    """The root as rank 0, and then the other group. The rest of the root's own group takes no part."""
    return _among(whole, [root, *groups_of(whole, root)[1]])


def _among(whole: P, ranks: list[int]) -> P:
    return whole.among(ranks, 0, node_boundaries(list(map(whole.worker_of, ranks))) if whole.boundaries else ())
