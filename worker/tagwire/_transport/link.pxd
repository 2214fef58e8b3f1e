cimport cython
from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer

cdef int64_t FRAME_COST


cdef class Frame:
    cdef public Buffer head, body
    cdef public int64_t offset, length, sequence

    cdef int64_t cost(self) noexcept


cdef class Link:
    cdef readonly object unacknowledged
    cdef readonly int64_t window, in_flight, sent, confirmed, epoch, received, ack_debt, reported_epoch

    cpdef bint has_room(self) noexcept
    cpdef void push(self, Frame frame)
    @cython.locals(frame=Frame)
    cpdef void confirm(self, int64_t sequence)
    cpdef bint begin_round(self, int64_t epoch) except -1
    cpdef bint accept(self, int64_t sequence, int64_t nbytes) noexcept
    cpdef bint is_new_gap(self, int64_t sequence, int64_t epoch) noexcept
    cpdef bint ack_is_urgent(self) noexcept
