"""Waits that are usually over in a moment. Each spins or yields for that long, which spares most calls a full wait."""

cimport tagwire._native.metrics as metrics
cimport tagwire._native.states as states
cimport tagwire._native.buffers as buffers
from tagwire._native.system cimport monotonic_ns, relax, sched_yield
cimport tagwire._progress.calls as calls

from tagwire import _tuning as tuning

cdef enum:
    CALLS_BETWEEN_YIELDS = 64
    LOOKS_IN_A_ROW = 8
    TURNS_FOR_A_FULL_RING = 16  # A ring has at most 512 slots, and a turn takes up to 64 packets from each.

cdef int64_t SPIN_WITH_GIL_NS = tuning.SPIN_WITH_GIL_NS, FRAGMENT_BYTES = tuning.FRAGMENT_BYTES
cdef int64_t STEP_SPIN_NS = tuning.STEP_SPIN_NS, STEP_YIELD_NS = tuning.STEP_YIELD_NS
cdef unsigned calls_without_yield


cdef bint wait_briefly(ProgressLoop loop, list operations) except -1:
    """Whether a collective's step is over after a moment, which spares it a wait. It runs no callback."""
    cdef Operation goal
    for goal in operations:
        if not goal.done and not await_packet(loop, goal):
            return False
    if buffers.deferred != NULL:
        loop.tidy_up()
    return True


cdef bint await_packet(ProgressLoop loop, Operation goal) except -1:
    if goal.kind != states.RECEIVE or (goal.buffer is not None and goal.buffer.nbytes > FRAGMENT_BYTES):
        return False
    if goal.peer < 0 or loop.engine.peers.get(goal.peer).connection.transport != metrics.SHM:
        return False
    cdef int64_t began = monotonic_ns(), now = began
    cdef int64_t until = end_of_brief_wait(loop, began)
    if loop.oversubscribed and until == began:
        return False
    cdef int site = calls.site
    if calls.is_untimed:
        calls.note_time(now, loop.times.total())
    while not loop.engine.completions.watched:
        if loop.transports.backlog.connections or (loop.inbox.ready() if loop.oversubscribed else loop.inbox.ready_soon()):
            loop.enter()
            try:
                loop.progress(goal, now)
            finally:
                loop.leave()
        if goal.done or now >= until:
            break
        expect_to_wait(loop, until)
        now = loop.yield_core(now) if loop.oversubscribed else monotonic_ns()
    loop.metrics.add(metrics.BLOCKED_NS, now - began)
    if now != began:
        loop.times.add(goal.peer, site, began, now)
        if loop.oversubscribed:
            loop.times.expect_poll(0)
    if loop.oversubscribed and goal.done and len(goal.scope.members) == loop.inbox.count:
        loop.cores.even_out(now - began)
    return goal.done


cdef int64_t end_of_brief_wait(ProgressLoop loop, int64_t now) noexcept:
    if not loop.oversubscribed:
        return now + STEP_SPIN_NS
    return now if loop.wire_descriptor >= 0 or now < loop.yield_again_at else now + loop.cores.patience * STEP_YIELD_NS


cdef void linger(ProgressLoop loop, Operation receive, int64_t now) except *:
    """Spins under the lock for a packet that may be on its way, and takes it in. That spares most a wait."""
    cdef int64_t began = now
    cdef bint has_own_core = not loop.oversubscribed and loop.wire_descriptor < 0
    if loop.inbox is not None and has_own_core and not loop.transports.backlog.connections:
        expect_to_wait(loop, began + SPIN_WITH_GIL_NS)
        while not loop.inbox.ready_soon() and now < began + SPIN_WITH_GIL_NS:
            now = monotonic_ns()
        loop.metrics.words[metrics.BLOCKED_NS] += now - began
    loop.progress(receive, now)
    if now != began:
        loop.times.add(receive.peer, calls.site, began, now)


cdef inline void expect_to_wait(ProgressLoop loop, int64_t until) noexcept:
    """Keeps the worker from sampling a brief wait as computing, at less cost than `WaitTimes.begin`."""
    loop.metrics.words[metrics.WAITING_UNTIL] = max(loop.metrics.words[metrics.WAITING_UNTIL], until)


cdef bint await_barrier(ProgressLoop loop, SharedBarrier barrier) except -1:
    """Whether it has passed after a moment, which is as long as a collective's step spins or yields for a message."""
    if barrier.has_passed():
        return True
    cdef int64_t began = monotonic_ns(), now = began, until = end_of_brief_wait(loop, began)
    if calls.is_untimed:
        calls.note_time(now, loop.times.total())
    expect_to_wait(loop, until)
    while now < until and not loop.engine.completions.watched:
        for _ in range(LOOKS_IN_A_ROW):
            if barrier.has_passed():
                until = now
                break
            relax()
        else:
            if loop.may_have_work():
                loop.catch_up()
            now = loop.yield_core(now) if loop.oversubscribed else monotonic_ns()
    loop.metrics.add(metrics.BLOCKED_NS, now - began)
    if now != began:
        loop.times.add(-1, calls.site, began, now)
    return barrier.has_passed()


cdef int empty_rings(ProgressLoop loop) except -1:
    """Takes in all that they hold now, although their writers may go on filling them."""
    for _ in range(TURNS_FOR_A_FULL_RING):
        loop.catch_up()
        if loop.inbox is None or not loop.inbox.ready():
            break
    return 0


cdef int keep_up(ProgressLoop loop, bint is_waiting) except -1:
    """For a call that needs no progress itself. A program may repeat it until another rank has written to a window."""
    global calls_without_yield
    if loop.may_have_work():
        loop.poll()
    calls_without_yield += 1
    if loop.oversubscribed and (is_waiting or calls_without_yield >= CALLS_BETWEEN_YIELDS):
        calls_without_yield = 0
        with nogil:
            sched_yield()
    return 0
