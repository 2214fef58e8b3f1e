"""A write to the store from a request, which waits on the loop and not in SQLite."""

from collections.abc import Callable, Generator
from typing import TypeVar

from tagwire_broker.api.errors import StoreError
from tagwire_broker.store.database import NoRoom

RETRY_SECONDS = 0.1

_RETRIES = 15

_T = TypeVar("_T")


def outwait_lock(write: Callable[[], _T]) -> Generator[float, None, _T]:
    """Somebody else may hold the store's lock for a moment."""
    for _ in range(_RETRIES):
        try:
            return write()
        except NoRoom:
            raise
        except StoreError:
            yield RETRY_SECONDS
    return write()
