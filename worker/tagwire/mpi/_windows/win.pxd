cimport cython

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._datatypes.regions as regions
cimport tagwire._native.handles as handles
cimport tagwire._native.states as states
from tagwire._engine.windows cimport Target, Window
from tagwire._ops.windows.state cimport WindowCore
cimport tagwire.mpi._comm.state as comm_state
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._data.buffer as buffers
cimport tagwire.mpi._handles as _handles
cimport tagwire.mpi._info as _info
cimport tagwire.mpi._windows.state as state
from tagwire.mpi._windows.state cimport WinState

@cython.locals(core=WindowCore, private=CommState)
cdef object _make(cls, flavor, own, unit, info, comm, str call)
cdef void _forget(handle, WinState window) except *
cdef object _viewed(part, handle)
