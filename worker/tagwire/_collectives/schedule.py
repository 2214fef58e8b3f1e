"""What all schedules share."""

from collections.abc import Generator, Sequence
from typing import TypeVar

from tagwire._engine.operation import Operation
from tagwire._native.buffers import Buffer

_Result = TypeVar("_Result")
Schedule = Generator[Sequence[Operation], None, _Result]
Remainder = Schedule[None] | None
"""What is left of an algorithm that has taken its first steps at the call."""

NOTHING = memoryview(bytearray())


def scratch(nbytes: int) -> memoryview:
    """Uninitialised memory, aligned for any array."""
    return memoryview(Buffer(nbytes))


def received(operation: Operation) -> memoryview:
    """The bytes of a finished receive that was given no buffer."""
    return NOTHING if operation.buffer is None else memoryview(operation.buffer)


def even_spans(nbytes: int, parts: int, itemsize: int = 1) -> list[slice]:
    """Cuts `nbytes` into nearly equal runs of whole items."""
    items = nbytes // itemsize
    return [slice(items * i // parts * itemsize, items * (i + 1) // parts * itemsize) for i in range(parts)]
