cimport cython
from libc.stdint cimport int64_t, uint64_t

from tagwire._native.buffers cimport Buffer


@cython.final
cdef class PendingBuffer:
    cdef Buffer buffer
    cdef int64_t low, high
    cdef int site
    cdef bint is_listed, has_checksum
    cdef uint64_t checksum
    cdef PendingBuffer following

cdef void check_use(Buffer buffer, bint is_written, int site) except *
cdef void check_apart(list read, list written, int site) except *
cdef PendingBuffer hold(Buffer buffer, bint is_written, int site, PendingBuffer following)
cdef void release(PendingBuffer pending, bint has_ended) except *
