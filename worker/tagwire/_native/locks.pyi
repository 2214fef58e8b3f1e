"""Ranks here are the window's own."""

from typing import final

GRANTED: int
BUSY: int
QUEUED: int
SHARED: int
EXCLUSIVE: int

Verdicts = list[tuple[int, int, int]]
"""Each is a rank, the number of its request, and GRANTED or the rank of a dead holder."""

def table_bytes(size: int) -> int: ...

@final
class LockTable:
    def __init__(self, memory: object, offset: int, size: int) -> None: ...
    def initialize(self) -> None:
        """Once, by its own rank, on memory that is all zero."""

    def acquire(self, origin: int, mode: int, number: int, may_queue: bool) -> int:
        """Returns the verdict. A request that is QUEUED gets another from a later `release` or `bury`."""

    def release(self, origin: int) -> Verdicts | None:
        """Gives up the lock, or the request for it."""

    def bury(self, origin: int) -> Verdicts:
        """A dead rank keeps what it held, as the memory may be half written. All that conflicts with it is refused."""

    def is_held_by(self, origin: int) -> bool: ...
    def detachments(self) -> int:
        """Counts the memory that a dynamic window has lost."""

    def count_detachment(self) -> None: ...
    def listing(self) -> list[tuple[int, int, int]]:
        """The ticket, rank and mode of each holder, with ticket 0, and then of each waiter in turn.

        It never waits, and is empty unless somebody is known to wait.
        """
