"""The pool made of the job's own ranks, which all of rank 0's `MPIPoolExecutor`s share."""

import sys
import threading
from typing import NamedTuple

from tagwire._rank.process import world as world_core
from tagwire.mpi._comm.predefined import WORLD
from tagwire.mpi.futures import _setup
from tagwire.mpi.futures._crews import Ranks
from tagwire.mpi.futures._dispatch import Dispatcher


class WorldPool(NamedTuple):
    dispatcher: Dispatcher | None
    """None in a job of one rank, and on a worker."""
    from_command_line: bool


pool: WorldPool | None = None
_lock = threading.Lock()


def divide(from_command_line: bool) -> bool:
    """Returns True on rank 0. Any other rank first serves until rank 0 exits, and then returns False."""
    global pool
    world = world_core()
    with _lock:
        if pool is not None:
            return True
        WORLD.is_pool = True
        crew = Ranks(world.derive(world.members, "futures"), 0)
        pool = WorldPool(Dispatcher(crew) if crew.size and world.rank == 0 else None, from_command_line)
    if world.rank == 0:
        return True
    if not from_command_line:
        # The program is already loaded here, up to the call that made this rank a worker.
        sys.modules[_setup.WORKER_MAIN] = sys.modules["__main__"]
    crew.serve()
    return False


def join() -> WorldPool:
    """The pool, for a new executor. Ends the program on a rank that it turns into a worker."""
    if _setup.is_importing_main:
        raise RuntimeError(
            "a worker met MPIPoolExecutor() while it imported the program;"
            " put the code that submits tasks under `if __name__ == '__main__':`"
        )
    if not divide(from_command_line=False):
        sys.exit(0)
    assert pool is not None
    return pool
