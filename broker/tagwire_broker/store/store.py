"""Writes jobs and what belongs to them. Changes gather in memory until `commit`."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, structs

from tagwire_broker.api.errors import NoSuchJob, StoreError
from tagwire_broker.api.models import Job
from tagwire_broker.core.settings import Settings
from tagwire_broker.scheduling.record import Record, listed
from tagwire_broker.store.blobs import Blobs
from tagwire_broker.store.catalog import DAMAGED, Catalog, Document
from tagwire_broker.store.chunks import ROW_BYTES, Chunks
from tagwire_broker.store.database import Database, NoRoom
from tagwire_broker.store.results import ResultTable
from tagwire_broker.store.retention import Retention
from tagwire_broker.store.streams import ROW_COST, STEP_BYTES, Piece, Streams
from tagwire_common.spec import RunSpec, Terminal
from tagwire_common.statuses import OWN_FAILURE

log = logging.getLogger("tagwire.broker")

_T = TypeVar("_T", bound=Struct)


class Cancellation(Struct, frozen=True):
    force: bool


class Store:
    """An unfinished job has a `record`. At its end, a `job` and a `report` take its place, and that of its secrets.

    A submitted job also has a `spec`, without the values of its variables, from which it can be run again.

    Output that waits for a commit needs no limit of its own: it is not acknowledged, so each worker's window bounds it.
    """

    def __init__(self, path: Path | None, settings: Settings) -> None:
        self.database = Database(path)
        self.catalog = Catalog(self.database.sql)
        self.chunks = Chunks(self.database.sql)
        self.blobs = Blobs(self.database)
        self.results = ResultTable(self.database.sql, self.blobs)
        self.retention = Retention(self.database, self.blobs, settings)
        self.is_being_read: Callable[[str], bool] = lambda _: False
        self.on_commit: Callable[[set[str]], object] = lambda _: None
        """Told of the jobs that each commit has changed."""
        self.unwritten_bytes = 0
        self._sql = self.database.sql
        self._settings = settings
        self._documents: dict[tuple[str, Document], Struct] = {}
        self._pieces: dict[str, list[Piece]] = {}
        self._streams: dict[str, Streams] = {}
        self._over_limit: set[str] = set()
        self._cancelled: set[str] = set()

    def close(self) -> None:
        self.database.close()

    def add(self, record: Record, key: str | None = None, fingerprint: str | None = None) -> None:
        """Writes a new job at once."""

        def write() -> None:
            self._write(record.id, "record", record)
            self._sql.execute("UPDATE jobs SET key = ?, fingerprint = ? WHERE id = ?", (key, fingerprint, record.id))
            self._write(record.id, "spec", _without_secrets(record.spec))
            if record.spec.resumed and record.spec.rerun_of:
                self.results.inherit(record.id, record.spec.rerun_of)

        self.database.write(write)

    def change_results(self, job: str, work: Callable[[], None], *, is_last: bool, to_disk: bool = False) -> None:
        """Writes at once. After the last of a run of changes, the job is weighed again."""

        def write() -> None:
            work()
            if is_last:
                self._weigh(job)

        self.database.write(write, essential=True, to_disk=to_disk)
        if is_last:
            self.on_commit({job})

    def delete(self, job: str) -> None:
        """Of a finished job. A worker that still has files of it is told so when it next offers them."""

        def write() -> None:
            has_folders = "EXISTS (SELECT 1 FROM folders WHERE job = ?1)"
            self._sql.execute(
                f"REPLACE INTO deleted SELECT id FROM jobs WHERE id = ?1 AND spared AND {has_folders}", (job,)
            )
            self.retention.delete_jobs([job])

        self.database.write(write, essential=True)
        self._over_limit.discard(job)
        self.on_commit({job})

    def cancel(self, job: str, force: bool) -> None:
        """Writes at once that an unfinished job is cancelled, so that it stays so whatever befalls the next commit."""
        self.database.write(lambda: self._write(job, "cancellation", Cancellation(force)), essential=True)
        self._cancelled.add(job)

    def put(self, job: str, kind: Document, document: Struct) -> None:
        self._documents[job, kind] = document

    def append(self, piece: Piece) -> None:
        self._pieces.setdefault(piece.job, []).append(piece)
        self.unwritten_bytes += len(piece.data)

    def get(self, job: str, kind: Document, shape: type[_T]) -> _T | None:
        """The latest, committed or not."""
        unwritten = self._documents.get((job, kind))
        return unwritten if isinstance(unwritten, shape) else self.catalog.document(job, kind, shape)

    def has_state_of(self, job: str) -> bool:
        return (job, "record") not in self._documents and (job, "job") not in self._documents

    def has_output_of(self, job: str | None = None) -> bool:
        """With no job, of all jobs."""
        return not self._pieces if job is None else job not in self._pieces

    def commit(self) -> None:
        """If this raises, what is unwritten is held for another try. A full disk may still have taken the documents."""
        if self._pieces:
            try:
                self._commit(self._pieces, essential=False)
            except NoRoom:
                # A cancelled job could not end for as long as its output waited for room.
                self._commit({job: self._pieces[job] for job in self._cancelled & self._pieces.keys()}, essential=True)
                raise
        else:
            self._commit({}, essential=True)
        self.database.require_room()

    def recover(self, now: float) -> tuple[list[Record], dict[str, Cancellation]]:
        """The unfinished jobs, oldest first, and those of them that are cancelled. One that cannot be read fails."""
        records = []
        ended = "EXISTS (SELECT 1 FROM documents WHERE job = id AND kind = 'job')"
        query = f"SELECT id FROM jobs WHERE end_number IS NULL AND NOT {ended} ORDER BY number"
        for (job,) in self._sql.execute(query).fetchall():
            if record := self.catalog.record(job):
                records.append(record)
                if record.gathering is None and not self.catalog.document(job, "spec", RunSpec):  # An older format's.
                    self.put(job, "spec", _without_secrets(record.spec))
                continue
            log.error("job %s has failed: %s", job, DAMAGED)
            with contextlib.suppress(NoSuchJob):  # The damage is in its id.
                known = self.catalog.job(job)
                ending = {"state": "failed", "cause": "damaged", "reason": DAMAGED, "exit_code": OWN_FAILURE}
                times = {"submitted_at": known.submitted_at or now, "finished_at": now}
                self.put(job, "job", structs.replace(known, cancelling=False, **ending, **times))
        cancellations = {
            record.id: cancellation
            for record in records
            if (cancellation := self.catalog.document(record.id, "cancellation", Cancellation))
        }
        self._cancelled.update(cancellations)
        return records, cancellations

    def tidy(self, now: float) -> bool:
        """Takes one short step of trimming or pruning. True if there may be more to do at once."""
        if self.retention.step(now, lambda job: job in self._pieces or self.is_being_read(job)):
            return True
        job = next((job for job in self._over_limit if not self.is_being_read(job)), None)
        if job is not None:
            self._transact({job}, lambda: self._trim(job, 0), essential=True, to_disk=False)
        return job is not None

    @property
    def awaits_readers(self) -> bool:
        return bool(self.retention.postponed or self._over_limit)

    def _commit(self, pieces: dict[str, list[Piece]], *, essential: bool) -> None:
        """An essential commit has no room for its pieces, and only counts them."""
        jobs = {job for job, _ in self._documents} | pieces.keys()
        if not jobs:
            return

        def write() -> None:
            for (job, kind), document in self._documents.items():
                self._write(job, kind, document)
            for job, batch in pieces.items():
                if essential:
                    self._streams_of(job).discard(batch)
                else:
                    self._streams_of(job).append(batch)
                    self._trim(job, sum(len(piece.data) + ROW_COST for piece in batch))

        only_charts = not pieces and all(kind in ("series", "totals") for _, kind in self._documents)
        self._transact(jobs, write, essential=essential, to_disk=not only_charts)
        self._documents = {}
        self._pieces = {job: batch for job, batch in self._pieces.items() if job not in pieces}
        self.unwritten_bytes = sum(len(piece.data) for batch in self._pieces.values() for piece in batch)
        self.on_commit(jobs)

    def _transact(self, jobs: set[str], work: Callable[[], None], *, essential: bool, to_disk: bool) -> None:
        """What is cached of the jobs' streams runs ahead of a transaction that fails, and is then read again."""
        attempts = 0

        def forget() -> None:
            for job in jobs:
                self._streams.pop(job, None)

        def attempt() -> list[str]:
            nonlocal attempts
            if attempts:
                forget()
            attempts += 1
            work()
            return [job for job in jobs if self._weigh(job)]

        try:
            finished = self.database.write(attempt, essential=essential, to_disk=to_disk)
        except StoreError:
            if attempts:
                forget()
            raise
        for job in finished:
            self._streams.pop(job, None)
            self._cancelled.discard(job)

    def _streams_of(self, job: str) -> Streams:
        if job not in self._streams:
            self._streams[job] = Streams(self._sql, job, self._settings)
        return self._streams[job]

    def _trim(self, job: str, added: int) -> None:
        if self._streams_of(job).trim(STEP_BYTES + added, being_read=self.is_being_read(job)):
            self._over_limit.add(job)
        else:
            self._over_limit.discard(job)

    def _weigh(self, job: str) -> bool:
        """Records what pruning a finished job would free. False for a job that is still going."""
        self._sql.execute(
            "UPDATE jobs SET bytes = result_bytes + bundle_bytes"
            " + (SELECT total(kept + chunks * ?2) FROM streams WHERE job = ?1)"
            " + (SELECT total(length(body)) FROM documents WHERE job = ?1) WHERE id = ?1 AND end_number IS NOT NULL",
            (job, ROW_BYTES),
        )
        return not self._sql.execute("SELECT 1 FROM jobs WHERE id = ? AND end_number IS NULL", (job,)).fetchone()

    def _write(self, job: str, kind: Document, document: Struct) -> None:
        if isinstance(document, Record):
            self._index(document.view(), document.spec.bundle.sha256 if document.spec.bundle else None)
            if self.database.path is None or document.finished_at is not None:
                return  # It will never be restored.
        elif isinstance(document, Job):
            self._index(document, None)
            self.results.count(job)
            self._charge_for_bundle(job)
            self._sql.execute("DELETE FROM documents WHERE job = ? AND kind IN ('record', 'cancellation')", (job,))
            latest = "SELECT coalesce(max(end_number), 0) FROM jobs"
            self._sql.execute(f"UPDATE jobs SET end_number = ({latest}) + 1 WHERE id = ?", (job,))
        self._sql.execute("REPLACE INTO documents VALUES (?, ?, ?)", (job, kind, _json(document)))

    def _charge_for_bundle(self, job: str) -> None:
        """Jobs may share a bundle. Its size counts for the latest of them to end, which is the last to be pruned."""
        (bundle,) = self._sql.execute("SELECT bundle FROM jobs WHERE id = ?", (job,)).fetchone()
        relief = "UPDATE jobs SET bytes = bytes - bundle_bytes, bundle_bytes = 0 WHERE bundle = ? AND bundle_bytes > 0"
        self._sql.execute(relief, (bundle,))
        self._sql.execute("UPDATE jobs SET bundle_bytes = ? WHERE id = ?", (self.blobs.stored(bundle), job))

    def _index(self, job: Job, bundle: str | None) -> None:
        labels = [job.state, job.cause or "", "deadlocked" * job.deadlocked, "cancelling" * job.cancelling]
        search = " ".join([job.id, job.name, *labels, job.reason, *job.command, job.owner]).casefold()
        row = (job.state, job.finished_at, job.submitted_at, job.owner, search, _json(listed(job)), job.id)
        columns = "state, finished_at, submitted_at, owner, search, summary"
        if not self._sql.execute(f"UPDATE jobs SET ({columns}) = (?, ?, ?, ?, ?, ?) WHERE id = ?", row).rowcount:
            self._sql.execute(
                f"INSERT INTO jobs ({columns}, id, bundle) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, bundle)
            )
        self.results.expect(job.id, job.folders)


def _without_secrets(spec: RunSpec) -> RunSpec:
    options = structs.replace(spec.options, env=dict.fromkeys(spec.options.variables, ""), terminal=Terminal())
    return structs.replace(spec, options=options)


def _json(document: Struct) -> str:
    return msgspec.json.encode(document).decode()
