"""Type aliases for the arguments of `MPI` calls."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias, TypeVar

from tagwire.mpi.MPI import BottomType, Datatype, InPlaceType

__all__ = [
    "Aint",
    "Bottom",
    "BufSpec",
    "BufSpecB",
    "BufSpecV",
    "BufSpecW",
    "Buffer",
    "Count",
    "Displ",
    "InPlace",
    "Offset",
    "SupportsBuffer",
    "SupportsCAI",
    "SupportsDLPack",
    "TargetSpec",
    "TypeSpec",
]

S = TypeVar("S")
T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")


class SupportsBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class SupportsDLPack(Protocol):
    def __dlpack__(self, *, stream: Any = None) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


class SupportsCAI(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


Buffer: TypeAlias = SupportsBuffer | SupportsDLPack | SupportsCAI
Bottom: TypeAlias = BottomType | None
InPlace: TypeAlias = InPlaceType | None
Aint: TypeAlias = SupportsIndex
Count: TypeAlias = SupportsIndex
Displ: TypeAlias = SupportsIndex
Offset: TypeAlias = SupportsIndex
TypeSpec: TypeAlias = Datatype | str

_Counts: TypeAlias = Sequence[Count]
_Displs: TypeAlias = Sequence[Displ]
_Types: TypeAlias = Sequence[Datatype]

BufSpecB: TypeAlias = (
    Buffer | tuple[Buffer, Count] | tuple[Buffer, TypeSpec] | tuple[Buffer, Count, TypeSpec] | list[Any]
)
"""A buffer with one block for each rank."""

BufSpec: TypeAlias = BufSpecB | tuple[Bottom, Count, Datatype]

BufSpecV: TypeAlias = (
    Buffer
    | tuple[Buffer, _Counts | tuple[_Counts, _Displs] | TypeSpec]
    | tuple[Buffer, _Counts | tuple[_Counts, _Displs], TypeSpec]
    | tuple[Bottom, tuple[_Counts, _Displs], Datatype]
    | tuple[Buffer | Bottom, _Counts, _Displs, TypeSpec]
    | list[Any]
)
"""A buffer whose blocks differ in length."""

BufSpecW: TypeAlias = (
    tuple[Buffer, _Types]
    | tuple[Buffer | Bottom, tuple[_Counts, _Displs], _Types]
    | tuple[Buffer | Bottom, _Counts, _Displs, _Types]
    | list[Any]
)
"""A buffer whose blocks differ in length and datatype."""

TargetSpec: TypeAlias = (
    Displ | tuple[()] | tuple[Displ] | tuple[Displ, Count] | tuple[Displ, Count, TypeSpec] | list[Any]
)
