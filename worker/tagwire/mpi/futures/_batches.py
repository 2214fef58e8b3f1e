"""Mapping a function over an executor, in batches."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any


def batches(calls: Iterable[Iterable[Any]], length: int) -> Iterator[list[tuple[Any, ...]]]:
    if length < 1:
        raise ValueError(f"chunksize must be at least 1, not {length}")
    remaining = map(tuple, calls)
    return iter(lambda: list(islice(remaining, length)), [])


def call_each(function: Callable[..., Any], batch: list[tuple[Any, ...]]) -> list[Any]:
    return [function(*args) for args in batch]


def results_of(
    submissions: Iterator[Future[list[Any]]], timeout: float | None, ahead: int | None, unordered: bool
) -> Iterator[Any]:
    """Submits `ahead` batches now, or all, and one more for each that is taken. Leaving early cancels the rest."""
    deadline = None if timeout is None else time.monotonic() + timeout
    in_order: deque[Future[list[Any]]] = deque()
    finished: SimpleQueue[Future[list[Any]]] = SimpleQueue()
    outstanding: set[Future[list[Any]]] = set()

    def submit(count: int | None) -> None:
        for future in islice(submissions, count):
            outstanding.add(future)
            if unordered:
                future.add_done_callback(finished.put)
            else:
                in_order.append(future)

    def take() -> list[Any]:
        patience = None if deadline is None else max(deadline - time.monotonic(), 0)
        try:
            future = finished.get(timeout=patience) if unordered else in_order.popleft()
        except Empty:
            raise TimeoutError(f"{len(outstanding)} tasks are unfinished after {timeout} s") from None
        batch = future.result(patience)
        outstanding.remove(future)
        return batch

    def iterate() -> Iterator[Any]:
        try:
            while outstanding:
                batch = take()[::-1]
                submit(1)
                while batch:
                    yield batch.pop()
        finally:
            for future in outstanding:
                future.cancel()

    submit(ahead)
    return iterate()
