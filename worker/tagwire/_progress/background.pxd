from libc.stdint cimport int64_t

from tagwire._progress.loop cimport ProgressLoop
from tagwire._progress.waiters cimport Waiter


cdef class Background(Waiter):
    cdef ProgressLoop loop
    cdef readonly set awaited
    cdef bint wanted

    cdef void rest(self, int64_t ns) noexcept nogil
    cdef void await_absence(self) noexcept nogil
    cdef int64_t take_over(self) except -1
