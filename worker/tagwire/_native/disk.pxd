cimport cython
from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer
from tagwire._native.extents cimport Extents


@cython.final
cdef class Descriptor:
    cdef int number, users
    cdef bint is_closed
    cdef public bint may_map

    cpdef int64_t transfer(self, Extents extents, int64_t position, Buffer data, bint writes, bint is_contended=*) except -1
    cpdef int64_t size(self) except -1
    cpdef void lock(self, int kind, int64_t offset, int64_t nbytes) except *
    cpdef void close(self) except *
    cdef int borrow(self) except -1
    cdef int give_back(self, int error) except -1
