"""Where a datatype's values lie in memory: MPI's type map, kept as a tree so that large ones stay small."""

from collections.abc import Iterable
from typing import NamedTuple

from tagwire.mpi import _constants as c
from tagwire.mpi._errors import error

_LIMIT = 1 << 63
"""Sizes and offsets are signed 64-bit integers, as in C."""


class Basic(NamedTuple):
    """One value. `kind` is NumPy's letter for it; "b" is any logical, and "S" and "U" are characters."""

    kind: str
    size: int
    external_size: int
    """Its size in external32."""

    @property
    def part_size(self) -> int:
        return self.size // 2 if self.kind == "c" else self.size

    def is_like(self, other: "Basic") -> bool:
        """Whether the two are the same in this machine's memory, as LONG and INT64_T are."""
        return self.kind == other.kind and self.size == other.size


class Block(NamedTuple):
    """`repeats` copies of `child`, `stride` bytes apart, starting at `offset`."""

    offset: int
    repeats: int
    stride: int
    child: "Layout"


class Layout:
    """One item of a datatype. Its places never change once built.

    A type may be nested to any depth, and hold more values than memory could list. So its summaries are made from its
    parts' when it is built, and nothing recurses over it or lists its values.
    """

    basic: Basic | None = None
    blocks: tuple[Block, ...] = ()
    size = lb = extent = true_lb = true_ub = 0
    elements = external_size = 0
    values: frozenset[Basic] = frozenset()
    """The different values in it."""
    alternation: tuple[Basic, Basic] | None = None
    """Its first and last value, if no value is like the one before it."""
    alignment = 1
    resized = False
    """Whether the bounds were set, here or in a part, and so do not follow from the data."""
    dense = True
    """Whether the data is one run of bytes, in order."""
    table_of_pieces: bytes | None = None
    """Made by `packing` on first use."""

    def tiles(self, count: int) -> bool:
        """Whether the data of `count` items is one run of bytes, which needs no packing."""
        return self.dense and (count == 1 or self.extent == self.size)

    def span(self, count: int) -> tuple[int, int]:
        """The offsets of the first byte of `count` items, and of the byte after their last."""
        reach = (count - 1) * self.extent
        return (self.true_lb, self.true_ub + reach) if reach >= 0 else (self.true_lb + reach, self.true_ub)

    def elements_in(self, nbytes: int) -> int | None:
        """How many values `nbytes` of packed data hold, or None if they end inside one."""
        whole_bytes, elements = self._prefix(nbytes, "size")
        return elements if whole_bytes == nbytes or not self.size else None

    def bytes_of(self, elements: int) -> int:
        return self._prefix(elements, "elements")[0]

    def _prefix(self, amount: int, unit: str) -> tuple[int, int]:
        """The bytes and the number of the whole values at the start of packed items that measure up to `amount`."""
        nbytes = elements = 0
        blocks = iter([row(self, abs(amount))] if self.size else ())
        while amount and (block := next(blocks, None)):
            child = block.child
            whole = min(amount // getattr(child, unit), block.repeats)
            amount -= whole * getattr(child, unit)
            nbytes, elements = nbytes + whole * child.size, elements + whole * child.elements
            if whole < block.repeats:
                blocks = iter(child.blocks)
        return nbytes, elements


def single(kind: str, size: int, external_size: int) -> Layout:
    layout = Layout()
    value = layout.basic = Basic(kind, size, external_size)
    layout.size = layout.extent = layout.true_ub = size
    layout.elements, layout.external_size = 1, external_size
    layout.values, layout.alternation = frozenset([value]), (value, value)
    layout.alignment = value.part_size
    return layout


def combine(blocks: Iterable[Block]) -> Layout:
    layout = Layout()
    present = [block for block in blocks if block.repeats and (block.child.size or block.child.resized)]
    layout.blocks = tuple(block for block in present if block.child.size)
    layout.resized = any(block.child.resized for block in present)
    if layout.blocks:
        _measure_data(layout)
        _count_values(layout)
    if present:
        bounding = [block for block in present if block.child.resized == layout.resized]
        layout.lb = min(_first(block) + block.child.lb for block in bounding)
        layout.extent = max(_last(block) + block.child.lb + block.child.extent for block in bounding) - layout.lb
        if not layout.resized:
            layout.extent += -layout.extent % layout.alignment
    return _checked(layout)


def _measure_data(layout: Layout) -> None:
    blocks = layout.blocks
    layout.true_lb = min(_first(block) + block.child.true_lb for block in blocks)
    layout.true_ub = max(_last(block) + block.child.true_ub for block in blocks)
    for offset, repeats, stride, child in blocks:
        follows = offset + child.true_lb == layout.true_lb + layout.size
        layout.dense = layout.dense and follows and child.dense and (repeats == 1 or stride == child.size)
        layout.size += repeats * child.size


def _count_values(layout: Layout) -> None:
    blocks = layout.blocks
    for child in {block.child for block in blocks}:
        layout.values |= child.values
        layout.alignment = max(layout.alignment, child.alignment)
    if len(layout.values) == 1:
        (value,) = layout.values
        layout.elements = layout.size // value.size
        layout.external_size = layout.elements * value.external_size
    else:
        layout.elements = sum(block.repeats * block.child.elements for block in blocks)
        layout.external_size = sum(block.repeats * block.child.external_size for block in blocks)
    layout.alternation = _alternation(blocks)


def _alternation(blocks: tuple[Block, ...]) -> tuple[Basic, Basic] | None:
    ends: tuple[Basic, Basic] | None = None
    for _, repeats, _, child in blocks:
        if child.alternation is None:
            return None
        first, last = child.alternation
        if (repeats > 1 and last.is_like(first)) or (ends and ends[1].is_like(first)):
            return None
        ends = ends[0] if ends else first, last
    return ends


def _checked(layout: Layout) -> Layout:
    true_extent, ub = layout.true_ub - layout.true_lb, layout.lb + layout.extent
    numbers = layout.size, layout.lb, ub, layout.extent, layout.true_lb, layout.true_ub, true_extent
    if min(numbers) < -_LIMIT or max(numbers) >= _LIMIT:
        raise error(c.ERR_ARG, "the datatype's size or bounds do not fit 64 bits: check its counts and displacements")
    return layout


def _first(block: Block) -> int:
    return block.offset + min((block.repeats - 1) * block.stride, 0)


def _last(block: Block) -> int:
    return block.offset + max((block.repeats - 1) * block.stride, 0)


def row(child: Layout, count: int, offset: int = 0) -> Block:
    """`count` items side by side."""
    return Block(offset, count, child.extent, child)


def resize(child: Layout, lb: int, extent: int) -> Layout:
    layout = combine([row(child, 1)])
    layout.lb, layout.extent, layout.resized = lb, extent, True
    return _checked(layout)
