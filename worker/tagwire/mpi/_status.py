"""Status: the envelope and size of a received message."""

from array import array
from typing import Any, Self

from tagwire.mpi import _constants as c
from tagwire.mpi._arguments import integer, integers
from tagwire.mpi._data.datatype import Datatype
from tagwire.mpi._data.predefined import BYTE
from tagwire.mpi._errors import error

__all__ = ["Status"]

_FIELDS = ("source", "tag", "error", "count", "cancelled")
_WORD = 31
"""Bits of the count in each of the two integers that `py2f` splits it into."""


class Status:
    """What a receive, probe or wait found."""

    source: int = c.ANY_SOURCE
    tag: int = c.ANY_TAG
    error: int = c.SUCCESS
    count: int = 0
    """The message's size in bytes."""
    cancelled: bool = False

    def __new__(cls, status: "Status | None" = None) -> Self:
        self = object.__new__(cls)
        if status is not None:
            check_status(status)
            self.__setstate__({name: getattr(status, name) for name in _FIELDS})
        return self

    def _fill(self, source: int, tag: int, nbytes: int) -> None:
        self.source = source
        self.tag = tag
        self.count = nbytes
        self.cancelled = False

    def Get_source(self) -> int:
        return self.source

    def Set_source(self, source: int) -> None:
        self.source = integer(source)

    def Get_tag(self) -> int:
        return self.tag

    def Set_tag(self, tag: int) -> None:
        self.tag = integer(tag)

    def Get_error(self) -> int:
        return self.error

    def Set_error(self, error: int) -> None:
        self.error = integer(error)

    def Is_cancelled(self) -> bool:
        return self.cancelled

    def Set_cancelled(self, flag: bool) -> None:
        self.cancelled = bool(flag)

    def Get_count(self, datatype: Datatype = BYTE) -> int:
        """How many whole `datatype`s the message holds, or UNDEFINED if it ends inside one."""
        size = Datatype._state_of(datatype).layout.size
        items, rest = divmod(self.count, size) if size else (0, 0)
        return c.UNDEFINED if rest else items

    def Get_elements(self, datatype: Datatype) -> int:
        """How many of the basic values that make up `datatype` the message holds."""
        elements = Datatype._state_of(datatype).layout.elements_in(self.count)
        return c.UNDEFINED if elements is None else elements

    def Set_elements(self, datatype: Datatype, count: int) -> None:
        if integer(count) < 0:
            raise error(c.ERR_COUNT, f"{count} is negative")
        self.count = Datatype._state_of(datatype).layout.bytes_of(integer(count))

    def py2f(self) -> list[int]:
        return [self.source, self.tag, self.error, int(self.cancelled), *divmod(self.count, 1 << _WORD)[::-1]]

    @classmethod
    def f2py(cls, arg: list[int]) -> Self:
        self = Status.__new__(cls)
        self.source, self.tag, self.error, cancelled, low, high = integers(arg, c.F_STATUS_SIZE)
        self.cancelled, self.count = bool(cancelled), high << _WORD | low
        return self

    def tomemory(self) -> memoryview:
        """A read-only copy of the fields as C integers, in the order of `py2f`."""
        return memoryview(array("i", self.py2f())).toreadonly()

    def __eq__(self, other: object) -> bool:
        return self.py2f() == other.py2f() if isinstance(other, Status) else NotImplemented

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS} | vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def check_status(status: object) -> None:
    """Called before a message is taken, so that a wrong argument loses nothing."""
    if status is not None and not isinstance(status, Status):
        raise TypeError(f"status must be an MPI.Status or None, not {type(status).__name__}")
