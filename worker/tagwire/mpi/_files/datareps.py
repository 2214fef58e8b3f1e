"""Register_datarep: data representations of the program's own."""

from collections.abc import Callable
from operator import index
from typing import Any

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._datatypes.layouts import TypeState
from tagwire._errors import FileError, error
from tagwire._ops.files import representations
from tagwire.mpi._data.buffer import buffer
from tagwire.mpi._data.datatype import Datatype

Convert = Callable[[buffer, Datatype, int, buffer, int], object]


def Register_datarep(
    datarep: str, read_fn: Convert | None, write_fn: Convert | None, extent_fn: Callable[[Datatype], int]
) -> None:
    """Defines a data representation for `File.Set_view`.

    `extent_fn(datatype)` gives the bytes of a predefined datatype in the file. The other two are called as
    `fn(userbuf, datatype, count, filebuf, position)`, always with a predefined datatype and a position of 0.
    """
    if not (callable(extent_fn) and all(each is None or callable(each) for each in (read_fn, write_fn))):
        raise TypeError("extent_fn must be a function, and read_fn and write_fn functions or None")

    def extent_of(datatype: TypeState) -> int:
        extent: int = _guarded(lambda: index(extent_fn(Datatype._of_(datatype))))
        return extent

    try:
        representations.register(arguments.text(datarep), _adapted(read_fn), _adapted(write_fn), extent_of)
    except FileError as cause:
        raise error(cause.code, str(cause)) from None


def _adapted(function: Convert | None) -> representations.Callback | None:
    if function is None:
        return None
    return lambda memory, datatype, count, stored: _guarded(
        lambda: function(buffer(memory), Datatype._of_(datatype), count, buffer(stored), 0)
    )


def _guarded(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except Exception as cause:
        raise FileError(c.ERR_CONVERSION, f"a function of the data representation raised {cause!r}") from cause
