"""The executors."""

import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import Any, Self

from tagwire._ops import communicators
from tagwire.mpi import MPI
from tagwire.mpi.futures import _setup, _world
from tagwire.mpi.futures._batches import batches, call_each, results_of
from tagwire.mpi.futures._crews import Ranks, Task, Threads, duty
from tagwire.mpi.futures._dispatch import Backlog, Dispatcher

__all__ = ["MPICommExecutor", "MPIPoolExecutor", "ProcessPoolExecutor", "ThreadPoolExecutor", "get_comm_workers"]


class MPIPoolExecutor(futures.Executor):
    """Runs calls on the job's other ranks, or on a thread if there are none.

    Unless the job runs under `-m mpi4py.futures`, every rank makes this call. It returns on rank 0 alone: the others
    become workers, and exit when rank 0 does.

    The keywords are `initkwargs`, `globals`, `main`, `path`, `wdir` and `env`. Those for spawning are ignored.
    """

    Future = futures.Future

    def __init__(
        self,
        max_workers: int | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        **kwargs: Any,
    ) -> None:
        if max_workers is None and (limit := os.environ.get("MPI4PY_FUTURES_MAX_WORKERS")):
            max_workers = int(limit)
        if max_workers is not None and max_workers < 1:
            raise ValueError(f"max_workers must be at least 1, not {max_workers}")
        if initializer is not None and not callable(initializer):
            raise TypeError(f"initializer must be callable, not {initializer!r}")
        self._options = {**kwargs, "max_workers": max_workers, "initializer": initializer, "initargs": tuple(initargs)}
        self._lock = threading.RLock()
        self._started: tuple[Dispatcher, Backlog] | None = None
        self._is_shut_down = False
        self._shared, self._team = self._choose_workers(max_workers)

    def _choose_workers(self, max_workers: int | None) -> tuple[Dispatcher | None, int]:
        """The dispatcher to use, or None for threads of its own, and how many workers."""
        dispatcher, from_command_line = _world.join()
        if dispatcher is not None:
            size = dispatcher.crew.size
            return dispatcher, size if from_command_line else min(max_workers or size, size)
        if max_workers is not None and max_workers > 1 and not from_command_line:
            problem = (
                f"no rank is free to be a worker, so tasks run one at a time; use `tagwire run -n {max_workers + 1}`"
            )
            warnings.warn(problem, RuntimeWarning, stacklevel=3)
        return None, 1

    def _start(self, action: str) -> tuple[Dispatcher, Backlog]:
        with self._lock:
            if self._is_shut_down:
                raise RuntimeError(f"cannot {action} after shutdown")
            if self._started is None:
                dispatcher = self._shared or Dispatcher(Threads(self._team))
                if self._shared is None:
                    weakref.finalize(self, dispatcher.close, wait=False).atexit = False
                self._started = dispatcher, dispatcher.open(self._team, self._setup_steps(dispatcher.crew.is_remote))
            return self._started

    def _setup_steps(self, is_remote: bool) -> list[Task]:
        """Two steps, since the second cannot be unpickled until the first has loaded the program."""
        option = self._options.get
        steps = []
        if is_remote:
            main = _setup.MainModule.here() if option("main", True) else None
            process = main, list(option("path") or ()), option("wdir"), dict(option("env") or ())
            steps.append(Task(_setup.prepare_process, process, {}, self._team))
        own = dict(option("globals") or ()), option("initializer"), option("initargs"), dict(option("initkwargs") or ())
        return [*steps, Task(_setup.initialize, own, {}, self._team)]

    @property
    def num_workers(self) -> int:
        return 0 if self._is_shut_down or (self._started and self._started[1].breakage) else self._team

    @property
    def _max_workers(self) -> int:
        """Dask and others size their queues by this attribute of the standard library's executors."""
        return self._team

    def bootup(self, wait: bool = True) -> Self:
        """Prepares the workers now, not at the first task."""
        dispatcher, backlog = self._start("bootup")
        if wait:
            dispatcher.wait(backlog, for_tasks=False)
        return self

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> futures.Future[Any]:
        dispatcher, backlog = self._start("submit")
        future: futures.Future[Any] = self.Future()
        dispatcher.enqueue(backlog, future, Task(fn, args, kwargs, self._team))
        return future

    def map(
        self,
        fn: Callable[..., Any],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
        unordered: bool = False,
    ) -> Iterator[Any]:
        """`buffersize` limits how many chunks are submitted ahead. `unordered` yields results as they come."""
        return self.starmap(fn, zip(*iterables, strict=False), timeout, chunksize, buffersize, unordered)

    def starmap(
        self,
        fn: Callable[..., Any],
        iterable: Iterable[Iterable[Any]],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
        unordered: bool = False,
    ) -> Iterator[Any]:
        """Like `map`, with each call's arguments in one item."""
        if buffersize is not None and not isinstance(buffersize, int):
            raise TypeError(f"buffersize must be an integer or None, not {buffersize!r}")
        if buffersize is not None and buffersize < 1:
            raise ValueError(f"buffersize must be None or > 0, not {buffersize}")
        submissions = (self.submit(call_each, fn, batch) for batch in batches(iterable, chunksize))
        return results_of(submissions, timeout, buffersize, unordered)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._is_shut_down = True
        if self._started is None:
            return
        dispatcher, backlog = self._started
        if cancel_futures:
            dispatcher.cancel_waiting(backlog)
        if self._shared is None:
            dispatcher.close(wait)
        elif wait:
            dispatcher.wait(backlog, for_tasks=True)


class ProcessPoolExecutor(MPIPoolExecutor):
    pass


class ThreadPoolExecutor(MPIPoolExecutor):
    """The same interface on threads of this rank."""

    def _choose_workers(self, max_workers: int | None) -> tuple[Dispatcher | None, int]:
        return None, max_workers or 1


class _CommPool(MPIPoolExecutor):
    def __init__(self, dispatcher: Dispatcher | None, **kwargs: Any) -> None:
        self._shared = dispatcher
        super().__init__(**kwargs)

    def _choose_workers(self, max_workers: int | None) -> tuple[Dispatcher | None, int]:
        return self._shared, self._shared.crew.size if self._shared else 1


class MPICommExecutor:
    """A block that all ranks of `comm` enter. The root gets an executor; the others serve it, and then get None."""

    def __init__(self, comm: MPI.Intracomm | None = None, root: int = 0, **kwargs: Any) -> None:
        self._comm = MPI.COMM_WORLD if comm is None else comm
        if not 0 <= root < self._comm.Get_size():
            raise ValueError(f"the root is {root}, but the ranks are 0 to {self._comm.Get_size() - 1}")
        self._root = root
        self._options = kwargs
        self._executor: MPIPoolExecutor | None = None
        self._dispatcher: Dispatcher | None = None

    def __enter__(self) -> MPIPoolExecutor | None:
        if self._executor is not None:
            raise RuntimeError("this MPICommExecutor's block has been entered already")
        if _world.pool is not None and _world.pool.dispatcher is not None and self._comm == MPI.COMM_WORLD:
            if self._root != 0:
                raise ValueError("the root must be 0: the other ranks are already workers of rank 0")
            self._executor = _CommPool(_world.pool.dispatcher, **self._options)
            return self._executor
        crew = Ranks(communicators.dup(self._comm._live_().core), self._root)
        if self._comm.Get_rank() != self._root:
            crew.serve()
            return None
        self._dispatcher = Dispatcher(crew) if crew.size else None
        self._executor = _CommPool(self._dispatcher, **{**self._options, "main": False})
        return self._executor

    def __exit__(self, *exc_info: object) -> None:
        executor, dispatcher = self._executor, self._dispatcher
        self._executor = self._dispatcher = None
        if executor is not None:
            executor.shutdown()
        if dispatcher is not None:
            dispatcher.close()


def get_comm_workers() -> MPI.Intracomm:
    """Inside a task: a communicator of the executor's workers."""
    if duty.team_comm is None:
        raise RuntimeError("get_comm_workers() works only inside a task or an initializer")
    return duty.team_comm()
