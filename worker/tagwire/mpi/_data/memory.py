"""Flat byte views of whatever holds memory: buffers, DLPack tensors and bare addresses."""

import os
from typing import Any, Self

__all__ = ["BOTTOM", "BUFFER_AUTOMATIC", "IN_PLACE", "BottomType", "BufferAutomaticType", "InPlaceType"]

EMPTY = memoryview(bytearray())

_QUICKER_TO_CLEAR = 8192


class _Marker(int):
    """A special address that stands in for a buffer."""

    _name: str
    _address: int

    def __new__(cls, *_: object) -> Self:
        return super().__new__(cls, cls._address)

    def __repr__(self) -> str:
        return self._name

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self._name if self is globals()[self._name] else (type(self), ())


class BottomType(_Marker):
    """The type of BOTTOM, the buffer for datatypes whose displacements are addresses."""

    _name, _address = "BOTTOM", 0


class InPlaceType(_Marker):
    """The type of IN_PLACE, which makes a collective use one buffer for both sending and receiving."""

    _name, _address = "IN_PLACE", 1


class BufferAutomaticType(_Marker):
    """The type of BUFFER_AUTOMATIC, which leaves the room for buffered sends to the library."""

    _name, _address = "BUFFER_AUTOMATIC", 2


BOTTOM = BottomType()
IN_PLACE = InPlaceType()
BUFFER_AUTOMATIC = BufferAutomaticType()


def view_of(holder: Any, writable: bool) -> tuple[memoryview, str]:
    """The bytes of a contiguous buffer, in memory order, and the type code of its items."""
    try:
        shaped = memoryview(holder)
    except (TypeError, ValueError):
        flat, code = _foreign_view(holder, writable)
    else:
        code = shaped.format
        try:
            flat = shaped.cast("B")
        except TypeError:
            flat = _flattened(shaped)
    if writable and flat.readonly:
        raise BufferError(f"the buffer, a {type(holder).__name__}, is not writable")
    return flat, code


def _flattened(shaped: memoryview) -> memoryview:
    """For what `cast` refuses. PickleBuffer would do, but the garbage collector crashes on one over a memoryview."""
    if not shaped.nbytes:
        return EMPTY.toreadonly() if shaped.readonly else EMPTY
    if not shaped.f_contiguous:
        raise BufferError("the buffer is not contiguous: copy it, or describe it with a derived datatype")
    import numpy as np

    return np.asarray(shaped).T.data.cast("B")


def bytes_of(holder: Any, writable: bool = False) -> memoryview:
    return view_of(holder, writable)[0]


def address_of(view: memoryview) -> int:
    import numpy as np

    return 0 if view is EMPTY else np.frombuffer(view, np.uint8).ctypes.data


class _Described:
    """Gives NumPy a description of memory, and keeps its owner alive."""

    def __init__(self, interface: dict[str, Any], owner: object) -> None:
        self.__array_interface__ = interface
        self.owner = owner


def view_at(address: int, nbytes: int, readonly: bool = False, owner: object = None) -> memoryview:
    import numpy as np

    if not address:
        return EMPTY.toreadonly() if readonly else EMPTY
    interface = {"version": 3, "typestr": "|u1", "shape": (nbytes,), "data": (address, readonly)}
    return np.asarray(_Described(interface, owner)).data


def uninitialised(nbytes: int) -> memoryview:
    if 0 < nbytes <= _QUICKER_TO_CLEAR:
        return memoryview(bytearray(nbytes))
    import numpy as np

    return np.empty(nbytes, np.uint8).data


def surroundings(holder: Any, view: memoryview) -> tuple[memoryview, int]:
    """All the memory of the array that `holder` is a slice of, and where `view` starts in it."""
    owner = holder
    while (base := owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)) is not None:
        owner = base
    try:
        whole = bytes_of(owner, writable=not view.readonly)
    except (TypeError, BufferError):
        return view, 0
    return whole, address_of(view) - address_of(whole)


def room_after(holder: Any, view: memoryview) -> int:
    """The bytes from the start of `view` to the end of the array that it is a slice of."""
    whole, start = surroundings(holder, view)
    return len(whole) - start


def _foreign_view(holder: Any, writable: bool) -> tuple[memoryview, str]:
    """For arrays without the buffer protocol: tensors, and NumPy's own dates and times."""
    import numpy as np

    if isinstance(holder, np.ndarray):
        array, readonly = holder, not holder.flags.writeable
    elif hasattr(holder, "__dlpack__"):
        try:
            array = np.from_dlpack(holder)
        except RuntimeError as cause:
            raise BufferError(f"cannot use this {type(holder).__name__} from the CPU: {cause}") from cause
        readonly = not array.flags.writeable and (not writable or _states_access(holder))
    elif hasattr(holder, "__cuda_array_interface__"):
        array = np.asarray(_Described(dict(holder.__cuda_array_interface__), holder))
        readonly = not array.flags.writeable
        _require_host_memory(array.ctypes.data, array.nbytes)
    else:
        raise TypeError(f"expected a buffer, such as a NumPy array or a bytearray, not {type(holder).__name__}")
    if not array.flags.forc:
        raise BufferError(f"the {type(holder).__name__} is not contiguous")
    return view_at(array.ctypes.data, array.nbytes, readonly, array), array.dtype.str.lstrip("|").partition("[")[0]


def _states_access(tensor: Any) -> bool:
    """Before version 1, DLPack could not say that memory is writable, and NumPy then assumes that it is not."""
    try:
        return "versioned" in repr(tensor.__dlpack__(max_version=(1, 0)))
    except TypeError:
        return False


def _require_host_memory(address: int, nbytes: int) -> None:
    """Pinned and managed memory can be read by the CPU. The kernel tells us without a crash."""
    reader, writer = os.pipe()
    try:
        os.write(writer, view_at(address, min(nbytes, 1)))
    except OSError:
        raise BufferError("the buffer is in GPU memory: copy it to the host first") from None
    finally:
        os.close(reader)
        os.close(writer)
