"""mpi4py's `MPI` module, on tagwire's engine. Importing it joins the job, unless `rc.initialize` is false."""

# ruff: noqa: F403, F405
import struct as _struct
import sys as _sys
from typing import Any as _Any

from tagwire import _errors
from tagwire._datatypes.specs import BY_CODE as _BY_CODE
from tagwire.mpi import _environment, _handles
from tagwire.mpi._data.datatype import BY_CLASS as _BY_CLASS
from tagwire.mpi._names import *

Exception = _errors.MPIError

# Private in mpi4py, but used by many packages.
_typedict = _BY_CODE
_typedict_c = {code: _typedict[code] for code in "?bhilqBHILQfdgFDG"}
_typedict_c.update((code, each) for code, each in _typedict.items() if code[0] in "biufc" and code[1:].isdigit())
_typedict_f = {"l": LOGICAL, "i": INTEGER, "r": REAL, "s": REAL, "d": DOUBLE_PRECISION, "c": COMPLEX}
_typedict_f["z"] = DOUBLE_COMPLEX
_typedict_f.update((f"{each.name[4].lower()}{size}", each) for (_, size), each in _BY_CLASS.items())


def __getattr__(name: str) -> object:
    """Extensions that were compiled against mpi4py find the functions of its C interface here."""
    if name != "__pyx_capi__":
        raise AttributeError(f"module 'mpi4py.MPI' has no attribute {name!r}")
    from tagwire.mpi import _capsules

    return _capsules.CAPSULES


def _addressof(arg: object) -> int:
    """Where the object's C handle or status lies. Writing another there changes the object."""
    if not isinstance(arg, Status | _handles.Handle):
        raise TypeError(f"expecting an MPI object, not {type(arg).__name__}")
    if not isinstance(arg, Status):
        arg.toint()  # An object has no number until it is asked for one.
    return id(arg) + object.__basicsize__


def _handleof(arg: _handles.Handle[_Any]) -> int:
    return arg.handle


def _sizeof(arg: object) -> int:
    cls = arg if isinstance(arg, type) else type(arg)
    if not issubclass(cls, Status | _handles.Handle):
        raise TypeError(f"expecting an MPI type or instance, not {cls.__name__}")
    return _struct.calcsize(f"{F_STATUS_SIZE}i" if issubclass(cls, Status) else "P" if issubclass(cls, File) else "i")


def _typecode(datatype: Datatype) -> str | None:
    return None if datatype.typechar in ("", "V") else datatype.tocode()


def _typealign(datatype: Datatype) -> int | None:
    return datatype._live_().layout.alignment if datatype and (datatype.is_predefined or _typecode(datatype)) else None


def _go_by(module: str) -> None:
    """Reprs and pickles name this module, as the program knows it, so that the private ones can move."""
    for name, value in globals().items():
        if isinstance(value, type) and name[0] != "_":
            value.__module__ = module


_go_by("mpi4py.MPI" if _sys.modules.get("mpi4py") is _sys.modules[__package__] else __name__)
_environment.initialize_on_import()
