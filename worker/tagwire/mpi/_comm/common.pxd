cimport cython

cimport tagwire._native.handles as handles
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._group as _group
cimport tagwire.mpi._handles as _handles
cimport tagwire.mpi._info as _info

cdef object IGNORING

@cython.locals(comm=CommState, inner=CommState)
cpdef CommState comm_of(handle)
