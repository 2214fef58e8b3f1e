"""A counter on rank 0 that any rank can add to, whatever rank 0 is doing: a window of 8 bytes.

Few programs use it, so making it takes no message or system call, and the other ranks do nothing until their first
access. It lies in the job's shared memory, where the ranks of the same worker add to it themselves. Other ranks send
requests, and so do all if rank 0 has no room left there.
"""

from __future__ import annotations

from typing import Any

from tagwire import _constants as c
from tagwire._datatypes.layouts import TypeState, single
from tagwire._datatypes.regions import memory_of
from tagwire._engine.operation import Operation
from tagwire._engine.windows import Target, Window
from tagwire._native import arithmetic, locks
from tagwire._native import windows as actions
from tagwire._native.locks import LockTable
from tagwire._native.tables import Table
from tagwire._native.windows import WindowMemory
from tagwire._ops.windows import accesses, creation, state
from tagwire._ops.windows.state import WindowCore
from tagwire._progress import spinning
from tagwire._progress.communicator import Communicator

SUM = arithmetic.kernel("SUM", "i8")
WORD = TypeState(single("i", 8, 8), "NAMED", (), {})
WORD.commit()
AFTER_THE_TABLE = 128
"""The counter's word, and what keeps the next table out of its cache lines."""

_taken: dict[int, int] = {}
"""The ranges of this rank's shared memory that its counters have: where each ends, by where it starts."""


class Counter:
    """Rank 0 must have opened it before any rank adds to it, and may close it once all additions have ended."""

    place: int
    """In rank 0's shared memory, or -1. The caller tells the other ranks."""
    window: WindowCore | None

    def __init__(self, comm: Communicator) -> None:
        self.comm, self.nbytes, self.place = comm, locks.table_bytes(comm.size) + AFTER_THE_TABLE, -1
        if comm.rank == 0 and comm.size > 1:
            self.place = _take(self.comm.session.worlds.counters_of(comm.members[0]), self.nbytes)

    def open(self) -> None:
        if self.comm.rank == 0 and self.comm.size > 1:
            self.expose()

    def expose(self) -> None:
        comm = self.comm
        targets = [Target(index, member, 8 * (index == 0), 1) for index, member in enumerate(comm.members)]
        shared = None if self.place < 0 else comm.session.worlds.counters_of(comm.members[0])
        if shared is not None:
            shared = shared[self.place : self.place + self.nbytes]
            if comm.rank == 0:
                shared[:] = bytes(self.nbytes)
            _give(targets[0], shared, comm.size)
        if targets[comm.rank].table is None:
            _give(targets[comm.rank], bytearray(self.nbytes), comm.size)
        targets[comm.rank].table.initialize()  # type: ignore[union-attr]
        self.window = WindowCore(comm, Window(comm.scope, targets, False), c.WIN_FLAVOR_CREATE, 0, {})
        self.window.epoch = state.ALL_LOCKED
        creation.expose(self.window, True)

    def add(self, amount: int, former: Table, call: str) -> Operation:
        """Once that is done, the one cell of `former` has the value from before."""
        if self.window is None:
            self.expose()
        assert self.window is not None
        if self.comm.rank == 0 and (self.place < 0 or not self.comm.shares_memory):
            # Its own accesses wait for nothing, and would leave the others' requests unserved.
            spinning.keep_up(self.comm.loop, False)
        operand = Table(1, 1)
        operand.put(0, 0, amount)
        access = accesses.describe(actions.COMBINE, SUM, operand.memory, former.memory)
        return accesses.start(self.window, access, 0, 0, 1, WORD, False, call)

    def close(self) -> None:
        if self.window is not None:
            creation.expose(self.window, False)
        if self.comm.rank == 0:
            _taken.pop(self.place, None)
        self.place = -1


def _take(shared: memoryview | None, nbytes: int) -> int:
    """The first place that is free, or -1."""
    place = 0
    for start in sorted(_taken):
        if start - place >= nbytes:
            break
        place = _taken[start]
    if shared is None or place + nbytes > len(shared):
        return -1
    _taken[place] = place + nbytes
    return place


def _give(target: Target, holder: Any, size: int) -> None:
    memory = memory_of(holder, True)
    table = target.table = LockTable(memory, 0, size)
    target.memory = WindowMemory(memory, memory.location + locks.table_bytes(size), 0, table)
