from libc.stdint cimport uint64_t

from tagwire._native.buffers cimport Buffer
from tagwire._native.locks cimport LockTable


cdef class SharedBarrier:
    cdef Buffer memory
    cdef LockTable guard
    cdef uint64_t* word
    cdef int* sleepers
    cdef int rank, size
    cdef uint64_t generation

    cpdef list arrive(self, bint raises_flag)
    cpdef bint has_passed(self) noexcept
    cpdef bint was_flagged(self) noexcept
    cpdef bint ask_for_wakeup(self) noexcept
