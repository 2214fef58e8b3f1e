"""Keeps inspection from starting a garbage collection, which would run the program's finalizers on our thread.

Python collects in whichever thread takes its count of young containers over a threshold. Turning the collector off for
a while will not do: the program could see that, save it as the state to restore, or change it meanwhile. But freeing a
container lowers the count. So we keep some spare ones, free them before an inspection, and afterwards make as many as
there is room for.
"""

import contextlib
import gc
from collections.abc import Iterator
from types import CellType

_MOST_SPARES = 2000
_ROOM_FOR_THE_ANSWER = 100

_spares = [CellType() for _ in range(_MOST_SPARES)]  # Cells have no free list, which would bypass the count.


@contextlib.contextmanager
def held_off() -> Iterator[None]:
    _spares.clear()
    try:
        yield
    finally:
        threshold = gc.get_threshold()[0]
        while len(_spares) < _MOST_SPARES and gc.get_count()[0] < threshold - _ROOM_FOR_THE_ANSWER:
            _spares.append(CellType())
