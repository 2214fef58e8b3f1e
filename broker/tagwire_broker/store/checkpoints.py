"""Writes the write-ahead log back on a thread, where doing so in a commit would stall the broker."""

import contextlib
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path

_LONG_BYTES = 32 << 20
_PAUSE_SECONDS = 0.05
_GLANCE_SECONDS = 0.002
_STEPS_BETWEEN = 32


class Checkpoints:
    """Commits see to the usual checkpoints. Three kinds are slow: that of a log which has grown while a backup held a
    snapshot, those of a large upload, and those during pruning, which make the file system free blocks.
    """

    def __init__(self, sql: sqlite3.Connection, path: Path, usual_pages: int) -> None:
        self._sql = sql
        self._path = path.resolve()
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None
        self._is_blocked = False
        self._steps = 0
        self._usual_pages = usual_pages
        self._leave_to_commits(True)

    def before_write(self) -> None:
        if self._thread and not self._thread.is_alive():
            self._thread = None
            self._leave_to_commits(True)
            self._sql.execute("PRAGMA wal_checkpoint")  # With nothing left in the log, the next commit shortens it.

    def after_write(self) -> None:
        with contextlib.suppress(OSError):
            if os.path.getsize(f"{self._path}-wal") > _LONG_BYTES:
                self._start()

    def has_room(self) -> bool:
        """Whether the disk can take the log that `take_step` lets grow between its checkpoints."""
        with contextlib.suppress(OSError):
            return shutil.disk_usage(self._path.parent).free > 2 * _LONG_BYTES
        return False

    def is_at_work(self) -> bool:
        if self._thread and not self._is_blocked:
            self._thread.join(_GLANCE_SECONDS)
            return self._thread.is_alive()
        return False

    def take_step(self, step: Callable[[], bool]) -> bool:
        """For one of many large writes. It returns, and so does this, whether there may be more to do."""
        self.before_write()
        self._leave_to_commits(False)
        try:
            has_more = step()
        finally:
            self._leave_to_commits(self._thread is None)
        self._steps += has_more
        if self._steps >= (_STEPS_BETWEEN if has_more else 1):  # The file gets shorter only at a checkpoint.
            self._steps = 0
            self._start()
        return has_more

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join()

    def _leave_to_commits(self, automatic: bool) -> None:
        self._sql.execute(f"PRAGMA wal_autocheckpoint = {self._usual_pages if automatic else 0}")

    def _start(self) -> None:
        if self._thread is None:
            self._leave_to_commits(False)
            self._thread = threading.Thread(target=self._catch_up, name="tagwire-checkpoint")
            self._thread.start()

    def _catch_up(self) -> None:
        with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(self._path)) as sql:
            before = 0
            while True:
                _, pages, written = sql.execute("PRAGMA wal_checkpoint").fetchone()
                self._is_blocked = written < pages
                if not self._is_blocked and written - before < 4 * self._usual_pages:
                    return
                if self._closing.wait(_PAUSE_SECONDS * self._is_blocked):
                    return
                before = written
