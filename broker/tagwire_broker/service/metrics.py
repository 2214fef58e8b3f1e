"""The broker's Prometheus metrics."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from tagwire_broker.api.models import Cause, Cluster, JobState
from tagwire_common.system.metrics_server import MetricsServer, buckets

_JOB_STATES: tuple[str, ...] = get_args(JobState)
_FINAL_STATES = ("succeeded", "failed", "cancelled")
_FAILURES = tuple(cause for cause in get_args(Cause) if cause != "cancelled")
_WORKER_STATES = ("up", "draining", "silent", "lost")


class BrokerMetrics(MetricsServer):
    """`read_cluster` is called from the server's threads."""

    def __init__(self, read_cluster: Callable[[], Cluster], host: str, port: int) -> None:
        super().__init__(_BrokerCollector(read_cluster), host, port)


class _BrokerCollector(Collector):
    def __init__(self, read_cluster: Callable[[], Cluster]) -> None:
        self._read_cluster = read_cluster

    def collect(self) -> Iterable[Metric]:
        cluster = self._read_cluster()
        gauge, counter = GaugeMetricFamily, CounterMetricFamily
        slots = {"free": cluster.free_slots, "busy": cluster.slots - cluster.free_slots}
        times = cluster.queue_times
        return [
            _by(gauge, "tagwire_broker_info", "The broker's version.", "version", (), {cluster.version: 1}),
            _by(gauge, "tagwire_jobs", "Jobs in the store.", "state", _JOB_STATES, cluster.jobs),
            gauge("tagwire_jobs_deadlocked", "Running jobs that are proven deadlocked.", cluster.deadlocked_jobs),
            _by(counter, "tagwire_jobs_finished", "Jobs that ended.", "state", _FINAL_STATES, cluster.jobs_finished),
            _by(counter, "tagwire_jobs_failed", "Jobs that failed.", "cause", _FAILURES, cluster.jobs_failed),
            HistogramMetricFamily(
                "tagwire_job_queued_seconds",
                "Time from a job's submission to its start.",
                buckets(times.bounds, times.counts),
                times.total_seconds,
            ),
            _by(gauge, "tagwire_slots", "The cluster's slots.", "state", (), slots),
            _by(gauge, "tagwire_workers", "Workers that the broker knows.", "state", _WORKER_STATES, cluster.workers),
            counter("tagwire_workers_lost", "Workers given up after the failure timeout.", cluster.workers_lost),
            gauge("tagwire_broker_store_writable", "0 while the job store cannot be written.", not cluster.store_error),
            gauge(
                "tagwire_broker_unfetched_bytes",
                "The size of the jobs that are kept because their results were never fetched.",
                cluster.unfetched_bytes,
            ),
            gauge("tagwire_broker_store_crowded", "1 while those jobs fill the store.", bool(cluster.store_warning)),
            counter(
                "tagwire_broker_refused_frames",
                "Malformed or oversized messages that the broker dropped.",
                cluster.refused_messages,
            ),
            counter(
                "tagwire_broker_refused_connections",
                "Connections to the broker that failed to authenticate.",
                cluster.refused_connections,
            ),
        ]


def _by(
    kind: type[GaugeMetricFamily] | type[CounterMetricFamily],
    name: str,
    documentation: str,
    label: str,
    expected: Iterable[str],
    values: Mapping[Any, int],
) -> Metric:
    """The expected series start at 0, or `increase` would miss their first event."""
    family = kind(name, documentation, labels=[label])
    for key, value in (dict.fromkeys(expected, 0) | dict(values)).items():
        family.add_metric([key], value)
    return family
