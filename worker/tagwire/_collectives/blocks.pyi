from typing import Literal

from tagwire._collectives.schedule import Remainder
from tagwire._progress.communicator import Communicator

def move(
    comm: Communicator,
    operation: Literal["gather", "scatter", "allgather", "alltoall"],
    send: memoryview | None,
    recv: memoryview | None,
    root: int | None = None,
) -> Remainder: ...
