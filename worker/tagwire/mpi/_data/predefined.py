"""The predefined datatypes, and the type codes that stand for them."""

from struct import calcsize as _calcsize

from tagwire import _constants as _c
from tagwire._datatypes import layouts as _layouts
from tagwire._datatypes import specs as _specs
from tagwire.mpi._data import datatype as _datatype
from tagwire.mpi._data.datatype import Datatype

_LONG, _POINTER = _calcsize("l"), _calcsize("P")
_LONG_DOUBLE = 16
_WIDE = "l" if _LONG == 8 else "q"


def _named(name: str, layout: _layouts.Layout, code: str = "", mpi_name: str = "") -> Datatype:
    state = _layouts.TypeState(layout, "NAMED", (), {})
    state.name, state.code, state.predefined = f"MPI_{mpi_name or name}", code, True
    state.commit()
    state.is_sized = name == "C_BOOL" or ("FLOAT16_T" not in name and any(map(str.isdigit, name)))
    return Datatype._define_(name, state)


def _value(name: str, code: str, kind: str, size: int, mpi_name: str = "", external_size: int = 0) -> Datatype:
    return _named(name, _layouts.single(kind, size, external_size or size), code, mpi_name)


def _pair(name: str, value: Datatype, mpi_name: str = "", index: Datatype | None = None) -> Datatype:
    layout, index = _layouts.Layout().add(0, 1, None, value._live_().layout), index or INT
    layout.add(max(value.size, index.size), 1, None, index._live_().layout)
    pair = _named(name, layout.close(), mpi_name=mpi_name)
    if index is INT:
        _datatype.PAIRS[value._live_()] = pair
    return pair


DATATYPE_NULL: Datatype = Datatype._define_("DATATYPE_NULL", None)
# NumPy has no such values, and MPI lets a library leave them out.
COMPLEX4 = INTEGER16 = LOGICAL16 = DATATYPE_NULL

PACKED = _value("PACKED", "B", "u", 1)
BYTE = _value("BYTE", "B", "u", 1)
AINT = _value("AINT", "p", "i", _POINTER, external_size=8)
OFFSET = _value("OFFSET", "p", "i", 8)
COUNT = _value("COUNT", "p", "i", 8)

CHAR = _value("CHAR", "c", "S", 1)
WCHAR = _value("WCHAR", "U", "U", 4, external_size=2)
SIGNED_CHAR = _value("SIGNED_CHAR", "b", "i", 1)
SHORT = SIGNED_SHORT = _value("SHORT", "h", "i", 2)
INT = SIGNED_INT = _value("INT", "i", "i", 4)
LONG = SIGNED_LONG = _value("LONG", "l", "i", _LONG, external_size=4)
LONG_LONG = SIGNED_LONG_LONG = _value("LONG_LONG", "q", "i", 8, "LONG_LONG_INT")
UNSIGNED_CHAR = _value("UNSIGNED_CHAR", "B", "u", 1)
UNSIGNED_SHORT = _value("UNSIGNED_SHORT", "H", "u", 2)
UNSIGNED = UNSIGNED_INT = _value("UNSIGNED", "I", "u", 4)
UNSIGNED_LONG = _value("UNSIGNED_LONG", "L", "u", _LONG, external_size=4)
UNSIGNED_LONG_LONG = _value("UNSIGNED_LONG_LONG", "Q", "u", 8)
INT8_T = SINT8_T = _value("INT8_T", "b", "i", 1)
INT16_T = SINT16_T = _value("INT16_T", "h", "i", 2)
INT32_T = SINT32_T = _value("INT32_T", "i", "i", 4)
INT64_T = SINT64_T = _value("INT64_T", _WIDE, "i", 8)
UINT8_T = _value("UINT8_T", "B", "u", 1)
UINT16_T = _value("UINT16_T", "H", "u", 2)
UINT32_T = _value("UINT32_T", "I", "u", 4)
UINT64_T = _value("UINT64_T", _WIDE.upper(), "u", 8)
FLOAT16_T = _value("FLOAT16_T", "e", "f", 2)
BFLOAT16_T = _value("BFLOAT16_T", "E", "E", 2)
FLOAT = FLOAT32_T = _value("FLOAT", "f", "f", 4)
DOUBLE = FLOAT64_T = _value("DOUBLE", "d", "f", 8)
LONG_DOUBLE = _value("LONG_DOUBLE", "g", "f", _LONG_DOUBLE)
C_BOOL = BOOL = _value("C_BOOL", "?", "b", 1)
C_COMPLEX = C_FLOAT_COMPLEX = _value("C_COMPLEX", "F", "c", 8)
C_DOUBLE_COMPLEX = _value("C_DOUBLE_COMPLEX", "D", "c", 16)
C_LONG_DOUBLE_COMPLEX = _value("C_LONG_DOUBLE_COMPLEX", "G", "c", 2 * _LONG_DOUBLE)

CXX_BOOL = _value("CXX_BOOL", "?", "b", 1)
CXX_FLOAT_COMPLEX = _value("CXX_FLOAT_COMPLEX", "F", "c", 8)
CXX_DOUBLE_COMPLEX = _value("CXX_DOUBLE_COMPLEX", "D", "c", 16)
CXX_LONG_DOUBLE_COMPLEX = _value("CXX_LONG_DOUBLE_COMPLEX", "G", "c", 2 * _LONG_DOUBLE)

CHARACTER = _value("CHARACTER", "c", "S", 1)
LOGICAL = F_BOOL = _value("LOGICAL", "i", "b", 4)
INTEGER = F_INT = _value("INTEGER", "i", "i", 4)
REAL = F_FLOAT = _value("REAL", "f", "f", 4)
DOUBLE_PRECISION = F_DOUBLE = _value("DOUBLE_PRECISION", "d", "f", 8)
COMPLEX = F_COMPLEX = F_FLOAT_COMPLEX = _value("COMPLEX", "F", "c", 8)
DOUBLE_COMPLEX = F_DOUBLE_COMPLEX = _value("DOUBLE_COMPLEX", "D", "c", 16)
LOGICAL1 = _value("LOGICAL1", "?", "b", 1)
LOGICAL2 = _value("LOGICAL2", "h", "b", 2)
LOGICAL4 = _value("LOGICAL4", "i", "b", 4)
LOGICAL8 = _value("LOGICAL8", _WIDE, "b", 8)
INTEGER1 = _value("INTEGER1", "b", "i", 1)
INTEGER2 = _value("INTEGER2", "h", "i", 2)
INTEGER4 = _value("INTEGER4", "i", "i", 4)
INTEGER8 = _value("INTEGER8", _WIDE, "i", 8)
REAL2 = _value("REAL2", "e", "f", 2)
REAL4 = _value("REAL4", "f", "f", 4)
REAL8 = _value("REAL8", "d", "f", 8)
REAL16 = _value("REAL16", "g", "f", 16)
COMPLEX8 = _value("COMPLEX8", "F", "c", 8)
COMPLEX16 = _value("COMPLEX16", "D", "c", 16)
COMPLEX32 = _value("COMPLEX32", "G", "c", 32)

SHORT_INT = _pair("SHORT_INT", SHORT)
INT_INT = TWOINT = _pair("INT_INT", INT, "2INT")
LONG_INT = _pair("LONG_INT", LONG)
FLOAT_INT = _pair("FLOAT_INT", FLOAT)
DOUBLE_INT = _pair("DOUBLE_INT", DOUBLE)
LONG_DOUBLE_INT = _pair("LONG_DOUBLE_INT", LONG_DOUBLE)
_FORTRAN_PAIRS = [_pair(f"2{each._constant_}", each, index=each) for each in (INTEGER, REAL, DOUBLE_PRECISION)]

_COMPLEX = (C_COMPLEX, C_DOUBLE_COMPLEX, C_LONG_DOUBLE_COMPLEX)
_INEXACT = (FLOAT16_T, FLOAT, DOUBLE, LONG_DOUBLE, *_COMPLEX)
_SIGNED = (SIGNED_CHAR, SHORT, INT, LONG, LONG_LONG)
_UNSIGNED = (UNSIGNED_CHAR, UNSIGNED_SHORT, UNSIGNED, UNSIGNED_LONG, UNSIGNED_LONG_LONG)
_SIZED = (INT8_T, INT16_T, INT32_T, INT64_T, UINT8_T, UINT16_T, UINT32_T, UINT64_T)

_specs.BY_CODE.update(
    {each.typechar: each for each in (C_BOOL, AINT, *_SIGNED, *_UNSIGNED, *_INEXACT)}
    | {each.typestr: each for each in (C_BOOL, *_SIZED, *_INEXACT)}
    | {f"Z{each.typechar.lower()}": each for each in _COMPLEX}
    | {"E": BFLOAT16_T, "n": COUNT, "N": UNSIGNED_LONG, "P": UNSIGNED_LONG}
    | dict.fromkeys(("c", "a", "S", "S1", "s", "1s"), CHAR)
    | dict.fromkeys(("U", "U1", "w", "1w"), WCHAR)
    | dict.fromkeys(("u", "1u"), UINT16_T)
    | dict.fromkeys(("M", "M8", "m", "m8"), INT64_T)
)
_datatype.BY_CLASS.update(
    ((typeclass, each.size), each)
    for typeclass, members in {
        _c.TYPECLASS_LOGICAL: (LOGICAL1, LOGICAL2, LOGICAL4, LOGICAL8),
        _c.TYPECLASS_INTEGER: (INTEGER1, INTEGER2, INTEGER4, INTEGER8),
        _c.TYPECLASS_REAL: (REAL2, REAL4, REAL8, REAL16),
        _c.TYPECLASS_COMPLEX: (COMPLEX8, COMPLEX16, COMPLEX32),
    }.items()
    for each in members
)
