"""Reads and writes in their blocking, non-blocking and split forms, independent or collective."""

from __future__ import annotations

from functools import partial
from typing import Any

from tagwire import _constants as c
from tagwire._checks import usage
from tagwire._engine.operation import Operation
from tagwire._errors import FileError
from tagwire._native import handles, states
from tagwire._native.handles import HandleFields, StatusFields
from tagwire._ops import blocking, requests
from tagwire._ops.files import access as accesses
from tagwire._ops.files import background, collective_access
from tagwire._ops.files.access import Access
from tagwire._ops.files.state import OpenFile
from tagwire._ops.requests import RequestState
from tagwire._progress import calls, interrupts


class FileRequest(RequestState):
    task: Operation

    def describe(self, status: StatusFields | None) -> None:
        operation: Any = self.operation
        _report(status, 0 if operation.failure else operation.result)

    def dispose(self) -> None:
        if self.operation is None:  # Otherwise it was freed.
            background.forget(self.task)


def run(access: Access, is_collective: bool, status: StatusFields | None, call: str) -> None:
    if is_collective:
        _report(status, blocking.run(access.file.core, collective_access.routine_for(access), call))
        return
    calls.enter(call)
    interrupts.hold()
    try:
        access.place(call)
        _report(status, access.perform())
    finally:
        interrupts.release()
    calls.leave_at_once(call)


def start(access: Access, is_collective: bool, call: str) -> RequestState:
    calls.enter(call)
    return _start(access, is_collective, call)


def _start(access: Access, is_collective: bool, call: str) -> RequestState:
    interrupts.hold()
    try:
        operation = (
            access.file.core.start(collective_access.routine_for(access))
            if is_collective
            else _start_alone(access, call)
        )
        if operation.failure or not operation.done:
            background.remember(operation, access.writes)
        if is_collective:
            access.file.latest_collective = None if operation.done else operation
    finally:
        interrupts.release()
    request = FileRequest.__new__(FileRequest)
    request.comm, request.owner, request.operation = access.file.core, access.file.comm, operation
    request.task, request.has_effects = operation, operation.failure != 0 or not operation.done
    return request


def _start_alone(access: Access, call: str) -> Operation:
    """A mistake in the call is raised at once, and a failure of the disk by the wait."""
    access.place(call)
    if access.is_brief():
        operation = access.file.core.operation(states.TASK, -1, 0, False)
        try:
            operation.result = access.perform()
        except FileError as failure:
            operation.result, operation.failure = failure, states.RAISED
        operation.done = True
    else:
        operation = background.start(access.file.core, partial(_perform, access))
    if usage.is_on:
        usage.lend(operation, access.data, not access.writes)
    return operation


def _perform(access: Any) -> Any:
    return access.perform()


def begin(access: Access, call: str) -> None:
    """A split collective is a non-blocking one whose request the file keeps."""
    if access.file.split is not None:
        raise FileError(c.ERR_IO, f"{call} comes before the end of {access.file.split[3]}, and a file has only one")
    if access.pointer == accesses.SHARED:
        collective_access.take_turn(access, call)
    else:
        calls.enter(call)
    state = _start(access, True, call)
    if calls.are_recorded:
        requests.note_start(state)
        calls.leave_at_once(call)
    access.file.split = handles.allocate(HandleFields, state), access.writes, access.pointer, call


def end(file: OpenFile, writes: bool, pointer: int, status: StatusFields | None, call: str) -> None:
    if file.split is None or file.split[1] != writes or file.split[2] != pointer:
        begun = "no split collective has begun" if file.split is None else f"what has begun is {file.split[3]}"
        raise FileError(c.ERR_IO, f"{call} has nothing to end: {begun}")
    request = file.split[0]
    requests.is_done(request, call)
    try:
        requests.finish(request, status, False)
    finally:
        if requests.state_of(request) is None:  # Otherwise it was interrupted, and can be repeated.
            file.split = None


def _report(status: StatusFields | None, nbytes: int) -> None:
    if status is not None:
        handles.fill(status, states.ANY_SOURCE, states.ANY_TAG, nbytes, False)
