cimport cython
from libc.stdint cimport int64_t

from tagwire._collectives.execution cimport Execution
from tagwire._engine.operation cimport Operation
from tagwire._native.barriers cimport SharedBarrier
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
cimport tagwire._ops.blocking as blocking
cimport tagwire._ops.collectives as collectives
from tagwire._progress.communicator cimport Communicator
from tagwire._progress.teams cimport Routine
cimport tagwire._progress.spinning as spinning

cdef Buffer NOTHING


cdef class NamedBarrier(Routine):
    cdef Execution barrier
    cdef str name

    @cython.locals(has_ended=bint)
    cpdef bint advance(self) except -1
    cdef int retire(self) except -1


cdef class SharedFence(Routine):
    cdef Communicator comm
    cdef SharedBarrier barrier
    cdef bint has_requests
    cdef int64_t tag
    cdef int rounds

    @cython.locals(rank=int, wakeup=Operation)
    cpdef bint advance(self) except -1


@cython.locals(meeting=NamedBarrier)
cdef int by_messages(Communicator comm, str name, str call) except -1
@cython.locals(fence=SharedFence)
cdef int in_shared_memory(Communicator comm, SharedBarrier barrier, bint has_requests) except -1
