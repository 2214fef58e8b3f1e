"""Datatype: extents, decoding, type codes and explicit packing."""

from operator import index
from typing import Any, Self

from tagwire import _constants as c
from tagwire._datatypes import external, regions, specs
from tagwire._datatypes.layouts import Layout, TypeState
from tagwire._datatypes.pointers import Pointer
from tagwire._datatypes.regions import Region
from tagwire._datatypes.specs import BY_CODE
from tagwire._errors import error, text_of
from tagwire._native import handles
from tagwire._native.buffers import Buffer
from tagwire.mpi import _handles
from tagwire.mpi._data.constructors import Constructors, checked_count
from tagwire.mpi._handles import live_communicator

__all__ = ["Datatype"]

BY_CLASS: dict[tuple[int, int], "Datatype"] = {}
"""By type class and size. This and the next are filled by `predefined`."""
PAIRS: dict[TypeState, "Datatype"] = {}
"""Value-and-index types, by the value's type."""

# The arguments that Get_contents lists as addresses, and the place among its integers of the lists' length.
_ADDRESSES = {
    "HVECTOR": ("stride",),
    "HINDEXED": ("displacements",),
    "HINDEXED_BLOCK": ("displacements",),
    "STRUCT": ("displacements",),
    "RESIZED": ("lb", "extent"),
}
_LENGTH_PLACES = {"DARRAY": 2}

# (decimal digits, decimal range, bytes) of Fortran's kinds
_F90_REALS = ((6, 37, 4), (15, 307, 8), (18, 4931, 16))
_F90_INTEGERS = ((0, 2, 1), (0, 4, 2), (0, 9, 4), (0, 18, 8))
_f90_types: dict[tuple[object, ...], TypeState] = {}


class Datatype(Constructors, kind="Datatype", invalid=c.ERR_TYPE):
    """The arrangement of values in memory."""

    def Commit(self) -> Self:
        """Makes the datatype ready for use in messages, and returns it."""
        specs.state_of_datatype(self).commit()
        return self

    def _is_builtin_(self) -> bool:
        return handles.state_of(self) is None or specs.state_of_datatype(self).predefined

    def Get_size(self) -> int:
        """Returns the bytes of data in one element, without its gaps."""
        return _layout(self).size

    def Get_extent(self) -> tuple[int, int]:
        """The lower bound and the extent."""
        return _layout(self).lb, _layout(self).extent

    def Get_true_extent(self) -> tuple[int, int]:
        """The lower bound and the extent of the data alone."""
        return _layout(self).true_lb, _layout(self).true_ub - _layout(self).true_lb

    def Get_envelope(self) -> tuple[int, int, int, int, int]:
        """The numbers of integers, addresses, large counts and datatypes in `Get_contents`, and the combiner."""
        integers, addresses = self._numbers_()
        state = specs.state_of_datatype(self)
        return len(integers), len(addresses), 0, len(state.parts), getattr(c, f"COMBINER_{state.combiner}")

    def Get_contents(self) -> tuple[list[int], list[int], list[int], list["Datatype"]]:
        """Returns the arguments that the datatype was made from."""
        if self.is_named:
            raise error(c.ERR_TYPE, f"{self.name} is predefined, and has no contents")
        return (
            *self._numbers_(),
            [],
            [handle_for(Datatype, part) for part in specs.state_of_datatype(self).parts],
        )

    def _numbers_(self) -> tuple[list[int], list[int]]:
        state = specs.state_of_datatype(self)
        integers: list[int] = []
        addresses: list[int] = []
        for name, value in state.arguments.items():
            numbers = addresses if name in _ADDRESSES.get(state.combiner, ()) else integers
            numbers += value if isinstance(value, list) else [value]
        for value in state.arguments.values():
            if isinstance(value, list):
                integers.insert(_LENGTH_PLACES.get(state.combiner, 0), len(value))
                break
        return integers, addresses

    def decode(self) -> tuple["Datatype", str, dict[str, Any]]:
        """The type that this was made from, the constructor's name, and its arguments."""
        return self._decode_as_(Datatype)

    def _decode_as_(self, cls: type["Datatype"]) -> tuple["Datatype", str, dict[str, Any]]:
        state = specs.state_of_datatype(self)
        if state.combiner == "NAMED":
            return self, "NAMED", {}
        parts = [handle_for(cls, part) for part in state.parts]
        arguments: dict[str, Any] = {k: v.copy() if isinstance(v, list) else v for k, v in state.arguments.items()}
        if state.combiner == "STRUCT":
            arguments["datatypes"] = parts
        return parts[0] if len(parts) == 1 else _handles.handle_on(cls, None), state.combiner, arguments

    size = property(Get_size, doc="The bytes of data in one element.")
    lb = property(lambda self: _layout(self).lb, doc="The lower bound.")
    extent = property(lambda self: _layout(self).extent, doc="The distance between elements in an array of them.")
    ub = property(lambda self: self.lb + self.extent, doc="The upper bound.")
    true_lb = property(lambda self: _layout(self).true_lb, doc="The offset of the first byte of data.")
    true_ub = property(lambda self: _layout(self).true_ub, doc="The offset just after the last byte of data.")
    true_extent = property(lambda self: self.true_ub - self.true_lb, doc="The bytes from the first to the last.")
    envelope = property(Get_envelope)
    contents = property(Get_contents)
    combiner = property(lambda self: self.Get_envelope()[-1], doc="The constructor that made it.")
    is_named = property(
        lambda self: specs.state_of_datatype(self).combiner == "NAMED", doc="Whether no constructor made it."
    )
    is_predefined = property(
        lambda self: not self or specs.state_of_datatype(self).predefined, doc="Whether MPI itself defines it."
    )

    def _recipe_(self) -> tuple[Any, tuple[Any, ...]]:
        return _rebuild, (type(self), *self._decode_as_(Intermediate))

    @property
    def typechar(self) -> str:
        """NumPy's character for a single value, and "V" for anything else."""
        return (specs.state_of_datatype(self).code or "V") if self else ""

    @property
    def typestr(self) -> str:
        """NumPy's type string, without a byte order."""
        if not self:
            return ""
        value = _layout(self).basic
        if value is None:
            return f"V{self.extent}"
        kind = "i" if value.kind == "b" and value.size > 1 else value.kind
        return "U1" if kind == "U" else "V2" if kind == "E" else f"{kind}{value.size}"

    def tocode(self) -> str:
        """A code that `fromcode` takes back to this type, or else to one like it."""
        if self.typechar in ("", "V"):
            raise ValueError("cannot map this datatype to a character code or type string")
        return self.typestr if specs.state_of_datatype(self).is_sized else self.typechar

    @classmethod
    def fromcode(cls, code: str) -> "Datatype":
        """Returns the predefined datatype for a type code such as "d" or "i4"."""
        if code not in BY_CODE:
            raise ValueError(f"cannot map code {code!r} to MPI datatype")
        found: Datatype = BY_CODE[code]
        return found

    @classmethod
    def Match_size(cls, typeclass: int, size: int) -> Self:
        """Returns the predefined datatype of that class and size in bytes."""
        if (typeclass, size) not in BY_CLASS:
            raise error(c.ERR_ARG, f"type class {typeclass} has no type of {size} bytes")
        return _handles.handle_on(cls, BY_CLASS[typeclass, size]._state_)  # type: ignore[no-any-return]

    @classmethod
    def Get_value_index(cls, value: "Datatype", index: "Datatype") -> Self:
        """The pair type for MINLOC and MAXLOC, or DATATYPE_NULL if there is none."""
        pair = (
            PAIRS.get(specs.state_of_datatype(value))
            if handles.state_of(index) is handles.state_of(BY_CODE["i"])
            else None
        )
        return _handles.handle_on(cls, None if pair is None else pair._state_)  # type: ignore[no-any-return]

    @classmethod
    def Create_f90_integer(cls, r: int) -> Self:
        """Returns an integer datatype that holds `r` decimal digits."""
        return cls._f90_("INTEGER", {"r": index(r)})

    @classmethod
    def Create_f90_real(cls, p: int, r: int) -> Self:
        """Returns a real datatype with precision `p` and exponent range `r`."""
        return cls._f90_("REAL", {"p": index(p), "r": index(r)})

    @classmethod
    def Create_f90_complex(cls, p: int, r: int) -> Self:
        """Returns a complex datatype with precision `p` and exponent range `r`."""
        return cls._f90_("COMPLEX", {"p": index(p), "r": index(r)})

    @classmethod
    def _f90_(cls, name: str, wanted: dict[str, int]) -> Self:
        key = name, wanted.get("p"), wanted["r"]
        if key not in _f90_types:
            kinds = _F90_INTEGERS if name == "INTEGER" else _F90_REALS
            sizes = [size for digits, span, size in kinds if wanted.get("p", 0) <= digits and wanted["r"] <= span]
            if not sizes or set(wanted.values()) == {c.UNDEFINED}:
                raise error(c.ERR_ARG, f"no Fortran {name.lower()} type has {wanted}")
            like = BY_CLASS[getattr(c, f"TYPECLASS_{name}"), sizes[0] * (2 if name == "COMPLEX" else 1)]._live_()
            state = _f90_types[key] = TypeState(like.layout, f"F90_{name}", (), wanted)
            state.code = like.code
            state.predefined = state.is_sized = True
            state.commit()
        return _handles.handle_on(cls, _f90_types[key])  # type: ignore[no-any-return]

    def Pack_size(self, count: int, comm: Any) -> int:
        """Returns the most bytes that `Pack` needs for `count` elements."""
        live_communicator(comm)
        return checked_count(count) * _layout(self).size

    def Pack(self, inbuf: Any, outbuf: Any, position: int, comm: Any) -> int:
        """Packs the items that fill `inbuf` into `outbuf` at `position`, and returns the position after them."""
        live_communicator(comm)
        return _put(_items(self, inbuf, False), outbuf, position)

    def Unpack(self, inbuf: Any, position: int, outbuf: Any, comm: Any) -> int:
        """Fills `outbuf` with the items in `inbuf` at `position`, and returns the position after them."""
        live_communicator(comm)
        items = _items(self, outbuf, True)
        items.copy_from(0, _window(inbuf, False, position, items.nbytes), 0, items.nbytes)
        return index(position) + items.nbytes

    def Pack_external_size(self, datarep: str, count: int) -> int:
        """Returns the bytes that `Pack_external` needs for `count` elements."""
        _check_representation(datarep)
        return checked_count(count) * _layout(self).external_size

    def Pack_external(self, datarep: str, inbuf: Any, outbuf: Any, position: int) -> int:
        """Like `Pack`, in the portable form. If a value does not fit its size there, nothing is written."""
        _check_representation(datarep)
        items, layout = _items(self, inbuf, False), _layout(self)
        return _put(external.convert(layout, items.count, items, outward=True), outbuf, position)

    def Unpack_external(self, datarep: str, inbuf: Any, position: int, outbuf: Any) -> int:
        """Reads what `Pack_external` wrote, and returns the position after it."""
        _check_representation(datarep)
        items, layout = _items(self, outbuf, True), _layout(self)
        data = _window(inbuf, False, position, items.count * layout.external_size)
        items.copy_from(0, external.convert(layout, items.count, data, outward=False), 0, items.nbytes)
        return index(position) + data.nbytes


class Intermediate(Datatype):
    """One that only tagwire sees. C cannot know its number, so it has none, and need not be freed."""

    _null_ = None  # type: ignore[assignment]


def handle_for(cls: type[Datatype], datatype: TypeState) -> Any:
    """A derived datatype is a new one, for the program to free."""
    if datatype.predefined:
        return _handles.handle_on(cls, datatype)
    copy = TypeState(datatype.layout, datatype.combiner, datatype.parts, datatype.arguments)
    copy.name, copy.code, copy.is_sized, copy.is_large = (
        datatype.name,
        datatype.code,
        datatype.is_sized,
        datatype.is_large,
    )
    if datatype.committed:
        copy.commit()
    return _handles.handle_on(cls, copy)


def _layout(datatype: object) -> Layout:
    return specs.state_of_datatype(datatype).layout


def _items(datatype: Datatype, holder: Any, writable: bool) -> Region:
    """As many as fill the buffer."""
    if isinstance(holder, Pointer):
        return specs.resolve(holder, writable)
    memory, state = regions.memory_of(holder, writable), specs.state_of_datatype(datatype)
    count = memory.nbytes // state.layout.extent if state.layout.extent > 0 else 0
    return memory.select(holder, 0, 0, count, state, writable)


def _check_representation(datarep: str) -> None:
    if text_of(datarep) != "external32":
        raise error(c.ERR_UNSUPPORTED_DATAREP, f"the only representation is 'external32', not {datarep!r}")


def _window(holder: Any, writable: bool, position: int, nbytes: int) -> Buffer:
    memory, position = regions.memory_of(holder, writable), index(position)  # NumPy's integers would wrap around
    if position < 0:
        raise error(c.ERR_ARG, f"the position {position} is negative")
    if position + nbytes > memory.nbytes:
        raise error(c.ERR_TRUNCATE, f"{nbytes} bytes at {position} do not fit a packed buffer of {memory.nbytes}")
    return memory.window(position, nbytes)


def _put(data: Buffer, outbuf: Any, position: int) -> int:
    _window(outbuf, True, position, data.nbytes).copy_from(0, data, 0, data.nbytes)
    return index(position) + data.nbytes


def _rebuild(cls: type[Datatype], base: Datatype, combiner: str, arguments: dict[str, Any]) -> Datatype:
    made = getattr(base, f"Create_{combiner.lower()}")(**arguments)
    return _handles.handle_on(cls, made.Commit()._state_)  # type: ignore[no-any-return]
