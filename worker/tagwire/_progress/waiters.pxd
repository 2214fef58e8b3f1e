from libc.stdint cimport int64_t

from tagwire._engine.engine cimport Engine
from tagwire._engine.operation cimport Operation
from tagwire._engine.wheel cimport Timer


cdef class Waiter:
    cdef bint is_one_step  # Of a call that appears in the trace as a whole.
    cdef readonly str call
    cdef readonly int64_t since, serial
    cdef readonly Timer timer
    cdef readonly bint asleep
    cdef Operation goal
    # For `WaitTimes`.
    cdef int site
    cdef bint is_main
    cdef int64_t unattributed_ns, departures, others_cpu_ns

    cpdef bint satisfied(self) except -1
    cdef int awaited_peer(self) noexcept


cdef class OneWaiter(Waiter):
    pass


cdef class AllWaiter(Waiter):
    cdef list operations
    cdef Py_ssize_t finished


cdef class AnyWaiter(Waiter):
    cdef list operations
    cdef Engine engine
    cdef int64_t completions_seen
    cdef Py_ssize_t index


cdef class DrainWaiter(Waiter):
    cdef Engine engine


cdef int peer_awaited_by(Operation operation) noexcept
