from typing import final

from tagwire._native.locks import LockTable

def barrier_bytes(size: int) -> int: ...

@final
class SharedBarrier:
    """One rank's view of it. Its memory begins as zeros, and all ranks give the same `guard`, for its mutex."""

    def __init__(self, memory: object, offset: int, rank: int, size: int, guard: LockTable) -> None: ...
    def arrive(self, raises_flag: bool) -> list[int] | None:
        """The last rank to arrive gets those that it must wake, if there are any."""

    def has_passed(self) -> bool: ...
    def was_flagged(self) -> bool:
        """Once it has passed, whether any rank raised the flag."""

    def ask_for_wakeup(self) -> bool:
        """False if it has passed already."""
