cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.handles as handles
from tagwire._native.handles cimport HandleFields

cdef object _plain_new


@cython.final
cdef class Family:
    cdef readonly object root, name, invalid
    cdef dict by_number, numbers
    cdef object _serial

    cpdef void forget(self, state) except *
    cpdef object constant_for(self, state)


cpdef object handle_on(cls, state)
cpdef object live(handle)
cpdef void release(HandleFields handle) except *
cpdef object plain_copy(handle)
cdef Family _family_of(handle)
cdef object _number_of(handle)
cdef object _signed(number)
