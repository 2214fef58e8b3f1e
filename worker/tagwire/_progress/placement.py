"""How a communicator's ranks lie on workers."""

from collections.abc import Sequence

from tagwire import _tuning as tuning


def node_boundaries(workers: Sequence[int]) -> tuple[int, ...]:
    """Where each run of members on one worker begins, and their count. Empty if there is one run, or none of two."""
    if not tuning.TWO_LEVELS:
        return ()
    changes = [place for place in range(1, len(workers)) if workers[place] != workers[place - 1]]
    return useful_boundaries(changes, len(workers))


def useful_boundaries(changes: Sequence[int], size: int) -> tuple[int, ...]:
    return (0, *changes, size) if 0 < len(changes) < size - 1 else ()
