# cython: annotation_typing=True
"""A window as its program sees it, and the waits that all its calls share."""

from __future__ import annotations

from typing import Any

from tagwire._engine.one_sided import OneSided
from tagwire._engine.operation import Operation
from tagwire._engine.windows import Target, Window
from tagwire._native.barriers import SharedBarrier
from tagwire._native.buffers import Buffer
from tagwire._progress import waiting
from tagwire._progress.communicator import Communicator
from tagwire._progress.loop import ProgressLoop

# Access epochs. A window is in one of them, and a `Target` in NONE, LOCKING, LOCKED, UNCHECKED or STARTED.
LOCKING = -1
NONE = 0
LOCKED = 1
UNCHECKED = 2
"""As if locked, on the program's word that nobody else wants the lock."""
STARTED = 3
FENCED = 4
ALL_LOCKED = 5


class WindowCore:
    """The other fields start at zero or None."""

    epoch: int
    locks: int
    """How many targets are LOCKING, LOCKED or UNCHECKED, while the epoch is LOCKED."""
    unlocked: object
    """The target, or for all the window, of an unlock that was interrupted after its release, and may be repeated."""
    has_accessed: bool
    """Since the latest fence."""
    started: list[Target] | None
    completions: list[Operation] | None
    """During an exposure epoch, the receives of its origins' word that they are done."""
    posts: int
    mapping: Any
    world_mates: list[int]
    """The ranks that share it."""
    barrier: SharedBarrier | None
    """If all its ranks share the mapping."""
    log: Any
    """Of its accesses, under `--check`."""

    def __init__(self, comm: Communicator, window: Window, flavor: int, base: int, parts: dict[int, Buffer]) -> None:
        self.comm = comm
        """The window's own."""
        self.loop: ProgressLoop = comm.loop
        self.engine: OneSided = comm.loop.engine.one_sided
        self.window = window
        self.flavor = flavor
        self.base = base
        """The address of this rank's part."""
        self.parts = parts
        """By rank, the memory that this process can load from and store to."""
        self.attached: dict[int, Buffer] = {}

    def flush(self, target: Target, is_local: bool) -> Operation:
        now = self.loop.begin_untimed_call()
        try:
            return self.engine.flush(self.window, target, is_local)
        finally:
            self.loop.end_call(now)


def complete(operation: Operation, call: str) -> int:
    """One step of a call."""
    if not operation.done:
        waiting.wait_in_step([operation], call)
    if operation.failure:
        raise operation.error  # type: ignore[misc]
    return 0
