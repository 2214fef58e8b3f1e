from collections.abc import Callable
from typing import Any

from tagwire._collectives.schedule import Remainder, Schedule
from tagwire._progress.communicator import Communicator

def run(comm: Communicator, schedule: Schedule[Any], name: str, op: object = None) -> Any: ...
def run_on_buffers(
    comm: Communicator,
    name: str,
    algorithm: Callable[..., Remainder],
    send: Any,
    recv: Any,
    arguments: tuple[Any, ...],
    op: object,
    epilogue: Callable[[None], None] | None,
) -> None: ...
