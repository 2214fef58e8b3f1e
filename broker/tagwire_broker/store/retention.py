"""Deletes the finished jobs that the settings do not keep, in steps that are small enough for the broker's loop."""

import contextlib
from collections.abc import Callable

from tagwire_broker.core.settings import Settings
from tagwire_broker.store.blobs import Blobs
from tagwire_broker.store.database import Database
from tagwire_broker.store.streams import ROW_COST, STEP_BYTES

_JOBS_AT_ONCE = 100
_RESULT_COST = 2 * ROW_COST
_SECONDS_A_DAY = 86400


class Retention:
    """A job vanishes in one commit, which lists it in `pruned`. Its chunks and results then go a step at a time.

    A job that is `spared` is never due, and does not count against the others, whose history it would soon empty.
    """

    def __init__(self, database: Database, blobs: Blobs, settings: Settings) -> None:
        self.postponed = False
        """The latest look found a job that is due to go, but is in use."""
        self._database = database
        self._sql = database.sql
        self._blobs = blobs
        self._settings = settings

    def step(self, now: float, is_in_use: Callable[[str], bool]) -> bool:
        """True if there may be more to do at once."""
        return self._database.prune(lambda: self._step(now, is_in_use))

    def spared(self) -> tuple[int, int]:
        """The number and the size of the finished jobs that are."""
        return self._totals(spared=True)

    def delete_jobs(self, jobs: list[str]) -> None:
        """Within a transaction."""
        for job in jobs:
            self._sql.execute("DELETE FROM jobs WHERE id = ?", (job,))
            for table in ("documents", "streams", "folders"):
                self._sql.execute(f"DELETE FROM {table} WHERE job = ?", (job,))
            self._sql.execute("REPLACE INTO pruned VALUES (?)", (job,))

    def _totals(self, spared: bool) -> tuple[int, int]:
        query = "SELECT count(*), total(bytes) FROM jobs WHERE spared = ? AND end_number IS NOT NULL"
        count, nbytes = self._sql.execute(query, (spared,)).fetchone()
        return count, int(nbytes)

    def _step(self, now: float, is_in_use: Callable[[str], bool]) -> bool:
        if self._database.shrink():  # First, because moving a page costs more the more free pages there are.
            return True
        if pruned := self._sql.execute("SELECT job FROM pruned LIMIT ?", (_JOBS_AT_ONCE,)).fetchall():
            self._write(lambda: self._delete_chunks([job for (job,) in pruned]))
        elif jobs := self._due(now, is_in_use):
            self._write(lambda: self.delete_jobs(jobs))
        elif blobs := self._blobs.due(now):
            self._write(lambda: self._delete_unused(blobs))
        else:
            return False
        return True

    def _write(self, work: Callable[[], None]) -> None:
        self._database.write(work, essential=True, to_disk=False)

    def _due(self, now: float, is_in_use: Callable[[str], bool]) -> list[str]:
        """Only finished jobs count, since nothing else can be freed. No later job goes in the place of one in use."""
        settings = self._settings
        count, nbytes = self._totals(spared=False)
        query = "SELECT id, CAST(bytes AS INTEGER), coalesce(CAST(finished_at AS REAL), 0) FROM jobs"
        query += " WHERE spared = 0 AND end_number IS NOT NULL AND CAST(bytes AS INTEGER) > ?"
        query += " ORDER BY end_number LIMIT ?"

        def oldest(above_bytes: int) -> list[tuple[str, int, float]]:
            return self._sql.execute(query, (above_bytes, _JOBS_AT_ONCE)).fetchall()

        # A job that is over the limit by itself must go anyway, and need not take all earlier ones with it.
        candidates = (oldest(settings.keep_bytes) if nbytes > settings.keep_bytes else []) + oldest(-1)
        due = []
        for job, size, finished_at in dict.fromkeys(candidates):
            has_expired = now - finished_at > settings.keep_days * _SECONDS_A_DAY
            if has_expired or count > settings.keep_jobs or nbytes > settings.keep_bytes:
                due.append(job)
                count, nbytes = count - 1, nbytes - size
            elif finished_at <= now:  # Those that ended after it are younger, whatever the clock said then.
                break
        free = [job for job in due if not is_in_use(job)]
        self.postponed = len(free) < len(due)
        return free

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
            if effort > 0:
                some = "SELECT number FROM results WHERE job = ? LIMIT ?"
                rows_allowed = effort // _RESULT_COST + 1
                deleted = self._sql.execute(f"DELETE FROM results WHERE number IN ({some})", (job, rows_allowed))
                effort -= deleted.rowcount * _RESULT_COST
            if effort <= 0:
                return
            self._sql.execute("DELETE FROM pruned WHERE job = ?", (job,))

    def _delete_unused(self, blobs: list[str]) -> None:
        effort = STEP_BYTES
        for sha256 in blobs:
            if not self._blobs.keep_if_used(sha256):
                while effort > 0 and (nbytes := self._blobs.shorten(sha256)):
                    effort -= nbytes + ROW_COST
