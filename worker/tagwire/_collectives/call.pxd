cimport cython
from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer
from tagwire._engine.operation cimport Operation
from tagwire._progress.communicator cimport Communicator

cdef enum:
    LARGEST_SMALL_GROUP = 8


cdef inline bint is_over(object operation) noexcept:
    """Whether a schedule can go on without yielding it."""
    return type(operation) is Operation and (<Operation>operation).done and not (<Operation>operation).failure


@cython.final
cdef class Call:
    cdef readonly object comm, tag
    cdef readonly int rank, size, root
    cdef readonly tuple boundaries
    cdef int64_t tag_number, signature
    cdef tuple members  # The communicator's ranks, if only some of them take part.
    cdef Communicator core  # None for the stand-ins over which schedules are tested.

    cpdef object send(self, object data, int dest, bint is_object=*)
    cpdef object receive(self, object into, int source)
    cpdef bint is_small_group(self) noexcept
    cpdef object tree_position(self)
    cpdef void keep(self, object data, object block) except *
    cdef int in_comm(self, int rank) except -1
    cdef list send_to_each(self, tuple ranks, object data)
