"""What all schedules share."""

from __future__ import annotations

import operator
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from tagwire._native.buffers import Buffer
from tagwire.core.operation import Operation

if TYPE_CHECKING:
    from tagwire.runtime.channel import Channel

_Result = TypeVar("_Result")
Schedule = Generator[Sequence[Operation], None, _Result]

NOTHING = memoryview(bytearray())


class Call:
    """One collective call on one rank: its messages match no others."""

    __slots__ = ("channel", "rank", "root", "size", "tag")

    def __init__(self, channel: Channel, operation: str, root: int | None = None) -> None:
        self.channel = channel
        self.rank = channel.rank
        self.size = channel.size
        if root is None:
            self.root = 0
            self.tag = channel.begin_collective(operation)
        else:
            self.root = checked_root(channel, root)
            self.tag = channel.begin_collective(operation, self.root)

    def send(self, data: Any, dest: int, is_object: bool = False) -> Operation:
        return self.channel.isend(data, dest, self.tag, False, True, is_object)

    def receive(self, into: Any | None, source: int) -> Operation:
        return self.channel.irecv(into, source, self.tag, None, True)


def checked_root(channel: Channel, root: int) -> int:
    try:
        root = operator.index(root)
    except TypeError:
        raise TypeError(f"rank {channel.rank}: the root must be a rank's number, not {root!r}") from None
    if not 0 <= root < channel.size:
        raise ValueError(f"rank {channel.rank}: the root is {root}, but the ranks are 0 to {channel.size - 1}")
    return root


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
