"""Copies between a layout's places in memory and packed bytes, in a few NumPy calls whatever the count."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tagwire.mpi._data.layout import Layout

# Beyond this many pieces, of at most this mean size, one indexed copy beats a strided copy for each.
_MANY_PIECES = 16
_SMALL_PIECE = 512


class Piece(NamedTuple):
    """Runs of `nbytes` on a grid. Each axis is (repeats, stride in memory, stride in the packed bytes)."""

    offset: int
    packed_offset: int
    nbytes: int
    axes: tuple[tuple[int, int, int], ...] = ()


class Index(NamedTuple):
    """The offset, from the item's first byte, of each `unit` bytes of the packed form."""

    unit: int
    offsets: NDArray[np.intp]


Grid = tuple[tuple[int, ...], "np.dtype[Any]", int, tuple[int, ...]]
"""The shape, type, offset and strides of an array."""

_WORDS = {nbytes: np.dtype(f"u{nbytes}") for nbytes in (1, 2, 4, 8)}

_routes: WeakKeyDictionary[Layout, list[Piece] | Index] = WeakKeyDictionary()


def copy(layout: Layout, count: int, memory: memoryview, packed: memoryview, *, unpack: bool) -> None:
    """`memory` is exactly `layout.span(count)`, and `packed` holds `count` whole items."""
    known_count, moves, index = layout.last_moves or (0, (), None)
    if known_count != count:
        _, moves, index = layout.last_moves = count, *_moves(layout, count)
    for (shape, word, offset, strides), (packed_shape, _, packed_offset, packed_strides) in moves:
        spread: Any = np.ndarray(shape, word, memory, offset, strides)
        tight: Any = np.ndarray(packed_shape, word, packed, packed_offset, packed_strides)
        if unpack:
            spread[index] = tight
        else:
            tight[...] = spread[index]


def _moves(layout: Layout, count: int) -> tuple[list[tuple[Grid, Grid]], Any]:
    """Each grid in memory with its grid in the packed bytes, and the index that selects from the former."""
    route = _routes.get(layout)
    if route is None:
        route = _routes[layout] = _route(layout)
    origin = -layout.span(count)[0]
    if isinstance(route, Index):
        starts = layout.true_ub - layout.true_lb - route.unit + 1
        spread = _grid(origin + layout.true_lb, route.unit, (count, starts), (layout.extent, 1))
        tight = _grid(0, route.unit, (count, len(route.offsets)), (layout.size, route.unit))
        return [(spread, tight)], (slice(None), route.offsets)
    moves = []
    for piece in route:
        shape, strides, packed_strides = zip((count, layout.extent, layout.size), *piece.axes, strict=True)
        spread = _grid(origin + piece.offset, piece.nbytes, shape, strides)
        moves.append((spread, _grid(piece.packed_offset, piece.nbytes, shape, packed_strides)))
    return moves, ...


def _grid(offset: int, nbytes: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Grid:
    if nbytes in _WORDS:
        return shape, _WORDS[nbytes], offset, strides
    return (*shape, nbytes), _WORDS[1], offset, (*strides, 1)


def _route(layout: Layout) -> list[Piece] | Index:
    pieces = _pieces(layout)
    if len(pieces) <= _MANY_PIECES or layout.size > _SMALL_PIECE * len(pieces):
        return pieces
    unit = next(unit for unit in (8, 4, 2, 1) if all(piece.nbytes % unit == 0 for piece in pieces))
    offsets = np.empty(layout.size // unit, np.intp)
    for piece in pieces:
        within = np.arange(0, piece.nbytes, unit)
        places, packed_places = within + piece.offset, within + piece.packed_offset
        for repeats, stride, packed_stride in piece.axes:
            places = np.add.outer(np.arange(repeats) * stride, places)
            packed_places = np.add.outer(np.arange(repeats) * packed_stride, packed_places)
        offsets[packed_places // unit] = places - layout.true_lb
    return Index(unit, offsets)


def _pieces(layout: Layout) -> list[Piece]:
    if layout.dense:
        return [Piece(layout.true_lb, 0, layout.size)]
    pieces = []
    position = 0
    for offset, repeats, stride, child in layout.blocks:
        if child.dense and stride == child.size:
            pieces.append(Piece(offset + child.true_lb, position, repeats * child.size))
        else:
            axis = ((repeats, stride, child.size),) if repeats > 1 else ()
            pieces += [
                Piece(offset + inner.offset, position + inner.packed_offset, inner.nbytes, axis + inner.axes)
                for inner in _pieces(child)
            ]
        position += repeats * child.size
    return pieces


def swap_byte_order(layout: Layout, packed: memoryview) -> None:
    """Reverses the bytes of each value of packed items, in place."""
    items = np.frombuffer(packed, np.uint8).reshape(-1, layout.size)
    position = 0
    for value, count in layout.signature:
        run = items[:, position : position + count * value.size]
        run[...] = run.reshape(len(items), -1, value.part_size)[..., ::-1].reshape(run.shape)
        position += count * value.size
