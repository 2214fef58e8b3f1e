"""Copies between a layout's places in memory and packed bytes."""

from array import array
from itertools import chain
from typing import NamedTuple

from tagwire.mpi._data.layout import Layout
from tagwire.mpi._data.strides import copy_pieces


class Piece(NamedTuple):
    """Runs of `nbytes` on a grid. Each axis is (repeats, stride in memory, stride in the packed bytes)."""

    offset: int
    packed_offset: int
    nbytes: int
    axes: tuple[tuple[int, int, int], ...] = ()


def copy(layout: Layout, count: int, memory: memoryview, packed: memoryview, unpack: bool) -> None:
    """`memory` is exactly `layout.span(count)`, and `packed` holds `count` whole items."""
    table = layout.table_of_pieces
    if table is None:
        rows = ((*piece[:3], len(piece.axes), *chain(*piece.axes)) for piece in _pieces(layout))
        table = layout.table_of_pieces = array("q", chain.from_iterable(rows)).tobytes()
    copy_pieces(table, count, layout.extent, -layout.span(count)[0], memory, packed, unpack)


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
    import numpy as np

    items = np.frombuffer(packed, np.uint8).reshape(-1, layout.size)
    position = 0
    for value, count in layout.signature:
        run = items[:, position : position + count * value.size]
        run[...] = run.reshape(len(items), -1, value.part_size)[..., ::-1].reshape(run.shape)
        position += count * value.size
