from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation, Scope
from tagwire._progress.teams cimport Routine


cdef void attach(session) except *
cdef void check_timeout(object timeout) except *
cdef Routine routine_of(work)
cdef void begin_task(Operation operation, Routine routine, set running, bint is_new) except *
cdef void abandon(Scope scope, int64_t tag, error) except *
cdef bint wait_one(Operation operation, str call, object timeout) except -1
cpdef bint wait_all(list operations, str call, object timeout=*) except -1
cdef void found_done(str call) except *
cdef Py_ssize_t wait_any(list operations, str call, object timeout) except -2
cdef bint remembers_polls() noexcept
cdef bint poll(Operation operation, list listed, bint any_will_do) except -1
cdef void wait_in_step(list operations, str call) except *
cdef void finish_regardless(Operation operation, str call) except *
cdef void polled_in_vain(bint busy, str call, Operation operation, list listed, bint any_will_do) except *
cpdef bint cancel(Operation operation) except -1
