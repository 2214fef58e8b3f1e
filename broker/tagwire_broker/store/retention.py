"""Deletes the finished jobs that the settings do not keep, in steps that are small enough for the broker's loop."""

import contextlib
from collections.abc import Callable

from tagwire_broker.core.settings import Settings
from tagwire_broker.store.bundles import Bundles
from tagwire_broker.store.database import Database
from tagwire_broker.store.streams import ROW_COST, STEP_BYTES

_JOBS_AT_ONCE = 100
_SECONDS_A_DAY = 86400


class Retention:
    """A job vanishes in one commit, which lists it in `pruned`. Its chunks are then deleted a step at a time."""

    def __init__(self, database: Database, bundles: Bundles, settings: Settings) -> None:
        self.postponed = False
        """The latest look found a job that is due to go, but is in use."""
        self._database = database
        self._sql = database.sql
        self._bundles = bundles
        self._settings = settings

    def step(self, now: float, is_in_use: Callable[[str], bool]) -> bool:
        """True if there may be more to do at once."""
        return self._database.prune(lambda: self._step(now, is_in_use))

    def _step(self, now: float, is_in_use: Callable[[str], bool]) -> bool:
        if self._database.shrink():  # First, because moving a page costs more the more free pages there are.
            return True
        if pruned := self._sql.execute("SELECT job FROM pruned LIMIT ?", (_JOBS_AT_ONCE,)).fetchall():
            self._write(lambda: self._delete_chunks([job for (job,) in pruned]))
        elif jobs := self._due(now, is_in_use):
            self._write(lambda: self._delete_jobs(jobs))
        elif bundles := self._bundles.unneeded(now):
            self._write(lambda: self._delete_bundles(bundles))
        else:
            return False
        return True

    def _write(self, work: Callable[[], None]) -> None:
        self._database.write(work, essential=True, to_disk=False)

    def _due(self, now: float, is_in_use: Callable[[str], bool]) -> list[str]:
        """Only finished jobs count, since nothing else can be freed. No later job goes in the place of one in use."""
        settings = self._settings
        totals = "SELECT count(*), total(bytes) FROM jobs WHERE end_number IS NOT NULL"
        count, nbytes = self._sql.execute(totals).fetchone()
        oldest = "SELECT id, CAST(bytes AS INTEGER), coalesce(CAST(finished_at AS REAL), 0) FROM jobs"
        oldest += " WHERE end_number IS NOT NULL ORDER BY end_number LIMIT ?"
        due = []
        for job, size, finished_at in self._sql.execute(oldest, (_JOBS_AT_ONCE,)).fetchall():
            has_expired = now - finished_at > settings.keep_days * _SECONDS_A_DAY
            if has_expired or count > settings.keep_jobs or nbytes > settings.keep_bytes:
                due.append(job)
                count, nbytes = count - 1, nbytes - size
            elif finished_at <= now:  # Those that ended after it are younger, whatever the clock said then.
                break
        free = [job for job in due if not is_in_use(job)]
        self.postponed = len(free) < len(due)
        return free

    def _delete_jobs(self, jobs: list[str]) -> None:
        for job in jobs:
            self._sql.execute("DELETE FROM jobs WHERE id = ?", (job,))
            self._sql.execute("DELETE FROM documents WHERE job = ?", (job,))
            self._sql.execute("DELETE FROM streams WHERE job = ?", (job,))
            self._sql.execute("REPLACE INTO pruned VALUES (?)", (job,))

    def _delete_chunks(self, jobs: list[str]) -> None:
        """The newest first: they may be at the end of the file, which then shrinks with no page moved."""
        effort = STEP_BYTES
        query = "SELECT position, length(data) FROM chunks WHERE job = ? ORDER BY kind DESC, position DESC"
        for job in jobs:
            doomed = []
            with contextlib.closing(self._sql.execute(query, (job,))) as rows:
                for position, nbytes in rows:
                    doomed.append((position,))
                    effort -= nbytes + ROW_COST
                    if effort <= 0:
                        break
            self._sql.executemany("DELETE FROM chunks WHERE position = ?", doomed)
            if effort <= 0:
                return
            self._sql.execute("DELETE FROM pruned WHERE job = ?", (job,))

    def _delete_bundles(self, bundles: list[str]) -> None:
        effort = STEP_BYTES
        for sha256 in bundles:
            while effort > 0 and (nbytes := self._bundles.shorten(sha256)):
                effort -= nbytes + ROW_COST
