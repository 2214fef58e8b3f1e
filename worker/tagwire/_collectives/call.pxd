cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.contents as contents
cimport tagwire._native.headers as headers
from tagwire._progress.teams cimport Team

cdef int LARGEST_SMALL_GROUP


@cython.freelist(4)
cdef class Participants:
    cdef public Team team
    cdef public int rank, size, root
    cdef public tuple boundaries, members

    cpdef void join(self, Team team, int root) except *
    cpdef Participants sibling(self)
    cpdef int in_team(self, int rank) except -1
    @cython.locals(distance=int)
    cpdef list others(self)
    cpdef object tree_position(self)
    cpdef bint is_small_group(self) except -1


cdef class Call(Participants):
    cdef public int64_t tag

    cpdef Participants sibling(self)
    cpdef Operation send(self, payload, int dest, bint is_object=*)
    cpdef Operation receive(self, int source)
    cpdef Operation receive_into(self, Buffer room, int source)


@cython.locals(call=Call)
cpdef Call begin(Team team, str operation, root=*)
cpdef int checked_root(Team team, root) except -1
