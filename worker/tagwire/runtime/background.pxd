from libc.stdint cimport int64_t

from tagwire.runtime.driver cimport Driver
from tagwire.runtime.waiters cimport Waiter


cdef class Background(Waiter):
    cdef Driver driver
    cdef readonly set awaited
    cdef bint wanted

    cdef void rest(self, int64_t ns) noexcept nogil
    cdef void await_absence(self) noexcept nogil
    cdef int64_t take_over(self) except -1
