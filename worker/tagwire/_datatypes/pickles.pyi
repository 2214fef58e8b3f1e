from collections.abc import Callable
from typing import Any, final

def pack(value: Any) -> Any: ...
def unpack(data: Any) -> Any: ...
def has_arrays(data: Any) -> bool: ...

@final
class Codec:
    """How objects become messages, and back."""

    pack: Callable[[Any], Any]
    unpack: Callable[[Any], Any]
    def __init__(self, *functions: Callable[[Any], Any]) -> None:
        """With no arguments, the `pack` and `unpack` of this module. Or give two that take their place."""
    def copy(self, payload: Any) -> Any:
        """An object that shares no memory with `payload`."""

DEFAULT: Codec
