"""Buffer specifications: a buffer alone, or a list of it with counts, displacements and datatypes."""

from itertools import accumulate
from operator import add, index
from typing import Any, NamedTuple

from tagwire.mpi._arguments import exactly, integers, is_integer, one_or_each
from tagwire.mpi._data.datatype import BY_CODE, Datatype, type_for
from tagwire.mpi._data.memory import EMPTY, BottomType, InPlaceType, room_after, view_of
from tagwire.mpi._data.regions import Region, locate

BufSpec = Any

_SEQUENCES = (list, tuple)
_NO_MEMORY = (type(None), BottomType, InPlaceType)
_NO_BUFFERS = _SEQUENCES + _NO_MEMORY
_UNMAPPED = KeyError
"""What mpi4py raises when it cannot infer a datatype, as for an array of objects."""
_new = tuple.__new__  # a third of the time that a NamedTuple's own constructor takes


class Items(NamedTuple):
    region: Region
    length: int
    """The number of items in each block."""
    datatype: Datatype


def is_in_place(spec: BufSpec) -> bool:
    if isinstance(spec, _SEQUENCES) and spec:
        return type(spec[0]) is InPlaceType
    return spec is None or type(spec) is InPlaceType


def region_of(spec: BufSpec, writable: bool, at_most: bool = False) -> Region:
    """For calls that need no datatype. With `at_most`, the count may overstate the room, as a receive's may."""
    if isinstance(spec, _NO_BUFFERS):
        return items_of(spec, writable, 1, at_most).region
    view, code = view_of(spec, writable, _UNMAPPED)
    if code not in BY_CODE:
        type_for(code)
    return view


def items_of(spec: BufSpec, writable: bool, blocks: int = 1, at_most: bool = False) -> Items:
    """`[buffer, count, displacement, datatype]`, in which the count is that of each of `blocks` blocks."""
    if isinstance(spec, _NO_BUFFERS):
        holder, count, displacement, typespec = _fields(spec)
        view, datatype = _open(holder, typespec, writable)
    else:
        holder, count, displacement = spec, None, None
        view, code = view_of(spec, writable, _UNMAPPED)
        datatype = BY_CODE[code] if code in BY_CODE else type_for(code)
    if view is not None and displacement is None and (tile := datatype._tile_ * blocks):
        if count is None and not len(view) % tile:
            return _new(Items, (view, len(view) // tile, datatype))
        if type(count) is int and 0 <= count * tile <= len(view):
            return _new(Items, (view[: count * tile], count, datatype))
    if type(count) is int and count > 0 and displacement is None and view is not None and not datatype._tile_:
        region = locate(holder, view, 0, count * blocks, datatype._committed_(), writable)
        return _new(Items, (region, count, datatype))
    if isinstance(count, _SEQUENCES):
        count, displacement = exactly(2, count)
    start = 0 if displacement is None else index(displacement)
    if start < 0:
        raise ValueError(f"message: negative displacement {start}")
    if start and start * datatype.extent > len(view or EMPTY):
        raise ValueError(f"message: displacement {start} is beyond the end of the buffer")
    if count is None:
        available = _capacity(view, datatype) - start
        count, rest = divmod(available, blocks)
        if rest:
            raise ValueError(f"message: cannot infer count, {available} items do not make {blocks} equal blocks")
    elif (count := index(count)) < 0:
        raise ValueError(f"message: negative count {count}")
    if count and holder is None:
        raise ValueError(f"message: buffer is None but count is {count}")
    layout = datatype._committed_()
    if at_most and view is not None and datatype._tile_:
        count = min(count, room_after(holder, view) // datatype._tile_ - start)
    return Items(locate(holder, view, start * layout.extent, count * blocks, layout, writable), count, datatype)


def blocks_of(spec: BufSpec, writable: bool, blocks: int) -> list[Region]:
    """`[buffer, counts, displacements, datatype]`, with displacements counted in items."""
    holder, counts, displacements, typespec = _fields(spec)
    view, datatype = _open(holder, typespec, writable)
    if counts is None:
        each, extra = divmod(_capacity(view, datatype), blocks or 1)
        counts = [each + (block < extra) for block in range(blocks)]
    counts = one_or_each(counts, blocks)
    if displacements is None:
        displacements = [0, *accumulate(counts)][:blocks]
    elif is_integer(displacements):
        displacements = [block * index(displacements) for block in range(blocks)]
    layout, starts = datatype._committed_(), integers(displacements, blocks)
    if holder is None and any(counts):
        raise ValueError(f"message: buffer is None but counts are {counts}")
    if view is not None and (tile := datatype._tile_) and min(starts + counts, default=0) >= 0:
        ends = list(map(add, starts, counts))
        if max(ends, default=0) * tile <= len(view):
            return [view[start * tile : end * tile] for start, end in zip(starts, ends, strict=True)]
    places = zip(starts, counts, strict=True)
    return [locate(holder, view, start * layout.extent, count, layout, writable) for start, count in places]


def typed_blocks_of(spec: BufSpec, writable: bool, blocks: int) -> list[Region]:
    """`[buffer, counts, displacements, datatypes]`, with displacements counted in bytes."""
    if not isinstance(spec, _SEQUENCES):
        raise TypeError("message: expecting a list or tuple, such as [buffer, counts, displacements, datatypes]")
    if not 2 <= len(spec) <= 4:
        raise ValueError(f"message: expecting 2 to 4 items, got {len(spec)}")
    holder, *middle, datatypes = spec
    counts, displacements = middle[0] if len(middle) == 1 else middle or (None, None)
    view, _ = _open(holder, "B", writable)
    places = zip(
        one_or_each(0 if displacements is None else displacements, blocks),
        one_or_each(1 if counts is None else counts, blocks),
        [Datatype._expect_(datatype) for datatype in exactly(blocks, datatypes)],
        strict=True,
    )
    return [
        locate(holder, view, offset, count, datatype._committed_(), writable) if count else EMPTY
        for offset, count, datatype in places
    ]


def _fields(spec: BufSpec) -> tuple[Any, Any, Any, Any]:
    """The buffer, count, displacement and type, with None for those left out."""
    if spec is None:
        raise TypeError("expected a buffer, not None; a message without data is [None, MPI.BYTE]")
    if not isinstance(spec, _SEQUENCES):
        return spec, None, None, None
    if len(spec) == 2:
        holder, amount = spec
        if isinstance(amount, (Datatype, str)):
            return holder, None, None, amount
        typespec = None
    elif len(spec) == 3:
        holder, amount, typespec = spec
    elif len(spec) == 4:
        return spec[0], spec[1], spec[2], spec[3]
    else:
        raise ValueError(f"message: expecting 2 to 4 items, got {len(spec)}")
    count, displacement = amount if isinstance(amount, tuple) and len(amount) == 2 else (amount, None)
    return holder, count, displacement, typespec


def _open(holder: Any, typespec: Any, writable: bool) -> tuple[memoryview | None, Datatype]:
    if isinstance(holder, _NO_MEMORY):
        view, code = None, "B"
    else:
        view, code = view_of(holder, writable, _UNMAPPED if typespec is None else TypeError)
    return view, typespec if isinstance(typespec, Datatype) else type_for(code if typespec is None else typespec)


def _capacity(view: memoryview | None, datatype: Datatype) -> int:
    if not view:
        return 0
    if not datatype:
        raise ValueError("message: cannot infer count, datatype is null")
    extent: int = datatype.extent
    if extent <= 0 or len(view) % extent:
        raise ValueError(
            f"message: cannot infer count, buffer length {len(view)} is not a multiple of datatype extent {extent}"
        )
    return len(view) // extent
