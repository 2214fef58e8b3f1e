"""The executors."""

import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from functools import partial
from types import TracebackType
from typing import Any, NamedTuple, Self

from tagwire._ops import communicators
from tagwire.mpi import MPI
from tagwire.mpi.futures import _ranks, _setup, _shared
from tagwire.mpi.futures._backlog import Backlog
from tagwire.mpi.futures._batches import batches, call_each, results_of
from tagwire.mpi.futures._dispatch import Dispatcher
from tagwire.mpi.futures._options import Options
from tagwire.mpi.futures._spawning import spawn_workers
from tagwire.mpi.futures._workers import Task, Threads, Workers, this_thread

__all__ = ["MPICommExecutor", "MPIPoolExecutor", "ProcessPoolExecutor", "ThreadPoolExecutor", "get_comm_workers"]


class _Pool(NamedTuple):
    dispatcher: Dispatcher
    backlog: Backlog


class MPIPoolExecutor(futures.Executor):
    """Runs calls in processes that it spawns at its first use, or under `-m mpi4py.futures` on the job's other ranks.

    The keywords are `initkwargs`, `python_exe`, `python_args`, `mpi_info`, `globals`, `main`, `path`, `wdir`, `env`
    and `use_pkl5`. `backoff` has no effect, as nothing polls.
    """

    Future = futures.Future

    def __init__(
        self,
        max_workers: int | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        **kwargs: Any,
    ) -> None:
        self._options = Options(max_workers, initializer, initargs, kwargs)
        self._lock = threading.RLock()
        self._pool: _Pool | None = None
        self._has_workers = False
        self._is_shut_down = False

    def _open(self) -> _Pool:
        """Finds or starts the workers, and does not wait for them."""
        _setup.refuse_while_importing_main()
        if _shared.dispatcher is not None:
            backlog = self._new_backlog(self._process_setup(self._options.env))
            _shared.dispatcher.open(backlog, is_last=False)
            return _Pool(_shared.dispatcher, backlog)
        if _shared.is_active:
            return self._open_own(partial(Threads, 1))
        if not MPI.Is_initialized() or MPI.Is_finalized():
            raise RuntimeError("a pool can spawn its workers only after MPI.Init() and before MPI.Finalize()")
        # These workers have their environment from the start.
        return self._open_own(partial(spawn_workers, self._options), self._process_setup({}))

    def _open_own(self, start_workers: Callable[[], Workers], process_setup: Sequence[Task] = ()) -> _Pool:
        backlog, dispatcher = self._new_backlog(process_setup), Dispatcher(start_workers)
        dispatcher.open(backlog, is_last=True)
        return _Pool(dispatcher, backlog)

    def _process_setup(self, env: dict[str, str]) -> list[Task]:
        given = _setup.Surroundings.here(self._options, env)
        return [(_setup.prepare_process, (given,), {}), (_setup.prepare_main, (given, self._options.globals), {})]

    def _new_backlog(self, process_setup: Sequence[Task]) -> Backlog:
        options = self._options
        arguments = options.initializer, options.initargs, options.initkwargs
        return Backlog(process_setup, (_setup.initialize, arguments, {}), options.use_pkl5)

    def _start(self, action: str, wait: bool = True) -> _Pool:
        """If the workers cannot be spawned, this raises, and the next call tries again."""
        with self._lock:
            if self._is_shut_down:
                raise RuntimeError(f"cannot {action} after shutdown")
            if self._pool is None:
                self._pool = self._open()
                weakref.finalize(self, self._pool.dispatcher.close_backlog, self._pool.backlog).atexit = False
            pool = self._pool
        if wait and (error := pool.dispatcher.size.exception()) is not None:
            with self._lock:
                self._pool = None if self._pool is pool else self._pool
            raise error
        if wait:
            self._has_workers = True
        return pool

    @property
    def num_workers(self) -> int:
        """Starts the workers if need be. An executor that is shut down or broken has none."""
        if self._is_shut_down:
            return 0
        dispatcher, backlog = self._start("start")
        return 0 if backlog.breakage else dispatcher.size.result()

    @property
    def _max_workers(self) -> int:
        """Dask and others size their queues by this attribute of the standard library's executors."""
        return self.num_workers

    def bootup(self, wait: bool = True) -> Self:
        """Starts and prepares the workers now, not at the first task."""
        dispatcher, backlog = self._start("bootup", wait)
        if wait:
            dispatcher.await_setup(backlog)
        return self

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> futures.Future[Any]:
        """Schedules `fn(*args, **kwargs)`."""
        dispatcher, backlog = (self._has_workers and self._pool) or self._start("submit")
        future: futures.Future[Any] = self.Future()
        dispatcher.submit(backlog, future, (fn, args, kwargs))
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
        """With `wait`, it returns once the tasks are done, and the processes that it spawned have ended."""
        with self._lock:
            self._is_shut_down, pool = True, self._pool
        if pool is None:
            return
        dispatcher, backlog = pool
        dispatcher.close_backlog(backlog)
        if cancel_futures:
            backlog.cancel_waiting()
            dispatcher.close_backlog(backlog)  # It may be finished now.
        if dispatcher is not _shared.dispatcher:
            dispatcher.close(wait)
        elif wait:
            dispatcher.await_backlog(backlog)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        """Ctrl-C does not wait for the tasks. The workers may never hear of it."""
        is_interrupted = isinstance(error, KeyboardInterrupt)
        self.shutdown(wait=not is_interrupted, cancel_futures=is_interrupted)


class ProcessPoolExecutor(MPIPoolExecutor):
    """Another name for `MPIPoolExecutor`."""


class ThreadPoolExecutor(MPIPoolExecutor):
    """The same interface on threads of this process."""

    def _open(self) -> _Pool:
        return self._open_own(partial(Threads, self._options.max_workers or 1))


class _CommPoolExecutor(MPIPoolExecutor):
    """Its workers run the program already, so it leaves their processes as they are."""

    def __init__(self, start_workers: Callable[[], Workers], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._start_workers = start_workers

    def _open(self) -> _Pool:
        return self._open_own(self._start_workers)


class MPICommExecutor:
    """A block that all ranks of `comm` enter. The root gets an executor; the others serve it, and then get None."""

    def __init__(self, comm: MPI.Intracomm | None = None, root: int = 0, **kwargs: Any) -> None:
        self._comm = MPI.COMM_WORLD if comm is None else comm
        if self._comm.Is_inter():
            raise ValueError("MPICommExecutor needs an intra-communicator")
        if not 0 <= root < self._comm.Get_size():
            raise ValueError(f"the root is {root}, but the ranks are 0 to {self._comm.Get_size() - 1}")
        self._root = root
        self._options = kwargs
        self._executor: MPIPoolExecutor | None = None

    def __enter__(self) -> MPIPoolExecutor | None:
        if self._executor is not None:
            raise RuntimeError("this MPICommExecutor's block has been entered already")
        if self._comm == MPI.COMM_WORLD and _shared.is_active:
            if self._root != 0:
                raise ValueError("the root must be 0: the other ranks are already workers of rank 0")
            self._executor = MPIPoolExecutor(**self._options)
            return self._executor
        core = communicators.dup(self._comm._live_().core)
        if core.rank != self._root:
            _ranks.serve(core, self._root, _ranks.comm_of_workers(core, self._root))
            return None
        start_workers = partial(_ranks.Ranks, core) if core.size > 1 else partial(Threads, 1)
        # The other ranks are serving already, and only a pool that has started dismisses them.
        self._executor = _CommPoolExecutor(start_workers, **self._options).bootup(wait=False)
        return self._executor

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        executor, self._executor = self._executor, None
        if executor is not None:
            executor.__exit__(kind, error, trace)


def get_comm_workers() -> MPI.Intracomm:
    """Inside a task: a communicator of the executor's workers."""
    if this_thread.workers_comm is None:
        raise RuntimeError("get_comm_workers() works only inside a task or an initializer")
    return this_thread.workers_comm
