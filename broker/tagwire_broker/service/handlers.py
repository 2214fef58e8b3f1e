"""Answers clients' requests."""

import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator

import msgspec
from msgspec import structs

from tagwire_broker.api import protocol
from tagwire_broker.api.errors import AmbiguousJob, BrokerError, NoSuchJob, Rejected, StoreError
from tagwire_broker.api.limits import MAX_QUEUED_JOBS
from tagwire_broker.api.models import Cluster, Job, JobMetrics, JobPage, LogChunk, LogPage, Worker
from tagwire_broker.core.broker import Broker
from tagwire_broker.core.settings import Settings
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.scheduling.membership import SILENT_SECONDS
from tagwire_broker.service.counters import Counters
from tagwire_broker.service.file_handlers import FileHandlers
from tagwire_broker.service.readers import Readers
from tagwire_broker.service.recorder import Recorder
from tagwire_broker.service.retrying import RETRY_SECONDS, outwait_lock
from tagwire_broker.service.submission import checked, fingerprint, repeated, signal_name
from tagwire_broker.store.chunks import MARK, Tail
from tagwire_broker.store.store import Store
from tagwire_common.protocol.views import TraceEvent
from tagwire_common.spec import RunSpec
from tagwire_common.version import VERSION

_REMEMBERED_SIGNALS = 1000


class Handlers:
    """Clients are told only what has been committed, so no restart can take back what they have seen."""

    def __init__(
        self, broker: Broker, store: Store, recorder: Recorder, counters: Counters, readers: Readers, settings: Settings
    ) -> None:
        self.files = FileHandlers(broker, store, settings, self._stored_job)
        self.metrics_address: str | None = None
        self._broker = broker
        self._scheduler = broker.scheduler
        self._store = store
        self._catalog = store.catalog
        self._recorder = recorder
        self._counters = counters
        self._readers = readers
        self._signal_keys: deque[str] = deque(maxlen=_REMEMBERED_SIGNALS)

    def answer(self, request: protocol.Request, reply: Callable[[object], object], route: bytes) -> Iterator[float]:
        """Calls `reply` once. It yields the seconds for which the loop is to do other work before it goes on."""
        match request:
            case protocol.Submit() | protocol.Rerun():
                job = yield from outwait_lock(lambda: self._submit(request))
                self._recorder.commit()
                reply(self.job(job))
            case protocol.ListJobs():
                reply(self._jobs(request))
            case protocol.ListWorkers():
                reply(self._workers(request.lost))
            case protocol.GetCluster():
                reply(self.cluster())
            case protocol.GetJob():
                reply(self.job(request.job))
            case protocol.GetLogs():
                reply((yield from self._logs(request)))
            case protocol.GetTrace():
                reply(self._trace(request))
            case protocol.GetMetrics():
                series = self._recorder.series(self.complete_id(request.job))
                reply(series.metrics(request.since) if series else JobMetrics())
            case protocol.Why():
                self._why(self.complete_id(request.job), reply)
            case protocol.Cancel():
                job = yield from outwait_lock(lambda: self._cancel(request))
                self._recorder.commit()
                reply(self.job(job))
            case protocol.Delete():
                yield from outwait_lock(lambda: self._delete(request.job))
                reply(None)
            case protocol.Signal():
                self._signal(request)
                reply(self.job(request.job))
            case protocol.ListBreakpoints():
                record = self._scheduler.records.get(self._having_rank(request.job, request.rank))
                reply(self._broker.debug_relay.breakpoints(record) if record else None)
            case protocol.Debug():
                record = self._scheduler.records.get(self._having_rank(request.job, request.request.rank))
                self._broker.debug_relay.exchange(record, request.request, reply)
            case protocol.Drain():
                reply((yield from self._drain(request.worker)))
            case protocol.Hold():
                self._readers.hold(route, set(self._known(request.jobs)))
                reply(None)
            case _:
                reply((yield from self.files.answer(request)))

    def complete_id(self, prefix: str) -> str:
        return prefix if prefix in self._scheduler.records else self._catalog.complete_id(prefix)

    def job(self, prefix: str) -> Job:
        return self.files.describe(self._stored_job(prefix))

    def _stored_job(self, prefix: str) -> Job:
        name = self.complete_id(prefix)
        record = self._scheduler.records.get(name)
        if record and (self._store.has_state_of(name) or self._store.database.path is None):
            return self._catalog.with_totals(self._scheduler.view(record, time.monotonic()))
        job = self._catalog.job(name)
        return job if job.finished else structs.replace(job, reason=self._scheduler.paused or job.reason)

    def cancel(self, job: str, force: bool) -> None:
        """Carries out a cancellation that is in the store."""
        self._broker.cancel(job, "kill" if force else "interrupt", graceful=not force)

    def cluster(self) -> Cluster:
        now, counters = time.time(), self._counters
        workers = self._workers(lost=False)
        unfetched_bytes, warning = self.files.crowding()
        return Cluster(
            version=VERSION,
            started_at=counters.started_at,
            now=now,
            jobs=self._catalog.counts(),
            deadlocked_jobs=sum(bool(record.deadlock) for record in self._scheduler.records.values()),
            workers=dict(Counter(worker.state for worker in self._workers(lost=True))),
            slots=sum(worker.slots for worker in workers),
            free_slots=sum(worker.free for worker in workers),
            jobs_finished=dict(counters.finished),
            jobs_failed=dict(counters.failed),
            workers_lost=counters.workers_lost,
            queue_times=counters.queue_times(),
            refused_messages=counters.refused_messages,
            refused_connections=counters.refused_connections,
            metrics_address=self.metrics_address,
            store_error=self._scheduler.paused,
            unfetched_bytes=unfetched_bytes,
            store_warning=warning,
            throughput=counters.throughput(now),
        )

    def _known(self, prefixes: list[str]) -> Iterator[str]:
        for prefix in prefixes:
            with contextlib.suppress(NoSuchJob, AmbiguousJob):
                yield self.complete_id(prefix)

    def _submit(self, request: protocol.Submit | protocol.Rerun) -> str:
        spec = checked(request.spec, request.bundle) if isinstance(request, protocol.Submit) else self._repeat(request)
        mark = fingerprint(request.key, spec)
        if known := self._catalog.submitted_as(request.key):
            job, its_mark = self.job(known[0]), known[1]
            # Format 1 kept no fingerprint.
            same = (job.ranks, job.command, job.options) == (spec.size, spec.programs[0].argv, spec.options.public)
            if record := self._scheduler.records.get(job.id):
                same &= _hash_of_bundle(record.spec) == _hash_of_bundle(spec)
            if not (its_mark == mark if its_mark else same):
                raise Rejected(
                    f"the key {request.key!r} belongs to job {job.id}, which has another command, name, options, "
                    "variables or files; use a new key"
                )
            return job.id
        if len(self._scheduler.records) >= MAX_QUEUED_JOBS:
            raise Rejected(f"the queue is full, with {MAX_QUEUED_JOBS} jobs")
        if spec.bundle and not 0 < spec.bundle.nbytes == self._store.blobs.stored(spec.bundle.sha256):
            raise Rejected("the store does not have all of the job's files; submit it again")
        return self._broker.submit(spec, request.key, mark)

    def _repeat(self, request: protocol.Rerun) -> RunSpec:
        job = self.job(request.job)
        return repeated(job, self._store.get(job.id, "spec", RunSpec), request)

    def _delete(self, job: str) -> None:
        if job in self._scheduler.records or not self._store.has_state_of(job):
            raise Rejected(f"job {job} has not ended; stop it first, with `tagwire cancel {job}`")
        self._store.delete(job)

    def _cancel(self, request: protocol.Cancel) -> str:
        job = self.complete_id(request.job)
        if job in self._scheduler.records:
            try:
                self._store.cancel(job, request.force)
            except StoreError as error:
                raise type(error)(f"job {job} is not cancelled, because {error}") from None
            self.cancel(job, request.force)
        elif not self._store.has_state_of(job):
            raise StoreError(f"job {job} is not cancelled, because {self._scheduler.paused}")
        return job

    def _drain(self, name: str) -> Generator[float, None, Worker]:
        """The worker is what remembers that it drains, so the answer waits for its word."""
        workers = self._workers(lost=False)
        found = [each for each in workers if each.id == name] or [each for each in workers if each.name == name]
        if not found:
            raise Rejected(f"no such worker: {name!r}; `tagwire workers` lists them")
        if len(found) > 1:
            raise Rejected(f"several workers are named {name!r}; give one's id: {', '.join(each.id for each in found)}")
        worker, members = found[0], self._scheduler.members
        if members[worker.id].offer.joining:
            raise Rejected(f"{name} is a task of `tagwire join`, which takes no other job and leaves with its own")
        self._broker.drain(worker.id)
        for _ in range(int(SILENT_SECONDS / RETRY_SECONDS)):
            if worker.id not in members or members[worker.id].knows_it_drains:
                return structs.replace(worker, state="draining", free=0)
            yield RETRY_SECONDS
        raise BrokerError(f"worker {name} is not answering; it drains if it comes back before the broker gives it up")

    def _signal(self, request: protocol.Signal) -> None:
        if request.key not in self._signal_keys:
            name = signal_name(request.name)
            job = self.job(request.job)
            if job.state != "running":
                raise Rejected(f"job {job.id} has no ranks to signal: its state is {job.state}")
            if job.id not in self._scheduler.records:
                raise Rejected(f"job {job.id} has no ranks to signal: they have ended")
            self._broker.signal(job.id, name)
            self._signal_keys.append(request.key)

    def _jobs(self, request: protocol.ListJobs) -> JobPage:
        records, reason = self._scheduler.records, self._scheduler.queue_reasons(time.monotonic())

        def queue_reason(job: str) -> str:
            is_current = job in records and self._store.has_state_of(job)
            return reason(records[job]) if is_current else self._scheduler.paused

        cursor = int(request.cursor or 0)
        page = self._catalog.page(
            request.states,
            request.search,
            request.limit,
            cursor,
            request.order,
            queue_reason,
            owner=request.owner,
            since=request.since,
            unfetched=request.unfetched,
            count=request.count,
        )
        jobs = [
            structs.replace(job, reason=queue_reason(job.id)) if job.state == "queued" else job for job in page.items
        ]
        return structs.replace(page, items=jobs)

    def _workers(self, lost: bool) -> list[Worker]:
        present = self._scheduler.workers(time.monotonic())
        return [*present, *self._scheduler.lost] if lost else present

    def _having_rank(self, prefix: str, rank: int | None) -> str:
        """The job's whole id, unless it is known to have no such rank."""
        name = self.complete_id(prefix)
        record = self._scheduler.records.get(name)
        if rank is not None and not (record and record.gathering and record.state == "queued"):
            job = record.view() if record else self.job(name)
            size = job.ranks + job.spawned
            if 0 < size <= rank:
                raise Rejected(f"job {name} has no rank {rank}: its ranks go from 0 to {size - 1}")
        return name

    def _logs(self, request: protocol.GetLogs) -> Generator[float, None, LogPage]:
        name = self._having_rank(request.job, request.rank)
        tail = Tail([], request.after)
        if request.tail is not None:
            tail = yield from self._store.chunks.find_tail(name, request.rank, request.after, request.tail)
            self.complete_id(name)  # It may have been pruned meanwhile.
        found, at_end = self._store.chunks.read(name, "log", request.rank, tail.after)
        chunks = [
            LogChunk(rank, "stdout" if source == "stdout" else "stderr", data, when, gap=source == MARK)
            for _, rank, source, when, data in (*tail.lead, *found)
        ]
        following = found[-1].position if found else tail.after
        self._readers.turn_page(name, request.after, None if at_end else following)
        is_stored = self._store.has_state_of(name) and self._store.has_output_of(name)
        return LogPage(chunks, following, at_end and is_stored and name not in self._scheduler.records, not at_end)

    def _trace(self, request: protocol.GetTrace) -> protocol.TracePage:
        name = self.complete_id(request.job)
        found, at_end = self._store.chunks.read(name, "trace", None, request.after)
        batches = [
            (each.rank, [] if each.source == MARK else msgspec.msgpack.decode(each.data, type=list[TraceEvent]))
            for each in found
        ]
        following = None if at_end else found[-1].position
        self._readers.turn_page(name, request.after, following)
        return protocol.TracePage(batches, following)

    def _why(self, job: str, reply: Callable[[object], object]) -> None:
        if record := self._scheduler.records.get(job):
            self._broker.why(record, reply)
        elif not self._store.has_state_of(job):
            reply(Diagnosis("running", f"its ranks have ended, but {self._scheduler.paused}"))
        else:
            reply(self._store.get(job, "report", Diagnosis) or Diagnosis("finished", self.job(job).reason))


def _hash_of_bundle(spec: RunSpec) -> str | None:
    return spec.bundle.sha256 if spec.bundle else None
