cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from tagwire._native.metrics cimport Metrics
from tagwire._native.rings cimport Inbox
from tagwire._engine.engine cimport Engine
from tagwire._engine.operation cimport Operation
from tagwire._progress.cores cimport Cores
from tagwire._progress.polls cimport Polls
from tagwire._progress.wait_times cimport WaitTimes
from tagwire._progress.waiters cimport Waiter
from tagwire._transport.selection cimport Transports


@cython.final
cdef class ProgressLoop:
    cdef readonly Engine engine
    cdef readonly Transports transports
    cdef readonly dict waits
    cdef readonly WaitTimes times
    cdef readonly Polls polls
    cdef public object describe_wait
    cdef public list receipts
    cdef readonly bint has_native_callers  # A thread that `threading` did not start has called, and may again.
    cdef readonly int callbacks_running  # They can be the program's own code, on one of our threads.
    cdef Metrics metrics
    cdef Inbox inbox
    cdef Cores cores
    cdef int eventfd, wire_descriptor, wakeup
    cdef bint oversubscribed, has_leader, stirred
    cdef unsigned long owner, main_thread
    cdef str closed_because
    cdef int waiting, sleeping
    cdef uint32_t news
    cdef int64_t completions_told, sleeping_until, serial, published_serial, yield_again_at, yield_pause, spin_ns
    cdef int64_t upkeep_at
    # Shared with the background thread, which reads them without the GIL.
    cdef uint64_t activity, overdue, resting, parked

    cdef int enter(self) except -1
    cdef void leave(self) noexcept
    cdef int acquire(self) except -1
    cdef int refuse_forked_child(self) except -1
    cdef void note_caller(self) noexcept
    cdef void note_activity(self) noexcept
    cdef void wake_sleepers(self) noexcept
    cdef bint progress(self, Operation goal, int64_t now) except -1
    cdef int64_t begin_call(self) except -1
    cdef int64_t begin_untimed_call(self) except -1
    cdef bint may_have_work(self) noexcept
    cdef void end_call(self, int64_t now) except *
    cdef void end_news(self, int64_t now) except *
    cdef void relocate(self, list buffers) except *
    cdef void tidy_up(self) except *
    cpdef bint catch_up(self) except -1
    cdef bint poll(self) except -1
    cdef bint run_callbacks(self) except -1
    cdef bint wait(self, Waiter waiter, str call, object timeout, bint interruptible=*) except -1
    cdef bint drive(self, Waiter waiter, bint interruptible) except -1
    cdef int64_t yield_core(self, int64_t began) noexcept
    cdef int64_t spin(self, int64_t now, int64_t until) noexcept
    cdef void sleep(self, Waiter waiter, int64_t now) except *
    cdef void trace_receipts(self) noexcept
    cdef bint must_outstay_peers(self) noexcept
