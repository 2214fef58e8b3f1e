"""Answers the requests about jobs' files, and says what has become of a job's results."""

import time
from collections.abc import Callable, Generator, Iterator
from typing import assert_never

from msgspec import structs

from tagwire_broker.api import protocol
from tagwire_broker.api.errors import BrokerError, NoSuchJob, StoreError
from tagwire_broker.api.models import Job, JobFolder
from tagwire_broker.core.broker import Broker
from tagwire_broker.core.settings import Settings
from tagwire_broker.scheduling.scheduler import SETTLING_SECONDS
from tagwire_broker.service.retrying import outwait_lock
from tagwire_broker.store.store import Store
from tagwire_common.files.names import as_text
from tagwire_common.protocol import files
from tagwire_common.protocol.files import Deliver, Receipt
from tagwire_common.text import counted
from tagwire_common.units import rounded_size

_GLANCE_SECONDS = 0.02
_GLANCES = 50
_BULK_BYTES = 16 << 20


class FileHandlers:
    """A job ends, and frees its slots, before its results are stored. It counts as `storing` for as long as a worker
    that the broker knows has taken on one of its folders, so whoever waits for the results never waits in vain.
    """

    def __init__(self, broker: Broker, store: Store, settings: Settings, find_job: Callable[[str], Job]) -> None:
        self._broker = broker
        self._scheduler = broker.scheduler
        self._store = store
        self._results = store.results
        self._settings = settings
        self._find_job = find_job
        self._settled_at = time.monotonic() + SETTLING_SECONDS

    def answer(self, request: protocol.FileRequest) -> Generator[float, None, object]:
        match request:
            case files.Upload():
                return (yield from self._upload(request))
            case files.Download():
                return list(self._download(request))
            case Deliver():
                return (yield from outwait_lock(lambda: self._deliver(request)))
            case files.ListFiles():
                return self._results.page(self._store.catalog.complete_id(request.job), request.after, request.folder)
            case protocol.Collect():
                return (yield from self._collect(request))
            case protocol.MarkFetched():
                yield from outwait_lock(lambda: self._mark_fetched(request))
                return None
            case _:
                assert_never(request)

    def describe(self, job: Job) -> Job:
        """Adds the state of its folders, and where files are that the store lacks."""
        if not job.folders:
            return job
        carriers = self._results.carriers(job.id)
        folders = {each.name: self._as_it_is(each, carriers.get(each.name, each.worker_id)) for each in job.folders}
        cause = f"; {self._scheduler.paused}" if self._scheduler.paused else ""
        notes = [
            f"worker {each.worker} has not delivered the files that may be in {each.path}{cause}"
            for each in folders.values()
            if each.state == "undelivered"
        ]
        for name, problem, first, count in self._results.left(job.id) if job.results.left else ():
            what = "the rest" if first == b"." else as_text(first) + f" and {count - 1:,} more" * (count > 1)
            if folder := folders.get(name):
                notes.append(f"left on worker {folder.worker}, in {folder.path}: {what} ({problem})")
        storing = any(each.state == "storing" for each in folders.values())
        results = structs.replace(job.results, storing=storing, notes=[*notes, *job.results.notes])
        return structs.replace(job, folders=list(folders.values()), results=results)

    def crowding(self) -> tuple[int, str]:
        """The size of the jobs that retention spares, and a warning if they fill the store."""
        count, nbytes = self._store.retention.spared()
        if nbytes > self._settings.keep_bytes:
            why = f"which is over the broker's --keep-bytes of {rounded_size(self._settings.keep_bytes)}"
        elif nbytes and not self._store.blobs.room():
            why = "and the broker's disk has no room for more"
        else:
            return nbytes, ""
        return nbytes, (
            f"results that were never fetched fill the job store: {rounded_size(nbytes)} in {counted(count, 'job')}, "
            f"{why}; use `tagwire fetch` or `tagwire delete` on the jobs that `tagwire jobs --unfetched` lists"
        )

    def _as_it_is(self, folder: JobFolder, carrier: str | None) -> JobFolder:
        if folder.state != "undelivered":
            return folder
        if carrier is None:
            return structs.replace(folder, state="delivered")
        is_there = carrier in self._scheduler.members or time.monotonic() < self._settled_at
        return structs.replace(folder, state="storing") if is_there and not self._scheduler.paused else folder

    def _upload(self, request: files.Upload) -> Generator[float, None, list[int]]:
        blobs = self._store.blobs
        stored: list[int] = []

        def add() -> bool:
            stored[:] = blobs.add(request.parts, time.time(), request.if_room)
            return any(0 <= done < part.nbytes for done, part in zip(stored, request.parts, strict=True))

        if any(part.nbytes > _BULK_BYTES for part in request.parts):
            while not (yield from outwait_lock(lambda: self._store.database.in_bulk(add))):
                yield 0.0
        else:
            yield from outwait_lock(add)
        for index, part in enumerate(request.parts):
            if stored[index] >= part.nbytes and not (yield from blobs.verify(part.sha256)):
                stored[index] = files.MISMATCH
        return stored

    def _download(self, request: files.Download) -> Iterator[bytes]:
        room = files.PART_BYTES
        for sha256, offset in request.wanted:
            yield (part := self._store.blobs.read(sha256, offset))
            if (room := room - len(part)) <= 0:
                return

    def _deliver(self, news: Deliver) -> Receipt:
        try:
            job = self._find_job(news.job)
        except NoSuchJob:
            return Receipt("deleted" if self._results.was_deleted(news.job) else "unknown")
        if not self._store.has_state_of(job.id):
            raise StoreError(self._scheduler.paused or "the job's state is not stored yet")
        folder = next((each for each in job.folders if each.name == news.folder), None)
        if folder is None:
            return Receipt("in_use" if job.state == "running" and not job.folders else "unknown")
        is_in_use = folder.state == "in_use" and news.carrier != folder.worker_id
        carrier = self._results.carriers(job.id).get(folder.name, folder.worker_id)
        if folder.state != "delivered" and carrier not in (None, news.carrier):
            self._store.change_results(
                job.id, lambda: self._results.set_carrier(job.id, folder.name, news.carrier), is_last=False
            )
        if is_in_use:
            return Receipt("in_use")
        if news.changed or news.gone or news.ends:
            self._store.change_results(
                job.id,
                lambda: self._results.take(job.id, folder, news),
                is_last=bool(news.ends),
                to_disk=bool(news.ends),
            )
            return Receipt("taken")
        stored = self._results.stored_bytes(job.id, folder.name)
        return Receipt("taken", self._settings.result_limit, self._store.blobs.room(), stored, carrier is None)

    def _collect(self, request: protocol.Collect) -> Generator[float, None, bool]:
        job = self._store.catalog.complete_id(request.job)
        for _ in range(_GLANCES):
            if not self._broker.collect(job, request.key, request.only):
                return True
            if self._scheduler.paused:
                raise BrokerError(f"the files of job {job} cannot be collected, because {self._scheduler.paused}")
            yield _GLANCE_SECONDS
        return False

    def _mark_fetched(self, request: protocol.MarkFetched) -> None:
        def write() -> None:
            self._results.mark_fetched(request.job, request.versions)
            if request.is_last:
                self._results.count(request.job)

        self._store.change_results(request.job, write, is_last=request.is_last)
