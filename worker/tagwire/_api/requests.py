# Method descriptors check their `self`, and Cython's own functions do not.
# cython: binding=False, embedsignature=True, embedsignature.format=clinic, nonecheck=True
"""Received messages, and sends and receives that are under way."""

from __future__ import annotations

import pickle
from collections.abc import Generator, Iterable
from typing import Any

from tagwire._checks import mistakes, usage
from tagwire._engine.operation import Operation
from tagwire._native import states
from tagwire._ops import receives
from tagwire._progress import calls, interrupts, waiting
from tagwire._progress.communicator import Communicator
from tagwire_common.errors import Timeout


class Message:
    """A received message: its `data`, `source`, `tag` and size in bytes, `nbytes`."""

    def __init__(self, data: Any, source: int, tag: int, nbytes: int) -> None:
        self.data, self.source, self.tag, self.nbytes = data, source, tag, nbytes

    def __repr__(self) -> str:
        return f"Message(data={self.data!r}, source={self.source}, tag={self.tag}, nbytes={self.nbytes})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, (self.data, self.source, self.tag, self.nbytes)


def message_of(core: Communicator, receive: Operation, into: Any) -> Message:
    """For a receive that has filled `into`, or else has been loaded."""
    message = Message.__new__(Message)
    message.data = receives.value_of(receive) if into is None else into
    message.source, message.tag, message.nbytes = core.source_of(receive), receive.tag, receive.nbytes
    return message


class Request:
    """A send or receive that goes on by itself. Its buffer belongs to tagwire until it is done."""

    _core: Communicator
    _operation: Operation
    _into: Any
    _message: Message | None
    _opened_at: int
    _since: int

    def __init__(self) -> None:
        raise TypeError("a Request comes from isend, isend_buffer, irecv or irecv_into")

    def wait(self, timeout: float | None = None) -> Any:
        """A receive's Message; None for a send, or if cancelled. After a Timeout the request is still live."""
        _enter("wait", timeout is not None)
        if not waiting.wait_all(_operations_of([self]), "wait", timeout):
            raise _timed_out(f"the request was not done in {timeout} s", self)
        return self._result()

    def test(self) -> bool:
        """Whether `wait` would return, or raise, at once."""
        _enter("test", True)
        if not self._operation.done:
            waiting.poll(self._operation, None, False)
        if not self._operation.done:
            return False
        waiting.found_done(None)
        self._note_end()
        return True

    def cancel(self) -> bool:
        """Withdraws a receive that has not matched, or a send whose envelope has not left. False if too late."""
        is_cancelled = waiting.cancel(_operations_of([self])[0])
        self._close()
        usage.given_up(self._operation)
        return is_cancelled

    def __await__(self) -> Generator[Any, None, Any]:
        yield from waiting.until_done(self._operation)
        usage.choose(True)
        return self._result()

    def __reduce__(self) -> Any:
        raise pickle.PicklingError("a Request belongs to its rank, and cannot be sent or copied")

    def __repr__(self) -> str:
        state = "cancelled" if self._operation.cancelled else "done" if self._operation.done else "pending"
        return f"<tagwire.Request: {'send' if self._operation.kind == states.SEND else 'receive'}, {state}>"

    def _close(self) -> None:
        if self._opened_at:
            opened_at, self._opened_at = self._opened_at, 0
            calls.close_request(opened_at, self._since, self._operation.kind == states.RECEIVE)

    def _note_end(self) -> None:
        if self._opened_at:
            self._close()
        if usage.is_on:
            usage.ended(self._operation)
        if self._operation.has_odd_type and (usage.is_on or not self._operation.failure):
            mistakes.compare_types(self._operation)

    def _result(self) -> Message | None:
        operation = self._operation
        self._note_end()
        if operation.failure:
            raise operation.error  # type: ignore[misc]
        if self._message is None and operation.kind == states.RECEIVE and not operation.cancelled:
            receives.load(operation, None)
            if self._message is None:  # Another thread may have been quicker.
                self._message = message_of(self._core, operation, self._into)
                operation.buffer = operation.result = None
            interrupts.attempt()
        return self._message


def request_for(core: Communicator, operation: Operation, into: Any, call: str) -> Request:
    """Nobody has to wait for a send."""
    request = Request.__new__(Request)
    request._core, request._operation, request._into = core, operation, into
    if calls.are_recorded:
        request._opened_at, request._since = calls.open_request(operation.kind == states.RECEIVE), calls.began
        calls.leave_at_once(call)
    return request


def _enter(call: str, ends_by_timing: bool) -> None:
    calls.enter(call)
    usage.choose(ends_by_timing)


def wait_all(requests: Iterable[Request], timeout: float | None = None) -> list[Any]:
    """The results of all the requests, in their order. Once all are done, raises the first one's error, if any."""
    listed = list(requests)
    _enter("wait_all", timeout is not None)
    operations = _operations_of(listed)
    if not waiting.wait_all(operations, "wait_all", timeout):
        pending = len([operation for operation in operations if not operation.done])
        raise _timed_out(f"{pending} of {len(listed)} requests were not done in {timeout} s", listed[0])
    if usage.is_on:  # The first error ends the call, but the others are done too.
        for request in listed:
            _note_end_of(request)
    return [_result_of(request) for request in listed]


def wait_any(requests: Iterable[Request], timeout: float | None = None) -> tuple[int, Any]:
    """The index and result of the first request in the list that is done. Take it out before the next call."""
    listed = list(requests)
    _enter("wait_any", True)
    index = waiting.wait_any(_operations_of(listed), "wait_any", timeout)
    if index < 0:
        raise _timed_out(f"none of {len(listed)} requests was done in {timeout} s", listed[0])
    return index, _result_of(listed[index])


def _note_end_of(request: Request) -> None:
    request._note_end()


def _result_of(request: Request) -> Message | None:
    return request._result()


def _operations_of(requests: list[Any]) -> list[Operation]:
    operations = []
    for each in requests:
        if type(each) is not Request:
            raise TypeError(f"expected requests, but got {each!r}")
        request = each
        request._core.loop.refuse_forked_child()
        operations.append(request._operation)
    return operations


def _timed_out(what: str, request: Request) -> Timeout:
    return Timeout(f"rank {request._core.rank}: {what}; waiting again, or cancel(), is still possible")
