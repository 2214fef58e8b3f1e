from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer
from tagwire.core.operation cimport Operation, Scope
from tagwire.runtime.driver cimport Driver

cdef enum:
    RECENT_COLLECTIVES = 8


cdef class Channel:
    cdef readonly int rank, size, shared_cores
    cdef readonly int64_t context
    cdef readonly tuple members, edges
    cdef public object name
    cdef Driver driver
    cdef object session
    cdef Scope scope
    cdef bint shares_memory
    cdef int running  # Calls of `run` under way. Their schedules may wait by themselves.
    cdef int64_t collectives, agreements
    cdef int64_t[RECENT_COLLECTIVES] recent
    cdef object __weakref__

    cdef int world_rank(self, object rank, bint any_allowed) except -2
    cdef Operation operation(self, int kind, int peer, int64_t tag, bint internal)
    cdef Operation wanted(self, int kind, object source, object tag, object mask, bint internal)
    cdef Operation post(self, Operation receive)
    cdef int64_t begin_steps(self) noexcept
    cdef void end_steps(self, str call, int64_t began) except *
    cdef object run_steps(self, schedule, str call)
    cdef void withdraw(self, Operation receive, Buffer target, str call) except *
    cdef void put_back(self, Operation operation, Buffer data) except *
    cpdef int64_t begin_collective(self, str operation, int root=*) except -1
    cpdef Operation isend(self, object data, object dest, object tag, bint sync=*, bint internal=*, bint is_object=*)
    cpdef Operation irecv(self, object into, object source, object tag, object mask=*, bint internal=*)
    cpdef int source_of(self, Operation operation) except -2
    cpdef void complete(self, Operation operation, str call, object timeout=*) except *
