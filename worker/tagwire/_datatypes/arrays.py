"""The layouts of a part of a many-dimensional array: a box in it, or one process's share of it."""

from math import prod

from tagwire import _constants as c
from tagwire._datatypes.layouts import Layout
from tagwire._errors import error


def subarray(item: Layout, sizes: list[int], subsizes: list[int], starts: list[int], order: int) -> Layout:
    for axis in _fastest_first(len(sizes), order):
        size, subsize, start = sizes[axis], subsizes[axis], starts[axis]
        if subsize < 0 or start < 0 or start + subsize > size:
            raise error(c.ERR_ARG, f"{subsize} items from {start} on do not fit a dimension of {size}")
        item = Layout().add(start, subsize, None, item, item.extent).resize(0, size * item.extent)
    return item


def darray(
    item: Layout,
    size: int,
    rank: int,
    gsizes: list[int],
    distribs: list[int],
    dargs: list[int],
    psizes: list[int],
    order: int,
) -> Layout:
    if min(psizes, default=1) < 1 or prod(psizes) != size or not 0 <= rank < size:
        raise error(c.ERR_ARG, f"rank {rank} of {size} has no place in a process grid of {psizes}")
    for axis in _fastest_first(len(gsizes), order):
        length, processes, place = gsizes[axis], psizes[axis], rank // prod(psizes[axis + 1 :]) % psizes[axis]
        width = _block_width(length, distribs[axis], dargs[axis], processes)
        first, period = place * width, processes * width
        whole = len(range(first, length - width + 1, period))
        last = first + whole * period
        share = Layout().add(first, whole, period * item.extent, Layout().add(0, width, None, item), item.extent)
        item = share.add(last, max(length - last, 0), None, item, item.extent).resize(0, length * item.extent)
    return item


def _block_width(length: int, distribution: int, argument: int, processes: int) -> int:
    """Every distribution deals out blocks in turn; they differ in how wide a block is."""
    default = argument == c.DISTRIBUTE_DFLT_DARG
    if length < 1:
        raise error(c.ERR_ARG, f"a dimension cannot have {length} items")
    if distribution == c.DISTRIBUTE_NONE and processes == 1:
        return length
    if distribution == c.DISTRIBUTE_CYCLIC and (default or argument > 0):
        return 1 if default else argument
    if distribution == c.DISTRIBUTE_BLOCK and (default or argument * processes >= length):
        return -(-length // processes) if default else argument
    raise error(
        c.ERR_ARG, f"distribution {distribution} with argument {argument} cannot deal {length} items to {processes}"
    )


def _fastest_first(dimensions: int, order: int) -> list[int]:
    if order not in (c.ORDER_C, c.ORDER_FORTRAN):
        raise error(c.ERR_ARG, f"order must be ORDER_C or ORDER_FORTRAN, not {order}")
    is_reversed = order == c.ORDER_C
    return [dimensions - 1 - axis if is_reversed else axis for axis in range(dimensions)]
