"""What each slot is running, and its counts over all the jobs that it has run."""

from _thread import allocate_lock
from typing import Protocol

from msgspec import Struct, structs

from tagwire_common.protocol import metric_names
from tagwire_common.protocol.messages import Usage
from tagwire_common.protocol.views import Histogram, Telemetry


class SlotReading(Struct, frozen=True):
    slot: int
    job: str | None
    job_name: str
    rank: int | None
    counters: dict[str, int]
    gauges: dict[str, int]
    histograms: dict[str, Histogram]
    usage: Usage = Usage()
    """The CPU time of all its ranks, the memory of the one that runs, and the peak of the latest."""


class Occupant(Protocol):
    job: str
    number: int
    usage: Usage

    def telemetry(self) -> Telemetry: ...


class SlotTable:
    """`read` may be called from any thread."""

    def __init__(self, slots: int) -> None:
        self._past = [_unused(slot) for slot in range(slots)]
        self._occupants: dict[int, tuple[str, Occupant]] = {}
        self._lock = allocate_lock()

    def occupy(self, slot: int, job_name: str, rank: Occupant) -> None:
        with self._lock:
            self._past += map(_unused, range(len(self._past), slot + 1))
            self._occupants[slot] = job_name, rank

    def vacate(self, slot: int, last: Telemetry | None, usage: Usage) -> None:
        """Must come before the rank's shared memory is closed."""
        with self._lock:
            if self._occupants.pop(slot, None) is None:
                return
            past = self._past[slot]
            counters, histograms = _add(past, last) if last else (past.counters, past.histograms)
            usage = Usage(past.usage.cpu_seconds + usage.cpu_seconds, 0, usage.peak_memory_bytes)
            self._past[slot] = SlotReading(slot, None, "", None, counters, past.gauges, histograms, usage)

    def read(self) -> list[SlotReading]:
        with self._lock:
            return [self._reading(past) for past in self._past]

    def _reading(self, past: SlotReading) -> SlotReading:
        if past.slot not in self._occupants:
            return past
        job_name, rank = self._occupants[past.slot]
        now = rank.telemetry()
        counters, histograms = _add(past, now)
        usage = structs.replace(rank.usage, cpu_seconds=past.usage.cpu_seconds + rank.usage.cpu_seconds)
        return SlotReading(past.slot, rank.job, job_name, rank.number, counters, now.gauges, histograms, usage)


def _unused(slot: int) -> SlotReading:
    counters, gauges = dict.fromkeys(metric_names.COUNTERS, 0), dict.fromkeys(metric_names.GAUGES, 0)
    histograms = {name: Histogram([0] * (len(bounds) + 1), 0.0) for name, bounds in metric_names.HISTOGRAMS.items()}
    return SlotReading(slot, None, "", None, counters, gauges, histograms)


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
