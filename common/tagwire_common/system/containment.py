"""Keeps a failure in watching a job from harming the job."""

import contextlib
from collections.abc import Iterator

_logged: set[tuple[str, type]] = set()


@contextlib.contextmanager
def contained(what: str) -> Iterator[None]:
    """An exception ends the block and nothing else. Each kind is logged once, as it may come back in every round."""
    try:
        yield
    except Exception as error:
        if (what, type(error)) not in _logged:
            import logging  # It is slow to import, and `tagwire run` has no other use for it.

            _logged.add((what, type(error)))
            logging.getLogger("tagwire").exception("tagwire could not %s; the job is not affected", what)
