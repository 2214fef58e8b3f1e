"""The program of the workers that an `MPIPoolExecutor` spawns."""

import sys

from tagwire.mpi import MPI
from tagwire.mpi.futures import _ranks, _setup

_NOT_SPAWNED = """\
mpi4py.futures.server runs only in the workers that an MPIPoolExecutor spawns, since jobs cannot connect to each other.
To start the workers along with the program, use `tagwire run -n N -m mpi4py.futures PROG.py`."""


def main() -> None:
    parent = MPI.Comm.Get_parent()
    if not parent or sys.argv[1:]:
        print(_NOT_SPAWNED, file=sys.stderr)
        sys.exit(2)
    core = parent._live_().core
    _setup.become_worker()
    _ranks.serve_to_the_end(core, core.scope.first_peer, MPI.COMM_WORLD)


if __name__ == "__main__":
    main()
