cimport tagwire._native.handles as handles
cimport tagwire._native.states as states
cimport tagwire.mpi._comm.state as state
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._group as _group

cdef CommState _called(handle)
