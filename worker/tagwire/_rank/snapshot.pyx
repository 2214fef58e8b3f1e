"""Copies the state of a rank at one instant, for `inspection` to describe.

Nothing here runs Python code or lets go of the GIL, and the garbage collector is paused. So no table changes while it
is read, and the references that are taken on the way are never the last ones to anything of the program's.

The cost is limited by the constants below. A list of needs that is cut stays safe to reason from. A wait for all of
its operations can only seem more hopeful with some left out. A wait for any of them gets an `unknown` need in their
place.
"""

cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
from tagwire._engine.engine cimport Engine
from tagwire._engine.windows cimport Target, Window
from tagwire._progress.loop cimport ProgressLoop
from tagwire._progress.pending cimport Needs, Pending, copy_of, oldest_sends, unknown
from tagwire._progress.polls cimport Polls
from tagwire._progress.waiters cimport Waiter

from itertools import islice

from tagwire._rank.interpreter import other_threads, text_of
from tagwire_common.protocol.views import LISTED_ENVELOPES, LISTED_THREADS

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()

cdef enum:
    # What all the waits of a rank share. Only a wait for any of its operations gains from a long search.
    MOST_OPERATIONS = 1 << 20
    MOST_OPERATIONS_OF_A_WAIT_FOR_ALL = 1 << 16
    MOST_NEEDS = 1024
    MOST_NEEDS_FOR_EACH_PEER = 4
    FEWEST_NEEDS = 12  # A wait gets these whatever the others have used, and they fit its place in shared memory.
    MOST_OPERATIONS_OF_OWN_WAIT = 4096
    MOST_SCHEDULES = 4096
    MOST_COMMS = 128
    POLLING_SLACK_NS = 500_000_000


# The classes hide from the garbage collector, as each object that it counts brings a collection nearer.
@cython.final
@cython.no_gc
cdef class WaitCopy:
    cdef readonly str call, mode
    cdef readonly int64_t serial, since
    cdef readonly bint timed
    cdef readonly list needs


@cython.final
@cython.no_gc
cdef class CommCopy:
    cdef readonly int64_t context
    cdef readonly str name
    cdef readonly tuple members
    cdef readonly int first_group
    cdef readonly list collectives


@cython.final
@cython.no_gc
cdef class Snapshot:
    cdef readonly int64_t now_ns
    cdef readonly dict threads, waits
    cdef readonly list comms, posted, unexpected, sends, awaited, steps, lock_tables, locks
    cdef readonly Py_ssize_t schedules
    cdef readonly bytes telemetry
    cdef readonly bint has_native_callers, polls_in_main_thread
    cdef readonly list polls
    cdef readonly int64_t polling_since, polling_idle_ns


def take(session):
    cdef ProgressLoop loop = session.loop
    cdef Snapshot snapshot = Snapshot()
    # The lookups of a WeakValueDictionary are Python code, so this reads the dictionary inside it.
    cdef dict comms = session.comms.data
    schedules, awaited = session.schedules, session.background.awaited
    snapshot.now_ns = loop.begin_call()
    try:
        copy_queues(snapshot, loop.engine)
        copy_waits(snapshot, loop)
        copy_schedules(snapshot, schedules)
        snapshot.awaited = needs_of(awaited, MOST_OPERATIONS_OF_A_WAIT_FOR_ALL, LISTED_ENVELOPES).found
        copy_polls(snapshot, loop.polls)
        copy_locks(snapshot, loop.engine)
        copy_comms(snapshot, comms)
        snapshot.telemetry = loop.engine.metrics.snapshot()
        snapshot.has_native_callers = loop.has_native_callers
    finally:
        loop.leave()
    # Outside the lock, since it raises audit events. No other thread has run since, unless a hook has let it.
    snapshot.threads = other_threads()
    return snapshot


def own_wait(Waiter waiter not None):
    """It needs no lock, as it changes nothing and keeps the GIL."""
    cdef bint collecting = PyGC_Disable()
    try:
        operations = waiter.unfinished(MOST_OPERATIONS_OF_OWN_WAIT)
        if operations is None:
            return copy_wait(waiter, [unknown()])
        return copy_wait(waiter, needs_of(operations, MOST_OPERATIONS_OF_OWN_WAIT, FEWEST_NEEDS).found)
    finally:
        if collecting:
            PyGC_Enable()


cdef void copy_queues(Snapshot snapshot, Engine engine) except *:
    snapshot.posted = [copy_of(entry) for entry in engine.receiver.posted.entries(LISTED_ENVELOPES)]
    snapshot.unexpected = [copy_of(entry) for entry in engine.receiver.unexpected.entries(LISTED_ENVELOPES)]
    snapshot.sends = [copy_of(send) for send in oldest_sends(engine, LISTED_ENVELOPES)]


cdef void copy_waits(Snapshot snapshot, ProgressLoop loop) except *:
    """A thread without an entry counts as running, so it is always safe to leave one out."""
    cdef Waiter waiter
    cdef Needs needs
    cdef int64_t most, operations_left = MOST_OPERATIONS
    cdef int64_t needs_left = MOST_NEEDS + MOST_NEEDS_FOR_EACH_PEER * loop.engine.size
    snapshot.waits = {}
    # A callback is the next step of a schedule or the program's own code, and could end any of the waits.
    if loop.callbacks_running or loop.engine.completions.watched:
        return
    for thread, waiter in islice(loop.waits.items(), LISTED_THREADS + 1):  # The background thread may be one.
        if waiter.call is None or waiter.satisfied():
            continue
        any_will_do = waiter.mode == "any"
        most = operations_left if any_will_do else min(operations_left, MOST_OPERATIONS_OF_A_WAIT_FOR_ALL)
        most = max(most, FEWEST_NEEDS)
        operations = waiter.unfinished(most)
        needs = needs_of(operations or (), most, max(needs_left, FEWEST_NEEDS))
        if operations is None or (needs.cut and any_will_do):
            needs.found.append(unknown())
        operations_left -= needs.looked_at
        needs_left -= len(needs.found)
        snapshot.waits[thread] = copy_wait(waiter, needs.found)


cdef void copy_schedules(Snapshot snapshot, schedules) except *:
    """Their steps that are in no queue of the engine's, such as votes."""
    cdef Needs needs = Needs(MOST_OPERATIONS_OF_A_WAIT_FOR_ALL, MOST_NEEDS)
    cdef Pending step
    snapshot.schedules = len(schedules)
    for schedule in islice(schedules, MOST_SCHEDULES):
        needs.add(schedule.operations)
    snapshot.steps = [step for step in needs.found if step.kind not in (states.SEND, states.RECEIVE)]
    if needs.cut or snapshot.schedules > MOST_SCHEDULES:
        snapshot.steps.append(unknown())


cdef void copy_polls(Snapshot snapshot, Polls polls) except *:
    """A rank that has missed several of its turns has stopped polling."""
    snapshot.polls = []
    cdef bint is_on_time = snapshot.now_ns - polls.latest < 3 * polls.gap + POLLING_SLACK_NS
    if polls.latest and is_on_time and not polls.has_had_traffic():
        snapshot.polls = polls.current()
        snapshot.polling_since = polls.since
        snapshot.polls_in_main_thread = polls.in_main_thread
        # The time since its latest poll is taken to be like the rest.
        share = <double>polls.idle_ns / max(polls.latest - polls.since, 1)
        snapshot.polling_idle_ns = <int64_t>(share * (snapshot.now_ns - polls.since))


cdef void copy_locks(Snapshot snapshot, Engine engine) except *:
    """A wait for a lock whose table nobody lists is taken to end by itself."""
    cdef Window window
    cdef Target target
    cdef WaitCopy wait
    cdef Pending need
    cdef list targets = [(window, window.own) for window in engine.one_sided.windows.values()]
    snapshot.lock_tables, snapshot.locks = [], []
    for wait in snapshot.waits.values():
        for need in wait.needs:
            window = engine.one_sided.windows.get(need.context) if need.kind == states.LOCK else None
            if window is not None and need.peer != engine.rank:
                targets.append((window, window.targets[window.scope.ranks[need.peer]]))
    for window, target in targets:
        entries = [] if target.table is None else target.table.listing()
        if entries and len(snapshot.lock_tables) < LISTED_ENVELOPES:
            snapshot.lock_tables.append((window.context, target.rank, window.scope.members, entries))
    for window in engine.one_sided.windows.values():
        if window.locked_at:
            snapshot.locks.append((window.context, None, window.locked_at - 1))
        snapshot.locks += [(window.context, target.rank, target.locked_at - 1) for target in window.targets if target.locked_at]
    del snapshot.locks[LISTED_ENVELOPES:]


cdef void copy_comms(Snapshot snapshot, dict comms) except *:
    """Those that the other lists mention come first, and then the oldest."""
    cdef WaitCopy wait
    cdef Pending entry
    cdef CommCopy comm
    cdef dict contexts = {}
    cdef list lists = [wait.needs for wait in snapshot.waits.values()] + [poll[3] for poll in snapshot.polls]
    for entries in lists + [snapshot.awaited, snapshot.posted, snapshot.unexpected, snapshot.sends]:
        for entry in entries:
            contexts[entry.context & ~headers.INTERNAL] = None
    for context in islice(comms, max(MOST_COMMS - len(contexts), 0)):
        contexts[context] = None
    snapshot.comms = []
    for context in contexts:
        reference = comms.get(context)
        live = None if reference is None else reference()
        if live is not None and live.members is not None:
            comm = CommCopy()
            comm.context, comm.name, comm.members = context, text_of(live.name), live.members
            comm.collectives, comm.first_group = live.recent_collectives(), live.first_group
            snapshot.comms.append(comm)


cdef Needs needs_of(operations, int64_t most_looked_at, int64_t most_found):
    cdef Needs needs = Needs(most_looked_at, most_found)
    needs.add(operations)
    return needs


cdef WaitCopy copy_wait(Waiter waiter, list needs):
    cdef WaitCopy wait = WaitCopy()
    wait.call, wait.mode, wait.serial, wait.since = waiter.call, waiter.mode, waiter.serial, waiter.since
    wait.timed, wait.needs = waiter.timer is not None, needs
    return wait
