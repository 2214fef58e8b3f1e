"""The figures that the broker counts from its start."""

import math
from bisect import bisect_left
from collections import Counter

from tagwire_broker.api.models import Cause, JobState, QueueTimes, Sample, Throughput

_QUEUE_BOUNDS = [0.01, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14400.0, 86400.0]
_THROUGHPUT_SECONDS = 300
_SETTLED_SECONDS = 2.5  # By then every running job has reported on that second.


class Counters:
    def __init__(self, now: float) -> None:
        self.started_at = now
        self.finished: Counter[JobState] = Counter()
        self.failed: Counter[Cause] = Counter()
        self.workers_lost = 0
        self.refused_messages = 0
        self.refused_connections = 0
        self._queue_counts = [0] * (len(_QUEUE_BOUNDS) + 1)
        self._queue_seconds = 0.0
        self._traffic: dict[int, tuple[float, float]] = {}

    def count_wait(self, seconds: float) -> None:
        self._queue_counts[bisect_left(_QUEUE_BOUNDS, seconds)] += 1
        self._queue_seconds += max(0.0, seconds)

    def count_traffic(self, sample: Sample) -> None:
        """Spreads a job's sample over the whole seconds that it touches."""
        messages = sample.eager_messages + sample.sync_messages + sample.rendezvous_messages + sample.one_sided_messages
        nbytes = sample.eager_bytes + sample.sync_bytes + sample.rendezvous_bytes + sample.one_sided_bytes
        oldest = sample.time - _THROUGHPUT_SECONDS
        start = max(sample.time - sample.seconds, oldest)
        for second in range(int(start), math.ceil(sample.time)):
            overlap = min(sample.time, second + 1) - max(start, second)
            before = self._traffic.get(second, (0.0, 0.0))
            self._traffic[second] = (before[0] + messages * overlap, before[1] + nbytes * overlap)
        if len(self._traffic) > 2 * _THROUGHPUT_SECONDS:
            self._traffic = {second: sent for second, sent in self._traffic.items() if second >= oldest}

    def queue_times(self) -> QueueTimes:
        return QueueTimes(_QUEUE_BOUNDS, list(self._queue_counts), self._queue_seconds)

    def throughput(self, now: float) -> list[Throughput]:
        seconds = [second for second in self._traffic if _SETTLED_SECONDS <= now - second <= _THROUGHPUT_SECONDS]
        return [Throughput(second + 1.0, *self._traffic[second]) for second in sorted(seconds)]
