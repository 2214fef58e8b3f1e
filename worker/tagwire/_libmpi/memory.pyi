from typing import Any

def integers(address: int, count: int, is_wide: bool = False) -> list[int]: ...
def put_integers(address: int, values: list[int], is_wide: bool = False) -> None: ...
def text(address: int) -> str:
    """Empty for a null pointer."""

def texts(address: int, count: int = -1) -> list[str]:
    """Without a `count`, the array ends at a null pointer."""

def put_text(address: int, value: str, room: int) -> int:
    """As much as fits `room` bytes together with the null character. Returns the length of that."""

def call(function: int, *arguments: Any) -> int:
    """Calls a C function that returns an `int` or nothing. An argument that is no integer stands for its address."""
