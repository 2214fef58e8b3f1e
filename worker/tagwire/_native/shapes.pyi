from typing import final

from tagwire._native.buffers import Buffer

@final
class Shape:
    """Bytes with gaps between them, counted from the lowest. None stands for one run."""

    nbytes: int
    span: int
    """From the lowest byte to just beyond the highest."""
    def equals(self, other: Shape | None) -> bool:
        """True only for shapes that were made from one datatype."""

    def encode(self) -> Buffer: ...
    def runs(self, most: int) -> list[tuple[int, int]]:
        """The start and end of its first runs."""

def strided(count: int, nbytes: int, stride: int) -> Shape | None: ...
def decode(encoded: Buffer) -> Shape | None:
    """None if it is not what `encode` gives."""

@final
class Ranges:
    """Ranges of addresses that do not overlap. Addresses are not negative."""

    def add(self, start: int, end: int) -> None:
        """It takes the place of those that it overlaps."""

    def remove(self, start: int, end: int) -> bool:
        """Those that overlap this one. False if none does."""

    def overlaps(self, start: int, end: int) -> bool: ...
    def around(self, address: int) -> tuple[int, int]:
        """The range that has this address, or (0, 0)."""

    def first_outside(self, offset: int, nbytes: int, shape: Shape | None) -> int:
        """An address of the access that is in no range, or -1."""
