"""The thread that waits for the disk on behalf of non-blocking calls, and the requests that a rank must see through.

The thread starts with the first such call. Its work is a task without steps, which diagnosis takes to end by itself.
"""

from __future__ import annotations

import _thread
import atexit
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from tagwire._engine.operation import Operation
from tagwire._errors import FileError
from tagwire._native import sites, states
from tagwire._progress import threads, waiting
from tagwire._progress.communicator import Communicator
from tagwire_common.errors import Error

_requests: list[Operation] = []
_writes: dict[Operation, None] = {}
"""The non-blocking ones that may fail, or have, until the program is told of their end."""
_tidy_at = 0
_submit: Any = None


def start(core: Communicator, work: Callable[[], object]) -> Operation:
    """Its result is what `work` returns or raises."""
    global _submit
    core.loop.refuse_forked_child()
    if _submit is None:
        _submit = threads.start_executor()
        atexit.register(_await_the_disk, os.getpid())
    operation = core.operation(states.TASK, -1, 0, False)
    operation.site = sites.here()
    _submit(partial(run, core, operation, work))
    return operation


def run(core: Communicator, operation: Operation, work: Callable[[], object]) -> None:
    try:
        result = work()
    except BaseException as failure:
        result, operation.failure = failure, states.RAISED
    try:  # noqa: SIM105
        core.loop.decide(operation, result)
    except Error:  # The rank has left its job.
        pass


def _await_the_disk(pid: int) -> None:
    """Also in a rank that fails, or that belongs to no job."""
    if pid == os.getpid():
        idle = _thread.allocate_lock()
        idle.acquire()
        _submit(idle.release)
        idle.acquire()


def remember(operation: Operation, writes: bool) -> None:
    """For a request that is under way, or has failed."""
    global _requests, _tidy_at
    if len(_requests) >= _tidy_at:
        for each in _requests:
            if each.done and not each.failure:
                _writes.pop(each, None)
        _requests = unfinished(None)
        _tidy_at = 2 * len(_requests) + 16
    _requests.append(operation)
    if writes:
        _writes[operation] = None


def forget(operation: Operation) -> None:
    _writes.pop(operation, None)


def take_lost_writes(core: Communicator | None) -> list[Any]:
    """The errors of the disk that nobody has waited for, in one file or in all."""
    failures = []
    for operation in list(_writes):
        if operation.done and (core is None or operation.scope is core.scope):
            del _writes[operation]
            if operation.failure and isinstance(operation.result, FileError):
                failures.append(operation.result)
    return failures


def unfinished(core: Communicator | None) -> list[Operation]:
    """Those of one file, or of all."""
    found = []
    for operation in _requests:
        if not operation.done and (core is None or operation.scope is core.scope):
            found.append(operation)
    return found


def finish_all() -> None:
    """For a rank that leaves its job. Other ranks' bytes may have to pass through it."""
    operations = unfinished(None)
    if operations:
        waiting.wait_all(operations, "exit")
