from typing import Literal

from tagwire._engine.operation import Operation
from tagwire._engine.wheel import Timer

class Waiter:
    mode: Literal["all", "any"]
    call: str
    since: int
    serial: int
    timer: Timer | None
    asleep: bool
    def satisfied(self) -> bool: ...
    def unfinished(self, most: int) -> list[Operation] | None: ...
