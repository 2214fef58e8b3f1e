cimport tagwire._progress.interrupts as interrupts
cimport tagwire.mpi._comm.plans as plans
cimport tagwire.mpi._comm.state as state
cimport tagwire.mpi._requests.request as request
