from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
from tagwire._native.barriers cimport SharedBarrier
from tagwire._progress.loop cimport ProgressLoop

cdef bint wait_briefly(ProgressLoop loop, list operations) except -1
cdef void linger(ProgressLoop loop, Operation receive, int64_t now) except *
cdef bint await_barrier(ProgressLoop loop, SharedBarrier barrier) except -1
cdef int empty_rings(ProgressLoop loop) except -1
cdef int keep_up(ProgressLoop loop, bint is_waiting) except -1
