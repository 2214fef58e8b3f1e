"""Loops of `Test` or `Iprobe`, which wait as surely as a blocking call does.

A *run* of polls lasts from one that finds nothing until the rank sends or receives something. The time between its
polls counts as waiting, except for what the thread spends on the CPU: a program may poll in the midst of real work.
Once a run has lasted, what its polls ask for is kept, for diagnosis.
"""

cimport cython

cimport tagwire._native.sites as sites
from tagwire._native.system cimport monotonic_ns
cimport tagwire._progress.calls as calls
from tagwire._progress.pending cimport Needs, Pending, unknown

cdef enum:
    TURN_NS = 10_000  # A loop that does nothing but poll takes less than this for a turn.
    STALE_CPU_NS = 100_000
    LASTING_NS = 20_000_000
    # A loop may ask for several things in turn, so polls are looked at in bursts.
    BURST = 256
    BURST_EVERY_NS = 250_000_000
    MOST_ASKED = 256
    MOST_OPERATIONS = 4096
    MOST_NEEDS = 64


@cython.final
cdef class Polls:
    def __init__(self, Engine engine, WaitTimes times):
        self.engine, self.times, self.asked = engine, times, {}

    cdef bint has_had_traffic(self) noexcept:
        return self.departures != self.engine.sender.departures or self.completions != self.engine.completions.count

    cdef bint missed(self, int peer, int64_t now) noexcept:
        """For a poll that found nothing. True if it should be remembered."""
        if self.latest and self.departures == self.engine.sender.departures:
            self.count_gap(now)
        elif now - self.cpu_read_at > STALE_CPU_NS:
            self.cpu_ns, self.cpu_read_at, self.spun_ns = self.times.cpu_ns(), now, 0
        if not self.latest or self.has_had_traffic():
            self.departures, self.completions = self.engine.sender.departures, self.engine.completions.count
            self.since, self.listen_at, self.serial = now, now + LASTING_NS, self.serial + 1
            self.idle_ns, self.to_remember, self.in_main_thread = 0, 0, False
            if self.asked:
                self.asked.clear()
        self.latest, self.peer, self.site = now, peer, calls.site
        if now >= self.listen_at:
            self.listen_at, self.to_remember = now + BURST_EVERY_NS, BURST
        if not self.to_remember:
            return False
        self.to_remember -= 1
        return True

    cdef void found(self) noexcept:
        """A request that ended long ago is found again and again, which does not end a run."""
        if self.latest and self.has_had_traffic():
            if self.departures == self.engine.sender.departures:
                self.count_gap(monotonic_ns())
            self.latest = 0
            self.times.expect_poll(0)

    cdef void count_gap(self, int64_t now) noexcept:
        cdef int64_t gap = now - self.latest, worked = 0, cpu_ns
        if gap <= TURN_NS:
            self.spun_ns += gap
        else:
            cpu_ns = self.times.cpu_ns()
            worked = min(max(cpu_ns - self.cpu_ns - self.spun_ns, 0), gap)
            self.cpu_ns, self.cpu_read_at, self.spun_ns = cpu_ns, now, 0
        self.gap, self.idle_ns = gap, self.idle_ns + gap - worked
        self.times.add(self.peer, self.site, self.latest + worked, now)
        self.times.expect_poll(now + 2 * gap + STALE_CPU_NS if 2 * worked < gap else 0)

    cdef void remember(self, str call, str mode, list operations) except *:
        cdef Needs needs = Needs(MOST_OPERATIONS, MOST_NEEDS)
        cdef Pending first
        needs.add(operations)
        if not needs.found:
            return
        if needs.cut and mode == "any":
            needs.found.append(unknown())
        self.in_main_thread |= self.times.in_main_thread()
        first, site = needs.found[0], sites.here()
        key = site, first.kind, first.context, first.peer, first.tag
        if key in self.asked or len(self.asked) < MOST_ASKED:
            self.asked[key] = call, mode, site, needs.found
        else:
            self.asked[None] = call, "any", site, [unknown()]
