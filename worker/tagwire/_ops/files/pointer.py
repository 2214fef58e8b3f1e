"""The shared file pointer.

It is a base, which every rank knows, plus a counter that only grows. An independent access adds to the counter, and
each rank keeps the sum of what it has added. At a collective call those sums give the counter's value, so the ranks
move the pointer by agreeing on another base, and never touch the counter.
"""

from __future__ import annotations

from tagwire._collectives.payloads import Steps
from tagwire._engine.operation import Operation
from tagwire._native.tables import Table
from tagwire._ops.files.counter import Counter
from tagwire._progress import waiting


class SharedPointer:
    """It counts the view's bytes. A *meeting* is a table whose first column has each rank's `added`."""

    added: int

    def __init__(self, counter: Counter, position: int) -> None:
        self.counter, self.base = counter, position
        self.additions: list[Operation] = []
        """Those under way. One whose call was interrupted still takes effect."""

    def advance(self, nbytes: int, call: str) -> int:
        """Returns where it was."""
        former = Table(1, 1)
        addition = self.counter.add(nbytes, former, call)
        self.added += nbytes
        if not addition.done:
            self.additions.append(addition)
            waiting.wait_in_step([addition], call)
            self.additions.remove(addition)
        if addition.failure:
            raise addition.error  # type: ignore[misc]
        return self.base + former.get(0, 0)

    def after_additions(self) -> Steps[None]:
        """The counter is what `added` says only once they have ended, so this comes before a meeting."""
        if self.additions:
            yield self.additions[:]

    def position_at(self, meeting: Table) -> int:
        return self.base + meeting.sum(0, meeting.rows)

    def move_to(self, position: int, meeting: Table) -> None:
        self.base = position - meeting.sum(0, meeting.rows)
