cimport cython

cpdef object pack(object value)
cpdef object unpack(object data)
cpdef bint has_arrays(object data) except -1


@cython.final
cdef class Codec:
    cdef readonly object pack, unpack

    cpdef object copy(self, payload)
