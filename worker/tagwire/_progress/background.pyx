"""The thread that drives the engine while the program computes.

While the program keeps calling, it only looks at a counter every few milliseconds, without the GIL. Once a tick passes
with no call, it takes over, and rests on the descriptors until a packet comes or the next call wakes it.
"""

cimport cython
from libc.stdint cimport uint64_t

from tagwire._native.system cimport await_readable, load_acquire, monotonic_ns, signal_eventfd, clear_eventfd, store_release
from tagwire._progress.waiters cimport peer_awaited_by

from tagwire import _tuning as tuning

cdef enum:
    LONGEST_REST_NS = 1_000_000_000

# Where ranks share cores, a few quiet milliseconds only mean that others ran.
cdef int64_t TICK_NS = tuning.TICK_NS, CROWDED_TICK_NS = tuning.CROWDED_TICK_NS


@cython.final
cdef class Background(Waiter):
    """While asyncio awaits something, it waits like any caller, so that no tick delays the answer."""

    def __init__(self, ProgressLoop loop):
        self.loop, self.awaited = loop, set()

    cpdef bint satisfied(self) except -1:
        return not self.wanted

    cdef int awaited_peer(self) noexcept:
        return peer_awaited_by(next(iter(self.awaited))) if len(self.awaited) == 1 else -1

    def add_awaited(self, operation):
        self.awaited.add(operation)
        if not self.wanted:
            self.wanted = True
            self.loop.note_activity()
            signal_eventfd(self.loop.wakeup)

    def discard_awaited(self, operation):
        self.awaited.discard(operation)
        self.wanted = len(self.awaited) > 0

    def run(self):
        cdef int64_t rest_ns = 0
        while True:
            with nogil:
                if self.loop.resting:
                    self.rest(rest_ns)
                if not load_acquire(&self.loop.resting):
                    self.await_absence()
            self.loop.resting = False
            while self.wanted:
                self.loop.wait(self, None, None)
            rest_ns = self.take_over()

    cdef void rest(self, int64_t ns) noexcept nogil:
        await_readable(self.loop.eventfd, self.loop.wire_descriptor, self.loop.wakeup, ns)

    cdef void await_absence(self) noexcept nogil:
        cdef uint64_t seen
        cdef int64_t tick = CROWDED_TICK_NS if self.loop.oversubscribed else TICK_NS
        while not load_acquire(&self.wanted):
            seen = load_acquire(&self.loop.activity)
            if await_readable(self.loop.wakeup, -1, -1, LONGEST_REST_NS if self.loop.parked else tick):
                clear_eventfd(self.loop.wakeup)
            elif load_acquire(&self.loop.activity) == seen and not load_acquire(&self.loop.waiting):
                return
            else:  # Calls that need no progress themselves must now make some.
                store_release(&self.loop.overdue, 1)

    cdef int64_t take_over(self) except -1:
        """Makes progress until there is none to make or the program is back. Returns how long it may then rest."""
        cdef ProgressLoop loop = self.loop
        cdef uint64_t seen = loop.activity
        cdef int64_t turn_ends = monotonic_ns() + TICK_NS
        cdef bint busy
        while True:
            loop.acquire()
            try:
                if loop.activity != seen or loop.waiting or self.wanted:
                    return 0
                clear_eventfd(loop.eventfd)
                clear_eventfd(loop.wakeup)
                busy = loop.progress(None, monotonic_ns())
                if not busy and not loop.engine.completions.watched and (loop.inbox is None or loop.inbox.arm()):
                    loop.resting = True
                    return max(0, min(loop.engine.next_deadline() - monotonic_ns(), LONGEST_REST_NS))
            finally:
                loop.leave()
            loop.run_callbacks()
            if monotonic_ns() > turn_ends:  # A program that wants the GIL back gets it.
                with nogil:
                    pass
                turn_ends = monotonic_ns() + TICK_NS
