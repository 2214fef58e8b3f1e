cimport tagwire.mpi._comm.state as state
