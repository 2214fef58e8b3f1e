"""An exception in the middle of a reduction travels in place of the value, so that no rank is left waiting."""

import pickle
import traceback
from contextlib import suppress
from typing import Any

from tagwire_common.errors import Error


class Failure:
    """Pickles whatever the exception is: one that cannot make the journey arrives as a `tagwire.Error`."""

    def __init__(self, error: BaseException, rank: int) -> None:
        self.error = error
        self._rank = rank
        self._report: tuple[bytes, str, str] | None = None

    def __getstate__(self) -> tuple[Any, ...]:
        if self._report is None:
            pickled = b""
            with suppress(Exception):
                pickled = pickle.dumps(self.error)
            summary = "".join(traceback.format_exception_only(self.error)).strip()
            self._report = pickled, summary, "".join(traceback.format_tb(self.error.__traceback__)).rstrip()
        return self._rank, self._report

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._rank, self._report = state
        pickled, summary, frames = state[1]
        try:
            self.error = pickle.loads(pickled)
            self.error.add_note(f"Raised on rank {self._rank} while it combined the values of a reduction:\n{frames}")
        except Exception:
            self.error = Error(f"the reduction failed on rank {self._rank}: {summary}")
