"""The share of a core that a rank uses while it waits for a message, and while its program sleeps."""

import time

from mpi4py import MPI
from timing import report

SECONDS = 1.0

comm = MPI.COMM_WORLD
comm.Barrier()
cpu, wall = time.process_time(), time.perf_counter()
if comm.rank == 0:
    comm.recv(source=1)
else:
    time.sleep(SECONDS)
    comm.send(None, 0)
shares = comm.allgather((time.process_time() - cpu) / (time.perf_counter() - wall))
report(comm.rank, "idle", "blocked in `recv`", shares[0])
report(comm.rank, "idle", "in `time.sleep`", shares[1])
