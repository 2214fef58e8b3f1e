cimport cython
from libc.stdint cimport int64_t

from tagwire._datatypes.layouts cimport TypeState
from tagwire._datatypes.regions cimport Region


@cython.final
cdef class Pointer:
    cdef readonly long address
    cdef readonly int64_t count
    cdef int datatype
    cdef bint copies_few, has_wide_counts, has_wide_displacements
    cdef void* counts
    cdef void* displacements
    cdef int* datatypes

    cpdef Region items(self, bint writable, int64_t blocks)
    cdef list blocks(self, bint writable, Py_ssize_t blocks)
    cdef Region select(self, int64_t offset, int64_t count, TypeState datatype, bint writable)


cdef inline int64_t number_in(void* numbers, Py_ssize_t index, bint is_wide) noexcept:
    return (<int64_t*>numbers)[index] if is_wide else (<int*>numbers)[index]


cpdef object pointer_to(long address, int64_t count, int datatype)
cpdef object bytes_from(long address, int64_t nbytes)
