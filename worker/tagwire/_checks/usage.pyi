"""What `--check` is told by the operations. They ask whether it `is_on` first."""

from typing import Any

from tagwire._engine.operation import Operation, Scope
from tagwire._native.buffers import Buffer

is_on: bool

def enable() -> None: ...
def sent(send: Operation, data: Buffer, number: int, may_wait: bool) -> None:
    """`number` is the message's, or 0 if it has none yet. MPI lets any send wait for its receive but a buffered one."""

def posted(receive: Operation, room: Buffer | None, is_wildcard: bool, is_pending: bool) -> None:
    """It `is_pending` if its call returns before it ends."""

def hold(send: Operation, data: Buffer) -> None:
    """For a send whose call returns before it ends."""

def lend(task: Operation, buffer: Buffer, is_written: bool) -> None:
    """For a request that uses the program's buffer without a message, as one for a file does."""

def exchanged(data: Buffer, room: Buffer | None) -> None:
    """The two buffers of one call."""

def began(
    scope: Scope,
    name: str,
    log: Any,
    tag: int,
    sizes: int,
    task: Operation | None,
    is_blocking: bool,
    op: object,
    read: list[Buffer],
    written: list[Buffer],
) -> Any:
    """A collective, which `task` stands for unless it needs no waiting. Returns the `log` to pass next time."""

def ended(operation: Operation) -> None:
    """The program has learned of its end."""

def watch(send: Operation) -> None:
    """For a held send that the program need not wait for. Its buffer is the program's again once it is done."""

def compare_unwaited(is_leaving: bool) -> None: ...
def given_up(operation: Operation) -> None:
    """The program has freed or cancelled its request."""

def choose(by_timing: bool) -> None:
    """Says whether the requests finished next are those that happened to be done, as in `Test` or `Waitany`."""

def probed(by_timing: bool) -> None:
    """Says whether the message that a probe has found is the one that happened to be there."""
