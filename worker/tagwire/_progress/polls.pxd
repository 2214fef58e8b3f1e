cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.engine cimport Engine
from tagwire._progress.wait_times cimport WaitTimes


@cython.final
cdef class Polls:
    cdef Engine engine
    cdef WaitTimes times
    cdef readonly int64_t since, latest, gap, idle_ns, serial
    cdef readonly dict asked
    cdef bint in_main_thread
    cdef int64_t departures, completions, cpu_ns, cpu_read_at, spun_ns, listen_at
    cdef int peer, site, to_remember

    cdef bint missed(self, int peer, int64_t now) noexcept
    cdef void found(self) noexcept
    cdef void remember(self, str call, str mode, list operations) except *
    cdef bint has_had_traffic(self) noexcept
    cdef void count_gap(self, int64_t now) noexcept
