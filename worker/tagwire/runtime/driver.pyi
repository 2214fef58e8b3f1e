from collections.abc import Callable
from typing import Any

from tagwire.core.engine import Engine
from tagwire.runtime.cores import Cores
from tagwire.runtime.waiters import Waiter
from tagwire.transport.switch import Switch

class Driver:
    engine: Engine
    switch: Switch
    waits: dict[int, Waiter]
    describe_wait: Callable[[Waiter], bytes]
    send_trace: Callable[[], None]
    trace: list[tuple[Any, ...]] | None
    def __init__(
        self, engine: Engine, switch: Switch, cores: Cores, bell: int, wire_descriptor: int, oversubscribed: bool
    ) -> None: ...
    def __enter__(self) -> int: ...
    def __exit__(self, *exception: object) -> None: ...
    def catch_up(self) -> bool: ...
    def drain(self) -> None: ...
    def close(self, reason: str, forked: bool = False) -> None: ...
