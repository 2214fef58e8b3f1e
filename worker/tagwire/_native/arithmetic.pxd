from tagwire._native.buffers cimport Buffer


cdef class Reduction:
    cdef public Py_ssize_t itemsize
    cdef public str name
    cdef readonly int code

    cpdef void combine(self, Buffer left, Buffer right, Buffer out) except *


cpdef Reduction kernel_with_code(long long code)
