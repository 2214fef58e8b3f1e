from collections.abc import Sequence
from typing import Any, final

@final
class Basic:
    """One value. `kind` is NumPy's letter for it; "b" is any logical, "S" and "U" are characters, "E" is bfloat16."""

    kind: str
    size: int
    external_size: int
    """Its size in external32."""
    part_size: int

def single(kind: str, size: int, external_size: int) -> Layout: ...

@final
class Layout:
    """One item of a datatype. It is built with `add`, and never changes after `close` or `resize`."""

    basic: Basic | None
    size: int
    lb: int
    extent: int
    true_lb: int
    true_ub: int
    elements: int
    external_size: int
    alignment: int
    dense: bool
    """Whether the data is one run of bytes, in order."""
    values: frozenset[Basic]
    """The different values in it."""
    blocks: list[tuple[int, Layout]]
    """Its parts, each with the number of its repeats."""
    alternation: tuple[Basic, Basic] | None
    """Its first and last value, if no value is like the one before it."""
    def add(self, offset: int, repeats: int, stride: int | None, child: Layout, unit: int = ...) -> Layout:
        """`repeats` of `child` from `offset` units on, `stride` bytes apart or else side by side. Returns itself."""

    def close(self) -> Layout:
        """Pads the extent to the alignment."""

    def resize(self, lb: int, extent: int) -> Layout: ...
    def flatten(self) -> object:
        """Its program of strided loops, for compiled code."""

    def elements_in(self, nbytes: int) -> int | None:
        """How many values `nbytes` of packed data hold, or None if they end inside one."""

    def bytes_of(self, elements: int) -> int: ...
    def signature_of_prefix(self, nbytes: int) -> int:
        """The type signature of the whole values in `nbytes` of packed items."""

@final
class TypeState:
    """What the handles of one datatype share. `arguments` are those of its constructor."""

    layout: Layout
    combiner: str
    parts: Sequence[TypeState]
    arguments: dict[str, Any]
    name: str
    attributes: dict[int, Any]
    predefined: bool
    committed: bool
    code: str
    """The character that stands for it in NumPy and `struct`, if it is a single value."""
    is_sized: bool
    """Whether it stands for a number of bytes, as INT32_T does, and not for a type of C's."""
    is_large: bool
    """Whether one of C's large-count constructors made it, which decoding shows."""
    tile: int
    """The size of an item, if the type is committed and its items fill a buffer without gaps. Otherwise 0."""
    def __init__(
        self, layout: Layout, combiner: str, parts: Sequence[TypeState], arguments: dict[str, Any]
    ) -> None: ...
    def commit(self) -> None:
        """Flattens the layout to a program of strided loops."""

    def committed_layout(self) -> Layout: ...
