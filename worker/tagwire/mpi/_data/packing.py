"""Copies between a layout's places in memory and packed bytes."""

from array import array

from tagwire.mpi._data.layout import Layout
from tagwire.mpi._data.strides import copy_pieces


def copy(layout: Layout, count: int, memory: memoryview, packed: memoryview, unpack: bool) -> None:
    """`memory` is exactly `layout.span(count)`, and `packed` holds `count` whole items."""
    table = layout.table_of_pieces or table_of_pieces(layout)
    copy_pieces(table, count, layout.extent, -layout.span(count)[0], memory, packed, unpack)


def table_of_pieces(layout: Layout) -> bytes:
    """An item as pieces, which are runs of bytes on a grid, in the form that `strides.pxd` declares."""
    if layout.table_of_pieces is None:
        layout.table_of_pieces = _pieces(layout).tobytes()
    return layout.table_of_pieces


def _pieces(layout: Layout) -> "array[int]":
    if layout.dense:
        return array("q", (layout.true_lb, 0, layout.size, 0))
    table = array("q")
    no_axes: tuple[int, ...] = ()
    unfinished = [(iter(layout.blocks), 0, 0, no_axes)]
    while unfinished:
        blocks, origin, position, axes = unfinished.pop()
        for offset, repeats, stride, child in blocks:
            start, position = position, position + repeats * child.size
            is_one_run = child.dense and stride == child.size
            grid = axes if is_one_run or repeats == 1 else (*axes, repeats, stride, child.size)
            if not child.dense:
                unfinished += (blocks, origin, position, axes), (iter(child.blocks), origin + offset, start, grid)
                break
            nbytes = position - start if is_one_run else child.size
            table.extend((origin + offset + child.true_lb, start, nbytes, len(grid) // 3, *grid))
    return table
