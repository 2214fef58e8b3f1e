"""Finds and lists jobs as they have been committed. A job whose text is damaged is still listed, and says so."""

import functools
import sqlite3
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Struct, structs

from tagwire_broker.api.errors import AmbiguousJob, NoSuchJob
from tagwire_broker.api.models import Job, JobOrder, JobPage, JobState, Results
from tagwire_broker.scheduling.record import Record, listed
from tagwire_common.protocol.messages import UNREADABLE
from tagwire_common.statuses import OWN_FAILURE

Document = Literal["record", "spec", "cancellation", "job", "report", "series", "totals"]
DAMAGED = "its record in the job store is damaged"

_TOTALS = ", ".join(
    f"CAST({column} AS INTEGER)"
    for column in ("dropped_bytes", "result_files", "result_bytes", "unfetched_files", "left_files")
)

_T = TypeVar("_T", bound=Struct)


class Catalog:
    """Text is read as bytes, since damage may have left it invalid as UTF-8."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def document(self, job: str, kind: Document, shape: type[_T]) -> _T | None:
        """None if it is absent or damaged."""
        query = "SELECT CAST(body AS BLOB) FROM documents WHERE job = ? AND kind = ?"
        row = self._sql.execute(query, (job, kind)).fetchone()
        return _decode(row[0], shape) if row else None

    def record(self, job: str) -> Record | None:
        record = self.document(job, "record", Record)
        return record if record and record.id == job and record.is_consistent() else None

    def job(self, job: str) -> Job:
        query = "SELECT CAST(summary AS BLOB) FROM jobs WHERE id = ?"
        if (row := self._sql.execute(query, (job,)).fetchone()) is None:
            raise NoSuchJob(f"no such job: {job!r}")
        if found := self.document(job, "job", Job):
            pass
        elif record := self.record(job):
            found = record.view()
        elif found := _decode(row[0], Job):
            found = structs.replace(found, reason=f"{found.reason}; {DAMAGED}".removeprefix("; "))
        else:
            found = self._remains(job)
        return self.with_totals(structs.replace(found, id=job))

    def with_totals(self, job: Job) -> Job:
        """Adds what is counted apart from a job's documents."""
        row = self._sql.execute(f"SELECT {_TOTALS} FROM jobs WHERE id = ?", (job.id,)).fetchone()
        return _with_totals(job, *row) if row else job

    def submitted_as(self, key: str) -> tuple[str, str | None] | None:
        """The job's id, and the fingerprint of its submission unless it is from format 1."""
        row = self._sql.execute("SELECT id, fingerprint FROM jobs WHERE key = ?", (key,)).fetchone()
        return (row[0], row[1]) if row else None

    def complete_id(self, prefix: str) -> str:
        query = "SELECT id FROM jobs WHERE id BETWEEN ?1 AND ?1 || '~' ORDER BY id LIMIT 6"
        found = [job for (job,) in self._sql.execute(query, (prefix.strip().lower(),))] if prefix.strip() else []
        if not found:
            raise NoSuchJob(f"no such job: {prefix!r}; `tagwire jobs` lists the jobs that the broker knows")
        if len(found) > 1:
            raise AmbiguousJob(f"{prefix!r} is ambiguous: it starts {', '.join(found[:5])}{', ...' * (len(found) > 5)}")
        return str(found[0])

    def page(
        self,
        states: Sequence[JobState],
        search: str,
        limit: int,
        before: int | None,
        order: JobOrder = "submitted",
        queue_reason: Callable[[str], str] = lambda _: "",
        *,
        owner: str | None = None,
        since: float | None = None,
        unfetched: bool = False,
        count: bool = False,
    ) -> JobPage:
        """Why a job waits changes with every other job, so it is searched but not stored."""
        number = "number" if order == "submitted" else "end_number"
        words = list(dict.fromkeys(search.casefold().split()))
        conditions: list[str] = []
        values: list[object] = []
        if words:
            absent_from = functools.cache(lambda reason: [word for word in words if word not in reason.casefold()])

            def matches(job: bytes, text: bytes) -> bool:
                return all(word.encode() in text for word in absent_from(queue_reason(job.decode(errors="replace"))))

            self._sql.create_function("matches", 2, matches)
            stored = " AND ".join(["instr(search, ?)"] * len(words))
            conditions.append(f"({stored} OR state = 'queued' AND matches(CAST(id AS BLOB), CAST(search AS BLOB)))")
            values += words
        if states:  # With several, the index by state would have every page sort them all: the plus sign rules it out.
            by_state = len(states) == 1 and order == "submitted"
            conditions.append(f"{'+' * (not by_state)}state IN ({', '.join('?' * len(states))})")
            values += states
        if unfetched:
            conditions.append("spared")
        for condition, value in (("owner = ?", owner), ("submitted_at >= ?", since)):
            if value is not None:
                conditions.append(condition)
                values.append(value)

        def select(columns: str, bound: str, rest: str = "") -> list[Any]:
            query = f"SELECT {columns} FROM jobs WHERE {' AND '.join([*conditions, f'{number} {bound}'])} {rest}"
            return self._sql.execute(query, values).fetchall()

        start = before or (1 << 63) - 1
        columns = f"{number}, id, CAST(summary AS BLOB), {_TOTALS}"
        rows = select(columns, f"< {start:d}", f"ORDER BY {number} DESC LIMIT {limit + 1:d}")
        jobs = [
            _with_totals(_decode(summary, Job) or listed(self.job(job)), *totals)
            for _, job, summary, *totals in rows[:limit]
        ]
        page = JobPage(jobs, str(rows[limit - 1][0]) if len(rows) > limit else None)
        if not count:
            return page
        ((total, newer),) = select(f"count(*), CAST(total({number} >= {start:d}) AS INTEGER)", "> 0")
        above = select(number, f">= {start:d}", f"ORDER BY {number} LIMIT 1 OFFSET {limit:d}") if newer > limit else []
        previous = str(above[0][0]) if above else "0" if newer else None
        return structs.replace(page, total=total, newer=newer, previous=previous)

    def counts(self) -> dict[JobState, int]:
        counts = dict(self._sql.execute("SELECT state, count(*) FROM jobs GROUP BY state").fetchall())
        return {state: counts.get(state, 0) for state in get_args(JobState)}

    def _remains(self, job: str) -> Job:
        state, finished_at = self._sql.execute("SELECT state, finished_at FROM jobs WHERE id = ?", (job,)).fetchone()
        return Job(
            id=job,
            name="(damaged)",
            state=state if state in get_args(JobState) else "failed",
            cause="damaged",
            reason=DAMAGED,
            exit_code=0 if state == "succeeded" else OWN_FAILURE,
            ranks=0,
            submitted_at=finished_at or 0.0,
            finished_at=finished_at,
        )


def _with_totals(job: Job, dropped_bytes: int, files: int, nbytes: int, unfetched: int, left: int) -> Job:
    results = Results(files, nbytes, unfetched, left, notes=job.results.notes)
    return structs.replace(job, dropped_bytes=dropped_bytes, results=results)


def _decode(text: bytes, shape: type[_T]) -> _T | None:
    try:
        return msgspec.json.decode(text, type=shape)
    except UNREADABLE:
        return None
