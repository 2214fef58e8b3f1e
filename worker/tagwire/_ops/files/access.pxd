cimport cython
from libc.stdint cimport int64_t

from tagwire._datatypes.regions cimport Region
from tagwire._native.buffers cimport Buffer
from tagwire._native.extents cimport Extents
cimport tagwire._ops.files.representations as representations
from tagwire._ops.files.representations cimport Conversion
from tagwire._ops.files.state cimport OpenFile
from tagwire._ops.files.views cimport View

cdef int EXPLICIT, INDIVIDUAL, SHARED
cdef int64_t BRIEF_ACCESS


@cython.final
@cython.freelist(8)
cdef class Access:
    cdef readonly OpenFile file
    cdef readonly View view
    cdef readonly Region data
    cdef readonly Buffer stage
    cdef readonly bint writes, is_over
    cdef public bint is_contended
    cdef readonly int pointer
    cdef readonly int64_t offset, position, nbytes, done
    cdef readonly Conversion conversion
    cdef public object turn

    cpdef void measure(self) except *
    cpdef void place(self, str call) except *
    cpdef void begin_at(self, int64_t position) except *
    cpdef bint is_brief(self) noexcept
    @cython.locals(is_locked=bint, low=int64_t, span=int64_t)
    cpdef int64_t perform(self) except -1
    cpdef void begin_stage(self) except *
    cpdef void move_stage(self) except *
    cpdef void end_stage(self, int64_t moved) except *
    cpdef object failure(self, cause)


@cython.locals(access=Access)
cpdef Access describe(OpenFile file, Region data, bint writes, int pointer, int64_t offset)
