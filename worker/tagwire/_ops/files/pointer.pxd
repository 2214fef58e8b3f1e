cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
from tagwire._native.tables cimport Table
from tagwire._ops.files.counter cimport Counter
cimport tagwire._progress.waiting as waiting


@cython.final
cdef class SharedPointer:
    cdef readonly int64_t added
    cdef int64_t base
    cdef readonly Counter counter
    cdef readonly list additions

    @cython.locals(former=Table, addition=Operation)
    cpdef int64_t advance(self, int64_t nbytes, str call) except? -1
    cpdef int64_t position_at(self, Table meeting) except? -1
    cpdef void move_to(self, int64_t position, Table meeting) except *
