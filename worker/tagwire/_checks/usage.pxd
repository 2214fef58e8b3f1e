from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation, Scope
from tagwire._native.buffers cimport Buffer

cdef bint is_on, is_choosing, has_probed

cdef void sent(Operation send, Buffer data, int64_t number, bint may_wait) except *
cdef void posted(Operation receive, Buffer room, bint is_wildcard, bint is_pending) except *
cdef void hold(Operation send, Buffer data) except *
cdef void lend(Operation task, Buffer buffer, bint is_written) except *
cdef void exchanged(Buffer data, Buffer room) except *
cdef object began(
    Scope scope, name, log, int64_t tag, int64_t sizes, Operation task, bint is_blocking, op, list read, list written
)
cdef void ended(Operation operation) except *
cdef void all_have_met(int64_t tag) noexcept
cdef void watch(Operation send) except *
cpdef void compare_unwaited(bint is_leaving) except *
cdef void given_up(Operation operation) except *
cdef void choose(bint by_timing) noexcept
cdef void probed(bint by_timing) noexcept
