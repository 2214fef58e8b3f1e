cimport cython
from libc.stdint cimport int64_t

from tagwire._datatypes.layouts cimport TypeState
from tagwire._datatypes.regions cimport Region
cimport tagwire._datatypes.specs as specs
from tagwire._native.arithmetic cimport Reduction
cimport tagwire._native.handles as handles


@cython.final
cdef class OpState:
    cdef public object on_objects, user_function
    cdef public bint commute
    cdef str name
    cdef dict by_type

    cdef Reduction reduction(self, TypeState datatype)


cpdef OpState live(op)
cpdef void check_alike(Region send, Region recv, int64_t count) except *
