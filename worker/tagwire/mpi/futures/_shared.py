"""Under `-m mpi4py.futures`: the pool made of the job's own ranks, which all of rank 0's executors share."""

from tagwire._rank import process
from tagwire.mpi import MPI
from tagwire.mpi.futures import _ranks, _setup
from tagwire.mpi.futures._dispatch import Dispatcher

is_active = False
"""No executor spawns then. One that has no shared workers runs its tasks on a thread."""
dispatcher: Dispatcher | None = None
"""None on a worker, and in a job of one rank."""


def divide_world() -> bool:
    """Returns True on rank 0. Any other rank first serves until rank 0 is done, and then returns False."""
    global is_active, dispatcher
    is_active, world = True, process.world()
    core = world.derive(world.members, "futures")
    if world.rank:
        _setup.become_worker()
        _ranks.serve_to_the_end(core, 0, _ranks.comm_of_workers(core, 0))
    elif world.size > 1:
        shared = dispatcher = Dispatcher(lambda: _ranks.Ranks(core))
        # Finalize first deletes the attributes of COMM_SELF, and then waits for the other ranks.
        MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: shared.close()), None)
    return world.rank == 0
