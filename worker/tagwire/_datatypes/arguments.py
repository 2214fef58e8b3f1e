"""Checks of the integers, lists of them and strings that many calls take."""

from collections.abc import Iterable
from itertools import islice
from operator import index
from typing import Any, TypeVar

from tagwire._errors import text_of
from tagwire._native import handles

T = TypeVar("T")


def integer(value: Any) -> int:
    """mpi4py cuts a float down to an integer, and programs lean on that with calls such as `Split(rank / 2)`."""
    if type(value) is int:
        return value
    return int(value) if hasattr(value, "__float__") and not getattr(value, "ndim", 0) else index(value)


def small(value: Any) -> int:
    """The same for a rank, a tag or a count, which a C integer holds."""
    return handles.saturated(value if type(value) is int else integer(value))


def exactly(length: int, values: Iterable[T]) -> list[T]:
    """Reads no further than it must, since `values` may have no end."""
    items = list(values if type(values) is list or type(values) is tuple else islice(values, length + 1))
    if len(items) != length:
        got = len(values) if isinstance(values, list | tuple) else "more" if len(items) > length else len(items)
        raise ValueError(f"expecting {length} items, got {got}")
    return items


def integers(values: Iterable[Any], length: int | None = None) -> list[int]:
    # `list` asks a range for its length, and so fails at once for one that would fill the memory.
    items = list(values) if length is None else exactly(length, values)
    return [item if type(item) is int else index(item) for item in items]


def is_integer(value: object) -> bool:
    """True for Python's and NumPy's integers. Arrays have `__index__` too, but only those without dimensions count."""
    return type(value) is int or (hasattr(value, "__index__") and not getattr(value, "ndim", 0))


def one_or_each(values: Any, length: int) -> list[int]:
    """A list of `length` integers, from as many or from one that holds for all."""
    return [index(values)] * length if is_integer(values) else integers(values, length)


def text(value: Any) -> str:
    """A plain `str`, also from bytes or from a subclass."""
    return value if type(value) is str else str.__str__(text_of(value))
