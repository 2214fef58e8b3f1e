"""A slot's figures over all the ranks that have run in it, so that a job shorter than a scrape still counts."""

from collections.abc import Callable
from typing import NamedTuple

from tagwire.runtime import layout
from tagwire.runtime.views import Histogram, Telemetry


class Occupant(NamedTuple):
    job: str
    job_name: str
    rank: int
    read: Callable[[], Telemetry]


class SlotReading(NamedTuple):
    slot: int
    occupant: Occupant | None
    counters: dict[str, int]
    gauges: dict[str, int]
    histograms: dict[str, Histogram]


class Slot:
    def __init__(self, number: int) -> None:
        self._occupant: Occupant | None = None
        self._past = SlotReading(
            number,
            None,
            dict.fromkeys(layout.COUNTERS, 0),
            dict.fromkeys(layout.GAUGES, 0),
            {name: Histogram([0] * (len(bounds) + 1), 0.0) for name, bounds in layout.HISTOGRAMS.items()},
        )

    def occupy(self, occupant: Occupant) -> None:
        self.vacate()
        self._occupant = occupant

    def vacate(self) -> None:
        last = self.read()
        self._past = self._past._replace(counters=last.counters, histograms=last.histograms)
        self._occupant = None

    def read(self) -> SlotReading:
        past = self._past
        if self._occupant is None:
            return past
        now = self._occupant.read()
        return SlotReading(
            past.slot,
            self._occupant,
            {name: count + now.counters[name] for name, count in past.counters.items()},
            now.gauges,
            {name: _sum(histogram, now.histograms[name]) for name, histogram in past.histograms.items()},
        )


def _sum(first: Histogram, second: Histogram) -> Histogram:
    counts = [a + b for a, b in zip(first.counts, second.counts, strict=True)]
    return Histogram(counts, first.total_seconds + second.total_seconds)
