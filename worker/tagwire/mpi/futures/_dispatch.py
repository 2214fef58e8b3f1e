"""Hands executors' tasks to a crew's idle workers, and completes their futures."""

import atexit
import threading
from collections import deque
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tagwire.mpi.futures._crews import Crew, Outcome, Task


@dataclass(eq=False)
class Backlog:
    """One executor's work, for the crew's first `team` workers. None of it starts until all have run their setup."""

    team: int
    setups: list[deque[Task]]
    setups_left: int
    waiting: deque[tuple[Future[Any], Task]] = field(default_factory=deque)
    unfinished: int = 0
    breakage: BaseException | None = None

    def broken(self) -> BrokenExecutor:
        error = BrokenExecutor(f"the executor is broken, as a worker failed: {self.breakage!r}")
        error.__cause__ = self.breakage
        return error


class _Assignment(NamedTuple):
    backlog: Backlog
    future: Future[Any] | None
    """None for a setup step."""
    task: Task


class Dispatcher:
    """Futures are completed, and tasks pickled, outside the lock: both run the program's own code."""

    def __init__(self, crew: Crew) -> None:
        self.crew = crew
        self._changed = threading.Condition(threading.RLock())
        self._backlogs: deque[Backlog] = deque()
        self._idle = dict.fromkeys(range(crew.size))
        self._lost: dict[int, BaseException | None] = {}
        self._assigned: dict[int, _Assignment] = {}
        self._in_flight = 0
        self._is_closing = False
        self._collector = threading.Thread(target=self._collect, name="pool-collector", daemon=True)
        self._collector.start()
        atexit.register(self.close)

    def open(self, team: int, setup: list[Task]) -> Backlog:
        backlog = Backlog(team, [deque(setup) for _ in range(team)], team * len(setup))
        with self._changed:
            backlog.breakage = next((error for worker, error in self._lost.items() if worker < team), None)
            if backlog.breakage is None:
                self._backlogs.append(backlog)
        self._dispatch()
        return backlog

    def enqueue(self, backlog: Backlog, future: Future[Any], task: Task) -> None:
        with self._changed:
            if self._is_closing:
                raise RuntimeError("cannot submit after shutdown")
            if backlog.breakage is not None:
                raise backlog.broken()
            if backlog not in self._backlogs:
                self._backlogs.append(backlog)
            backlog.waiting.append((future, task))
            backlog.unfinished += 1
        self._dispatch()

    def cancel_waiting(self, backlog: Backlog) -> None:
        with self._changed:
            futures = [future for future, _ in backlog.waiting]
        for future in futures:
            future.cancel()

    def wait(self, backlog: Backlog, for_tasks: bool) -> None:
        """Waits for the backlog's setup, and perhaps its tasks. A future's callback cannot, and returns at once."""
        if threading.current_thread() is not self._collector:
            with self._changed:
                self._changed.wait_for(
                    lambda: (backlog.breakage or not backlog.setups_left) and not (for_tasks and backlog.unfinished)
                )

    def close(self, wait: bool = True) -> None:
        """Dismisses the crew once all work is done."""
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        if wait and threading.current_thread() is not self._collector:
            self._collector.join()

    def _dispatch(self) -> None:
        while chosen := self._choose():
            worker, assignment = chosen
            if assignment.future is not None and not assignment.future.set_running_or_notify_cancel():
                self._release(worker, assignment)
                continue
            try:
                self.crew.assign(worker, assignment.task)
            except Exception as error:
                self._finish(worker, Outcome(error=error))
            else:
                with self._changed:
                    self._in_flight += 1
                    self._changed.notify_all()

    def _choose(self) -> tuple[int, _Assignment] | None:
        """Backlogs take turns, and the worker that has been idle for longest goes first."""
        with self._changed:
            for backlog in list(self._backlogs):
                if not backlog.setups_left and not backlog.waiting:
                    self._backlogs.remove(backlog)
                    continue
                for worker in self._idle:
                    if worker >= backlog.team or (backlog.setups_left and not backlog.setups[worker]):
                        continue
                    future, task = (
                        (None, backlog.setups[worker].popleft()) if backlog.setups_left else backlog.waiting.popleft()
                    )
                    del self._idle[worker]
                    self._assigned[worker] = _Assignment(backlog, future, task)
                    self._backlogs.remove(backlog)
                    self._backlogs.append(backlog)
                    return worker, self._assigned[worker]
        return None

    def _collect(self) -> None:
        while self._await_work():
            self._finish(*self.crew.next_outcome(), was_sent=True)
            self._dispatch()
        self.crew.dismiss()
        atexit.unregister(self.close)

    def _await_work(self) -> bool:
        def is_over() -> bool:
            return (
                self._is_closing
                and not self._assigned
                and not any(each.waiting or each.setups_left for each in self._backlogs)
            )

        with self._changed:
            self._changed.wait_for(lambda: self._in_flight > 0 or is_over())
            return self._in_flight > 0

    def _finish(self, worker: int, outcome: Outcome, was_sent: bool = False) -> None:
        with self._changed:
            assignment = self._assigned.get(worker)
            self._in_flight -= was_sent and assignment is not None
            affected = [each for each in self._backlogs if worker < each.team] if outcome.is_worker_lost else []
            if outcome.is_worker_lost:
                self._lost[worker] = outcome.error
                self._idle.pop(worker, None)
        if assignment and (outcome.is_worker_lost or (outcome.error is not None and assignment.future is None)):
            affected.append(assignment.backlog)
        for backlog in affected:
            self._break(backlog, outcome.error)
        if assignment is None:
            return
        if assignment.future is not None:
            error = assignment.backlog.broken() if outcome.is_worker_lost else outcome.error
            if error is None:
                assignment.future.set_result(outcome.result)
            else:
                assignment.future.set_exception(error)
        self._release(worker, assignment)

    def _release(self, worker: int, assignment: _Assignment) -> None:
        with self._changed:
            del self._assigned[worker]
            if worker not in self._lost:
                self._idle[worker] = None
            if assignment.future is None:
                assignment.backlog.setups_left -= 1
            else:
                assignment.backlog.unfinished -= 1
            self._changed.notify_all()

    def _break(self, backlog: Backlog, cause: BaseException | None) -> None:
        with self._changed:
            backlog.breakage = backlog.breakage or cause
            abandoned, backlog.waiting = backlog.waiting, deque()
            if backlog in self._backlogs:
                self._backlogs.remove(backlog)
        for future, _ in abandoned:
            if future.set_running_or_notify_cancel():
                future.set_exception(backlog.broken())
        with self._changed:
            backlog.unfinished -= len(abandoned)
            self._changed.notify_all()
