cimport cython

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._datatypes.specs as specs
cimport tagwire._native.handles as handles
cimport tagwire._ops.files.control as control
from tagwire._ops.files.state cimport OpenFile
cimport tagwire.mpi._comm.state as state
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._files.access as access
cimport tagwire.mpi._handles as _handles
cimport tagwire.mpi._info as _info

cdef CommState _unopened
cdef object _NULL_STAND_IN

cdef object _with_errhandler(handle)
cdef object _apply(OpenFile file, function, tuple given)
