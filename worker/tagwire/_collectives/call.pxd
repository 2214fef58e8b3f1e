cimport cython
from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer
from tagwire.core.operation cimport Operation
from tagwire.runtime.channel cimport Channel

cdef enum:
    MOST_CLOSE_KNIT = 8

cdef Operation OVER


@cython.final
cdef class Call:
    cdef readonly object channel, tag
    cdef readonly int rank, size, root
    cdef readonly tuple edges
    cdef int64_t tag_number, signature
    cdef tuple members  # The channel's ranks, if only some of them take part.
    cdef Channel direct  # None for the stand-ins over which schedules are tested.

    cpdef object send(self, object data, int dest, bint is_object=*)
    cpdef object receive(self, object into, int source)
    cpdef bint is_close_knit(self) noexcept
    cpdef object place(self)
    cpdef void keep(self, object data, object block) except *
    cdef int in_channel(self, int rank) except -1
    cdef object post(self, object into, int source)
    cdef bint take(self, object into, int source) except -1
    cdef Operation take_any(self, int source)
    cdef list send_to_each(self, tuple ranks, object data)
