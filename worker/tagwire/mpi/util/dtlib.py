"""Conversions between NumPy's and MPI's datatypes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tagwire.mpi import MPI
from tagwire.mpi._data.datatype import Intermediate

__all__ = ["from_numpy_dtype", "to_numpy_dtype"]

_PAIRS = {
    "MPI_SHORT_INT": "h,i",
    "MPI_2INT": "i,i",
    "MPI_LONG_INT": "l,i",
    "MPI_FLOAT_INT": "f,i",
    "MPI_DOUBLE_INT": "d,i",
    "MPI_LONG_DOUBLE_INT": "g,i",
}
_MOST_FIELDS = 1 << 24
"""So many take gigabytes to describe, while a vector of any length takes nothing."""


def from_numpy_dtype(dtype: DTypeLike) -> MPI.Datatype:
    """A new datatype with the layout of `dtype`. Commit it before use, and free it afterwards."""
    return MPI.Datatype._of_(_datatype_for(dtype)._state_)


def _datatype_for(dtype: DTypeLike) -> MPI.Datatype:
    dtype = np.dtype(dtype)
    if dtype.hasobject:
        raise ValueError(f"{dtype} holds Python objects, which no MPI datatype describes")
    if not dtype.isnative:
        raise ValueError(f"{dtype} is not in this machine's byte order")
    if dtype.fields and dtype.names:
        members, offsets = zip(*(dtype.fields[name][:2] for name in dtype.names), strict=True)
        struct = Intermediate.Create_struct([1] * len(members), offsets, [_datatype_for(each) for each in members])
        return struct.Create_resized(0, dtype.itemsize)
    if dtype.subdtype:
        base, shape = _datatype_for(dtype.subdtype[0]), dtype.subdtype[1]
        if len(shape) == 1:
            return base.Create_contiguous(shape[0])
        return base.Create_subarray(shape, shape, [0] * len(shape))
    if dtype.kind in "mM":
        return Intermediate(MPI.INT64_T).Dup()
    if dtype.kind in "SU":
        character = Intermediate(MPI.CHAR if dtype.kind == "S" else MPI.WCHAR)
        length = dtype.itemsize // character.Get_size()
        return character.Create_contiguous(length) if length > 1 else character.Dup()
    return Intermediate(MPI.Datatype.fromcode(dtype.char)).Dup()


def to_numpy_dtype(datatype: MPI.Datatype) -> np.dtype[Any]:
    """The dtype with the layout of `datatype`. Raises ValueError if NumPy cannot express it."""
    if datatype == MPI.DATATYPE_NULL:
        raise ValueError("DATATYPE_NULL has no NumPy dtype")
    if datatype.is_predefined:
        return _predefined(datatype)
    base, combiner, given = datatype._decode_as_(Intermediate)
    if combiner == "STRUCT":
        members = [to_numpy_dtype(member) for member in given["datatypes"]]
        lengths = given["blocklengths"]
        formats = [
            member if length == 1 else (member, (length,)) for member, length in zip(members, lengths, strict=True)
        ]
        return _record(formats, given["displacements"], datatype.ub)
    item = to_numpy_dtype(base)
    if combiner == "DUP":
        return item
    if combiner == "CONTIGUOUS":
        return _array(item, [given["count"]])
    if combiner == "SUBARRAY" and given["sizes"] == given["subsizes"]:
        return _array(item, given["sizes"][:: 1 if given["order"] == MPI.ORDER_C else -1])
    if combiner == "RESIZED" and given["lb"] == 0 and item.fields and item.names:
        formats, offsets = map(list, zip(*(item.fields[name][:2] for name in item.names), strict=True))
        return _record(formats, offsets, given["extent"])
    if "VECTOR" in combiner or "INDEXED" in combiner:
        if given.get("count", 0) > _MOST_FIELDS:
            raise ValueError(f"a dtype for this {combiner} datatype would need {given['count']} fields")
        unit = 1 if combiner.startswith("H") else base.extent
        steps = [i * given["stride"] for i in range(given["count"])] if "stride" in given else given["displacements"]
        lengths = given.get("blocklengths") or [given.get("blocklength")] * len(steps)
        return _record([(item, (length,)) for length in lengths], [step * unit for step in steps], datatype.ub)
    raise ValueError(f"NumPy has no dtype for this {combiner} datatype")


def _predefined(datatype: MPI.Datatype) -> np.dtype[Any]:
    if datatype.Get_name() in _PAIRS:
        return np.dtype(_PAIRS[datatype.Get_name()], align=True)
    code = datatype.tocode()
    if code == "E":
        if "bfloat16" not in np.sctypeDict:
            raise ValueError("NumPy has no dtype for BFLOAT16_T until a package such as ml_dtypes has been imported")
        return np.dtype("bfloat16")
    return np.dtype("U1" if code in "uw" else code)


def _array(item: np.dtype[Any], shape: list[int]) -> np.dtype[Any]:
    return np.dtype((item, tuple(shape)))


def _record(formats: Sequence[Any], offsets: Sequence[int], itemsize: int) -> np.dtype[Any]:
    names = [f"f{index}" for index in range(len(formats))]
    layout: Any = {"names": names, "formats": list(formats), "offsets": list(offsets), "itemsize": itemsize}
    # NumPy takes any offset for a packed record, which says nothing of whether its fields are aligned.
    has_packed_part = any(part.base.names and not part.base.isalignedstruct for part in map(np.dtype, formats))
    try:
        record: np.dtype[Any] = np.dtype(layout, align=not has_packed_part)
    except ValueError:
        record = np.dtype(layout)
    return record
