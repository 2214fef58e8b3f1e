from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer
from tagwire._native.strides cimport Loop, Program


cdef class Shape:
    cdef Loop items
    cdef Program program
    cdef readonly int64_t nbytes, span

    cpdef bint equals(self, Shape other) noexcept
    cpdef Buffer encode(self)


cdef struct Range:
    int64_t start, end


cdef class Ranges:
    cdef Range* table
    cdef Py_ssize_t count, capacity

    cdef Py_ssize_t first_ending_after(self, int64_t address) noexcept
    cpdef void add(self, int64_t start, int64_t end) except *
    cpdef bint remove(self, int64_t start, int64_t end) noexcept
    cpdef bint overlaps(self, int64_t start, int64_t end) noexcept
    cpdef tuple around(self, int64_t address)
    cpdef int64_t first_outside(self, int64_t offset, int64_t nbytes, Shape shape) noexcept


cdef Shape shape_of(Program program, int64_t count, int64_t extent)
cpdef Shape decode(Buffer encoded)
