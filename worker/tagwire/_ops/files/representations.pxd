cimport cython
from libc.stdint cimport int64_t

cimport tagwire._datatypes.external as external
from tagwire._datatypes.layouts cimport Layout, TypeState
cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer

cdef int64_t CONVERTED_BYTES


cdef class Representation:
    cpdef int64_t size_of(self, TypeState datatype) except -1
    cpdef Buffer convert(self, TypeState unit, int64_t count, Buffer data, bint outward)


@cython.final
@cython.freelist(4)
cdef class Conversion:
    cdef Representation representation
    cdef TypeState unit
    cdef int64_t in_memory, in_file
    cdef readonly int64_t nbytes

    @cython.locals(count=int64_t)
    cpdef Buffer prepare(self, Buffer data, int64_t done, bint writes)
    @cython.locals(count=int64_t, values=Buffer)
    cpdef int64_t conclude(self, Buffer data, int64_t done, Buffer stage, int64_t moved, bint writes) except -1


@cython.locals(made=Conversion)
cpdef Conversion conversion(Representation representation, TypeState datatype, int64_t nbytes)
cdef TypeState _unit_of(TypeState datatype)
