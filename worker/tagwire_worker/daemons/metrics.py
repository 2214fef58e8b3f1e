"""A worker's Prometheus metrics. They are read from the ranks' shared memory at each scrape.

Series carry the slot and never a job, tag or peer, so their number is fixed however many jobs run.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import NamedTuple

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from tagwire_common.protocol import metric_names
from tagwire_common.system.metrics_server import MetricsServer, buckets
from tagwire_common.text import printable
from tagwire_common.version import VERSION
from tagwire_worker.slots import SlotReading

Status = tuple[bool, int, int]
"""Whether the worker is connected to its broker, and the frames and connections that it has refused itself."""


class _Family(NamedTuple):
    """A metric. Its label values, joined to `key` with dots, name an entry in a table of `metric_names`."""

    name: str
    key: str
    help: str
    labels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    divisor: float = 1

    @property
    def label_names(self) -> list[str]:
        return ["slot", *(name for name, _ in self.labels)]

    def series(self, slots: list[SlotReading], separator: str = ".") -> Iterator[tuple[SlotReading, list[str], str]]:
        for slot, values in product(slots, product(*(values for _, values in self.labels))):
            yield slot, [str(slot.slot), *values], separator.join((self.key, *values))


_QUEUE = (("queue", metric_names.QUEUES),)
_TRAFFIC = (
    ("direction", metric_names.DIRECTIONS),
    ("protocol", metric_names.PROTOCOLS),
    ("transport", metric_names.TRANSPORTS),
)
_ACCESSES = (("kind", metric_names.ACCESS_KINDS), ("transport", metric_names.TRANSPORTS))
_GAUGES = (
    _Family("queue_depth", "queue_depth", "Entries in a rank's queue.", _QUEUE),
    _Family("queue_bytes", "queue_bytes", "Bytes of the buffers and messages in a rank's queue.", _QUEUE),
)
_COUNTERS = (
    _Family("messages", "messages", "Messages, those of collectives included.", _TRAFFIC),
    _Family("bytes", "bytes", "Payload bytes of messages.", _TRAFFIC),
    _Family("accesses", "accesses", "One-sided accesses, counted at their origin.", _ACCESSES),
    _Family("access_bytes", "access_bytes", "Bytes that one-sided accesses have put and fetched.", _ACCESSES),
    _Family(
        "timer_events",
        "timers",
        "Events of the timer wheel.",
        (("kind", metric_names.TIMER_KINDS), ("event", metric_names.TIMER_EVENTS)),
    ),
    _Family(
        "credit_stalls",
        "credit_stalls",
        "Sends that found the receiver's budget used up.",
        (("credit", ("bytes", "envelopes")),),
    ),
    _Family("retransmissions", "retransmissions", "Frames sent again, because their receiver reported a gap."),
    _Family("truncations", "truncations", "Messages that did not fit the receive's buffer."),
    _Family("blocked_seconds", "blocked_ns", "Time spent waiting in blocking calls.", divisor=1e9),
    _Family("empty_polls", "polls", "Calls of test or iprobe that found nothing."),
    _Family("refused_frames", "refused_frames", "Malformed, oversized or stale frames that a rank dropped."),
    _Family("refused_connections", "refused_connections", "Connections to a rank that failed to authenticate."),
)
_HISTOGRAMS = (
    _Family(
        "match_latency_seconds",
        "match",
        "Time from entering a queue to being matched: for a posted receive (expected) or a message (unexpected).",
        (("path", ("expected", "unexpected")),),
    ),
    _Family("match_search_seconds", "match_search", "Time of one search of a queue, for a sample of searches."),
    _Family("rendezvous_handshake_seconds", "rendezvous_handshake", "Time from a request to send to its answer."),
    _Family("timer_lateness_seconds", "timer_lateness", "Time from a timer's deadline to its firing."),
)


class WorkerMetrics(MetricsServer):
    """Both functions are called from the server's threads."""

    def __init__(
        self,
        read_slots: Callable[[], list[SlotReading]],
        host: str,
        port: int,
        *,
        read_status: Callable[[], Status] | None = None,
    ) -> None:
        super().__init__(_WorkerCollector(read_slots, read_status), host, port)


class _WorkerCollector(Collector):
    def __init__(self, read_slots: Callable[[], list[SlotReading]], read_status: Callable[[], Status] | None) -> None:
        self._read_slots = read_slots
        self._read_status = read_status

    def collect(self) -> Iterable[Metric]:
        slots = self._read_slots()
        yield from _occupancy(slots)
        yield from _telemetry(slots)
        yield from _usage(slots)
        if self._read_status:
            yield from _status(*self._read_status())


def _occupancy(slots: list[SlotReading]) -> Iterator[Metric]:
    worker = GaugeMetricFamily("tagwire_worker_info", "The worker's version.", labels=["version"])
    worker.add_metric([VERSION], 1)
    yield worker
    yield GaugeMetricFamily("tagwire_worker_slots", "Slots that the worker offers.", len(slots))
    # Prometheus keeps the label "job" for itself.
    labels = ["slot", "job_id", "job_name", "rank"]
    occupants = GaugeMetricFamily(
        "tagwire_slot_info", "The rank that runs in a slot. Absent while free.", labels=labels
    )
    for slot in slots:
        if slot.job is not None:
            occupants.add_metric([str(slot.slot), slot.job, printable(slot.job_name), str(slot.rank)], 1)
    yield occupants


def _telemetry(slots: list[SlotReading]) -> Iterator[Metric]:
    for family in _GAUGES:
        gauge = GaugeMetricFamily(f"tagwire_{family.name}", family.help, labels=family.label_names)
        for slot, labels, key in family.series(slots):
            gauge.add_metric(labels, slot.gauges[key])
        yield gauge
    for family in _COUNTERS:
        counter = CounterMetricFamily(f"tagwire_{family.name}", family.help, labels=family.label_names)
        for slot, labels, key in family.series(slots):
            counter.add_metric(labels, slot.counters[key] / family.divisor)
        yield counter
    for family in _HISTOGRAMS:
        histogram = HistogramMetricFamily(f"tagwire_{family.name}", family.help, labels=family.label_names)
        for slot, labels, key in family.series(slots, separator="_"):
            reading = slot.histograms[key]
            histogram.add_metric(labels, buckets(metric_names.HISTOGRAMS[key], reading.counts), reading.total_seconds)
        yield histogram


def _usage(slots: list[SlotReading]) -> Iterator[Metric]:
    for kind, field, text in (
        (CounterMetricFamily, "cpu_seconds", "CPU time of the slot's ranks and the processes that they start."),
        (GaugeMetricFamily, "memory_bytes", "Resident memory of the rank and its processes. 0 while the slot is free."),
        (GaugeMetricFamily, "peak_memory_bytes", "The most memory that the slot's latest rank has had."),
    ):
        family = kind(f"tagwire_rank_{field}", text, labels=["slot"])
        for slot in slots:
            family.add_metric([str(slot.slot)], getattr(slot.usage, field))
        yield family


def _status(connected: bool, refused_frames: int, refused_connections: int) -> Iterator[Metric]:
    yield GaugeMetricFamily("tagwire_worker_connected", "1 while the worker is registered with its broker.", connected)
    yield CounterMetricFamily(
        "tagwire_worker_refused_frames", "Malformed or oversized messages that the worker dropped.", refused_frames
    )
    yield CounterMetricFamily(
        "tagwire_worker_refused_connections", "Processes that the worker did not let join a job.", refused_connections
    )
