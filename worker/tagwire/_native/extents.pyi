from typing import final

from tagwire._native.buffers import Buffer, Exported

@final
class Extents:
    """The places of a stream's bytes in a file. A *position* counts the stream's bytes, and an *offset* the file's."""

    nbytes: int
    mean_extent: int
    is_ordered: bool
    """Whether each byte lies after the one before it."""
    def offset_of(self, position: int) -> int: ...
    def position_of(self, offset: int) -> int:
        """That of the first byte from `offset` on, if the extents are ordered."""

    def part(self, position: int, length: int) -> Extents: ...
    def encoded(self) -> Buffer:
        """Of a `part`, for `decoded` on another rank."""

    def over(self, memory: Buffer, offset: int) -> Exported:
        """The stream's bytes in `memory`, which stands for the file from `offset` on."""

@final
class Coverage:
    """The union of extents within a range of a file."""

    def __init__(self, offset: int, nbytes: int) -> None: ...
    def add(self, extents: Extents) -> None: ...
    def extents(self) -> Extents: ...

def tiled(tile: object, displacement: int, extent: int) -> Extents:
    """A flattened datatype, repeated `extent` bytes apart as far as 63-bit offsets reach."""

def contiguous(offset: int, nbytes: int) -> Extents: ...
def decoded(encoded: Buffer) -> Extents: ...
