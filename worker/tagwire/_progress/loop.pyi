from collections.abc import Callable
from typing import Any

from tagwire._engine.engine import Engine
from tagwire._engine.operation import Operation
from tagwire._progress.cores import Cores
from tagwire._progress.waiters import Waiter
from tagwire._transport.selection import Transports

class ProgressLoop:
    engine: Engine
    transports: Transports
    waits: dict[int, Waiter]
    describe_wait: Callable[[Waiter], bytes]
    send_trace: Callable[[], None]
    trace: list[tuple[Any, ...]] | None
    receipts: list[tuple[Any, ...]] | None
    has_native_callers: bool
    callbacks_running: int
    def __init__(
        self,
        engine: Engine,
        transports: Transports,
        cores: Cores,
        eventfd: int,
        wire_descriptor: int,
        oversubscribed: bool,
    ) -> None: ...
    def catch_up(self) -> bool: ...
    def drain(self) -> None: ...
    def await_deliveries(self, timeout: float | None) -> None: ...
    def peer_ended(self, rank: int, died: bool) -> None: ...
    def revoke(self, context: int) -> None: ...
    def decide(self, vote: Operation, decision: object) -> None: ...
    def close(self, reason: str, forked: bool = False) -> None: ...
