cimport cython
from libc.stdint cimport int64_t

cimport tagwire._datatypes.arguments as arguments
from tagwire._datatypes.layouts cimport TypeState
from tagwire._datatypes.regions cimport Region
cimport tagwire._datatypes.specs as specs
cimport tagwire._native.handles as handles
cimport tagwire._native.states as states
cimport tagwire._native.windows as actions
from tagwire._native.windows cimport Access
cimport tagwire._ops.windows.accesses as accesses
cimport tagwire._progress.calls as calls
cimport tagwire.mpi._data.op as ops
from tagwire.mpi._data.op cimport OpState
cimport tagwire.mpi._requests.request as request
cimport tagwire.mpi._windows.state as state
from tagwire.mpi._windows.state cimport WinState

cdef OpState REPLACING, FETCHING
cdef object ABSENT
cdef tuple FAILURES

@cython.locals(rank=int, count=int64_t, datatype=TypeState)
cdef object _access(handle, int action, origin, result, target_rank, target, op, str call, bint is_request)
cdef tuple _fields(target)
cdef Access _accumulation(Region own, Region result, TypeState datatype, op)
cdef int _check_values(TypeState own, TypeState target, str role) except -1
@cython.locals(rank=int, offset=int64_t)
cdef int _on_one_value(handle, origin, compare, result, target_rank, disp, op, str call) except -1
cdef Region _one_value(Region region, Region origin, str role)
