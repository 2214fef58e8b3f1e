"""`multiprocessing.pool`'s interface on `MPIPoolExecutor`."""

import multiprocessing
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import partial
from itertools import chain
from typing import Any, Self

from tagwire.mpi import futures
from tagwire.mpi.futures._batches import batches, call_each

__all__ = ["ApplyResult", "AsyncResult", "MapResult", "Pool", "ThreadPool"]

_Function = Callable[..., Any]
_Callback = Callable[[Any], object] | None


class _Timeout(TimeoutError, multiprocessing.TimeoutError):
    """Programs written for mpi4py catch the one, and those written for multiprocessing the other."""


class AsyncResult:
    """A result to come. It is ready once its callback has run."""

    def __init__(self, future: "futures.Future[Any]", callback: _Callback = None, error_callback: _Callback = None):
        self.future = future
        self._ready = threading.Event()
        future.add_done_callback(partial(self._finish, callback, error_callback))

    def _finish(self, callback: _Callback, error_callback: _Callback, future: "futures.Future[Any]") -> None:
        try:
            error = futures.CancelledError() if future.cancelled() else future.exception()
            if error is None and callback is not None:
                callback(future.result())
            elif error is not None and error_callback is not None:
                error_callback(error)
        finally:
            self._ready.set()

    def get(self, timeout: float | None = None) -> Any:
        if not self._ready.wait(timeout):
            raise _Timeout(f"no result after {timeout} s")
        return self.future.result()

    def wait(self, timeout: float | None = None) -> None:
        self._ready.wait(timeout)

    def ready(self) -> bool:
        return self._ready.is_set()

    def successful(self) -> bool:
        if not self.ready():
            raise ValueError(f"{self!r} is not ready")
        return not self.future.cancelled() and self.future.exception() is None


class ApplyResult(AsyncResult):
    pass


class MapResult(AsyncResult):
    pass


class Pool:
    """Other keywords go to the executor."""

    Executor = futures.MPIPoolExecutor

    def __init__(
        self,
        processes: int | None = None,
        initializer: _Function | None = None,
        initargs: Iterable[Any] = (),
        **kwargs: Any,
    ) -> None:
        if processes is not None and processes < 1:
            raise ValueError(f"a pool needs at least 1 process, not {processes}")
        for name in ("maxtasksperchild", "context"):
            if kwargs.pop(name, None) is not None:
                warnings.warn(f"{name} is not supported, and is ignored", UserWarning, stacklevel=2)
        self.executor = self.Executor(processes, initializer, initargs, **kwargs)

    def apply(self, func: _Function, args: Iterable[Any] = (), kwds: Mapping[str, Any] = {}) -> Any:
        return self.apply_async(func, args, kwds).get()

    def apply_async(
        self,
        func: _Function,
        args: Iterable[Any] = (),
        kwds: Mapping[str, Any] = {},
        callback: _Callback = None,
        error_callback: _Callback = None,
    ) -> ApplyResult:
        return ApplyResult(self.executor.submit(func, *args, **kwds), callback, error_callback)

    def map(self, func: _Function, iterable: Iterable[Any], chunksize: int | None = None) -> list[Any]:
        return list(self.map_async(func, iterable, chunksize).get())

    def map_async(
        self,
        func: _Function,
        iterable: Iterable[Any],
        chunksize: int | None = None,
        callback: _Callback = None,
        error_callback: _Callback = None,
    ) -> MapResult:
        return self.starmap_async(func, zip(iterable), chunksize, callback, error_callback)

    def starmap(self, func: _Function, iterable: Iterable[Iterable[Any]], chunksize: int | None = None) -> list[Any]:
        return list(self.starmap_async(func, iterable, chunksize).get())

    def starmap_async(
        self,
        func: _Function,
        iterable: Iterable[Iterable[Any]],
        chunksize: int | None = None,
        callback: _Callback = None,
        error_callback: _Callback = None,
    ) -> MapResult:
        calls = list(iterable)
        parts = batches(calls, self._chunksize(calls) if chunksize is None else chunksize)
        results = futures.collect([self.executor.submit(call_each, func, part) for part in parts])
        return MapResult(futures.compose(results, lambda lists: list(chain(*lists))), callback, error_callback)

    def _chunksize(self, calls: Sized) -> int:
        """Four chunks for each worker, so that uneven ones even out."""
        return max(-(-len(calls) // (4 * max(self.executor.num_workers, 1))), 1)

    def imap(self, func: _Function, iterable: Iterable[Any], chunksize: int = 1) -> Iterator[Any]:
        return self.istarmap(func, zip(iterable), chunksize)

    def imap_unordered(self, func: _Function, iterable: Iterable[Any], chunksize: int = 1) -> Iterator[Any]:
        return self.istarmap_unordered(func, zip(iterable), chunksize)

    def istarmap(self, func: _Function, iterable: Iterable[Iterable[Any]], chunksize: int = 1) -> Iterator[Any]:
        return self.executor.starmap(func, iterable, chunksize=chunksize)

    def istarmap_unordered(
        self, func: _Function, iterable: Iterable[Iterable[Any]], chunksize: int = 1
    ) -> Iterator[Any]:
        return self.executor.starmap(func, iterable, chunksize=chunksize, unordered=True)

    def close(self) -> None:
        """Takes no more tasks."""
        self.executor.shutdown(wait=False)

    def terminate(self) -> None:
        """Takes no more tasks, and cancels those that have not started."""
        self.executor.shutdown(wait=False, cancel_futures=True)

    def join(self) -> None:
        self.executor.shutdown(wait=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.terminate()


class ThreadPool(Pool):
    Executor = futures.ThreadPoolExecutor
