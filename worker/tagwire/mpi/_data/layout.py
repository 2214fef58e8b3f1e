"""Where a datatype's values lie in memory: MPI's type map, kept as a tree so that large ones stay small."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple


class Basic(NamedTuple):
    """One value. `kind` is NumPy's letter for it; "b" is any logical, and "S" and "U" are characters."""

    kind: str
    size: int

    @property
    def part_size(self) -> int:
        return self.size // 2 if self.kind == "c" else self.size


class Block(NamedTuple):
    """`repeats` copies of `child`, `stride` bytes apart, starting at `offset`."""

    offset: int
    repeats: int
    stride: int
    child: "Layout"


class Layout:
    """One item of a datatype. Its places never change once built."""

    basic: Basic | None = None
    blocks: tuple[Block, ...] = ()
    size = lb = extent = true_lb = true_ub = 0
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

    @cached_property
    def signature(self) -> list[tuple[Basic, int]]:
        """The values in order, as runs of one kind."""
        if self.basic:
            return [(self.basic, 1)]
        runs: list[tuple[Basic, int]] = []
        for block in self.blocks:
            inner = block.child.signature
            repeated = [(inner[0][0], inner[0][1] * block.repeats)] if len(inner) == 1 else inner * block.repeats
            for value, count in repeated:
                runs.append((value, count + runs.pop()[1] if runs and runs[-1][0] == value else count))
        return runs

    def elements_in(self, nbytes: int) -> int | None:
        """How many values `nbytes` of packed data hold, or None if they end inside one."""
        if not self.size:
            return 0
        items, rest = divmod(nbytes, self.size)
        elements = items * sum(count for _, count in self.signature)
        for value, count in self.signature:
            if rest < count * value.size:
                return None if rest % value.size else elements + rest // value.size
            elements, rest = elements + count, rest - count * value.size
        return elements

    def bytes_of(self, elements: int) -> int:
        if not self.size:
            return 0
        items, rest = divmod(elements, sum(count for _, count in self.signature))
        nbytes = items * self.size
        for value, count in self.signature:
            taken = min(rest, count)
            nbytes, rest = nbytes + taken * value.size, rest - taken
        return nbytes


def single(kind: str, size: int) -> Layout:
    layout = Layout()
    layout.basic = Basic(kind, size)
    layout.size = layout.extent = layout.true_ub = size
    layout.alignment = layout.basic.part_size
    return layout


def combine(blocks: Iterable[Block]) -> Layout:
    layout = Layout()
    present = [block for block in blocks if block.repeats and (block.child.size or block.child.resized)]
    layout.blocks = tuple(block for block in present if block.child.size)
    layout.resized = any(block.child.resized for block in present)
    if layout.blocks:
        _measure_data(layout)
    if present:
        bounding = [block for block in present if block.child.resized == layout.resized]
        layout.lb = min(_first(block) + block.child.lb for block in bounding)
        layout.extent = max(_last(block) + block.child.lb + block.child.extent for block in bounding) - layout.lb
        if not layout.resized:
            layout.extent += -layout.extent % layout.alignment
    return layout


def _measure_data(layout: Layout) -> None:
    blocks = layout.blocks
    layout.true_lb = min(_first(block) + block.child.true_lb for block in blocks)
    layout.true_ub = max(_last(block) + block.child.true_ub for block in blocks)
    layout.alignment = max(block.child.alignment for block in blocks)
    for offset, repeats, stride, child in blocks:
        follows = offset + child.true_lb == layout.true_lb + layout.size
        layout.dense = layout.dense and follows and child.dense and (repeats == 1 or stride == child.size)
        layout.size += repeats * child.size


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
    return layout
