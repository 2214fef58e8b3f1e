"""The sizes of MPI's own types, as C and Fortran would see them."""

from functools import cache

from tagwire.mpi._data import predefined
from tagwire.mpi._info import Info

__all__ = ["Get_abi_fortran_info", "Get_abi_info"]

_OPTIONAL_TYPES = [
    *(f"{kind}{size}" for kind in ("logical", "integer") for size in (1, 2, 4, 8, 16)),
    *(f"real{size}" for size in (2, 4, 8, 16)),
    *(f"complex{size}" for size in (4, 8, 16, 32)),
    "double_complex",
]


def Get_abi_info() -> Info:
    """Returns the sizes in bytes of an address, a count and an offset in a file."""
    return Info._of_(_sizes("aint", "count", "offset"))


def Get_abi_fortran_info() -> Info:
    """Returns the sizes in bytes of Fortran's default types, and which of its optional ones have a datatype."""
    return Info._of_(_fortran_types().copy())


@cache
def _fortran_types() -> dict[str, str]:
    exists = {name: bool(getattr(predefined, name.upper())) for name in _OPTIONAL_TYPES}
    supported = {f"mpi_{name}_supported": str(answer).lower() for name, answer in exists.items()}
    return _sizes("logical", "integer", "real", "double_precision") | supported


def _sizes(*names: str) -> dict[str, str]:
    return {f"mpi_{name}_size": str(getattr(predefined, name.upper()).size) for name in names}
