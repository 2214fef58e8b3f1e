"""Keeps what the broker reports: in the store, in the tally and in the daemon's log."""

import logging
import time
from collections.abc import Callable, Mapping

import msgspec

from tagwire.runtime.views import Telemetry
from tagwire_broker.archive import Archive
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.models import Job
from tagwire_broker.scheduling.record import Record
from tagwire_broker.series import Point, Series
from tagwire_broker.service.tally import Tally
from tagwire_broker.store.store import Store
from tagwire_broker.store.streams import Piece
from tagwire_worker.messages import Output, Register, TraceBatch
from tagwire_worker.spec import Bundle

log = logging.getLogger("tagwire.broker")

_SHORTEST_SAMPLE_SECONDS = 0.9
_SERIES_SAVED_EVERY = 5


class Recorder(Archive):
    """`on_news` is told of each job that has changes for the store to commit."""

    def __init__(self, store: Store, tally: Tally, on_news: Callable[[str], object]) -> None:
        self._store = store
        self._tally = tally
        self._on_news = on_news
        self._series: dict[str, Series] = {}
        self._unsaved_samples: dict[str, int] = {}

    def series(self, job: str) -> Series | None:
        return self._series.get(job) or self._store.get(job, "series", Series)

    def submitted(self, record: Record, key: str | None) -> None:
        self._store.add(record, key)

    def changed(self, record: Record) -> None:
        self._store.put(record.id, "record", record)
        self._on_news(record.id)

    def launched(self, record: Record) -> None:
        self._tally.count_wait((record.started_at or record.submitted_at) - record.submitted_at)
        log.info("job %s started on %s", record.id, ", ".join(share.name for share in record.shares))

    def produced(self, job: str, message: Output | TraceBatch) -> None:
        rank, number = message.rank, message.number
        if not (0 <= rank < 1 << 32 and 0 <= number < 1 << 62):  # SQLite would refuse it, and all that follows.
            self._tally.refused_messages += 1
        elif isinstance(message, Output):
            when = message.time if message.time > 0 else time.time()
            self._store.append(Piece(job, "log", rank, number, message.stream, when, message.data))
        else:
            events = msgspec.msgpack.encode(message.events)
            self._store.append(Piece(job, "trace", rank, number, "events", time.time(), events))
        self._on_news(job)

    def measured(self, record: Record, telemetry: Mapping[int, Telemetry]) -> None:
        now = time.time()
        series = self._series[record.id] = self.series(record.id) or Series([Point(record.started_at or now)])
        if record.finished_at is None and now - series.points[-1].time < _SHORTEST_SAMPLE_SECONDS:
            return
        self._tally.count_traffic(series.add(now, record.spec.size, telemetry))
        unsaved = self._unsaved_samples[record.id] = self._unsaved_samples.get(record.id, 0) + 1
        if unsaved % _SERIES_SAVED_EVERY == 0:
            self._store.put(record.id, "series", series)

    def finished(self, job: Job, report: Diagnosis) -> None:
        self._store.put(job.id, "job", job)
        self._store.put(job.id, "report", report)
        if series := self._series.pop(job.id, None):
            self._store.put(job.id, "series", series)
        self._unsaved_samples.pop(job.id, None)
        self._tally.finished[job.state] += 1
        if job.state == "failed" and job.cause:
            self._tally.failed[job.cause] += 1
        log.info("job %s %s", job.id, f"failed ({job.cause})" if job.state == "failed" else job.state)
        self._on_news(job.id)

    def worker_joined(self, offer: Register) -> None:
        log.info("worker %s joined from %s with %d slots", offer.name, offer.host, offer.slots)

    def worker_left(self, name: str, lost: str) -> None:
        self._tally.workers_lost += bool(lost)
        log.log(logging.WARNING if lost else logging.INFO, "%s", lost or f"worker {name} left")

    def job(self, job: str) -> Job | None:
        return self._store.get(job, "job", Job)

    def bundle_part(self, bundle: Bundle, offset: int) -> bytes:
        return self._store.bundles.read(bundle.sha256, offset) if 0 <= offset < bundle.nbytes else b""
