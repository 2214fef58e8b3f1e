"""The thread that drives the engine while the program computes.

While the program keeps calling, it only looks at a counter every few milliseconds, without the GIL. Once a tick passes
with no call, it takes over, and rests on the descriptors until a packet comes or the next call nudges it.
"""

cimport cython
from libc.stdint cimport uint64_t

from tagwire._native.system cimport await_readable, load_acquire, monotonic_ns, ring_bell, silence_bell, store_release

cdef enum:
    TICK_NS = 4_000_000
    CROWDED_TICK_NS = 25_000_000  # Where ranks share cores, a few quiet milliseconds only mean that others ran.
    LONGEST_REST_NS = 1_000_000_000


@cython.final
cdef class Background(Waiter):
    """While asyncio awaits something, it waits like any caller, so that no tick delays the answer."""

    def __init__(self, Driver driver):
        self.driver, self.awaited = driver, set()

    cpdef bint satisfied(self) except -1:
        return not self.wanted

    def add_awaited(self, operation):
        self.awaited.add(operation)
        if not self.wanted:
            self.wanted = True
            self.driver.note_activity()
            ring_bell(self.driver.nudge)

    def discard_awaited(self, operation):
        self.awaited.discard(operation)
        self.wanted = len(self.awaited) > 0

    def run(self):
        cdef int64_t rest_ns = 0
        while True:
            with nogil:
                if self.driver.resting:
                    self.rest(rest_ns)
                if not load_acquire(&self.driver.resting):
                    self.await_absence()
            self.driver.resting = False
            while self.wanted:
                self.driver.wait(self, None, None)
            rest_ns = self.take_over()

    cdef void rest(self, int64_t ns) noexcept nogil:
        await_readable(self.driver.bell, self.driver.wire_descriptor, self.driver.nudge, ns)

    cdef void await_absence(self) noexcept nogil:
        cdef uint64_t seen
        cdef int64_t tick = CROWDED_TICK_NS if self.driver.oversubscribed else TICK_NS
        while not load_acquire(&self.wanted):
            seen = load_acquire(&self.driver.activity)
            if await_readable(self.driver.nudge, -1, -1, LONGEST_REST_NS if self.driver.parked else tick):
                silence_bell(self.driver.nudge)
            elif load_acquire(&self.driver.activity) == seen and not load_acquire(&self.driver.waiting):
                return
            else:  # Calls that need no progress themselves must now make some.
                store_release(&self.driver.overdue, 1)

    cdef int64_t take_over(self) except -1:
        """Makes progress until there is none to make or the program is back. Returns how long it may then rest."""
        cdef Driver driver = self.driver
        cdef uint64_t seen = driver.activity
        cdef int64_t turn_ends = monotonic_ns() + TICK_NS
        cdef bint busy
        while True:
            driver.acquire()
            try:
                if driver.activity != seen or driver.waiting or self.wanted:
                    return 0
                silence_bell(driver.bell)
                silence_bell(driver.nudge)
                busy = driver.progress(None, monotonic_ns())
                if not busy and not driver.engine.completions.watched and (driver.inbox is None or driver.inbox.arm()):
                    driver.resting = True
                    return max(0, min(driver.engine.wheel.earliest - monotonic_ns(), LONGEST_REST_NS))
            finally:
                driver.leave()
            driver.run_callbacks()
            if monotonic_ns() > turn_ends:  # A program that wants the GIL back gets it.
                with nogil:
                    pass
                turn_ends = monotonic_ns() + TICK_NS
