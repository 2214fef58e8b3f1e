"""The thread that hands executors' tasks to idle workers, and completes their futures."""

import atexit
import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

from tagwire._rank import process
from tagwire.mpi.futures._backlog import Backlog
from tagwire.mpi.futures._workers import Outcome, Task, Workers


class Dispatcher:
    """Only its thread talks to the workers, so Ctrl-C in the program cannot leave a task half assigned.

    It never polls. Another thread first leaves its news, and then calls `_wake`. The dispatcher first says how it can
    be woken, and then looks for news once more. One of the two sees the other.
    """

    def __init__(self, start_workers: Callable[[], Workers]) -> None:
        self.size: Future[int] = Future()
        """The number of workers once they have started, or why they could not."""
        self._workers: Workers
        self._idle: deque[int] = deque()
        self._assigned: dict[int, tuple[Backlog, Future[Any] | None]] = {}
        """By worker. A step of the setup has no future."""
        self._backlogs: deque[Backlog] = deque()
        self._opened: deque[Backlog] = deque()
        self._loss: BaseException | None = None
        self._takes_backlogs = True
        self._is_closed = False
        self._needs_review = False
        self._has_news = False
        self._wakers: list[Callable[[], None]] = []
        """What would end the present wait. Each wait has its own list, which is emptied once that has been done."""
        self._ended = threading.Event()
        self._pid = os.getpid()
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, args=[start_workers], name="pool-dispatcher", daemon=True)
        atexit.register(self._close_at_exit)
        self._thread.start()

    def open(self, backlog: Backlog, is_last: bool) -> None:
        """After the last, the workers are dismissed as soon as no backlog has a use for them."""
        if not self._takes_backlogs:
            raise RuntimeError("the pool's workers have been dismissed")
        self._opened.append(backlog)
        self._takes_backlogs = not is_last
        self._request_review()

    def submit(self, backlog: Backlog, future: Future[Any], task: Task) -> None:
        backlog.add(future, task)
        if self._idle:
            self._wake()

    def close_backlog(self, backlog: Backlog) -> None:
        """Takes no lock, as the garbage collector may call it from anywhere."""
        backlog.is_closed = True
        self._request_review()

    def await_backlog(self, backlog: Backlog) -> None:
        self._await(backlog.finished.wait)

    def await_setup(self, backlog: Backlog) -> None:
        self._await(backlog.ready.wait)

    def close(self, wait: bool = True) -> None:
        """Dismisses the workers once all work is done."""
        self._takes_backlogs, self._is_closed = False, True
        self._request_review()
        if wait:
            self._await(self._ended.wait)  # After an interrupted `join`, Python can take a live thread for dead.
            self._await(self._thread.join)

    def _close_at_exit(self) -> None:
        if os.getpid() != self._pid:  # A forked child has neither the thread nor the workers.
            return
        try:
            self.close(wait=not process.has_failed())
        except KeyboardInterrupt:  # Python would ignore it here, and the exit would go on waiting for the workers.
            process.abort(128 + signal.SIGINT, "KeyboardInterrupt while a pool finished its tasks\n")

    def _await(self, wait: Callable[[], object]) -> None:
        """A future's callback runs on the dispatcher's thread, which cannot wait for itself."""
        if threading.current_thread() is not self._thread:
            wait()

    def _request_review(self) -> None:
        self._needs_review = True
        self._wake()

    def _wake(self) -> None:
        self._has_news = True
        wakers = self._wakers
        for waker in wakers:
            waker()
        wakers.clear()

    def _run(self, start_workers: Callable[[], Workers]) -> None:
        try:
            self._workers = start_workers()
            self._idle.extend(range(self._workers.size))
            self.size.set_result(self._workers.size)
            while self._take_turn():
                pass
            # A broken pool does not wait for its busy workers. They may be waiting for the one that failed.
            if self._backlogs:
                self._abandon()
            else:
                self._workers.dismiss()
        except BaseException as error:
            self._give_up(error)
        finally:
            atexit.unregister(self._close_at_exit)
            self._ended.set()

    def _take_turn(self) -> bool:
        self._has_news = False
        takes_backlogs = self._takes_backlogs  # Read first, as the last backlog is opened before it changes.
        if self._needs_review or self._opened:
            self._review()
        self._assign_tasks()
        if not takes_backlogs and all(backlog.breakage for backlog in self._backlogs):
            return False
        self._wakers = [self._workers.interrupt if self._assigned else partial(self._wakeups.put, None)]
        outcome = None
        if self._has_news or self._needs_review:
            pass
        elif self._assigned:
            outcome = self._workers.next_outcome()
        else:
            self._wakeups.get()
        self._wakers.clear()
        if outcome is not None:
            self._finish(outcome)
        return True

    def _review(self) -> None:
        """Takes on the new backlogs, and lets go of those that are finished."""
        self._needs_review = False
        while self._opened:
            backlog = self._opened.popleft()
            steps = backlog.process_setup if self._workers.is_remote else ()
            backlog.setups = {worker: deque([*steps, backlog.initializer]) for worker in range(self._workers.size)}
            self._backlogs.append(backlog)
            if self._loss is not None:
                backlog.fail(self._loss)
        for backlog in list(self._backlogs):
            if self._is_closed:
                backlog.is_closed = True
            if not backlog.has_work():
                self._backlogs.remove(backlog)
                backlog.finished.set()

    def _assign_tasks(self) -> None:
        """Backlogs take turns, and the worker that has been idle for longest goes first."""
        backlogs, passed = self._backlogs, 0
        while self._idle and passed < len(backlogs):
            backlog = backlogs[0]
            backlogs.rotate(-1)
            took_turn = self._assign_setup(backlog) if backlog.setups else self._assign_task(backlog)
            passed = 0 if took_turn else passed + 1

    def _assign_setup(self, backlog: Backlog) -> bool:
        worker = next((worker for worker in self._idle if worker in backlog.setups), None)
        if worker is not None:
            self._idle.remove(worker)
            self._assign(worker, backlog, None, backlog.setups[worker][0])
        return worker is not None

    def _assign_task(self, backlog: Backlog) -> bool:
        try:
            future, task = backlog.waiting.popleft()
        except IndexError:
            return False
        if future.set_running_or_notify_cancel():
            self._assign(self._idle.popleft(), backlog, future, task)
        elif backlog.is_closed or self._is_closed:
            self._needs_review = True
        return True

    def _assign(self, worker: int, backlog: Backlog, future: Future[Any] | None, task: Task) -> None:
        self._assigned[worker] = backlog, future
        backlog.running += 1
        try:
            self._workers.assign(worker, task, backlog.use_pkl5)
        except Exception as error:
            backlog, future = self._release(Outcome(worker, error=error))
            if future is not None:
                future.set_exception(error)

    def _finish(self, outcome: Outcome) -> None:
        worker, result, error, is_worker_lost = outcome
        if is_worker_lost:
            assert error is not None
            self._loss, self._needs_review = error, True
            for backlog in self._backlogs:
                backlog.fail(error)
            if worker not in self._assigned:
                self._idle.remove(worker)
                return
        backlog, future = self._release(outcome)
        try:
            self._assign_tasks()  # The worker then runs its next task while the future wakes whoever waits for it.
        finally:
            if future is not None and error is None:
                future.set_result(result)
            elif future is not None:
                future.set_exception(backlog.broken() if is_worker_lost else error)

    def _release(self, outcome: Outcome) -> tuple[Backlog, Future[Any] | None]:
        backlog, future = self._assigned.pop(outcome.worker)
        backlog.running -= 1
        if not outcome.is_worker_lost:
            self._idle.append(outcome.worker)
        if future is None and backlog.breakage is None:
            self._finish_setup_step(backlog, outcome)
        if (backlog.is_closed or backlog.breakage) and not backlog.waiting:
            self._needs_review = True
        return backlog, future

    def _finish_setup_step(self, backlog: Backlog, outcome: Outcome) -> None:
        if (error := outcome.error) is not None:
            # The program may never look at its futures, and must not lose its tasks in silence.
            logging.getLogger("concurrent.futures").critical("a pool's worker could not be set up: %r", error)
            backlog.fail(error)
            return
        steps = backlog.setups[outcome.worker]
        steps.popleft()
        if not steps:
            del backlog.setups[outcome.worker]
        if not backlog.setups:
            backlog.ready.set()

    def _give_up(self, cause: BaseException) -> None:
        """The workers could not start, or a future's callback raised SystemExit or the like."""
        if not self.size.done():  # No task is submitted before that.
            self.size.set_exception(cause)
            return
        self._takes_backlogs = False
        self._backlogs += self._opened
        for backlog in self._backlogs:
            backlog.fail(cause)
        self._abandon()

    def _abandon(self) -> None:
        self._workers.abandon()
        for backlog, future in self._assigned.values():
            if future is not None:
                with suppress(InvalidStateError):
                    future.set_exception(backlog.broken())
        for backlog in self._backlogs:
            backlog.finished.set()
