from collections.abc import Callable, Generator, Iterable
from typing import Any, final

from tagwire._engine.operation import Operation

@final
class Message:
    """What a receive gives: `data`, and the `source`, `tag` and `nbytes` of the message."""

    def __init__(self, data: Any, source: int, tag: int, nbytes: int) -> None: ...
    @property
    def data(self) -> Any:
        """The object that was received, or the buffer that was received into."""
    @property
    def source(self) -> int:
        """The rank that sent it."""
    @property
    def tag(self) -> int:
        """Its tag."""
    @property
    def nbytes(self) -> int:
        """Its size in bytes."""

@final
class Request:
    def wait(self, timeout: float | None = None) -> Any:
        """A receive's Message; None for a send, or if cancelled. After a Timeout the request is still live."""
    def test(self) -> bool:
        """Whether `wait` would return, or raise, at once."""
    def cancel(self) -> bool:
        """Withdraws a receive that has not matched, or a send whose envelope has not left. False if too late."""
    def __await__(self) -> Generator[Any, None, Any]: ...

def load_once(receive: Operation, loader: Callable[[Any], Any]) -> None: ...
def wait_all(requests: Iterable[Request], timeout: float | None = None) -> list[Any]: ...
def wait_any(requests: Iterable[Request], timeout: float | None = None) -> tuple[int, Any]: ...
