"""Data representations other than "native": how large a datatype is in a file, and the conversion of its values."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from tagwire import _constants as c
from tagwire import _tuning as tuning
from tagwire._datatypes import external, scaling
from tagwire._datatypes.layouts import Layout, TypeState
from tagwire._errors import FileError
from tagwire._native import buffers
from tagwire._native.buffers import Buffer

CONVERTED_BYTES = tuning.CONVERTED_BYTES
Callback = Callable[[memoryview, TypeState, int, memoryview], object]
"""Takes memory with values of a predefined datatype, that datatype, their number, and their bytes in the file."""


class Representation:
    """This class is "external32"."""

    def size_of(self, datatype: TypeState) -> int:
        return datatype.layout.external_size

    def layout_of(self, datatype: TypeState) -> Layout:
        return scaling.scaled(datatype, partial(type(self).size_of, self))

    def convert(self, unit: TypeState, count: int, data: Buffer, outward: bool) -> Buffer:
        """A copy of `count` packed items, as the file has them if `outward`, and otherwise as memory does."""
        return external.convert(unit.layout, count, data, outward)


class Registered(Representation):
    """The program's own. Its functions see only predefined datatypes, and one that is None copies."""

    def __init__(self, read: Callback | None, write: Callback | None, extent: Callable[[TypeState], int]) -> None:
        self._read, self._write, self._extent = read, write, extent
        self._extents: dict[TypeState, int] = {}

    def size_of(self, datatype: TypeState) -> int:
        if not datatype.predefined:
            return self.layout_of(datatype).size
        if datatype not in self._extents:
            extent = self._extent(datatype)
            if not 0 < extent < 1 << 31:
                raise FileError(c.ERR_CONVERSION, f"the extent function gave {extent} for {datatype.name}")
            self._extents[datatype] = extent
        return self._extents[datatype]

    def convert(self, unit: TypeState, count: int, data: Buffer, outward: bool) -> Buffer:
        result, start = bytearray(), 0
        for predefined, repeats in _runs(unit, count):
            length = repeats * (predefined.layout.size if outward else self.size_of(predefined))
            result += self._convert_run(predefined, repeats, data.copy(start, length), outward)
            start += length
        return buffers.buffer_of(result, False)

    def _convert_run(self, predefined: TypeState, count: int, data: Any, outward: bool) -> memoryview:
        size, extent = predefined.layout.size, self.size_of(predefined)
        function = self._write if outward else self._read
        if function is None and extent != size:
            problem = f"{predefined.name} has {size} bytes in memory and {extent} in the file"
            raise FileError(c.ERR_CONVERSION, f"{problem}, so the representation needs a function to convert it")
        if function is None:
            return memoryview(data)
        memory, packed = scaling.items_of(predefined, count)
        stored = memoryview(bytearray(count * extent) if outward else data)
        if outward:
            packed.copy_from(0, data, 0, packed.nbytes)
        function(memory, predefined, count, stored)
        return stored if outward else memoryview(packed.copy(0, packed.nbytes))


class Conversion:
    """Of one access, a bounded number of *units* at a time. Its datatype is a row of those."""

    representation: Representation
    unit: TypeState
    in_memory: int
    in_file: int
    """The bytes of a unit."""
    nbytes: int
    """Of the access, in the file."""

    def prepare(self, data: Buffer, done: int, writes: bool) -> Buffer:
        """The file's bytes for the data that follows the first `done`, or room for them."""
        count = min(max(CONVERTED_BYTES // self.in_memory, 1), (data.nbytes - done) // self.in_memory)
        if not writes:
            return Buffer(count * self.in_file)
        return self.representation.convert(self.unit, count, buffers.part_of(data, done, count * self.in_memory), True)

    def conclude(self, data: Buffer, done: int, stage: Buffer, moved: int, writes: bool) -> int:
        """Delivers what has been read. Returns how many of the data's bytes were `moved` in the file's."""
        count = moved // self.in_file
        if count and not writes:
            values = self.representation.convert(self.unit, count, stage, False)
            data.copy_from(done, values, 0, values.nbytes)
        return count * self.in_memory


def conversion(representation: Representation, datatype: TypeState, nbytes: int) -> Conversion:
    made = Conversion.__new__(Conversion)
    made.representation, made.unit = representation, _unit_of(datatype)
    made.in_memory, made.in_file = made.unit.layout.size, representation.size_of(made.unit)
    made.nbytes = nbytes // made.in_memory * made.in_file
    return made


KNOWN: dict[str, Representation | None] = {"native": None, "internal": None, "external32": Representation()}


def register(name: str, read: Callback | None, write: Callback | None, extent: Callable[[TypeState], int]) -> None:
    if not 0 < len(name.encode()) < c.MAX_DATAREP_STRING:
        raise FileError(c.ERR_ARG, f"the name of a representation has 1 to {c.MAX_DATAREP_STRING - 1} bytes")
    if name in KNOWN:
        raise FileError(c.ERR_DUP_DATAREP, f"there is a representation called {name!r} already")
    KNOWN[name] = Registered(read, write, extent)


def _unit_of(datatype: TypeState) -> TypeState:
    while datatype.parts and len(set(datatype.parts)) == 1:
        datatype = datatype.parts[0]
    return datatype


def _runs(datatype: TypeState, count: int) -> Iterator[tuple[TypeState, int]]:
    """The predefined datatypes of `count` items in their order, each with how many of it follow each other."""
    if not count or not datatype.layout.size:
        return
    unit = _unit_of(datatype)
    count *= datatype.layout.size // unit.layout.size
    if not unit.parts:
        yield unit, count
        return
    for _ in range(count):
        for part, length in zip(unit.parts, unit.arguments["blocklengths"], strict=True):
            yield from _runs(part, length)
