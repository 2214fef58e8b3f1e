"""The memory from `Alloc_mem` and of allocated windows, which the program may know only by its address."""

from bisect import bisect_left, bisect_right, insort
from threading import RLock

from tagwire._native.buffers import Buffer


class Allocations:
    """A view by address holds on to its block, so freeing that cannot pull it away."""

    def __init__(self) -> None:
        self.blocks: dict[int, Buffer] = {}
        self._starts: list[int] = []
        self._lock = RLock()  # a destructor may free memory at any moment

    def add(self, start: int, block: Buffer) -> None:
        with self._lock:
            self.blocks[start] = block
            insort(self._starts, start)

    def remove(self, start: int) -> bool:
        with self._lock:
            if self.blocks.pop(start, None) is None:
                return False
            del self._starts[bisect_left(self._starts, start)]
            return True

    def block_with(self, start: int, end: int) -> Buffer | None:
        with self._lock:
            if not (place := bisect_right(self._starts, start)):
                return None
            first = self._starts[place - 1]
            return self.blocks[first] if end <= first + len(self.blocks[first]) else None


ALLOCATIONS = Allocations()
