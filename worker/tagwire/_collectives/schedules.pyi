"""A buffer collective on one rank, as data: steps that send, receive, copy and combine spans of memory.

A schedule knows no size in bytes. A *position* in it counts blocks, in fixed point: `3 * BLOCK` is where the fourth
rank's block begins, and `BLOCK // 2` is the middle of a broadcast's buffer, which is a single block. An execution turns
positions into bytes at the boundaries of items, in the same way on every rank. So a program whose sizes change from
call to call does not plan again.
"""

from collections.abc import Iterable
from typing import Any, final

FRACTION_BITS: int
BLOCK: int

# The forms of collective, and their number. One that ends in V has a list of buffers for its blocks.
BARRIER: int
BCAST: int
GATHER: int
GATHERV: int
SCATTER: int
SCATTERV: int
ALLGATHER: int
ALLGATHERV: int
ALLTOALL: int
ALLTOALLV: int
REDUCE: int
ALLREDUCE: int
REDUCE_SCATTER: int
SCAN: int
EXSCAN: int
FORMS: int

# A span's slot. Those from 0 up are scratch memory.
JOINED: int
NOWHERE: int
OPERAND: int
RESULT: int

# The kinds of step.
SEND: int
RECEIVE: int
COPY: int
SAVE: int
"""Makes the target's slot a copy of the source, whatever its size."""
COMBINE: int
WAIT_FOR_RECEIVES: int
WAIT: int

@final
class Span:
    """Positions `start` to `stop` of the buffer in a slot, which holds those from `origin` to `limit`."""

    slot: int
    index: int
    """Into the slot's list of buffers, or -1 if it has only one."""
    start: int
    stop: int
    origin: int
    limit: int
    is_whole: bool
    """It is all of its buffer, even if the program gave one of the wrong size."""
    parts: tuple[Span, ...]
    """Of a JOINED span."""
    def __init__(
        self, slot: int, start: int = ..., stop: int = ..., is_whole: bool = ..., index: int = ...
    ) -> None: ...
    def __len__(self) -> int: ...
    def between(self, start: int, stop: int) -> Span: ...
    def at(self, other: Span) -> Span:
        """The same positions in this buffer."""

    def like(self, other: Span) -> Span:
        """The start of this buffer, standing in for the other's positions."""

    def divided(self, count: int) -> list[Span]:
        """Into nearly equal parts."""

NOTHING: Span

def join(spans: Iterable[Span]) -> Span:
    """One message of them all. Neighbours become one run."""

@final
class Step:
    kind: int
    peer: int
    source: Span
    other: Span
    """The right operand of a COMBINE."""
    target: Span
    is_awaited: bool
    """A wait comes next."""
    def __init__(
        self, kind: int, source: Span | None = ..., target: Span | None = ..., peer: int = ..., other: Span | None = ...
    ) -> None: ...

@final
class Schedule:
    operation: str
    """Its name in tags."""
    steps: list[Step]
    algorithm: object
    """What the table chose first."""
    spare: Any
    """An execution of it that has ended, for the next call to use."""
    scratch_slots: int
    least: int
    most: int
    """It serves blocks of `least` to `most` bytes."""
    def __init__(self, operation: str) -> None: ...
