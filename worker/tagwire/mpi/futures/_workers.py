"""What the dispatcher needs of a pool's workers, and the simplest such workers: threads of this process."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol

from tagwire.mpi import MPI

Task = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]
"""A function and its arguments."""


class Outcome(NamedTuple):
    worker: int
    result: Any = None
    error: BaseException | None = None
    is_worker_lost: bool = False


class Workers(Protocol):
    """They are numbered from 0, and each is given one task at a time. One thread makes all calls but `interrupt`."""

    size: int
    is_remote: bool

    def assign(self, worker: int, task: Task, use_pkl5: bool) -> None: ...

    def next_outcome(self) -> Outcome | None:
        """Blocks. None says that it was interrupted."""

    def interrupt(self) -> None:
        """Ends the present wait of `next_outcome`, or else the next."""

    def dismiss(self) -> None:
        """For workers that are all idle. It waits for the end of any that were started for the pool."""

    def abandon(self) -> None:
        """Each worker stops after its present task, whose outcome is lost. It does not wait."""


class _ThisThread(threading.local):
    workers_comm: MPI.Intracomm | None = None
    """Set while the thread is a pool's worker."""


this_thread = _ThisThread()


def perform(task: Task) -> tuple[Any, BaseException | None]:
    function, args, kwargs = task
    try:
        return function(*args, **kwargs), None
    except BaseException as error:
        return None, error


class Threads:
    is_remote = False

    def __init__(self, size: int) -> None:
        self.size = size
        self._tasks: list[SimpleQueue[Task | None]] = [SimpleQueue() for _ in range(size)]
        self._outcomes: SimpleQueue[Outcome | None] = SimpleQueue()
        self._threads = [
            threading.Thread(target=self._serve, args=(worker,), name=f"pool-worker-{worker}", daemon=True)
            for worker in range(size)
        ]
        for thread in self._threads:
            thread.start()

    def assign(self, worker: int, task: Task, use_pkl5: bool) -> None:
        self._tasks[worker].put(task)

    def next_outcome(self) -> Outcome | None:
        return self._outcomes.get()

    def interrupt(self) -> None:
        self._outcomes.put(None)

    def dismiss(self) -> None:
        self.abandon()
        for thread in self._threads:
            thread.join()

    def abandon(self) -> None:
        for tasks in self._tasks:
            tasks.put(None)

    def _serve(self, worker: int) -> None:
        this_thread.workers_comm = MPI.COMM_SELF
        while (task := self._tasks[worker].get()) is not None:
            self._outcomes.put(Outcome(worker, *perform(task)))
            del task
