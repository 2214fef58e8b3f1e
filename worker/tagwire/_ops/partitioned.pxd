cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
cimport tagwire._native.buffers as buffers
cimport tagwire._native.handles as handles
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer, Exported
from tagwire._native.handles cimport StatusFields
cimport tagwire._ops.receives as receives
cimport tagwire._ops.sends as sends
from tagwire._ops.requests cimport RequestState
cimport tagwire._progress.waiting as waiting
from tagwire._progress.communicator cimport Communicator


cdef class Partitioned(RequestState):
    cdef readonly int64_t partitions
    cdef Exported data
    cdef int peer
    cdef int64_t tag, first_tag, part_bytes
    cdef list parts, transfers

    cpdef void cancel(self) except *
    cdef void check(self, int64_t partition) except *


cdef class PartitionedSend(Partitioned):
    cdef bytearray is_ready
    cdef int64_t ready_tag

    cpdef void start(self) except *
    cpdef void ready(self, int64_t partition) except *


cdef class PartitionedReceive(Partitioned):
    cdef Operation announcement

    cpdef void start(self) except *
    cpdef bint has_arrived(self, int64_t partition) except -1
    @cython.locals(transfer=Operation, index=int64_t, each=int64_t)
    cdef bint has_parts_of(self, int64_t partition) except -1
    cpdef void describe(self, StatusFields status) except *
    @cython.locals(index=int64_t)
    cdef list post_parts(self)
