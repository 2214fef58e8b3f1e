cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
from tagwire._native.buffers cimport Buffer


cdef class Team:
    cdef public int rank, size, shared_cores, first_group
    cdef public int64_t site
    cdef public tuple boundaries
    cdef public bint shares_memory
    cdef public list schedules
    cdef tuple tree

    cpdef int64_t begin_collective(self, str operation, int root=*, int64_t signature=*) except -1
    cpdef Operation send_part(self, Buffer data, int dest, int64_t tag, int64_t signature, int64_t label, bint is_object)
    cpdef Operation receive_part(self, Buffer room, int source, int64_t tag, int64_t signature, int64_t label, bint is_awaited)
    cpdef void note_odd_own_block(self, int64_t tag, int expected, int64_t label) except *
    cpdef object borrow(self, object payload)


cdef class Routine:
    cdef public list operations
    cdef public object value
    cdef str call
    cdef object op
    cdef list borrowed

    cpdef bint advance(self) except -1
    @cython.locals(operation=Operation)
    cdef object first_error(self)
    cdef list operands(self)
    cdef list results(self)
    cdef object identity(self)
    cdef int retire(self) except -1
