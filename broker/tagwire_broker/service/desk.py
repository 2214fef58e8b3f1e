"""Answers clients' requests."""

import time
from collections import Counter, deque
from collections.abc import Callable
from typing import assert_never, get_args

import msgspec
from msgspec import structs

from tagwire._version import VERSION
from tagwire.runtime.views import TraceEvent
from tagwire_broker import protocol
from tagwire_broker.core import Broker
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.errors import NoSuchJob, Rejected, StoreError
from tagwire_broker.limits import MAX_QUEUED_JOBS
from tagwire_broker.models import Cluster, Job, JobMetrics, JobPage, JobState, LogChunk, LogPage, Worker
from tagwire_broker.scheduling.record import listed
from tagwire_broker.service.recorder import Recorder
from tagwire_broker.service.submission import checked, signal_name
from tagwire_broker.service.tally import Tally
from tagwire_broker.store.store import Store
from tagwire_broker.store.streams import MARK
from tagwire_worker.messages import StopMode

_REMEMBERED_SIGNALS = 1000


class Desk:
    def __init__(self, broker: Broker, store: Store, recorder: Recorder, tally: Tally) -> None:
        self.metrics_address: str | None = None
        self._broker = broker
        self._scheduler = broker.scheduler
        self._store = store
        self._recorder = recorder
        self._tally = tally
        self._signal_keys: deque[str] = deque(maxlen=_REMEMBERED_SIGNALS)

    def answer(self, request: protocol.Request, reply: Callable[[object], object]) -> None:
        """Calls `reply` once, at once for every request but `Why`."""
        match request:
            case protocol.Upload():
                reply(self._store.bundles.add(request.sha256, request.offset, request.data, time.time()))
            case protocol.Submit():
                reply(self._submit(request))
            case protocol.ListJobs():
                reply(self._jobs(request))
            case protocol.ListWorkers():
                reply(self._workers(request.lost))
            case protocol.GetCluster():
                reply(self.cluster())
            case protocol.GetJob():
                reply(self.job(request.job))
            case protocol.GetLogs():
                reply(self._logs(request))
            case protocol.GetTrace():
                reply(self._trace(request))
            case protocol.GetMetrics():
                series = self._recorder.series(self.complete_id(request.job))
                reply(series.metrics(request.since) if series else JobMetrics())
            case protocol.Why():
                self._why(self.complete_id(request.job), reply)
            case protocol.Cancel():
                mode: StopMode = "kill" if request.force else "interrupt"
                self._broker.cancel(self.complete_id(request.job), mode, graceful=not request.force)
                reply(self.job(request.job))
            case protocol.Signal():
                self._signal(request)
                reply(self.job(request.job))
            case _:
                assert_never(request)

    def complete_id(self, prefix: str) -> str:
        return prefix if prefix in self._scheduler.records else self._store.complete_id(prefix)

    def job(self, prefix: str) -> Job:
        name = self.complete_id(prefix)
        if record := self._scheduler.records.get(name):
            return self._scheduler.view(record, time.time())
        if job := self._store.get(name, "job", Job):
            return job
        raise NoSuchJob(f"no such job: {prefix!r}")

    def cluster(self) -> Cluster:
        now, tally = time.time(), self._tally
        workers = self._workers(lost=False)
        return Cluster(
            version=VERSION,
            started_at=tally.started_at,
            now=now,
            jobs=dict.fromkeys(get_args(JobState), 0) | self._store.counts(),
            deadlocked_jobs=sum(bool(record.deadlock) for record in self._scheduler.records.values()),
            workers=dict(Counter(worker.state for worker in self._workers(lost=True))),
            slots=sum(worker.slots for worker in workers),
            free_slots=sum(worker.free for worker in workers),
            jobs_finished=dict(tally.finished),
            jobs_failed=dict(tally.failed),
            workers_lost=tally.workers_lost,
            queue_times=tally.queue_times(),
            refused_messages=tally.refused_messages,
            refused_connections=tally.refused_connections,
            metrics_address=self.metrics_address,
            store_error=self._scheduler.paused,
            throughput=tally.throughput(now),
        )

    def _submit(self, request: protocol.Submit) -> Job:
        if known := self._store.submitted_as(request.key):
            return self.job(known)
        if self._scheduler.paused:
            raise StoreError(self._scheduler.paused)
        if len(self._scheduler.records) >= MAX_QUEUED_JOBS:
            raise Rejected(f"the queue is full, with {MAX_QUEUED_JOBS} jobs")
        spec = checked(request.spec, request.bundle)
        if spec.bundle and not 0 < spec.bundle.nbytes == self._store.bundles.stored(spec.bundle.sha256):
            raise Rejected("the job's bundle has not been uploaded in full")
        return self.job(self._broker.submit(spec, request.key))

    def _signal(self, request: protocol.Signal) -> None:
        if request.key not in self._signal_keys:
            name = signal_name(request.name)
            job = self.job(request.job)
            if job.state != "running":
                raise Rejected(f"job {job.id} has no ranks to signal: its state is {job.state}")
            self._broker.signal(job.id, name)
            self._signal_keys.append(request.key)

    def _jobs(self, request: protocol.ListJobs) -> JobPage:
        page = self._store.page(request.states, request.search, request.limit, int(request.cursor or 0))
        live = self._scheduler.records
        return JobPage([listed(self.job(job.id)) if job.id in live else job for job in page.items], page.next)

    def _workers(self, lost: bool) -> list[Worker]:
        now = time.time()
        present = sorted((member.view(now) for member in self._scheduler.members.values()), key=lambda each: each.name)
        return [*present, *self._scheduler.lost] if lost else present

    def _logs(self, request: protocol.GetLogs) -> LogPage:
        name = self.complete_id(request.job)
        record = self._scheduler.records.get(name)
        if request.rank is not None and not (record and record.gathering):
            size = record.spec.size if record else self.job(name).ranks
            if request.rank >= size:
                raise Rejected(f"job {name} has no rank {request.rank}: its ranks go from 0 to {size - 1}")
        after, skipped = request.after, 0
        if request.tail is not None:
            after, skipped = self._store.streams.find_tail(name, request.rank, after, request.tail)
        found, at_end = self._store.streams.read(name, "log", request.rank, after)
        chunks = [
            LogChunk(each.rank, "stderr" if each.source == "stderr" else "stdout", each.data, each.time)
            for each in found
        ]
        if skipped:
            chunks[0] = structs.replace(chunks[0], data=chunks[0].data[skipped:])
        finished = at_end and record is None
        if finished and self._store.is_behind_on(name):
            notice = f"[tagwire: the rest of the output is not stored yet: {self._scheduler.paused}]\n"
            chunks.append(LogChunk(request.rank or 0, "stderr", notice.encode(), time.time()))
        return LogPage(chunks, found[-1].position if found else after, finished, not at_end)

    def _trace(self, request: protocol.GetTrace) -> protocol.TracePage:
        found, at_end = self._store.streams.read(self.complete_id(request.job), "trace", None, request.after)
        batches = [
            (each.rank, [] if each.source == MARK else msgspec.msgpack.decode(each.data, type=list[TraceEvent]))
            for each in found
        ]
        return protocol.TracePage(batches, None if at_end else found[-1].position)

    def _why(self, job: str, reply: Callable[[object], object]) -> None:
        if record := self._scheduler.records.get(job):
            self._broker.why(record, reply)
        else:
            reply(self._store.get(job, "report", Diagnosis) or Diagnosis("finished", self.job(job).reason))
