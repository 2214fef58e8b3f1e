"""Status: the envelope and size of a received message."""

import copyreg
from array import array
from typing import Any, Self

from tagwire import _constants as c
from tagwire._datatypes import arguments, specs
from tagwire._errors import error
from tagwire._native import states
from tagwire._native.handles import StatusFields, StatusMemory
from tagwire.mpi._data.datatype import Datatype
from tagwire.mpi._data.predefined import BYTE

__all__ = ["Status"]

_FIELDS = ("source", "tag", "error", "count", "cancelled")


class Status(StatusFields):
    """What a receive, probe or wait found."""

    def Get_source(self) -> int:
        """Returns the rank that sent the message."""
        return self.source

    def Set_source(self, source: int) -> None:
        """Sets the source."""
        self.source = arguments.integer(source)

    def Get_tag(self) -> int:
        """Returns the message's tag."""
        return self.tag

    def Set_tag(self, tag: int) -> None:
        """Sets the tag."""
        self.tag = arguments.integer(tag)

    def Get_error(self) -> int:
        """Returns the error code."""
        return self.error

    def Set_error(self, error: int) -> None:
        """Sets the error code."""
        self.error = arguments.integer(error)

    def Is_cancelled(self) -> bool:
        """Whether the request was cancelled."""
        return self.cancelled

    def Set_cancelled(self, flag: bool) -> None:
        """Sets whether the request was cancelled."""
        self.cancelled = bool(flag)

    def Get_count(self, datatype: Datatype = BYTE) -> int:
        """How many whole `datatype`s the message holds, or UNDEFINED if it ends inside one."""
        return _count(self.count, datatype)

    def Get_elements(self, datatype: Datatype) -> int:
        """How many of the basic values that make up `datatype` the message holds."""
        elements = specs.state_of_datatype(datatype).layout.elements_in(self.count)
        return c.UNDEFINED if elements is None else elements

    def Set_elements(self, datatype: Datatype, count: int) -> None:
        """Sets the message's size, as a count of basic elements."""
        if arguments.integer(count) < 0:
            raise error(c.ERR_COUNT, f"{count} is negative")
        self.count = specs.state_of_datatype(datatype).layout.bytes_of(arguments.integer(count))

    def tomemory(self) -> memoryview:
        """A live view of the fields as C integers, in the order of `py2f`."""
        return memoryview(StatusMemory(self)).cast("i")

    def py2f(self) -> list[int]:
        """Returns the status as Fortran's list of integers."""
        return self.tomemory().tolist()

    @classmethod
    def f2py(cls, arg: list[int]) -> Self:
        """Returns the status for Fortran's list of integers."""
        self = Status.__new__(cls)
        self.tomemory()[:] = array("i", arguments.integers(arg, c.F_STATUS_SIZE))
        return self

    def __eq__(self, other: object) -> bool:
        return self.py2f() == other.py2f() if isinstance(other, Status) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS} | vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)


def _count(nbytes: int, datatype: Datatype) -> int:
    size = specs.state_of_datatype(datatype).layout.size
    return 0 if not size else states.UNDEFINED if nbytes % size else nbytes // size
