from collections.abc import Callable
from typing import Any

from tagwire._collectives.schedule import Schedule
from tagwire.runtime.channel import Channel

def run(channel: Channel, schedule: Schedule[Any], name: str, op: object = None) -> Any: ...
def run_on_buffers(
    channel: Channel,
    name: str,
    algorithm: Callable[..., Schedule[None]],
    send: Any,
    recv: Any,
    arguments: tuple[Any, ...],
    op: object,
    epilogue: Callable[[None], None] | None,
) -> None: ...
