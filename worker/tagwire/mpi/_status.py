"""Status: the envelope and size of a received message."""

import copyreg
from array import array
from typing import Any, Self

from tagwire.mpi import _constants as c
from tagwire.mpi._arguments import integer, integers
from tagwire.mpi._data.datatype import Datatype
from tagwire.mpi._data.predefined import BYTE
from tagwire.mpi._direct import StatusFields
from tagwire.mpi._errors import error

__all__ = ["Status"]

_FIELDS = ("source", "tag", "error", "count", "cancelled")


class Status(StatusFields):
    """What a receive, probe or wait found."""

    def __new__(cls, status: "Status | None" = None) -> Self:
        self = super().__new__(cls)
        if status is not None:
            check_status(status)
            self.tomemory()[:] = status.tomemory()
        return self

    def Get_source(self) -> int:
        """Returns the rank that sent the message."""
        return self.source

    def Set_source(self, source: int) -> None:
        """Sets the source."""
        self.source = integer(source)

    def Get_tag(self) -> int:
        """Returns the message's tag."""
        return self.tag

    def Set_tag(self, tag: int) -> None:
        """Sets the tag."""
        self.tag = integer(tag)

    def Get_error(self) -> int:
        """Returns the error code."""
        return self.error

    def Set_error(self, error: int) -> None:
        """Sets the error code."""
        self.error = integer(error)

    def Is_cancelled(self) -> bool:
        """Whether the request was cancelled."""
        return self.cancelled

    def Set_cancelled(self, flag: bool) -> None:
        """Sets whether the request was cancelled."""
        self.cancelled = bool(flag)

    def Get_count(self, datatype: Datatype = BYTE) -> int:
        """How many whole `datatype`s the message holds, or UNDEFINED if it ends inside one."""
        size = Datatype._state_of_(datatype).layout.size
        items, rest = divmod(self.count, size) if size else (0, 0)
        return c.UNDEFINED if rest else items

    def Get_elements(self, datatype: Datatype) -> int:
        """How many of the basic values that make up `datatype` the message holds."""
        elements = Datatype._state_of_(datatype).layout.elements_in(self.count)
        return c.UNDEFINED if elements is None else elements

    def Set_elements(self, datatype: Datatype, count: int) -> None:
        """Sets the message's size, as a count of basic elements."""
        if integer(count) < 0:
            raise error(c.ERR_COUNT, f"{count} is negative")
        self.count = Datatype._state_of_(datatype).layout.bytes_of(integer(count))

    def py2f(self) -> list[int]:
        """Returns the status as Fortran's list of integers."""
        return self.tomemory().tolist()

    @classmethod
    def f2py(cls, arg: list[int]) -> Self:
        """Returns the status for Fortran's list of integers."""
        self = Status.__new__(cls)
        self.tomemory()[:] = array("i", integers(arg, c.F_STATUS_SIZE))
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


def check_status(status: object) -> None:
    """Called before a message is taken, so that a wrong argument loses nothing."""
    if status is not None and not isinstance(status, Status):
        raise TypeError(f"status must be an MPI.Status or None, not {type(status).__name__}")
