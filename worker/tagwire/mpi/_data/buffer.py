"""MPI.buffer, and the functions that allocate memory and take its address."""

from operator import index
from typing import Any, Literal

from tagwire import _constants as c
from tagwire._datatypes import arguments, regions
from tagwire._datatypes.addresses import ALLOCATIONS
from tagwire._datatypes.markers import BOTTOM, BottomType, InPlaceType
from tagwire._datatypes.regions import Exporter, bytes_at
from tagwire._errors import error
from tagwire._native.buffers import Buffer
from tagwire.mpi._info import INFO_NULL, Info

__all__ = ["Aint_add", "Aint_diff", "Alloc_mem", "Free_mem", "Get_address", "buffer", "memory"]

EMPTY = memoryview(bytearray())


class buffer(Exporter):
    """A flat view of bytes, which has an address."""

    _view: memoryview
    _owner: Any
    _kept: object
    format = "B"
    itemsize = 1

    def __new__(cls, buf: Any = None, /) -> "buffer":
        self = Exporter.__new__(cls)
        self._view, self._owner = _bytes_of(buf), buf
        return self

    @staticmethod
    def allocate(nbytes: int, clear: bool = False) -> "buffer":
        """Returns `nbytes` of new memory."""
        if index(nbytes) < 0:
            raise ValueError(f"expecting non-negative size, not {nbytes}")
        return buffer(bytearray(nbytes) if clear else Buffer(nbytes))

    @staticmethod
    def frombuffer(obj: Any, readonly: bool = False) -> "buffer":
        """Returns a view of the memory of `obj`."""
        view = regions.bytes_of(obj, not readonly)
        return view_of(view.toreadonly() if readonly else view, obj)

    @staticmethod
    def fromaddress(address: int, nbytes: int, readonly: bool = False) -> "buffer":
        """Returns a view of `nbytes` at a raw address."""
        if index(nbytes) < 0:
            raise ValueError(f"expecting non-negative buffer length, not {nbytes}")
        if nbytes and not address:
            raise ValueError("expecting non-NULL address")
        return view_of(bytes_at(index(address), index(nbytes), bool(readonly)), None)

    @property
    def address(self) -> int:
        """The address of its first byte."""
        return 0 if not self._view else regions.memory_of(self._view, False).location

    @property
    def obj(self) -> Any:
        """The object whose memory it shows."""
        return self._owner

    @property
    def nbytes(self) -> int:
        """Its size in bytes."""
        return len(self._view)

    @property
    def readonly(self) -> bool:
        """Whether writing to it is refused."""
        return self._view.readonly

    def cast(self, format: Any, shape: Any = ...) -> memoryview:
        """Returns a memoryview with another format or shape."""
        view: memoryview = self._view.cast(format) if shape is ... else self._view.cast(format, shape)
        return view

    def tobytes(self, order: Literal["C", "F", "A"] | None = None) -> bytes:
        """Returns a copy of its contents."""
        return self._view.tobytes()

    def toreadonly(self) -> "buffer":
        """Returns a view that cannot be written to."""
        return view_of(self._view.toreadonly(), self._owner)

    def release(self) -> None:
        """Lets go of the memory."""
        self._view, self._owner = EMPTY, None

    def __len__(self) -> int:
        return len(self._view)

    def __getitem__(self, item: int | slice) -> Any:
        return view_of(self._slice(item), self._owner) if isinstance(item, slice) else self._view[index(item)]

    def __setitem__(self, item: int | slice, value: Any) -> None:
        if self.readonly:
            raise TypeError("buffer is read-only")
        if not isinstance(item, slice):
            self._view[index(item)] = _byte(value)
            return
        target = self._slice(item)
        source = bytes([_byte(value)]) * len(target) if arguments.is_integer(value) else regions.bytes_of(value)
        if len(source) != len(target):
            raise ValueError(f"slice length {len(target)} does not match buffer length {len(source)}")
        target[:] = source

    def __delitem__(self, item: int | slice) -> None:
        raise NotImplementedError("a buffer's bytes cannot be deleted")

    def _slice(self, item: slice) -> memoryview:
        if item.step not in (None, 1):
            raise IndexError("slice with step not supported")
        return self._view[item]


def _bytes_of(buf: Any) -> memoryview:
    if type(buf) is Buffer:
        return memoryview(buf)
    return EMPTY if buf is None or buf is BOTTOM else regions.bytes_of(buf)


def _byte(value: int) -> int:
    if not 0 <= index(value) < 256:
        raise OverflowError(f"a byte is from 0 to 255, not {value}")
    return index(value)


def view_of(view: memoryview, owner: object, kept: object = None) -> buffer:
    """It holds on to `kept` even once it is released, as an array that was made from it keeps nothing else."""
    made = Exporter.__new__(buffer)
    made._view, made._owner, made._kept = view, owner, kept
    return made


memory = buffer


def Alloc_mem(size: int, info: Info = INFO_NULL) -> buffer:
    """Memory that lasts until `Free_mem`, even if the program keeps only its address."""
    size = arguments.integer(size)
    if size < 0:
        raise error(c.ERR_ARG, f"cannot allocate {size} bytes")
    try:
        block = Buffer(size)
    except (MemoryError, OverflowError):
        raise error(c.ERR_NO_MEM, f"cannot allocate {size} bytes") from None
    made = view_of(memoryview(block), None)
    if size:
        ALLOCATIONS.add(made.address, block)
    return made


def Free_mem(mem: Any) -> None:
    """Frees what `Alloc_mem` returned."""
    address = Get_address(mem)
    if address and not ALLOCATIONS.remove(address):
        raise error(c.ERR_BASE, "this memory did not come from Alloc_mem, or has been freed")
    if isinstance(mem, buffer):
        mem.release()


def Get_address(location: Any) -> int:
    """Returns the address of a buffer."""
    if location is None or isinstance(location, (BottomType, InPlaceType)):
        return int(location or 0)
    return location.address if isinstance(location, buffer) else regions.memory_of(location, False).location


def Aint_add(base: int, disp: int) -> int:
    """Returns an address plus a displacement."""
    return arguments.integer(base) + arguments.integer(disp)


def Aint_diff(addr1: int, addr2: int) -> int:
    """Returns the difference of two addresses."""
    return arguments.integer(addr1) - arguments.integer(addr2)
