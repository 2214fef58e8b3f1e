from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer
from tagwire._engine.operation cimport Operation, Scope
from tagwire._progress.loop cimport ProgressLoop

cdef enum:
    RECENT_COLLECTIVES = 8


cdef class Communicator:
    cdef readonly int rank, size, shared_cores
    cdef readonly int64_t context
    cdef readonly tuple members, boundaries
    cdef public object name
    cdef ProgressLoop loop
    cdef object session
    cdef Scope scope
    cdef bint shares_memory
    cdef int running  # Blocking collectives that are taking a step, which may wait by itself.
    cdef int64_t collectives, agreements
    cdef int64_t[RECENT_COLLECTIVES] recent
    cdef int64_t signature  # Of the latest collective.
    cdef Operation starting  # The non-blocking call that is taking its first step.
    # The blocking collective under way, and the program's buffers that it reads and fills.
    cdef str blocking_call
    cdef object blocking_op
    cdef list operands, results
    # What interrupted calls have left to their repetitions.
    cdef object interrupted
    cdef dict interrupted_sends
    cdef tuple interrupted_vote
    cdef object __weakref__

    cdef int world_rank(self, object rank, bint any_allowed) except -2
    cdef Operation operation(self, int kind, int peer, int64_t tag, bint internal)
    cdef Operation wanted(self, int kind, object source, object tag, object mask, bint internal)
    cdef Operation post(self, Operation receive)
    cdef tuple key_of(self, int64_t tag, int64_t signature)
    cdef void note_borrowed(self, Buffer whole, bint is_result) except *
    cdef void carry_on(self, Operation send, Buffer data) except *
    cdef Operation repeated_by(self, Operation send)
    cdef void wait_for(self, Operation operation, str call, object timeout, Operation after) except *
    cdef bint withdraw(self, Operation receive, Buffer target, str call) except -1
    cpdef void put_back(self, Operation operation, Buffer data=*) except *
    cpdef int64_t begin_collective(self, str operation, int root=*, int64_t signature=*) except -1
    cpdef object borrow(self, object data, bint is_result=*)
    cpdef Operation isend(self, object data, object dest, object tag, bint sync=*, bint is_object=*, int64_t signature=*)
    cpdef void send(self, object data, object dest, object tag, bint sync, bint is_object, str call) except *
    cpdef Operation irecv(self, object into, object source, object tag, object mask=*, int64_t signature=*)
    cpdef Operation start_receive(self, object into, object source, object tag, object mask=*)
    cpdef Operation irecv_claimed(self, Operation probe, object into)
    cpdef int source_of(self, Operation operation) except -2
    cpdef void complete(
        self, Operation operation, str call, object timeout=*, Buffer target=*, Operation after=*
    ) except *
    cpdef bint is_revoked(self) except -1
