from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation, Scope
from tagwire._native.buffers cimport Buffer

cdef bint is_on, is_choosing, has_probed

cpdef bint enabled() noexcept
cpdef void sent(Operation send, Buffer data, int64_t number, bint may_wait) except *
cpdef void posted(Operation receive, Buffer room, bint is_wildcard, bint is_pending) except *
cpdef void hold(Operation send, Buffer data) except *
cpdef void exchanged(Buffer data, Buffer room) except *
cpdef object began(Scope scope, name, log, int64_t tag, int64_t sizes, Operation task, bint is_blocking, op, list read, list written)
cpdef void ended(Operation operation) except *
cpdef void given_up(Operation operation) except *
cpdef void choose(bint by_timing) noexcept
cpdef void probed(bint by_timing) noexcept
