"""What a job's monitor keeps of the spawned worlds that have ended, in bounded space."""

from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator
from itertools import groupby

from tagwire_broker.api.models import Rank
from tagwire_broker.diagnosis import words
from tagwire_common.protocol.views import Histogram, Telemetry

EARLIER_RANKS = -1
"""In place of a rank, for the summed telemetry of those that are no longer kept one by one."""
_KEPT_RANKS = 128
_LISTED_WORLDS = 16


class EndedRanks:
    def __init__(self, keeps_all: bool) -> None:
        self.recent: deque[int] = deque()
        self._keeps_all = keeps_all

    def take_excess(self, settled: Container[int]) -> Iterator[int]:
        """Only ranks that are `settled` go: a proof must have seen their end in two rounds."""
        while not self._keeps_all and len(self.recent) > _KEPT_RANKS and self.recent[0] in settled:
            yield self.recent.popleft()


def summed(total: Telemetry | None, more: Telemetry) -> Telemetry:
    """Of the counters and histograms."""
    counters, histograms = Counter(more.counters), dict(more.histograms)
    if total is not None:
        counters.update(total.counters)
        for name, earlier in total.histograms.items():
            counts = list(map(sum, zip(earlier.counts, more.histograms[name].counts, strict=True)))
            histograms[name] = Histogram(counts, earlier.total_seconds + more.histograms[name].total_seconds)
    return Telemetry(dict(counters), {}, histograms, {}, {}, {}, {}, {}, None)


def legend(ranks: Iterable[Rank]) -> list[str]:
    """A line for each program of each spawned world."""
    lines = []
    for (world, program, parent), run in groupby(ranks, lambda rank: (rank.world, rank.program, rank.spawned_by)):
        if world:
            numbers = [rank.rank for rank in run]
            own = words.ranks(number - world for number in numbers)
            lines.append(f"{words.ranks_that(numbers, 'is', 'are')} {own} of {program}, spawned by rank {parent}")
    return [*lines[:_LISTED_WORLDS], *[f"and {len(lines) - _LISTED_WORLDS:,} more"] * (len(lines) > _LISTED_WORLDS)]
