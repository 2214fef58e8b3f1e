"""The states of COMM_WORLD and COMM_SELF. Init opens them."""

from tagwire.mpi._comm.state import CommState

WORLD = CommState("MPI_COMM_WORLD")
WORLD.has_job_attributes = True
SELF = CommState("MPI_COMM_SELF")

NOT_RUNNING = "MPI is not running: this call came before MPI.Init or after MPI.Finalize"
