from collections.abc import Callable, Sequence

from tagwire._engine.operation import Operation

# These do not raise an operation's error, and leave it live when interrupted.
def wait_all(operations: Sequence[Operation], call: str, timeout: float | None = None) -> bool:
    """False if the timeout passed."""

def wait_any(operations: Sequence[Operation], call: str, timeout: float | None = None) -> int:
    """The index of a finished operation, or -1 if the timeout passed."""

def poll(operations: Sequence[Operation]) -> None:
    """Makes progress once, and yields the core if none of them is done."""

def cancel(operation: Operation) -> bool: ...
def watch(operation: Operation, callback: Callable[[], None]) -> object:
    """Calls back, from any thread, once the operation is done. Returns a handle for `unwatch`."""

def unwatch(operation: Operation, handle: object) -> None: ...
