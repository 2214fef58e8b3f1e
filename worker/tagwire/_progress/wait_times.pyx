"""How long a rank has waited, and for whom. All the rest of its time counts as computing.

The figures are in its telemetry and grow during a wait, so the broker can tell from any two readings who held up whom
between them. Time in which several threads wait counts once. A wait in another thread than the main one counts only
while the others are idle, and until another sends: a thread that listens for messages does not make a busy rank a
waiting one.
"""

import sys

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport INT64_MAX
from posix.time cimport CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID, clock_gettime, timespec
from posix.types cimport clockid_t

cimport tagwire._native.metrics as metrics
cimport tagwire._native.sites as sites
cimport tagwire._progress.calls as calls

cdef enum:
    BRIEF_NS = 50_000  # A wait that is no longer is not worth a system call.



cdef int64_t read_clock(clockid_t clock) noexcept:
    cdef timespec reading
    return 0 if clock_gettime(clock, &reading) else reading.tv_sec * 1_000_000_000 + reading.tv_nsec


@cython.final
cdef class WaitTimes:
    def __init__(self, engine):
        threading = sys.modules.get("threading")  # Without it, there is hardly another thread.
        self.metrics, self.sender = engine.metrics, engine.sender
        self.main_thread = PyThread_get_thread_ident() if threading is None else threading.main_thread().ident

    cdef bint in_main_thread(self) noexcept:
        return <unsigned long>PyThread_get_thread_ident() == self.main_thread

    cdef int64_t cpu_ns(self) noexcept:
        """That of all the rank's threads."""
        return read_clock(CLOCK_PROCESS_CPUTIME_ID)

    cdef int64_t total(self) noexcept:
        return self.metrics.words[metrics.WAITED_NS]

    cdef int64_t add(self, int peer, int site, int64_t since, int64_t until) noexcept:
        """A negative `peer` is any. Returns the time that had not been counted yet."""
        cdef int64_t ns = until - max(since, self.counted_until)
        if ns <= 0:
            return 0
        self.counted_until = until
        self.change(peer, site, ns)
        return ns

    cdef void change(self, int peer, int site, int64_t ns) noexcept:
        self.metrics.words[metrics.WAITED_NS] += ns
        sites.figures[site].waiting_ns += ns
        self.attribute(peer, ns)

    cdef void begin(self, Waiter waiter) noexcept:
        waiter.site, waiter.unattributed_ns, waiter.departures = calls.site, 0, self.sender.departures
        waiter.is_main = self.in_main_thread()
        if calls.is_untimed:
            calls.note_time(waiter.since, self.total())
        if waiter.is_main:
            self.block(1)
        else:
            waiter.others_cpu_ns = 0

    cdef void add_turn(self, Waiter waiter, int64_t since, int64_t until) noexcept:
        cdef int64_t cpu_ns
        if not waiter.is_main:
            # The background thread waits on behalf of the coroutines, whatever they send meanwhile.
            if waiter.call is not None and waiter.departures != self.sender.departures:
                return
            if until - waiter.since > BRIEF_NS:
                cpu_ns = self.cpu_ns() - read_clock(CLOCK_THREAD_CPUTIME_ID)
                since += max(cpu_ns - waiter.others_cpu_ns, 0) if waiter.others_cpu_ns else 0
                waiter.others_cpu_ns = cpu_ns
        cdef int peer = waiter.awaited_peer()
        cdef int64_t ns = self.add(peer, waiter.site, since, until)
        waiter.unattributed_ns += ns if peer < 0 else 0

    cdef void end(self, Waiter waiter) noexcept:
        """Only now is it known whom a wildcard waited for."""
        if waiter.is_main:
            self.block(-1)
        if waiter.unattributed_ns:
            self.attribute(waiter.awaited_peer(), waiter.unattributed_ns)

    cdef void attribute(self, int peer, int64_t ns) noexcept:
        if peer >= 0:
            self.metrics.words[metrics.PEERS + metrics.PEER_WORDS * peer + metrics.WAITED_FOR_NS] += ns

    cdef void block(self, int change) noexcept:
        """Tells the worker, which samples a profiled rank's stack only while that computes."""
        self.blocked += change
        self.metrics.words[metrics.WAITING_UNTIL] = INT64_MAX if self.blocked else 0

    cdef void expect_poll(self, int64_t by) noexcept:
        if not self.blocked:
            self.metrics.words[metrics.WAITING_UNTIL] = by
