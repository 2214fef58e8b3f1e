cimport cython
from libc.stdint cimport int64_t

from tagwire._datatypes.layouts cimport Layout, TypeState
cimport tagwire._native.extents as extents
from tagwire._native.extents cimport Extents

cdef dict KNOWN


@cython.final
cdef class View:
    cdef readonly int64_t displacement, unit
    cdef readonly TypeState etype, filetype
    cdef readonly str datarep
    cdef readonly object representation
    cdef readonly Extents extents
    cdef Layout tile

    cpdef void place(self, int64_t displacement) except *
    cpdef Layout layout_of(self, TypeState datatype)
    cpdef int64_t position_of(self, int64_t offset) except -1
    cpdef int64_t byte_offset(self, int64_t offset) except -1
    cpdef int64_t end(self, int64_t size) except -1


@cython.locals(view=View, tile=Layout)
cpdef View create(int64_t displacement, TypeState etype, TypeState filetype, str datarep, bint may_overlap)
