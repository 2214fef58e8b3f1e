"""The mistakes that this rank has found, and the comparison of type signatures."""

from collections.abc import Callable

from tagwire._checks.wording import Key
from tagwire._engine.operation import Operation, Scope

counts: dict[Key, int]
on_new: Callable[[Key], None]
"""Called in the thread that made the mistake. What it raises, the program's call raises."""

def note(key: Key) -> None: ...
def compare_types(receive: Operation) -> None:
    """For a receive that has succeeded, when the program learns of that."""

def compare_parts(scope: Scope, tag: int, site: int) -> None:
    """The same for a collective."""
