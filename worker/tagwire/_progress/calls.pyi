"""Records the program's calls for `--trace`, `--profile` and `--check`. In any other job each function does nothing."""

from collections.abc import Callable
from typing import Any

def record(records: list[tuple[Any, ...]] | None, send: Callable[[], None]) -> None:
    """Turns recording on. A trace goes into `records`, and `send` empties that."""

def enter(name: str) -> None:
    """A front says this first in each call that communicates."""

def count_sent(nbytes: int) -> None: ...
def current() -> int:
    """The site of the latest call. Another thread's may take its place once the GIL has been let go of."""

def label(signature: int) -> int:
    """For a message of the latest call."""

def start_time() -> int:
    """When the latest call began, in a traced job, and otherwise 0."""

def leave(name: str, since: int) -> None:
    """Traces a call. `since` is from `start_time`."""

def leave_at_once(name: str) -> None:
    """Traces a call that had no need to wait."""

def open_request(must_be_completed: bool) -> int:
    """For a call that has started a request. Returns what `close_request` needs, which is 0 if it need not be told."""

def close_request(opened_at: int, since: int, must_be_completed: bool) -> None:
    """The program has learned of the request's end, or given it up."""
