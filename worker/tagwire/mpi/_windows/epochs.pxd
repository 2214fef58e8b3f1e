cimport cython

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._native.states as states
cimport tagwire._ops.windows.epochs as epochs
cimport tagwire._ops.windows.locking as locking
cimport tagwire._progress.calls as calls
cimport tagwire.mpi._group as _group
cimport tagwire.mpi._windows.state as state
from tagwire.mpi._windows.state cimport WinState

cdef tuple FAILURES
cdef int EVERY_RANK

@cython.locals(ranks=list, known=dict)
cdef list _ranks_of(WinState window, group)
@cython.locals(is_granted=bint)
cdef bint _lock(handle, rank, lock_type, assertion, bint may_queue) except -1
cdef bint _wait(handle, bint blocks, str call) except -1
@cython.locals(target=int)
cdef int _flush(handle, rank, bint is_for_all, bint is_local, str call) except -1
