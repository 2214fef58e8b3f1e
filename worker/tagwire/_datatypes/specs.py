"""The buffer resolver. A specification is a buffer, a list of it with counts and datatypes, or C's Pointer."""

import sys
from operator import index
from typing import Any

from tagwire import _constants as c
from tagwire._datatypes import arguments, markers, regions
from tagwire._datatypes.layouts import TypeState
from tagwire._datatypes.pointers import Pointer
from tagwire._datatypes.regions import Region
from tagwire._errors import error
from tagwire._native import handles

BufSpec = Any

BY_CODE: dict[str, Any] = {}
"""The datatypes for NumPy's and `struct`'s type codes. The front that defines them fills this."""

_by_code = BY_CODE
_by_letter: list[TypeState | None] = [None] * 256
_InPlaceType, _Marker = markers.InPlaceType, markers.Marker
_NATIVE, _FOREIGN = ("@=<", (">", "!")) if sys.byteorder == "little" else ("@=>!", ("<",))


def is_in_place(spec: BufSpec) -> bool:
    if _is_sequence(spec) and spec:
        return type(spec[0]) is _InPlaceType
    return spec is None or type(spec) is _InPlaceType


def resolve(spec: BufSpec, writable: bool, blocks: int = 1, at_most: bool = False) -> Region:
    """`[buffer, count, displacement, datatype]`, in which the count is that of each of `blocks` blocks.

    With `at_most`, the count may overstate the room, as a receive's may.
    """
    if spec is None or _is_sequence(spec):
        return _resolve_fields(spec, writable, blocks, at_most)
    if type(spec) is Pointer:
        return _pointer(spec).items(writable, blocks)
    memory = _memory(spec, writable, False)
    datatype = _inferred_datatype(memory)
    return memory.select(spec, 0, 0, _inferred_count(memory, datatype, 0, blocks), datatype, writable)


def _resolve_fields(spec: BufSpec, writable: bool, blocks: int, at_most: bool) -> Region:
    holder, amount, displacement, typespec = _fields(spec)
    if _is_sequence(amount):
        amount, displacement = arguments.exactly(2, amount)
    memory = _memory(holder, writable, typespec is not None)
    datatype = _datatype(typespec, memory)
    start = 0 if displacement is None else _count(displacement)
    if start < 0:
        raise ValueError(f"message: negative displacement {displacement}")
    if start and datatype is None:
        raise ValueError("message: cannot handle displacement, datatype is null")
    if start and datatype.layout.extent > 0 and start > memory.nbytes // datatype.layout.extent:
        raise ValueError(f"message: displacement {displacement} is beyond the end of the buffer")
    if amount is None:
        count = _inferred_count(memory, datatype, start, blocks)
    else:
        count = _count(amount)
        if count < 0:
            raise ValueError(f"message: negative count {amount}")
        if count and holder is None:
            raise ValueError(f"message: buffer is None but count is {amount}")
        count = count if blocks == 1 else _count(index(amount) * blocks)
    if datatype is None:
        raise error(c.ERR_TYPE, "this Datatype is null, or has been freed")
    may_overstate = at_most and amount is not None and datatype.tile != 0 and not memory.is_absolute
    if may_overstate and count > memory.nbytes // datatype.tile - start:
        count = min(count, memory.room_after(holder) // datatype.tile - start)
    return memory.select(holder, start, datatype.layout.extent, count, datatype, writable)


def resolve_blocks(spec: BufSpec, writable: bool, blocks: int) -> list[Region]:
    """`[buffer, counts, displacements, datatype]`, with displacements counted in items."""
    if type(spec) is Pointer:
        return _pointer(spec).blocks(writable, blocks)
    holder, counts, displacements, typespec = _fields(spec)
    memory = _memory(holder, writable, typespec is not None)
    datatype = _datatype(typespec, memory)
    if counts is None:
        each, extra = divmod(_inferred_count(memory, datatype, 0, 1), blocks or 1)
        counts = [each + (block < extra) for block in range(blocks)]
    counts = arguments.one_or_each(counts, blocks)
    if displacements is not None and arguments.is_integer(displacements):
        displacements = [block * index(displacements) for block in range(blocks)]
    elif displacements is not None:
        displacements = arguments.integers(displacements, blocks)
    if holder is None and any(counts):
        raise ValueError(f"message: buffer is None but counts are {counts}")
    if datatype is None:
        raise error(c.ERR_TYPE, "this Datatype is null, or has been freed")
    found, start, count = [], 0, 0
    for block in range(blocks):
        start = start + count if displacements is None else _count(displacements[block])
        count = _count(counts[block])
        found.append(memory.share().select(holder, start, datatype.layout.extent, count, datatype, writable))
    return found


def resolve_typed_blocks(spec: BufSpec, writable: bool, blocks: int) -> list[Region]:
    """`[buffer, counts, displacements, datatypes]`, with displacements counted in bytes."""
    if type(spec) is Pointer:
        return _pointer(spec).blocks(writable, blocks)
    if not _is_sequence(spec):
        raise TypeError("message: expecting a list or tuple, such as [buffer, counts, displacements, datatypes]")
    if not 2 <= len(spec) <= 4:
        raise ValueError(f"message: expecting 2 to 4 items, got {len(spec)}")
    holder, datatypes = spec[0], spec[-1]
    counts, displacements = (spec[1], spec[2]) if len(spec) == 4 else spec[1] if len(spec) == 3 else (None, None)
    memory, found = _memory(holder, writable, True), []
    starts = arguments.one_or_each(0 if displacements is None else displacements, blocks)
    counts = arguments.one_or_each(1 if counts is None else counts, blocks)
    for block, handle in enumerate(arguments.exactly(blocks, datatypes)):
        count = _count(counts[block])
        is_unused = not count and (handles.state_of(handle) is None or isinstance(handles.state_of(handle), TypeState))
        datatype = state_of_datatype(_by_code["B"] if is_unused else handle)
        found.append(memory.share().select(holder, _count(starts[block]), 1, count, datatype, writable))
    return found


def _fields(spec: BufSpec) -> tuple[Any, Any, Any, Any]:
    """The buffer, count, displacement and type, with None for those left out."""
    if spec is None:
        raise TypeError("expected a buffer, not None; a message without data is [None, MPI.BYTE]")
    if not _is_sequence(spec):
        return spec, None, None, None
    if len(spec) == 2:
        holder, amount = spec
        if isinstance(amount, str) or handles.state_of(amount) is not NotImplemented:
            return holder, None, None, amount
        typespec = None
    elif len(spec) == 3:
        holder, amount, typespec = spec
    elif len(spec) == 4:
        return spec[0], spec[1], spec[2], spec[3]
    else:
        raise ValueError(f"message: expecting 2 to 4 items, got {len(spec)}")
    if isinstance(amount, tuple) and len(amount) == 2:
        return holder, amount[0], amount[1], typespec
    return holder, amount, None, typespec


def _memory(holder: Any, writable: bool, has_type: bool) -> Region:
    if holder is None or (isinstance(holder, int) and isinstance(holder, _Marker)):
        return regions.all_memory()
    # KeyError is what mpi4py raises when it cannot infer a datatype, as for an array of objects.
    return regions.memory_of(holder, writable, TypeError if has_type else KeyError)


def _datatype(typespec: Any, memory: Region) -> TypeState:
    """None for a null handle, which mpi4py refuses in different ways, depending on what else is given."""
    if typespec is None:
        return _inferred_datatype(memory)
    state = handles.state_of(typespec)
    return state if state is None or isinstance(state, TypeState) else _datatype_by_code(typespec)  # type: ignore[return-value]


def _inferred_datatype(memory: Region) -> TypeState:
    datatype = _by_letter[memory.letter()]
    if datatype is None:
        datatype = _datatype_by_code(memory.type_code())
        if memory.letter() and datatype.predefined:
            _by_letter[memory.letter()] = datatype
    return datatype


def _datatype_by_code(code: Any) -> TypeState:
    handle = _by_code.get(code)
    if handle is None and isinstance(code, str):
        if code.startswith(_FOREIGN):
            raise BufferError(f"the format {code!r} has non-native byte order")
        handle = _by_code.get(code.lstrip(_NATIVE))
    if handle is None:
        raise KeyError(f"cannot map {code!r} to MPI datatype: give one, as in [buffer, MPI.BYTE]")
    return state_of_datatype(handle)


def datatype_of(typespec: Any) -> TypeState:
    """For a datatype or a type code."""
    is_code = handles.state_of(typespec) is NotImplemented
    return _datatype_by_code(typespec) if is_code else state_of_datatype(typespec)


def state_of_datatype(datatype: object) -> TypeState:
    state = handles.state_of(datatype)
    if isinstance(state, TypeState):
        return state
    if state is None:
        raise error(c.ERR_TYPE, "this Datatype is null, or has been freed")
    raise TypeError(f"expected an MPI.Datatype, not {type(datatype).__name__}")


def _inferred_count(memory: Region, datatype: TypeState | None, start: int, blocks: int) -> int:
    """The items from `start` on, which must fill the memory and make equal blocks."""
    if not memory.nbytes:
        return -start
    extent = 0 if datatype is None else datatype.layout.extent
    if extent <= 0 or memory.nbytes % extent or (blocks > 1 and (memory.nbytes // extent - start) % blocks):
        raise _no_count(memory, datatype, start, blocks)
    return memory.nbytes // extent - start


def _no_count(memory: Region, datatype: TypeState | None, start: int, blocks: int) -> ValueError:
    if datatype is None:
        reason = "datatype is null"
    elif datatype.layout.extent <= 0 or memory.nbytes % datatype.layout.extent:
        reason = f"buffer length {memory.nbytes} is not a multiple of datatype extent {datatype.layout.extent}"
    else:
        reason = f"{memory.nbytes // datatype.layout.extent - start} items do not make {blocks} equal blocks"
    return ValueError(f"message: cannot infer count, {reason}")


def _pointer(spec: Any) -> Pointer:
    return spec  # type: ignore[no-any-return]


def _count(value: Any) -> int:
    return handles.saturated(value if type(value) is int else index(value))


def _is_sequence(value: object) -> bool:
    return isinstance(value, (list, tuple))
