"""Flat byte views of whatever holds memory: buffers, DLPack tensors and bare addresses."""

from typing import Any, Self

from tagwire._native.references import holds_references, owners
from tagwire.mpi._data.mappings import is_accessible

__all__ = ["BOTTOM", "BUFFER_AUTOMATIC", "IN_PLACE", "BottomType", "BufferAutomaticType", "InPlaceType"]

EMPTY = memoryview(bytearray())

_QUICKER_TO_CLEAR = 8192
_NUMBERS = frozenset([*"?cbhHiIlLqQnNefdg", "Zf", "Zd", "Zg"])
"""Formats that cannot hide a reference to an object. "B" can: ctypes gives it to unions."""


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


def view_of(holder: Any, writable: bool, refusal: type[Exception] = TypeError) -> tuple[memoryview, str]:
    """The bytes of a contiguous buffer, in memory order, and the type code of its items.

    An array that holds Python objects raises `refusal`.
    """
    try:
        shaped = memoryview(holder)
    except (TypeError, ValueError) as cause:
        flat, code = _foreign_view(holder, writable, refusal, cause)
    else:
        code = shaped.format
        if code not in _NUMBERS and (code != "B" or shaped.itemsize > 1):
            _refuse_objects(holder, code, refusal)
        try:
            flat = shaped.cast("B")
        except TypeError:
            flat = _flattened(shaped)
    if writable and flat.readonly:
        raise BufferError(f"the buffer, a {type(holder).__name__}, is not writable")
    return flat, code


def _refuse_objects(holder: Any, code: str, refusal: type[Exception]) -> None:
    if holds_references(holder, code):
        raise refusal(
            f"this {type(holder).__name__} holds pointers to Python objects, not data: use the lower-case methods, "
            "such as send and recv"
        )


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
    try:
        whole = bytes_of(owners(holder)[-1], writable=not view.readonly)
    except (TypeError, ValueError, BufferError):
        return view, 0
    start = address_of(view) - address_of(whole)
    return (whole, start) if 0 <= start <= len(whole) - len(view) else (view, 0)


def room_after(holder: Any, view: memoryview) -> int:
    """The bytes from the start of `view` to the end of the array that it is a slice of."""
    whole, start = surroundings(holder, view)
    return len(whole) - start


def _foreign_view(holder: Any, writable: bool, refusal: type[Exception], cause: Exception) -> tuple[memoryview, str]:
    """For arrays without the buffer protocol: tensors, and NumPy's own dates and times."""
    import numpy as np

    if isinstance(holder, np.ndarray):
        array = np.asarray(holder)
        readonly = not array.flags.writeable
    elif hasattr(holder, "__dlpack__"):
        try:
            array = np.from_dlpack(holder)
        except RuntimeError as reason:
            raise BufferError(f"cannot use this {type(holder).__name__} from the CPU: {reason}") from reason
        readonly = not array.flags.writeable and (not writable or _states_access(holder))
    elif hasattr(holder, "__cuda_array_interface__"):
        array = np.asarray(_Described(dict(holder.__cuda_array_interface__), holder))
        # Pinned and managed memory can be used from the CPU.
        if array.flags.forc and not is_accessible(array.ctypes.data, array.nbytes, False):
            raise BufferError("the buffer is in GPU memory: copy it to the host first")
        readonly = not array.flags.writeable or not is_accessible(array.ctypes.data, array.nbytes, True)
    elif isinstance(cause, ValueError):
        raise ValueError(f"this {type(holder).__name__} has no memory to use: {cause}") from None
    else:
        raise TypeError(f"expected a buffer, such as a NumPy array or a bytearray, not {type(holder).__name__}")
    _refuse_objects(array, "", refusal)
    if not array.flags.forc:
        raise BufferError(f"the {type(holder).__name__} is not contiguous")
    return view_at(array.ctypes.data, array.nbytes, readonly, array), array.dtype.str.lstrip("|").partition("[")[0]


def _states_access(tensor: Any) -> bool:
    """Before version 1, DLPack could not say that memory is writable, and NumPy then assumes that it is not."""
    try:
        return "versioned" in repr(tensor.__dlpack__(max_version=(1, 0)))
    except TypeError:
        return False
