cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.sending cimport Sender
from tagwire._native.metrics cimport Metrics
from tagwire._progress.waiters cimport Waiter


@cython.final
cdef class WaitTimes:
    cdef Metrics metrics
    cdef Sender sender
    cdef int64_t counted_until
    cdef unsigned long main_thread
    cdef int blocked

    cdef bint in_main_thread(self) noexcept
    cdef int64_t cpu_ns(self) noexcept
    cdef int64_t total(self) noexcept
    cdef int64_t add(self, int peer, int site, int64_t since, int64_t until) noexcept
    cdef void change(self, int peer, int site, int64_t ns) noexcept
    cdef void begin(self, Waiter waiter) noexcept
    cdef void add_turn(self, Waiter waiter, int64_t since, int64_t until) noexcept
    cdef void end(self, Waiter waiter) noexcept
    cdef void attribute(self, int peer, int64_t ns) noexcept
    cdef void block(self, int change) noexcept
    cdef void expect_poll(self, int64_t by) noexcept
