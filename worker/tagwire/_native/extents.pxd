cimport cython
from libc.stdint cimport int64_t, uint64_t

from tagwire._native.buffers cimport Buffer, Exported
from tagwire._native.strides cimport Body, Loop, Program

cdef enum:
    LISTED_LOOPS = 512


@cython.final
cdef class Extents:
    cdef Program program
    cdef Loop loop
    cdef readonly int64_t nbytes, mean_extent
    cdef readonly bint is_ordered

    cpdef int64_t offset_of(self, int64_t position) noexcept
    cpdef int64_t position_of(self, int64_t offset) noexcept
    cpdef Extents part(self, int64_t position, int64_t length)
    cpdef Buffer encoded(self)
    cpdef Exported over(self, Buffer memory, int64_t offset)


@cython.final
cdef class Coverage:
    cdef uint64_t* bits
    cdef int64_t offset, nbytes

    cpdef void add(self, Extents extents) except *
    cpdef Extents extents(self)
    cdef int64_t next_bit(self, int64_t start, bint is_set) noexcept


cpdef Extents tiled(Program tile, int64_t displacement, int64_t extent)
cpdef Extents contiguous(int64_t offset, int64_t nbytes)
cpdef Extents decoded(Buffer encoded)
cdef Body list_extents(const Loop* loop, int64_t skip, int64_t length, Loop* table) noexcept nogil
