cimport cython
from libc.stdint cimport int64_t

cdef enum:
    SEND = 0
    RECEIVE = 1
    COLLECTIVE = 2


@cython.final
cdef class Step:
    cdef int kind, site
    cdef int64_t peer, number, begun, ended
    cdef bint is_choice, is_after_choice

cdef bint is_after_choice

cdef Step begin(int kind, int site, int64_t peer, int64_t number)
cdef void end(Step step, bint is_choice) noexcept
cdef void skip() noexcept
