"""The progress loop. A blocked caller drives the engine itself: it spins briefly, and then sleeps in the kernel.

The engine's lock is a word that the GIL guards, and other threads find it taken only during a long copy. No Python code
runs under it: all that does is compiled, the garbage collector is paused, and the program's buffers are let go of only
after it. So no signal handler can leave a queue half changed, and no finalizer can wait, under our lock, for a thread
that needs it.

No wake-up is lost. Before it sleeps, a thread marks the rank asleep in shared memory, and then looks at the rings once
more; a writer publishes its packet, and then looks at that mark. One of the two sees the other. Within the process, the
GIL is held from a thread's last look at its operations until it counts as sleeping, and whoever leaves the lock with a
completion or an earlier deadline wakes the sleepers. One of them leads and watches the descriptors; the others follow.
"""

import os
import sys

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident
from posix.unistd cimport getpid, usleep

cimport tagwire._native.metrics as metrics
from tagwire._native.allocator cimport release_idle_memory
cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer, release_deferred
from tagwire._native.remote cimport withdraw_descriptions
from tagwire._native.system cimport (
    announce_change, await_change, await_readable, load_acquire, monotonic_ns, relax, signal_eventfd, sched_yield,
    clear_eventfd, store_release, thread_id,
)
from tagwire._engine.wheel cimport Timer
cimport tagwire._progress.calls as calls
cimport tagwire._progress.collector as collector
cimport tagwire._progress.exceptions as exceptions
cimport tagwire._progress.interrupts as interrupts
from tagwire._progress.waiters cimport DrainWaiter

from tagwire_common.errors import Error
from tagwire import _tuning as tuning
from tagwire._progress import threads
from tagwire._progress.interrupts import install as defer_signal_handlers

cdef extern from "system.h":
    "static THREAD_LOCAL int thread_has_called;"
    bint thread_has_called

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()

cdef enum:
    SHARE_GIL_EVERY_NS = 400_000
    SLOW_YIELD_NS = 1_000_000  # The core went to somebody who computes, and only a sleeper can take it back early.
    SHORTEST_PAUSE_NS = 50_000
    LONGEST_PAUSE_NS = 20_000_000
    LONG_WAIT_NS = 20_000_000
    LONGEST_SLEEP_NS = 100_000_000  # A signal that another thread caught does not end a sleep.
    UPKEEP_NS = 250_000_000

cdef double LONGEST_TIMEOUT = 1e9
cdef int64_t SPIN_WITH_GIL_NS = tuning.SPIN_WITH_GIL_NS

# Python 3.11 collects garbage in any allocation, which would run the program's finalizers under the lock.
cdef bint collector_paused = False


cdef inline void pause_collector() noexcept:
    global collector_paused
    collector_paused = PyGC_Disable()


cdef inline void resume_collector() noexcept:
    global collector_paused
    if collector_paused:
        collector_paused = False
        PyGC_Enable()


cdef inline bint is_streaming(Transports transports, int64_t now) noexcept:
    return transports.framed is not None and now < transports.framed.streaming_until


cdef bint is_native_thread() noexcept:
    """Whether `threading` did not start this thread. It calls no Python code, as the lock may be held."""
    ident = PyThread_get_thread_ident()
    if thread_id() == getpid() or ident in threads.own:
        return False
    threading = sys.modules.get("threading")
    thread = getattr(threading, "_active", {}).get(ident)
    return thread is None or type(thread) is threading._DummyThread


@cython.final
cdef class ProgressLoop:
    def __init__(self, Engine engine, Transports transports, Cores cores, int eventfd):
        self.engine, self.transports, self.cores, self.metrics = engine, transports, cores, engine.metrics
        self.eventfd, self.wire_descriptor = eventfd, -1
        self.wakeup = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self.waits, self.times = {}, WaitTimes(engine)
        self.polls, self.main_thread = Polls(engine, self.times), self.times.main_thread
        defer_signal_handlers()

    def change(self, step, *arguments):
        """Takes a step that changes the engine's peers or its transports. It must be compiled, as it has the lock."""
        cdef int64_t now = self.begin_call()
        try:
            step(*arguments)
            self.inbox = None if self.transports.shm is None else self.transports.shm.inbox
        finally:
            self.end_news(now)

    def choose_waiting(self, int wire_descriptor, bint oversubscribed):
        cdef int64_t now = self.begin_call()
        self.wire_descriptor, self.oversubscribed = wire_descriptor, oversubscribed
        self.spin_ns = self.cores.patience * tuning.SPIN_NS
        if wire_descriptor >= 0:
            self.spin_ns = 0 if oversubscribed else tuning.ZMQ_SPIN_NS
        self.end_news(now)

    def drain(self):
        cdef int64_t now = self.begin_call()
        try:
            self.polls.end_if_abandoned()
            self.engine.begin_leaving()
        finally:
            self.end_news(now)
        self.await_deliveries(None)

    def await_deliveries(self, timeout):
        cdef DrainWaiter waiter = DrainWaiter()
        waiter.engine = self.engine
        self.wait(waiter, "exit", timeout)

    def peer_ended(self, int rank, bint died):
        cdef int64_t now = self.begin_call()
        try:
            self.transports.peer_ended(self.engine, rank, died, now)
        finally:
            self.end_news(now)

    def world_ended(self, int first, int end):
        cdef int64_t now = self.begin_call()
        try:
            self.transports.world_ended(self.engine, first, end, now)
        finally:
            self.end_news(now)

    def revoke(self, int64_t context):
        cdef int64_t now = self.begin_call()
        try:
            self.engine.failures.revoke(context)
        finally:
            self.end_news(now)

    def decide(self, Operation vote not None, decision):
        vote.result = decision
        cdef int64_t now = self.begin_call()
        try:
            self.engine.completions.finish(vote)
        finally:
            self.end_news(now)

    def fail(self, Operation request not None, int failure, int culprit):
        cdef int64_t now = self.begin_call()
        try:
            self.engine.completions.fail(request, failure, culprit)
        finally:
            self.end_news(now)

    cdef void end_news(self, int64_t now) except *:
        """Ends a call that may satisfy a sleeper without completing an operation. Runs none of the program's code."""
        try:
            self.stirred = True
            self.transports.settle(self.engine, now)
        finally:
            self.leave()

    cdef void relocate(self, list buffers) except *:
        """Takes the program's memory out of use. What is under way in these buffers goes on in copies of them."""
        cdef int64_t now = self.begin_call()
        try:
            while self.engine.receiver.transfers.lets_others_write():
                self.progress(None, now)
                self.leave()
                with nogil:
                    usleep(50)
                now = self.begin_call()
            withdraw_descriptions(self.inbox)
            for buffer in buffers:
                (<Buffer?>buffer).relocate()
            if self.transports.framed is not None:
                self.transports.framed.release()
                self.transports.framed.wire.recall()
        finally:
            self.end_call(now)

    def close(self, str reason, bint forked=False):
        """Keeps the lock for good. This thread's calls raise from now on, and daemon threads stay where they are."""
        if forked:
            self.owner, self.resting, self.parked, self.sleeping = -1, False, False, 0
        else:
            self.acquire()
        resume_collector()
        buffers.deferring_thread = 0
        self.closed_because = reason

    cdef int enter(self) except -1:
        self.acquire()
        self.note_activity()
        return 0

    cdef int acquire(self) except -1:
        cdef unsigned long me = PyThread_get_thread_ident()
        while self.owner:
            if self.owner == me or self.owner == <unsigned long>-1:
                raise Error(self.closed_because or "tagwire cannot be called from a __del__ that interrupts tagwire")
            with nogil:
                usleep(50)
        self.owner = me
        self.polls.main_has_called |= me == self.main_thread
        pause_collector()
        buffers.deferring_thread = me
        return 0

    cdef int refuse_forked_child(self) except -1:
        """For a call that may need no lock."""
        if self.owner == <unsigned long>-1:
            raise Error(self.closed_because)
        return 0

    cdef void note_caller(self) noexcept:
        global thread_has_called
        if not thread_has_called:
            thread_has_called = True
            self.has_native_callers |= is_native_thread()

    cdef void note_activity(self) noexcept:
        self.activity += 1
        self.note_caller()
        if self.resting:
            self.resting = False
            if self.inbox is not None:
                self.inbox.disarm()
            signal_eventfd(self.wakeup)

    cdef void leave(self) noexcept:
        if self.receipts is not None and self.receipts:
            self.trace_receipts()
        self.owner = 0
        resume_collector()
        buffers.deferring_thread = 0
        if self.sleeping and (
            self.stirred
            or self.completions_told != self.engine.completions.count
            or self.engine.next_deadline() < self.sleeping_until
        ):
            self.wake_sleepers()
        self.stirred, self.completions_told = False, self.engine.completions.count

    cdef void wake_sleepers(self) noexcept:
        self.news += 1
        if self.has_leader:
            signal_eventfd(self.eventfd)
        if self.sleeping > self.has_leader:
            announce_change(&self.news)

    cdef bint progress(self, Operation goal, int64_t now) except -1:
        cdef bint busy
        if self.overdue:  # Calls that each stop at their own message must not starve the other rings.
            self.overdue, goal = False, None
        if now >= self.upkeep_at:
            self.upkeep_at = now + UPKEEP_NS
            self.engine.mismatches.audit(now)
            self.engine.one_sided.audit()
            release_idle_memory(now)
            exceptions.upkeep()
            self.polls.end_if_abandoned()
        busy = self.transports.progress(self.engine, goal, now)
        # A sleeper may trust a descriptor whose edge this has just used up.
        self.stirred |= busy
        return busy

    cdef int64_t begin_call(self) except -1:
        """Takes the lock for a call that does not block, and returns the time."""
        self.enter()
        self.transports.backlog.now = monotonic_ns()
        if calls.is_untimed:
            calls.note_time(self.transports.backlog.now, self.times.total())
        return self.transports.backlog.now

    cdef int64_t begin_untimed_call(self) except -1:
        """For a call that sets no timer itself. Rings set none either, so it may do with the time of an earlier one."""
        if self.overdue or calls.are_recorded or self.transports.framed is not None:
            return self.begin_call()
        self.enter()
        return self.transports.backlog.now

    cdef bint may_have_work(self) noexcept:
        """Whether a turn could take in or send anything, as far as can be told without the lock."""
        if self.transports.framed is not None or self.transports.backlog.connections or self.engine.completions.watched:
            return True
        return self.inbox is not None and self.inbox.ready()

    cdef void end_call(self, int64_t now) except *:
        try:
            if self.overdue:
                self.progress(None, now)
            elif self.transports.loopback.queued or self.engine.receiver.transfers.copies:
                self.transports.settle(self.engine, now)
        finally:
            self.leave()
        if buffers.deferred != NULL or calls.trace is not None:
            self.tidy_up()

    cdef void tidy_up(self) except *:
        """Does what had to wait until the lock was free."""
        if buffers.deferred != NULL:
            interrupts.hold()
            self.callbacks_running += 1
            release_deferred()
            self.callbacks_running -= 1
            interrupts.release()
        if calls.trace is not None:
            calls.send_full_trace()

    cpdef bint catch_up(self) except -1:
        """Leaves callbacks to another thread: they can run the program's own code, for as long as that likes."""
        cdef int64_t now = self.begin_call()
        try:
            return self.progress(None, now)
        finally:
            self.leave()

    cdef bint poll(self) except -1:
        cdef bint busy = self.catch_up()
        return self.run_callbacks() or busy

    cdef bint run_callbacks(self) except -1:
        cdef list watched = self.engine.completions.watched
        cdef Operation operation
        cdef bint ran = False
        self.tidy_up()
        while watched:
            operation, ran = watched.pop(), True
            if not operation.watchers:
                continue
            callback = operation.watchers.pop(0)
            if operation.watchers:  # One at a time, so that an exception costs no other its turn.
                watched.append(operation)
            else:
                operation.watchers = None
            interrupts.hold()
            self.callbacks_running += 1
            try:
                callback()
            finally:
                self.callbacks_running -= 1
                interrupts.release()
        return ran

    cdef bint wait(self, Waiter waiter, str call, object timeout, bint interruptible=True) except -1:
        """False if the timeout passed first."""
        cdef double seconds = LONGEST_TIMEOUT if timeout is None else timeout
        self.serial += 1
        waiter.call, waiter.serial, waiter.since = call, self.serial, monotonic_ns()
        if timeout is not None:
            waiter.timer = Timer(metrics.TIMEOUT_TIMER)
            self.enter()
            self.engine.wheel.arm(waiter.timer, waiter.since + <int64_t>(min(seconds, LONGEST_TIMEOUT) * 1e9))
            self.leave()
        self.waiting += 1
        self.times.begin(waiter)
        if self.inbox is not None and not self.oversubscribed:
            store_release(&self.inbox.control_block.can_help, 1)
        interrupts.hold()
        try:
            return self.drive(waiter, interruptible)
        finally:
            interrupts.release()
            self.waiting -= 1
            self.times.end(waiter)
            if self.inbox is not None and not self.waiting:
                store_release(&self.inbox.control_block.can_help, 0)
            if self.published_serial == waiter.serial:
                self.published_serial = 0
                self.metrics.publish_wait(b"", 0)
            if self.parked:
                self.parked = False
                signal_eventfd(self.wakeup)
            if self.sleeping and not self.has_leader:
                self.wake_sleepers()
            if waiter.timer is not None and waiter.timer.armed():
                self.enter()
                self.engine.wheel.cancel(waiter.timer)
                self.leave()
            if calls.trace is not None and not waiter.is_one_step:
                calls.leave(call, waiter.since)

    cdef bint drive(self, Waiter waiter, bint interruptible) except -1:
        cdef int64_t before, now = waiter.since, spin_until = now + self.spin_ns, shared_gil_at = now
        cdef bint busy
        while True:
            self.enter()
            try:
                busy = self.progress(waiter.goal, now)
            finally:
                self.leave()
            if self.engine.completions.watched:
                busy |= self.run_callbacks()
            self.tidy_up()
            if waiter.satisfied():
                return True
            if waiter.timer is not None and waiter.timer.fired:
                return False
            before = now
            if busy:
                if now - shared_gil_at > SHARE_GIL_EVERY_NS:
                    shared_gil_at = now
                    with nogil:
                        pass
            elif now < spin_until and now >= self.yield_again_at and not is_streaming(self.transports, now):
                now = self.spin(now, min(spin_until, self.engine.next_deadline()))
            else:
                self.sleep(waiter, now)
            if now == before or now - before > SPIN_WITH_GIL_NS:  # After a short spin, the packet comes first.
                if interruptible:
                    interrupts.run_handlers()
                now = monotonic_ns()
            if waiter.call is not None:
                self.metrics.add(metrics.BLOCKED_NS, now - before)
            self.times.add_turn(waiter, before, now)
            if busy:
                spin_until = now + self.spin_ns

    cdef int64_t yield_core(self, int64_t began) noexcept:
        """Returns the time."""
        cdef int64_t now
        with nogil:
            sched_yield()
            now = monotonic_ns()
        if now - began > self.cores.patience * SLOW_YIELD_NS:
            # Once may be chance. The pause grows only while it keeps happening.
            self.yield_pause = min(max(4 * self.yield_pause, <int64_t>SHORTEST_PAUSE_NS), <int64_t>LONGEST_PAUSE_NS)
            self.yield_again_at = now + self.yield_pause
        else:
            self.yield_pause -= self.yield_pause // 8
        return now

    cdef int64_t spin(self, int64_t now, int64_t until) noexcept:
        """Returns the time, when there may be something to do."""
        cdef int64_t began = now
        cdef uint64_t activity = self.activity
        if self.wire_descriptor >= 0:
            self.cores.keep_apart(now)
            self.cores.make_way_for_wire()
        if self.oversubscribed or self.wire_descriptor >= 0:
            # Another rank, or libzmq's thread, needs this core to produce what we wait for.
            return self.yield_core(now)
        if self.inbox is None or self.transports.backlog.connections:
            until = min(until, now + 1000)
        while now < min(until, began + SPIN_WITH_GIL_NS):
            if self.inbox is not None and self.inbox.ready_soon():
                return now
            now = monotonic_ns()
        with nogil:
            while now < until and not self.inbox.ready() and load_acquire(&self.activity) == activity:
                sched_yield()
                began, now = now, monotonic_ns()
                self.cores.avoid_crowding(began, now)
        return now

    cdef void sleep(self, Waiter waiter, int64_t now) except *:
        cdef bint leads = not self.has_leader, is_long = now - waiter.since >= LONG_WAIT_NS
        cdef int64_t until = min(self.engine.next_deadline(), now + (LONGEST_SLEEP_NS if is_long else LONG_WAIT_NS))
        cdef uint32_t news = self.news
        if is_long and waiter.call is not None and not self.published_serial:
            self.published_serial = waiter.serial
            self.metrics.publish_wait(self.describe_wait(waiter), waiter.since)
            return  # Other threads may have run meanwhile.
        if leads and self.inbox is not None and not self.inbox.arm():
            return
        thread = PyThread_get_thread_ident()
        self.waits[thread] = waiter
        self.sleeping += 1
        self.parked |= is_long and waiter.call is not None
        waiter.asleep = True
        if leads:
            self.has_leader, self.sleeping_until = True, until
        collector.begin_sleep()
        with nogil:
            if not leads:
                await_change(&self.news, news, until - now)
            elif await_readable(self.eventfd, self.wire_descriptor, -1, until - now) & 1:
                clear_eventfd(self.eventfd)
        collector.end_sleep()
        waiter.asleep = False
        self.sleeping -= 1
        del self.waits[thread]
        if leads:
            self.has_leader = False
            if self.inbox is not None:
                self.inbox.disarm()

    cdef void trace_receipts(self) noexcept:
        """The time that the engine was given is too early: a message can be sent and received within its one turn."""
        now = monotonic_ns()
        for receipt in self.receipts:
            calls.trace.append(("receive", now) + <tuple>receipt)
        del self.receipts[:]

    cdef bint must_outstay_peers(self) noexcept:
        return self.metrics.words[metrics.QUEUE_DEPTH + metrics.SEND] > 0 or len(self.engine.one_sided.windows) > 0
