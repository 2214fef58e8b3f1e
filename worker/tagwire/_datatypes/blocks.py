"""The layouts that are lists of blocks. Strides are in bytes."""

from typing import Any

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._datatypes.layouts import Layout
from tagwire._errors import error


def contiguous(item: Layout, count: int) -> Layout:
    return Layout().add(0, count, None, item).close()


def vector(item: Layout, count: int, blocklength: int, stride: int) -> Layout:
    return Layout().add(0, count, stride, contiguous(item, blocklength)).close()


def indexed(item: Layout, lengths: Any, places: list[int], unit: int) -> Layout:
    """`lengths` is a list, or one for all blocks. A place counts units of so many bytes."""
    layout, each = Layout(), arguments.exactly(len(places), lengths) if type(lengths) is list else None
    for block in range(len(places)):
        layout.add(places[block], lengths if each is None else checked_length(each[block]), None, item, unit)
    return layout.close()


def struct_of(items: list[Layout], lengths: list[int], places: list[int]) -> Layout:
    layout = Layout()
    for block in range(len(items)):
        layout.add(places[block], checked_length(lengths[block]), None, items[block])
    return layout.close()


def resized(item: Layout, lb: int, extent: int) -> Layout:
    return Layout().add(0, 1, None, item).resize(lb, extent)


def checked_length(blocklength: int) -> int:
    length = arguments.integer(blocklength)
    if arguments.small(length) < 0:
        raise error(c.ERR_ARG, f"the block length {blocklength} is negative")
    return length
