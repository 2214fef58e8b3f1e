"""Finds out at which lines a profiled job's ranks compute, by looking at their stacks at random moments.

It reads them from outside, which costs a rank nothing and finds it in native code as well. A sampler inside the rank
would need the GIL, and so would mostly find the places that let go of that.
"""

import random
from collections import Counter, deque
from collections.abc import Callable

from tagwire._rank.stacks import with_source
from tagwire_common.protocol.observations import MOST_SITES, Sampled
from tagwire_common.protocol.views import Frame, FrameLayout
from tagwire_common.system.containment import contained
from tagwire_common.system.loop import Loop
from tagwire_worker.ranks.frames import LineReader
from tagwire_worker.ranks.rank import Rank

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.01, 0.04
_PAUSE_GROWTH = 1.02
"""A short job needs close samples to have enough, and a long one gains nothing from them."""
_RANKS_AT_ONCE = 16


class Sampler:
    def __init__(
        self,
        loop: Loop,
        ranks: list[Rank],
        is_waiting: Callable[[int], bool],
        layout_of: Callable[[Rank], FrameLayout | None],
    ) -> None:
        self._loop = loop
        self._turns = deque(ranks)
        self._is_waiting = is_waiting
        self._layout_of = layout_of
        self._readers: dict[Rank, LineReader] = {}
        self._weights: dict[Rank, Counter[Frame]] = {rank: Counter() for rank in ranks}
        self._pause = _FIRST_PAUSE_SECONDS
        self._timer = loop.call_later(self._pause, self._sample)

    def samples_of(self, rank: Rank) -> list[Sampled]:
        return [Sampled(with_source(frame), weight) for frame, weight in self._weights[rank].items()]

    def close(self) -> None:
        self._timer.cancel()

    def _sample(self) -> None:
        # At even intervals, samples could keep step with the program's loop.
        self._pause = min(self._pause * _PAUSE_GROWTH, _LONGEST_PAUSE_SECONDS)
        self._timer = self._loop.call_later(self._pause * random.uniform(0.5, 1.5), self._sample)
        with contained("sample the ranks' stacks"):
            for _ in range(min(len(self._turns), _RANKS_AT_ONCE)):
                self._turns.rotate()
                self._sample_rank(self._turns[0])

    def _sample_rank(self, rank: Rank) -> None:
        layout = self._layout_of(rank)
        is_over = rank.leaving or not rank.inspected
        if layout is None or is_over or rank.debugged_at or self._is_waiting(rank.local_rank):
            return
        reader = self._readers.get(rank)
        if reader is None or reader.layout is not layout:
            reader = self._readers[rank] = LineReader(rank.pid, layout)
        weights = self._weights[rank]
        if (line := reader.program_line()) and (line in weights or len(weights) < MOST_SITES):
            weights[line] += round(self._pause * 1e6 * max(len(self._turns) / _RANKS_AT_ONCE, 1))
