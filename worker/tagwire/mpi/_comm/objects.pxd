cimport tagwire.mpi._comm.plans as plans
cimport tagwire.mpi._comm.state as state
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._data.op as operations

cdef object CODEC

cdef object _one_each(CommState comm, sendobj)
cdef object _function(op)
