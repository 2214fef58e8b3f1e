from tagwire._progress.communicator cimport Communicator
cimport tagwire.mpi._comm.state as state

cdef Communicator _core(comm)
