from tagwire._datatypes.layouts cimport TypeState
from tagwire._native.arithmetic cimport Reduction
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.handles as handles


cdef class UserReduction(Reduction):
    cdef object _function
    cdef TypeState _datatype

    cpdef void combine(self, Buffer left, Buffer right, Buffer out) except *
    cdef tuple _laid_out(self, Buffer packed)
