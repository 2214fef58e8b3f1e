"""Jobs and what belongs to them. Changes gather in memory, and `commit` writes them all or none."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.errors import AmbiguousJob, NoSuchJob, StoreError
from tagwire_broker.models import Job, JobPage, JobState
from tagwire_broker.scheduling.record import Record, listed
from tagwire_broker.series import Series
from tagwire_broker.settings import Settings
from tagwire_broker.store.bundles import Bundles
from tagwire_broker.store.database import Database
from tagwire_broker.store.streams import Piece, Streams

MAX_UNWRITTEN_BYTES = 64 << 20
"""Output that is held while the store cannot be written. More is dropped, and the log says so."""

_PIECE_OVERHEAD = 256
_PRUNED_AT_ONCE = 200
_SPARED_SECONDS = 2.0  # Those who follow a job get to see its end.
_SECONDS_A_DAY = 86400

Document = Literal["record", "job", "report", "series"]
_T = TypeVar("_T", bound=Struct)


class Store:
    """An unfinished job has a `record`. At its end, a `job` and a `report` take its place, and that of its secrets."""

    def __init__(self, path: Path | None, settings: Settings) -> None:
        self._database = Database(path)
        self._sql = self._database.sql
        self._settings = settings
        self.streams = Streams(self._sql, {"log": settings.log_limit, "trace": settings.trace_limit})
        self.bundles = Bundles(self._database)
        self._documents: dict[tuple[str, Document], Struct] = {}
        self._pieces: list[Piece] = []
        self._unwritten_bytes = 0

    def close(self) -> None:
        self._database.close()

    def add(self, record: Record, key: str | None) -> None:
        """Writes a new job at once, and through to the disk."""
        with self._database.transaction(to_disk=True):
            self._write(record.id, "record", record)
            self._sql.execute("UPDATE jobs SET key = ? WHERE id = ?", (key, record.id))

    def put(self, job: str, kind: Document, document: Record | Job | Diagnosis | Series) -> None:
        self._documents[job, kind] = document

    def append(self, piece: Piece) -> None:
        if self._unwritten_bytes < MAX_UNWRITTEN_BYTES:
            self._pieces.append(piece)
            self._unwritten_bytes += len(piece.data) + _PIECE_OVERHEAD

    def commit(self) -> None:
        """If this raises, the changes are still held, for another try."""
        if not self._documents and not self._pieces:
            return
        with self._database.transaction():
            for (job, kind), document in self._documents.items():
                self._write(job, kind, document)
            self.streams.append(self._pieces)
        self._documents, self._pieces, self._unwritten_bytes = {}, [], 0

    def is_behind_on(self, job: str) -> bool:
        return any(piece.job == job for piece in self._pieces)

    def get(self, job: str, kind: Document, shape: type[_T]) -> _T | None:
        if isinstance(unwritten := self._documents.get((job, kind)), shape):
            return unwritten
        row = self._sql.execute("SELECT body FROM documents WHERE job = ? AND kind = ?", (job, kind)).fetchone()
        try:
            return msgspec.json.decode(row[0], type=shape) if row else None
        except msgspec.DecodeError as error:
            raise StoreError(f"the {kind} of job {job} in {self._database.path} is damaged: {error}") from None

    def unfinished(self) -> list[Record]:
        rows = self._sql.execute("SELECT id FROM jobs WHERE finished_at IS NULL ORDER BY number").fetchall()
        return [record for (job,) in rows if (record := self.get(job, "record", Record))]

    def submitted_as(self, key: str) -> str | None:
        row = self._sql.execute("SELECT id FROM jobs WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def complete_id(self, prefix: str) -> str:
        query = "SELECT id FROM jobs WHERE id BETWEEN ?1 AND ?1 || '~' ORDER BY id LIMIT 6"
        found = [job for (job,) in self._sql.execute(query, (prefix.strip().lower(),))] if prefix.strip() else []
        if not found:
            raise NoSuchJob(f"no such job: {prefix!r}; `tagwire jobs` lists the jobs that the broker knows")
        if len(found) > 1:
            raise AmbiguousJob(f"{prefix!r} is ambiguous: it starts {', '.join(found[:5])}{', ...' * (len(found) > 5)}")
        return str(found[0])

    def page(self, states: Sequence[JobState], search: str, limit: int, before: int | None) -> JobPage:
        words = search.casefold().split()
        conditions = ["number < ?", *["instr(search, ?)"] * len(words)]
        if states:
            conditions.append(f"state IN ({', '.join('?' * len(states))})")
        rows = self._sql.execute(
            f"SELECT number, summary FROM jobs WHERE {' AND '.join(conditions)} ORDER BY number DESC LIMIT ?",
            (before or (1 << 63) - 1, *words, *states, limit + 1),
        ).fetchall()
        jobs = [msgspec.json.decode(summary, type=Job) for _, summary in rows[:limit]]
        for index, job in enumerate(jobs):
            if isinstance(unwritten := self._documents.get((job.id, "job")), Job):
                jobs[index] = listed(unwritten)
        return JobPage(jobs, str(rows[limit - 1][0]) if len(rows) > limit else None)

    def counts(self) -> dict[JobState, int]:
        return dict(self._sql.execute("SELECT state, count(*) FROM jobs GROUP BY state").fetchall())

    def prune(self, now: float) -> bool:
        """Deletes some of what the settings do not keep. True if there is, or may soon be, more to delete."""
        settings = self._settings
        with self._database.transaction():
            freed = self.bundles.prune(now)
            (finished,) = self._sql.execute("SELECT count(finished_at) FROM jobs").fetchone()
            query = "SELECT id, finished_at FROM jobs WHERE finished_at IS NOT NULL ORDER BY finished_at LIMIT ?"
            more = False
            for job, finished_at in self._sql.execute(query, (_PRUNED_AT_ONCE,)).fetchall():
                more = (
                    finished > settings.keep_jobs
                    or now - finished_at > settings.keep_days * _SECONDS_A_DAY
                    or self._database.used_bytes() > settings.keep_bytes
                )
                if not more or now - finished_at < _SPARED_SECONDS:
                    break
                self._sql.execute("DELETE FROM jobs WHERE id = ?", (job,))
                finished -= 1
                freed += 1
        if freed:
            self._database.shrink()
        return more

    def _write(self, job: str, kind: Document, document: Struct) -> None:
        if isinstance(document, Record):
            self._index(document.view(), document.spec.bundle.sha256 if document.spec.bundle else None)
            if self._database.path is None or document.finished_at is not None:
                return  # It will never be restored.
        elif isinstance(document, Job):
            self._index(document, None)
            self._sql.execute("DELETE FROM documents WHERE job = ? AND kind = 'record'", (job,))
        self._sql.execute("REPLACE INTO documents VALUES (?, ?, ?)", (job, kind, _json(document)))

    def _index(self, job: Job, bundle: str | None) -> None:
        search = " ".join([job.id, job.name, job.state, job.cause or "", job.reason, *job.command]).casefold()
        row = (job.state, job.finished_at, bundle, search, _json(listed(job)), job.id)
        columns = "state, finished_at, bundle, search, summary"
        if not self._sql.execute(f"UPDATE jobs SET ({columns}) = (?, ?, ?, ?, ?) WHERE id = ?", row).rowcount:
            self._sql.execute(f"INSERT INTO jobs ({columns}, id) VALUES (?, ?, ?, ?, ?, ?)", row)


def _json(document: Struct) -> str:
    return msgspec.json.encode(document).decode()
