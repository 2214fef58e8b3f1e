"""Loops of `Test` or `Iprobe`, which wait as surely as a blocking call does.

A *run* of polls lasts from one that finds nothing until the rank sends or receives something. The time between its
polls counts as waiting, except for what the rank spends on the CPU: a program may poll in the midst of real work. If
the rank goes on to send although no poll has found anything, it was not waiting for them, and that time is taken back.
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
    SPIN_BETWEEN_READINGS_NS = 1_000_000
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
        self.end_if_abandoned()
        if self.latest:
            self.count_gap(now)
        elif now - self.cpu_read_at > STALE_CPU_NS:
            self.cpu_ns, self.cpu_read_at, self.spun_ns, self.work_ns = self.times.cpu_ns(), now, 0, 0
        if not self.latest or self.has_had_traffic():
            self.departures, self.completions = self.engine.sender.departures, self.engine.completions.count
            self.since, self.listen_at = now, now + LASTING_NS
            self.idle_ns, self.counted_ns, self.to_remember, self.in_main_thread = 0, 0, 0, False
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
            self.end_if_abandoned()
            if self.latest:
                self.count_gap(monotonic_ns())
            self.latest = 0
            self.times.expect_poll(0)

    cdef void end_if_abandoned(self) noexcept:
        if self.latest and self.departures != self.engine.sender.departures:
            self.times.change(self.peer, self.site, -self.counted_ns)
            self.latest = 0

    cdef void count_gap(self, int64_t now) noexcept:
        """Work is only found out now and then, as that takes a system call, and is set against the gaps that follow."""
        cdef int64_t gap = now - self.latest, worked, cpu_ns
        self.spun_ns += gap if gap <= TURN_NS else 0
        if gap > TURN_NS or self.spun_ns > SPIN_BETWEEN_READINGS_NS:
            cpu_ns = self.times.cpu_ns()
            self.work_ns = min(max(cpu_ns - self.cpu_ns - self.spun_ns, 0), now - self.cpu_read_at)
            self.cpu_ns, self.cpu_read_at, self.spun_ns = cpu_ns, now, 0
        worked = min(self.work_ns, gap)
        self.gap, self.idle_ns, self.work_ns = gap, self.idle_ns + gap - worked, self.work_ns - worked
        if self.times.in_main_thread() or not self.is_listening_for_main(now):
            self.counted_ns += self.times.add(self.peer, self.site, self.latest + worked, now)
            self.times.expect_poll(now + 2 * gap + STALE_CPU_NS if 2 * worked < gap else 0)

    cdef bint is_listening_for_main(self, int64_t now) noexcept:
        """Whether the main thread keeps making calls of its own, so that another's polls do not hold the rank up."""
        if self.main_has_called:
            self.main_gap = now - self.main_seen_at if self.main_seen_at else 0
            self.main_has_called, self.main_seen_at = False, now
        return now - self.main_seen_at < 3 * self.main_gap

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
        if key not in self.asked and len(self.asked) == MOST_ASKED:
            key, mode, needs.found = None, "any", [unknown()]
        self.remembered += 1
        since = self.asked[key][4] if key in self.asked else self.latest - LASTING_NS
        self.asked[key] = call, mode, site, needs.found, since, self.remembered

    cdef list current(self):
        """The call, mode, site, needs and start of each poll that the program has not given up."""
        cdef int64_t oldest = self.remembered - 4 * len(self.asked) - 4
        return [each[:5] for each in self.asked.values() if each[5] > oldest]
