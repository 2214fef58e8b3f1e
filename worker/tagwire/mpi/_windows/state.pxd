cimport cython

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._native.handles as handles
cimport tagwire._native.states as states
from tagwire._ops.windows.state cimport WindowCore
cimport tagwire._progress.calls as calls
from tagwire.mpi._comm.state cimport CommState


@cython.final
cdef class WinState:
    cdef readonly WindowCore core
    cdef readonly CommState comm
    cdef public object name
    cdef public dict attributes, predefined

    cpdef int rank(self, rank) except -3


cpdef object translate_on(CommState comm, cause)
@cython.locals(window=WinState)
cpdef WinState live(handle)
cdef WinState enter(handle, str call)
