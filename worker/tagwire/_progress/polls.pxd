cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.engine cimport Engine
from tagwire._progress.wait_times cimport WaitTimes


@cython.final
cdef class Polls:
    cdef Engine engine
    cdef WaitTimes times
    cdef int64_t since, latest, gap, idle_ns, counted_ns, departures, completions
    cdef int peer, site
    cdef int64_t cpu_ns, cpu_read_at, spun_ns, work_ns
    cdef bint in_main_thread, main_has_called
    cdef int64_t main_seen_at, main_gap
    cdef dict asked
    cdef int64_t listen_at, remembered
    cdef int to_remember

    cdef bint missed(self, int peer, int64_t now) noexcept
    cdef void found(self) noexcept
    cdef void end_if_abandoned(self) noexcept
    cdef void remember(self, str call, str mode, list operations) except *
    cdef list current(self)
    cdef bint has_had_traffic(self) noexcept
    cdef void count_gap(self, int64_t now) noexcept
    cdef bint is_listening_for_main(self, int64_t now) noexcept
