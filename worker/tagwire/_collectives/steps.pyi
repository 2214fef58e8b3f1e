from typing import Any, final

from tagwire._collectives.reductions import Reduction
from tagwire._collectives.schedule import Schedule
from tagwire.core.operation import Operation
from tagwire.runtime.channel import Channel

@final
class Call:
    """One collective call on one rank: its messages match no others."""

    channel: Channel
    rank: int
    size: int
    root: int
    tag: int
    def __init__(self, channel: Channel, operation: str, root: int | None = None) -> None: ...
    def send(self, data: Any, dest: int, is_object: bool = False) -> Operation: ...
    def receive(self, into: Any | None, source: int) -> Operation:
        """May wait a moment for the message, so a step makes its sends first."""

    def is_close_knit(self) -> bool: ...
    def others(self) -> list[int]: ...

def checked_root(channel: Channel, root: int) -> int: ...
def barrier(channel: Channel) -> Schedule[None]: ...
def run_barrier(channel: Channel) -> None: ...
def short_allreduce(channel: Channel, own: memoryview, out: memoryview, how: Reduction) -> Schedule[None]: ...
def send_down(call: Call, buffer: memoryview) -> Schedule[None]:
    """Broadcasts along the tree."""

def fold_up(call: Call, own: memoryview, out: memoryview | None, how: Reduction) -> Schedule[None]:
    """Reduces along the tree, in rank order. The root's `out` gets the result."""
