from collections.abc import Callable, Generator, Sequence
from typing import Any

from tagwire._engine.operation import Operation
from tagwire._progress.teams import Routine

await_sites: dict[object, int]
"""Of each `await` that is waiting, oldest first."""

def attach(session: object) -> None: ...
def check_timeout(timeout: float | None) -> None: ...
def routine_of(work: Routine | Generator[Sequence[Operation], None, Any]) -> Routine:
    """A generator yields operations, and is resumed once all are done. The first error among them is thrown into it."""

def begin_task(operation: Operation, routine: Routine, running: set[Any], is_new: bool) -> None: ...

# The waits do not raise an operation's error, and leave it live when interrupted. False says that the timeout passed.
def wait_one(operation: Operation, call: str, timeout: float | None) -> bool: ...
def wait_all(operations: list[Operation], call: str, timeout: float | None = ...) -> bool: ...
def wait_in_step(operations: list[Operation], call: str) -> None: ...
def finish_regardless(operation: Operation, call: str) -> None: ...
def wait_any(operations: list[Operation], call: str, timeout: float | None) -> int:
    """The index of a finished operation, or -1 if the timeout passed."""

def found_done(call: str | None) -> None:
    """For a wait, or with None a test, that finds its operations done.

    Another thread may have left their buffers to be let go of.
    """

def remembers_polls() -> bool:
    """If not, `poll` has no use for a list."""

def poll(operation: Operation | None, listed: list[Operation] | None, any_will_do: bool) -> bool:
    """Makes progress once. If that finishes no operation, it may yield the core, and returns False.

    It is for the sake of `operation`, or else of those `listed`, of which that is then the first.
    """

def polled_in_vain(
    busy: bool, call: str, operation: Operation | None, listed: list[Operation] | None, any_will_do: bool
) -> None: ...
def cancel(operation: Operation) -> bool: ...
def watch(operation: Operation, callback: Callable[[], None]) -> object:
    """Calls back, from any thread, once the operation is done. Returns a handle for `unwatch`."""

def unwatch(operation: Operation, handle: object) -> None: ...
def until_done(operation: Operation) -> Generator[Any]:
    """The body of an `__await__`."""
