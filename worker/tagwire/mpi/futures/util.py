"""Futures made from futures."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

__all__ = ["collect", "compose"]


def collect(fs: Iterable[Future[Any]]) -> Future[list[Any]]:
    """A future for the list of results. The first failure or cancellation becomes its own, and cancels the rest."""
    inputs = list(fs)
    output: Future[list[Any]] = _depending_on(inputs)
    lock, remaining = threading.Lock(), len(inputs)

    def count(future: Future[Any]) -> None:
        nonlocal remaining
        with suppress(InvalidStateError):
            if future.cancelled():
                output.cancel()
            elif (error := future.exception()) is not None:
                output.set_exception(error)
            else:
                with lock:
                    remaining -= 1
                    is_last = not remaining
                if is_last:
                    output.set_result([each.result() for each in inputs])

    if not inputs:
        output.set_result([])
    for future in inputs:
        future.add_done_callback(count)
    return output


def compose(
    future: Future[Any],
    resulthook: Callable[[Any], Any] | None = None,
    excepthook: Callable[[BaseException], Any] | None = None,
) -> Future[Any]:
    """A future for what the fitting hook makes of `future`'s outcome. `excepthook` may also return an exception."""
    output = _depending_on([future])

    def convert() -> Any:
        error = future.exception()
        if error is None:
            return future.result() if resulthook is None else resulthook(future.result())
        outcome = error if excepthook is None else excepthook(error)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def finish(_: Future[Any]) -> None:
        if future.cancelled():
            output.cancel()
        elif not output.cancelled():
            with suppress(InvalidStateError):
                try:
                    result = convert()
                except BaseException as error:
                    output.set_exception(error)
                else:
                    output.set_result(result)

    future.add_done_callback(finish)
    return output


def _depending_on(inputs: list[Future[Any]]) -> Future[Any]:
    """A future that cancels what is left of `inputs` when it is done."""

    def cancel_rest(output: Future[Any]) -> None:
        if output.cancelled():
            # Without this, wait() and as_completed() would never see it finish.
            output.set_running_or_notify_cancel()
        for future in inputs:
            future.cancel()

    output: Future[Any] = type(inputs[0])() if inputs else Future()
    output.add_done_callback(cancel_rest)
    return output
