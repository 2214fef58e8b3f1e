"""How a communicator's ranks lie on workers."""

from bisect import bisect
from collections.abc import Sequence

from tagwire import _tuning as tuning


def node_boundaries(members: Sequence[int], first_ranks: Sequence[int]) -> tuple[int, ...]:
    """Where each run of `members` on one worker begins, and their count. Empty if there is one run, or none of two."""
    if len(first_ranks) < 2 or not tuning.TWO_LEVELS:
        return ()
    workers = [bisect(first_ranks, member) for member in members]
    changes = [place for place in range(1, len(members)) if workers[place] != workers[place - 1]]
    return useful_boundaries(changes, len(members))


def useful_boundaries(changes: Sequence[int], size: int) -> tuple[int, ...]:
    return (0, *changes, size) if 0 < len(changes) < size - 1 else ()
