"""Keeps what the broker reports: in the store, in the counters and in the daemon's log."""

import logging
import math
import time
from collections.abc import Callable, Mapping

import msgspec

from tagwire_broker.api.errors import NoSuchJob
from tagwire_broker.api.models import Job, JobMetrics
from tagwire_broker.core.archive import Archive
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.scheduling.record import Record
from tagwire_broker.service.counters import Counters
from tagwire_broker.service.series import Point, Series
from tagwire_broker.store.store import Store
from tagwire_broker.store.streams import Piece
from tagwire_common.protocol.messages import Output, Register, TraceBatch
from tagwire_common.protocol.views import Telemetry

log = logging.getLogger("tagwire.broker")

_SHORTEST_SAMPLE_SECONDS = 0.9
_SERIES_SAVED_EVERY = 5
_USAGE_SAVED_EVERY = 30


class Recorder(Archive):
    """`on_news` is told when there are changes for the store to commit. `commit` tries that at once."""

    def __init__(
        self, store: Store, counters: Counters, on_news: Callable[[], object], commit: Callable[[], object]
    ) -> None:
        self.commit = commit
        self._clock_offsets: dict[str, float] = {}
        self._store = store
        self._counters = counters
        self._on_news = on_news
        self._series: dict[str, Series] = {}
        self._unsaved_samples: dict[str, int] = {}

    def series(self, job: str) -> Series | None:
        if job in self._series:
            return self._series[job]
        series = self._store.get(job, "series", Series)
        if series is None or not series.points:
            return None
        return Series(series.points, self._store.get(job, "totals", JobMetrics) or series.latest)

    def save_series(self) -> None:
        for job, series in self._series.items():
            self._store.put(job, "series", Series(series.points))

    def submitted(self, record: Record, key: str | None, fingerprint: str | None) -> None:
        self._store.add(record, key, fingerprint)

    def has_state_of(self, job: str) -> bool:
        return self._store.has_state_of(job)

    def store_output_of(self, job: str) -> bool:
        if not self._store.has_output_of(job):
            self.commit()
        return self._store.has_output_of(job)

    def changed(self, record: Record) -> None:
        self._store.put(record.id, "record", record)
        self._on_news()

    def launched(self, record: Record) -> None:
        self._counters.count_wait((record.started_at or record.submitted_at) - record.submitted_at)
        log.info("job %s started on %s", record.id, ", ".join(share.name for share in record.shares))

    def produced(self, job: str, message: Output | TraceBatch) -> None:
        rank, number = message.rank, message.number
        if not (0 <= rank < 1 << 32 and 0 <= number < 1 << 62):  # SQLite would refuse it, and all that follows.
            self._counters.refused_messages += 1
        elif isinstance(message, Output):
            when = message.time if 0 < message.time < math.inf else time.time()
            self._store.append(Piece(job, "log", rank, number, message.stream, when, message.data))
        else:
            events = msgspec.msgpack.encode(message.events)
            self._store.append(Piece(job, "trace", rank, number, "events", time.time(), events))
        self._on_news()

    def measured(self, record: Record, telemetry: Mapping[int, Telemetry]) -> None:
        """Totals are stored whenever they change. The points, which are many, are stored with every fifth."""
        job = record.id
        series = self._series[job] = self.series(job) or Series([Point(record.started_at or time.time())])
        last, before = series.points[-1].time, series.latest
        now = time.monotonic() + self._clock_offsets.setdefault(job, max(time.time(), last) - time.monotonic())
        if record.finished_at is None and now - last < _SHORTEST_SAMPLE_SECONDS:
            return
        if record.finished_at is not None and record.finished_at - last > _SHORTEST_SAMPLE_SECONDS:
            now = min(now, record.finished_at)
        self._counters.count_traffic(series.add(now, len(record.ranks), telemetry, record.ranks))
        if series.latest != before:
            self._store.put(job, "totals", series.latest)
        unsaved = self._unsaved_samples[job] = self._unsaved_samples.get(job, -1) + 1
        if unsaved % _SERIES_SAVED_EVERY == 0:
            self._store.put(job, "series", Series(series.points))
        if unsaved % _USAGE_SAVED_EVERY == _USAGE_SAVED_EVERY - 1 and record.finished_at is None:
            self.changed(record)  # For the ranks of a worker that is lost while the broker is away.
        self._on_news()

    def finished(self, job: Job, report: Diagnosis) -> None:
        self._store.put(job.id, "job", job)
        self._store.put(job.id, "report", report)
        if series := self._series.pop(job.id, None):
            self._store.put(job.id, "series", Series(series.points))
        self._clock_offsets.pop(job.id, None)
        self._unsaved_samples.pop(job.id, None)
        self._counters.finished[job.state] += 1
        if job.state == "failed" and job.cause:
            self._counters.failed[job.cause] += 1
        log.info("job %s %s", job.id, f"failed ({job.cause})" if job.state == "failed" else job.state)
        self._on_news()

    def worker_joined(self, offer: Register) -> None:
        log.info("worker %s joined from %s with %d slots", offer.name, offer.host, offer.slots)

    def worker_left(self, name: str, lost: str) -> None:
        self._counters.workers_lost += bool(lost)
        log.log(logging.WARNING if lost else logging.INFO, "%s", lost or f"worker {name} left")

    def job(self, job: str) -> Job | None:
        try:
            return self._store.catalog.job(job)
        except NoSuchJob:
            return None
