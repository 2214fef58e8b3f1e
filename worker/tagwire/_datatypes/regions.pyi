from typing import Any, final

from tagwire._datatypes.layouts import TypeState
from tagwire._native.buffers import Exported

@final
class Region(Exported):
    """At first all of an object's memory, and after `select` the packed bytes of `count` items of `datatype` in it."""

    count: int
    datatype: TypeState
    is_absolute: bool
    """It has no memory of its own, and displacements in it are addresses."""
    location: int
    def type_code(self) -> str: ...
    def letter(self) -> int:
        """The type code as a number, if it is one character. Otherwise 0."""

    def share(self) -> Region:
        """Another on the same memory, for other items."""

    def room_after(self, holder: Any) -> int:
        """The bytes from its start to the end of the array that `holder` is a slice of."""

    def select(self, holder: Any, start: int, unit: int, count: int, datatype: TypeState, writable: bool) -> Region:
        """Narrows it to the items from `start` units on, which must lie in `holder` or its array. Returns itself."""

def memory_of(holder: Any, writable: bool, refusal: type[Exception] = ...) -> Region:
    """Of a contiguous buffer or tensor, in memory order. An array that holds Python objects raises `refusal`."""

def all_memory() -> Region: ...
def bytes_of(holder: Any, writable: bool = ...) -> memoryview: ...
def bytes_at(address: int, nbytes: int, readonly: bool) -> memoryview:
    """The view is read-only also if the memory is, since a program that only sends from it seldom says so."""

class Exporter:
    """Lets a Python class offer the buffer protocol, which it cannot do by itself before Python 3.12."""

    _view: memoryview
    def __buffer__(self, flags: int, /) -> memoryview: ...
