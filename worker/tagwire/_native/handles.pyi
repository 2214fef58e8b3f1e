from typing import Any, Self, TypeVar

class HandleFields:
    _state_: Any
    def __bool__(self) -> bool: ...

class ExportingHandle(HandleFields):
    """Has the buffer protocol, for what its `tomemory` returns."""

    def __buffer__(self, flags: int, /) -> memoryview: ...

class StatusFields:
    source: int
    tag: int
    error: int
    count: int
    cancelled: bool
    def __new__(cls, status: StatusFields | None = None) -> Self: ...

class StatusMemory:
    def __init__(self, status: StatusFields) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

_Handle = TypeVar("_Handle", bound=HandleFields)

def allocate(cls: type[_Handle], state: object) -> _Handle:
    """A handle on `state`, made without the class's `__new__`."""

def copy_of(cls: type[_Handle], handle: HandleFields) -> _Handle: ...
def refer(handle: HandleFields, state: object) -> None: ...
def share(handle: HandleFields, other: HandleFields) -> None:
    """Makes `handle` a copy of `other`."""

def release(handle: HandleFields) -> None:
    """Makes a handle null, unless it is a constant. Its object loses its number."""

def number_of(handle: HandleFields) -> int:
    """A C `int`, which stands for the object until it is released."""

def find(number: int) -> Any:
    """The table's own handle, or None for a null or unknown number."""

def constant_for(state: object) -> Any: ...
def define(handle: HandleFields, state: object, number: int) -> None:
    """Makes it a constant."""

def number_all() -> None:
    """Gives every handle its number, from now on as soon as it is made."""

def refuse(value: object, expected: str) -> int:
    """Raises TypeError."""

def fill(status: StatusFields, source: int, tag: int, nbytes: int, cancelled: bool) -> None: ...
def state_of(handle: object) -> Any:
    """NotImplemented for anything but a handle."""

def status_of(status: object) -> StatusFields | None:
    """Checks an argument. That comes before a message is taken, so that a wrong one loses nothing."""

def saturated(number: int) -> int:
    """The nearest 64-bit number, which is as far out of range for any check as the real one."""

def is_constant(handle: HandleFields) -> bool: ...
