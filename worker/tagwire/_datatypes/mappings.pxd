from libc.stdint cimport int64_t

from tagwire._native.strides cimport Loop

cdef bint is_accessible(int64_t address, int64_t nbytes, bint writable) except -1
cdef bint are_accessible(const Loop* items, int64_t origin, bint writable) except -1
