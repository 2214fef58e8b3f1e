cimport cython
from libc.stdint cimport int64_t

from tagwire._native.contents cimport Sequence
from tagwire._native.strides cimport Program

cdef extern from *:
    ctypedef long long wide "__int128"

cdef struct Block:  # `repeats` copies of `child`, `stride` bytes apart, starting at `offset`.
    int64_t offset, repeats, stride
    void* child


@cython.final
cdef class Basic:
    cdef readonly str kind
    cdef readonly int64_t size, external_size, part_size


@cython.final
cdef class Layout:
    cdef readonly Basic basic
    cdef readonly int64_t size, lb, extent, true_lb, true_ub, elements, external_size, alignment
    cdef readonly frozenset values
    cdef readonly bint dense
    cdef bint resized, has_bounds, alternates
    cdef Basic first, last
    cdef Block* table
    cdef Py_ssize_t count, capacity
    cdef list children
    cdef Program program
    cdef Sequence sequence

    cpdef Layout add(self, offset, repeats, stride, Layout child, int64_t unit=*)
    cpdef Layout close(self)
    cpdef Layout resize(self, lb, extent)
    cdef int add_data(self, Block block, Layout child) except -1
    cdef Program flatten(self)
    cdef (int64_t, int64_t) prefix(self, int64_t amount, bint in_elements, Sequence* sequence=*) noexcept


@cython.final
cdef class TypeState:
    cdef readonly Layout layout
    cdef readonly str combiner
    cdef readonly object parts
    cdef readonly dict arguments, attributes
    cdef public str name, code
    cdef public bint predefined, is_sized, is_large
    cdef readonly bint committed
    cdef readonly int64_t tile
    cdef int signature

    cpdef void commit(self) except *
    cpdef Layout committed_layout(self)
