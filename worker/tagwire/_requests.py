"""Sends and receives that are under way, and ways to wait for them."""

import contextlib
import pickle
from collections.abc import Generator, Iterable
from typing import Any

from tagwire._native import states
from tagwire.core.operation import Operation
from tagwire.errors import Timeout
from tagwire.runtime import channel, objects
from tagwire.runtime.channel import Channel
from tagwire.runtime.direct import Message


class Request:
    """A send or receive that goes on by itself. Its buffer belongs to tagwire until it is done."""

    __slots__ = ("__weakref__", "_channel", "_into", "_message", "_operation")

    def __init__(self, owner: Channel, operation: Operation, into: Any = None) -> None:
        self._channel = owner
        self._operation = operation
        self._into = into
        self._message: Message | None = None

    def wait(self, timeout: float | None = None) -> Any:
        """A receive's Message; None for a send, or if cancelled. After a Timeout the request is still live."""
        if not channel.wait_all([self._operation], "wait", timeout):
            raise _timed_out(f"the request was not done in {timeout} s", self)
        return self._result()

    def test(self) -> bool:
        """Whether `wait` would return, or raise, at once."""
        if not self._operation.done:
            channel.poll([self._operation])
        return self._operation.done

    def cancel(self) -> bool:
        """Withdraws a receive that has not matched, or a send whose envelope has not left. False if too late."""
        return channel.cancel(self._operation)

    def __await__(self) -> Generator[Any, None, Any]:
        if not self._operation.done:
            import asyncio

            loop = asyncio.get_running_loop()
            done = asyncio.Event()

            def wake() -> None:
                with contextlib.suppress(RuntimeError):  # The loop has been closed.
                    loop.call_soon_threadsafe(done.set)

            handle = channel.watch(self._operation, wake)
            try:
                yield from done.wait().__await__()
            finally:
                channel.unwatch(self._operation, handle)
        return self._result()

    def __reduce__(self) -> Any:
        raise pickle.PicklingError("a Request belongs to its rank, and cannot be sent or copied")

    def __repr__(self) -> str:
        operation = self._operation
        state = "cancelled" if operation.cancelled else "done" if operation.done else "pending"
        return f"<tagwire.Request: {'send' if operation.kind == states.SEND else 'receive'}, {state}>"

    def _result(self) -> Message | None:
        operation = self._operation
        if error := operation.error:
            raise error
        if self._message is None and operation.kind == states.RECEIVE and not operation.cancelled:
            data = self._into
            if operation.buffer is not None:
                data = objects.unpack(operation.buffer) if operation.is_object else bytes(operation.buffer)
            if self._message is None:  # Another thread may have been quicker.
                self._message = Message(data, self._channel.source_of(operation), operation.tag, operation.nbytes)
                operation.buffer = None
        return self._message


def wait_all(requests: Iterable[Request], timeout: float | None = None) -> list[Any]:
    """The results of all the requests, in their order. Once all are done, raises the first one's error, if any."""
    listed = _listed(requests)
    if not channel.wait_all([request._operation for request in listed], "wait_all", timeout):
        pending = sum(not request._operation.done for request in listed)
        raise _timed_out(f"{pending} of {len(listed)} requests were not done in {timeout} s", listed[0])
    return [request._result() for request in listed]


def wait_any(requests: Iterable[Request], timeout: float | None = None) -> tuple[int, Any]:
    """The index and result of the first request in the list that is done. Take it out before the next call."""
    listed = _listed(requests)
    index = channel.wait_any([request._operation for request in listed], "wait_any", timeout)
    if index < 0:
        raise _timed_out(f"none of {len(listed)} requests was done in {timeout} s", listed[0])
    return index, listed[index]._result()


def _listed(requests: Iterable[Request]) -> list[Request]:
    listed = list(requests)
    for request in listed:
        if not isinstance(request, Request):
            raise TypeError(f"expected requests, but got {request!r}")
    return listed


def _timed_out(what: str, request: Request) -> Timeout:
    return Timeout(f"rank {request._channel.rank}: {what}; waiting again, or cancel(), is still possible")
