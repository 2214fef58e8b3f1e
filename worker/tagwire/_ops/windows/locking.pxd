cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
from tagwire._engine.windows cimport Target
cimport tagwire._native.locks as locks
cimport tagwire._native.sites as sites
cimport tagwire._ops.windows.epochs as epochs
cimport tagwire._ops.windows.state as state
from tagwire._ops.windows.state cimport WindowCore
cimport tagwire._progress.spinning as spinning
cimport tagwire._progress.waiting as waiting

cdef int64_t LOCK_SHARED, LOCK_EXCLUSIVE

@cython.locals(target=Target, mode=int, is_granted=bint)
cpdef bint lock(WindowCore core, int rank, int64_t lock_type, int64_t assertion, bint may_queue) except -1
@cython.locals(target=Target)
cpdef void unlock(WindowCore core, int rank) except *
@cython.locals(target=Target)
cpdef void lock_all(WindowCore core, int64_t assertion) except *
@cython.locals(target=Target, request=Operation, requests=list, targets=list, index=Py_ssize_t, first_taken=Py_ssize_t)
cdef int _acquire_all(WindowCore core) except -1
@cython.locals(target=Target)
cpdef void unlock_all(WindowCore core) except *
cdef Operation _request(WindowCore core, Target target, int mode, bint may_queue)
cdef int _release(WindowCore core, Target target) except -1
cdef int _count_unlock(WindowCore core) except -1
