"""The errors that tagwire raises. Misuse of a call raises TypeError or ValueError instead."""

from typing import Any


class Error(Exception):
    """The base of tagwire's errors."""


class Timeout(Error, TimeoutError):
    """A call's timeout passed. No message was lost."""


class Truncated(Error):
    """A message of `nbytes` did not fit a buffer of `capacity` bytes, which now holds its beginning."""

    def __init__(self, message: str, nbytes: int = 0, capacity: int = 0) -> None:
        super().__init__(message)
        self.nbytes = nbytes
        self.capacity = capacity


class PeerFailed(Error):
    """The call depends on a rank that has died. `rank` is its number in the call's communicator."""

    def __init__(self, message: str, rank: int) -> None:
        super().__init__(message)
        self.rank = rank

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.rank)


class Revoked(Error):
    """Some rank has revoked the communicator."""


class OutsideWindow(Error):
    """The target of a one-sided access did not have that memory."""


class MismatchWarning(RuntimeWarning):
    """A message was received as another type, or in another order, than it was sent in."""


# Tracebacks and pickles then name them as users do.
for _error in (Error, Timeout, Truncated, PeerFailed, Revoked, MismatchWarning):
    _error.__module__ = "tagwire"
