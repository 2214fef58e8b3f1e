"""The jobs that wait for slots, first come first served."""

import heapq
from collections.abc import Callable
from itertools import count

from tagwire_broker.scheduling.record import Record

Shape = tuple[int, int]
"""A job's ranks, and the slots of each."""


def shape_of(record: Record) -> Shape:
    return record.spec.size, record.spec.options.slots_per_rank


class Queue:
    """Jobs of one shape fit or do not fit alike, so finding the first that fits looks at only the oldest of each."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._counter = count()
        self._heaps: dict[Shape, list[tuple[int, Record]]] = {}

    def enrol(self, record: Record) -> None:
        """Gives a job its place, which it keeps if it comes back."""
        self._numbers[record.id] = next(self._counter)

    def add(self, record: Record) -> None:
        heapq.heappush(self._heaps.setdefault(shape_of(record), []), (self._numbers[record.id], record))

    def forget(self, record: Record) -> None:
        self._numbers.pop(record.id, None)
        self.refresh(record)

    def refresh(self, record: Record) -> None:
        """After a job has stopped waiting. One that is not the oldest of its shape is passed over later."""
        heap = self._heaps.get(shape_of(record), [])
        while heap and heap[0][1].state != "queued":
            heapq.heappop(heap)
        if not heap:
            self._heaps.pop(shape_of(record), None)

    def first(self, fits: Callable[[Shape], bool]) -> Record | None:
        oldest = min((heap[0] for shape, heap in self._heaps.items() if fits(shape)), default=None)
        return oldest[1] if oldest else None
