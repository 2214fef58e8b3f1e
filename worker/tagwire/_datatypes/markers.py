"""The special addresses that stand in for a buffer, with the values of MPICH's ABI."""

from typing import Any, Self

__all__ = ["BOTTOM", "BUFFER_AUTOMATIC", "IN_PLACE", "BottomType", "BufferAutomaticType", "InPlaceType"]


class Marker(int):
    _name: str
    _address: int

    def __new__(cls, *_: object) -> Self:
        return super().__new__(cls, cls._address)

    def __repr__(self) -> str:
        return self._name

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self._name if self is globals()[self._name] else (type(self), ())


class BottomType(Marker):
    """The type of BOTTOM, the buffer for datatypes whose displacements are addresses."""

    _name, _address = "BOTTOM", 0


class InPlaceType(Marker):
    """The type of IN_PLACE, which makes a collective use one buffer for both sending and receiving."""

    _name, _address = "IN_PLACE", -1


class BufferAutomaticType(Marker):
    """The type of BUFFER_AUTOMATIC, which leaves the room for buffered sends to the library."""

    _name, _address = "BUFFER_AUTOMATIC", -2


BOTTOM = BottomType()
IN_PLACE = InPlaceType()
BUFFER_AUTOMATIC = BufferAutomaticType()
