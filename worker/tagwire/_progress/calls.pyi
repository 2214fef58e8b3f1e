"""Records the program's calls for `--trace`, `--profile` and `--check`."""

from collections.abc import Callable
from typing import Any

are_recorded: bool
site: int
"""That of the latest call. Another thread's may take its place once the GIL has been let go of."""
trace: list[tuple[Any, ...]] | None
began: int
"""When the latest call began, in a traced job, and otherwise 0."""

def record(records: list[tuple[Any, ...]] | None, send: Callable[[], None]) -> None:
    """Turns recording on. A trace goes into `records`, and `send` empties that."""

def enter(name: str) -> None:
    """A front says this first in each call that communicates."""

def record_entry(name: str) -> None:
    """What `enter` is for code that is not compiled."""

def count_sent(nbytes: int) -> None: ...
def label(signature: int) -> int:
    """For a message of the latest call."""

def leave(name: str, since: int) -> None:
    """Traces a call. `since` is from `began`."""

def leave_at_once(name: str) -> None:
    """Traces a call that had no need to wait."""

def open_request(must_be_completed: bool) -> int:
    """For a recorded call that has started a request. Returns what `close_request` needs, which is never 0."""

def close_request(opened_at: int, since: int, must_be_completed: bool) -> None:
    """The program has learned of the request's end, or given it up."""
