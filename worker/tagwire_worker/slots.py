"""What each slot is running, and its counts over all the jobs that it has run."""

from _thread import allocate_lock
from collections.abc import Callable

from msgspec import Struct

from tagwire_common.protocol import metric_names
from tagwire_common.protocol.views import Histogram, Telemetry


class SlotReading(Struct, frozen=True):
    slot: int
    job: str | None
    job_name: str
    rank: int | None
    counters: dict[str, int]
    gauges: dict[str, int]
    histograms: dict[str, Histogram]


class _Occupant(Struct, frozen=True):
    job: str
    job_name: str
    rank: int
    read: Callable[[], Telemetry]


class SlotTable:
    """`read` may be called from any thread."""

    def __init__(self, slots: int) -> None:
        counters, gauges = dict.fromkeys(metric_names.COUNTERS, 0), dict.fromkeys(metric_names.GAUGES, 0)
        histograms = {name: Histogram([0] * (len(bounds) + 1), 0.0) for name, bounds in metric_names.HISTOGRAMS.items()}
        self._past = [SlotReading(slot, None, "", None, counters, gauges, histograms) for slot in range(slots)]
        self._occupants: dict[int, _Occupant] = {}
        self._lock = allocate_lock()

    def occupy(self, slot: int, job: str, job_name: str, rank: int, read: Callable[[], Telemetry]) -> None:
        with self._lock:
            self._occupants[slot] = _Occupant(job, job_name, rank, read)

    def vacate(self, slot: int, last: Telemetry | None) -> None:
        """Must come before the rank's shared memory is closed."""
        with self._lock:
            self._occupants.pop(slot, None)
            if last is not None:
                past = self._past[slot]
                counters, histograms = _add(past, last)
                self._past[slot] = SlotReading(slot, None, "", None, counters, past.gauges, histograms)

    def read(self) -> list[SlotReading]:
        with self._lock:
            return [self._reading(past) for past in self._past]

    def _reading(self, past: SlotReading) -> SlotReading:
        occupant = self._occupants.get(past.slot)
        if occupant is None:
            return past
        now = occupant.read()
        counters, histograms = _add(past, now)
        return SlotReading(past.slot, occupant.job, occupant.job_name, occupant.rank, counters, now.gauges, histograms)


def _add(past: SlotReading, now: Telemetry) -> tuple[dict[str, int], dict[str, Histogram]]:
    counters = {name: count + now.counters[name] for name, count in past.counters.items()}
    histograms = {
        name: Histogram(
            [before + since for before, since in zip(histogram.counts, now.histograms[name].counts, strict=True)],
            histogram.total_seconds + now.histograms[name].total_seconds,
        )
        for name, histogram in past.histograms.items()
    }
    return counters, histograms
