cimport tagwire._progress.interrupts as interrupts
cimport tagwire.mpi._comm.state as state

cpdef void run(handle, str call, plan, tuple arguments) except *
