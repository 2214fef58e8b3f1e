"""Memory that the program knows only by its address: that of BOTTOM, `buffer.fromaddress` and `Alloc_mem`."""

from bisect import bisect_left, bisect_right, insort
from threading import RLock

from tagwire.mpi import _constants as c
from tagwire.mpi._data.layout import Layout
from tagwire.mpi._data.mappings import are_accessible, is_accessible
from tagwire.mpi._data.memory import address_of, view_at
from tagwire.mpi._data.packing import table_of_pieces
from tagwire.mpi._errors import error


class Allocations:
    """The blocks from Alloc_mem. A view by address holds on to its block, so Free_mem cannot pull it away."""

    def __init__(self) -> None:
        self._blocks: dict[int, memoryview] = {}
        self._starts: list[int] = []
        self._lock = RLock()  # a destructor may free memory at any moment

    def add(self, block: memoryview) -> None:
        start = address_of(block)
        with self._lock:
            self._blocks[start] = block
            insort(self._starts, start)

    def remove(self, start: int) -> bool:
        with self._lock:
            if self._blocks.pop(start, None) is None:
                return False
            del self._starts[bisect_left(self._starts, start)]
            return True

    def view(self, start: int, nbytes: int) -> memoryview | None:
        """These bytes, if they are all in one block."""
        with self._lock:
            if not (place := bisect_right(self._starts, start)):
                return None
            first = self._starts[place - 1]
            view = self._blocks[first][start - first : start - first + nbytes]
        return view if len(view) == nbytes else None


ALLOCATIONS = Allocations()


def bytes_at(address: int, nbytes: int, readonly: bool) -> memoryview:
    """The view is read-only also if the memory is, since a program that only sends from it seldom says so."""
    if (view := ALLOCATIONS.view(address, nbytes)) is not None:
        return view.toreadonly() if readonly else view
    writable = not readonly and is_accessible(address, nbytes, True)
    if not writable and not is_accessible(address, nbytes, False):
        raise ValueError(f"the {nbytes} bytes at {address:#x} are not all in this process's memory")
    return view_at(address, nbytes, not writable)


def items_at(origin: int, count: int, layout: Layout, writable: bool) -> memoryview:
    """The span of items whose displacements, with `origin` added, are addresses. Only their own bytes may be used."""
    start, end = (origin + bound for bound in layout.span(count))
    if (view := ALLOCATIONS.view(start, end - start)) is not None:
        return view
    if layout.tiles(count):
        usable = is_accessible(start, end - start, writable)
    else:
        usable = (
            is_accessible(start, 1, writable)
            and is_accessible(end - 1, 1, writable)
            and are_accessible(table_of_pieces(layout), count, layout.extent, origin, writable)
        )
    if not usable:
        raise error(
            c.ERR_BUFFER,
            f"the items from {start:#x} to {end:#x} are not all in {'writable' if writable else 'readable'} memory: "
            "with BOTTOM or None as the buffer, displacements must be addresses from Get_address",
        )
    return view_at(start, end - start)
