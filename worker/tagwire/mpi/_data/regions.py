"""The memory that some items of a datatype occupy, in the form that the engine takes: flat bytes."""

from sys import maxsize
from typing import Any

from tagwire.mpi import _constants as c
from tagwire.mpi._data.addresses import items_at
from tagwire.mpi._data.layout import Layout
from tagwire.mpi._data.memory import EMPTY, surroundings, uninitialised
from tagwire.mpi._data.packing import copy
from tagwire.mpi._errors import error


class Scattered:
    """Items that are not one run of bytes, and so travel through a packed copy."""

    def __init__(self, layout: Layout, count: int, memory: memoryview, writable: bool) -> None:
        self.layout = layout
        self.count = count
        self.memory = memory
        self.writable = writable
        self._nbytes = count * layout.size

    def __len__(self) -> int:
        return self._nbytes

    def split(self, parts: int) -> list["Scattered"]:
        each, origin = self.count // parts, -self.layout.span(self.count)[0]
        start, end = self.layout.span(each)
        shifts = [origin + part * each * self.layout.extent for part in range(parts)]
        return [Scattered(self.layout, each, self.memory[at + start : at + end], self.writable) for at in shifts]

    def pack(self) -> memoryview:
        packed = uninitialised(self._nbytes)
        copy(self.layout, self.count, self.memory, packed, unpack=False)
        return packed

    def unpack(self, packed: memoryview) -> None:
        """If `packed` is short, the rest of the items keep their values."""
        if len(packed) < self._nbytes:
            whole = self.pack()
            whole[: len(packed)] = packed
            packed = whole
        copy(self.layout, self.count, self.memory, packed[: self._nbytes], unpack=True)


Region = memoryview | Scattered


def locate(holder: Any, view: memoryview | None, offset: int, count: int, layout: Layout, writable: bool) -> Region:
    """`count` items from `offset` bytes into `view`, the memory of `holder`. Without a view, offsets are addresses."""
    if count < 0:
        raise error(c.ERR_COUNT, f"{count} is negative")
    if not count or not layout.size:
        return EMPTY
    if count * layout.size > maxsize:
        raise error(c.ERR_COUNT, f"{count} items of {layout.size} bytes are more than any memory holds")
    start, end = layout.span(count)
    start, end = start + offset, end + offset
    if view is None:
        memory = items_at(offset, count, layout, writable)
    elif start >= 0 and end <= len(view):
        memory = view[start:end]
    else:
        # Programs pass a slice to say where a column starts, as C programs pass a pointer.
        whole, shift = surroundings(holder, view)
        if start + shift < 0 or end + shift > len(whole):
            raise error(c.ERR_BUFFER, f"{count} items need bytes {start} to {end} of a buffer that has {len(view)}")
        memory = whole[start + shift : end + shift]
    return memory if layout.tiles(count) else Scattered(layout, count, memory, writable)


def packed(region: Region) -> memoryview:
    """The region's bytes, in place if they can be."""
    return region.pack() if isinstance(region, Scattered) else region


def snapshot(region: Region) -> memoryview:
    """A copy of the region's bytes."""
    return region.pack() if isinstance(region, Scattered) else memoryview(bytearray(region))


def store(region: Region, data: memoryview) -> None:
    if isinstance(region, Scattered):
        region.unpack(data)
    else:
        region[: len(data)] = data
