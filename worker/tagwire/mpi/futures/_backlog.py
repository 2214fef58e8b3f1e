"""One executor's work, which the program's threads add to and the dispatcher's thread takes from."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from typing import Any

from tagwire.mpi.futures._workers import Task


class Backlog:
    """No task starts until every worker has run the setup.

    That comes in steps, since the initializer cannot be unpickled until the process has imported the program.
    """

    def __init__(self, process_setup: Sequence[Task], initializer: Task, use_pkl5: bool) -> None:
        self.process_setup, self.initializer, self.use_pkl5 = process_setup, initializer, use_pkl5
        self.waiting: deque[tuple[Future[Any], Task]] = deque()
        self.is_closed = False
        self.breakage: BaseException | None = None
        self.ready = threading.Event()
        """It is set up, or broken."""
        self.finished = threading.Event()
        self._lock = threading.RLock()
        """Keeps a task from being added after the dispatcher's last look."""
        # These are the dispatcher's.
        self.setups: dict[int, deque[Task]] = {}
        """The steps that each worker has yet to finish."""
        self.running = 0

    def add(self, future: Future[Any], task: Task) -> None:
        with self._lock:
            if self.is_closed:
                raise RuntimeError("cannot submit after shutdown")
            if self.breakage is not None:
                raise self.broken()
            self.waiting.append((future, task))

    def has_work(self) -> bool:
        """Or may yet get some."""
        with self._lock:
            return bool(self.running or self.setups or self.waiting or not (self.is_closed or self.breakage))

    def cancel_waiting(self) -> None:
        for future in self._take_waiting():
            future.cancel()
            future.set_running_or_notify_cancel()

    def fail(self, cause: BaseException) -> None:
        with self._lock:
            self.breakage = self.breakage or cause
        self.setups.clear()
        self.ready.set()
        for future in self._take_waiting():
            if future.set_running_or_notify_cancel():
                future.set_exception(self.broken())

    def broken(self) -> BrokenExecutor:
        error = BrokenExecutor(f"the executor is broken: {type(self.breakage).__name__}: {self.breakage}")
        error.__cause__ = self.breakage
        return error

    def _take_waiting(self) -> Iterator[Future[Any]]:
        with suppress(IndexError):
            while True:
                yield self.waiting.popleft()[0]
