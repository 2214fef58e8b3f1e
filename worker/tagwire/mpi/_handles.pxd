cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.handles as handles
from tagwire._native.handles cimport HandleFields

cdef object _plain_new


@cython.final
cdef class Family:
    cdef readonly object root, name, invalid
    cdef readonly object null

    cpdef object constant_for(self, state)


cpdef object handle_on(cls, state)
cpdef object live(handle)
cpdef object plain_copy(handle)
cdef Family _family_of(handle)
cdef object _signed(number)
