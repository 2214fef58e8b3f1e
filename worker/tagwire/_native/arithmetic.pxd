from tagwire._native.buffers cimport Buffer


cdef class Reduction:
    cdef public Py_ssize_t itemsize
    cdef public str name

    cpdef void combine(self, Buffer left, Buffer right, Buffer out) except *
