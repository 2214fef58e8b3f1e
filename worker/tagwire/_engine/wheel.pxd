cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.metrics as metrics
from tagwire._native.metrics cimport Metrics


cdef class Timer:
    cdef readonly int kind, slot
    cdef readonly int64_t deadline
    cdef readonly bint fired

    cpdef bint armed(self) noexcept
    cpdef void expire(self, int64_t now)


@cython.final
cdef class TimerWheel:
    cdef Metrics metrics
    cdef list slots
    cdef int resolution
    cdef int64_t slot_mask, swept_tick
    cdef readonly int64_t count, earliest

    cpdef void arm(self, Timer timer, int64_t deadline)
    cpdef void cancel(self, Timer timer)
    @cython.locals(timer=Timer, tick=int64_t, passed=int64_t)
    cpdef int sweep(self, int64_t now) except -1
    cdef void _remove(self, Timer timer, int event)
    @cython.locals(timer=Timer, tick=int64_t, earliest=int64_t)
    cdef int64_t _find_earliest(self) except? -1
