from typing import Literal

from tagwire._collectives.schedule import Schedule
from tagwire.runtime.channel import Channel

def move(
    channel: Channel,
    operation: Literal["gather", "scatter", "allgather", "alltoall"],
    send: memoryview | None,
    recv: memoryview | None,
    root: int | None = None,
) -> Schedule[None]: ...
