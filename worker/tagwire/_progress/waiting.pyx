"""Waits for operations, polls, watches and cancels them. A process has one engine, so their communicators may differ."""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF

cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.sites as sites
cimport tagwire._native.states as states
from tagwire._native.system cimport sched_yield
from tagwire._progress.background cimport Background
cimport tagwire._progress.calls as calls
from tagwire._progress.loop cimport ProgressLoop
cimport tagwire._progress.spinning as spinning
from tagwire._progress.waiters cimport AllWaiter, AnyWaiter, OneWaiter, peer_awaited_by

from tagwire_common.errors import PeerFailed, Revoked, Truncated

cdef extern from "Python.h":
    int PYGEN_RETURN
    int PyIter_Send(object iterator, object value, PyObject** outcome) except -1

cdef ProgressLoop the_loop
cdef Background the_background
cdef unsigned polls_in_vain

await_sites = {}


cdef void attach(session) except *:
    global the_loop, the_background
    the_loop, the_background = session.loop, session.background


cdef void check_timeout(object timeout) except *:
    if timeout is not None and not <double>timeout >= 0:
        raise ValueError(f"a timeout is None or a number of seconds from 0 up, not {timeout!r}")


@cython.final
cdef class GeneratorRoutine(Routine):
    cdef object generator

    cpdef bint advance(self) except -1:
        cdef PyObject* outcome
        cdef bint has_returned = False
        error = None if self.operations is None else self.first_error()
        if error is None:
            has_returned = PyIter_Send(self.generator, None, &outcome) == PYGEN_RETURN  # Spares a StopIteration.
            step = <object>outcome
            Py_DECREF(step)
        else:
            try:
                step = self.generator.throw(error)
            except StopIteration as end:
                has_returned, step = True, end.value
        if has_returned:
            self.value = step
        else:
            self.operations = step if type(step) is list else list(step)
        return has_returned


cdef Routine routine_of(work):
    if isinstance(work, Routine):
        return <Routine>work
    cdef GeneratorRoutine routine = GeneratorRoutine.__new__(GeneratorRoutine)
    routine.generator = work
    return routine


@cython.final
@cython.freelist(8)
cdef class RunningRoutine:
    """A routine that goes on by itself, each time that the operations it waits for are done."""

    cdef Routine routine
    cdef Operation operation
    cdef set running
    cdef bint has_paused

    @property
    def operations(self):
        return self.routine.operations or ()

    def __call__(self):
        self.advance(False)

    cdef void advance(self, bint is_new) except *:
        cdef Operation operation
        while True:
            if self.routine.operations is not None:
                for operation in self.routine.operations:
                    if not operation.done:
                        self.running.add(self)
                        self.has_paused = True
                        add_watcher(operation, self)
                        return
            try:
                if not self.routine.advance():
                    continue
            except BaseException as raised:
                if self.operation.tag:
                    abandon(self.operation.scope, self.operation.tag, raised)
                self.end(states.RAISED, raised)
                # A mistake in the call shows at the call, and a wish to exit belongs to whoever is running.
                if not isinstance(raised, Exception) or (is_new and isinstance(raised, (TypeError, ValueError))):
                    raise
                return
            self.routine.retire()
            self.end(states.SUCCEEDED, self.routine.value)
            return

    cdef void end(self, int failure, object result) except *:
        self.operation.result = result
        if not self.has_paused:  # Nobody has its operation yet.
            self.operation.failure, self.operation.done = failure, True
            return
        self.running.discard(self)
        the_loop.enter()
        the_loop.engine.completions.fail(self.operation, failure, -1)
        the_loop.leave()


cdef void begin_task(Operation operation, Routine routine, set running, bint is_new) except *:
    cdef RunningRoutine task = RunningRoutine.__new__(RunningRoutine)
    task.routine, task.operation, task.running = routine, operation, running
    operation.result = task
    task.advance(is_new)


cdef void add_watcher(Operation operation, callback) except *:
    watchers = [callback]  # Making it can run finalizers, and so finish the operation.
    if operation.watchers is None:
        operation.watchers = watchers
    else:
        operation.watchers.append(callback)
    if operation.done:
        the_loop.engine.completions.watched.append(operation)


cdef void abandon(Scope scope, int64_t tag, error) except *:
    """Leaves a collective that has raised. The program gets its buffers back, and the other ranks are told."""
    if the_loop.closed_because is not None:
        return
    cdef int failure = states.PEER_MISMATCHED if isinstance(error, Truncated) else states.PEER_RAISED
    cdef bint is_news = not isinstance(error, (PeerFailed, Revoked))
    cdef int64_t now = the_loop.begin_call()
    try:
        if is_news:
            the_loop.engine.mismatches.abandon(scope, tag, failure)
        in_use = the_loop.engine.mismatches.buffers_in_use(scope.context | headers.INTERNAL, tag)
    finally:
        the_loop.end_call(now)
    if in_use:
        the_loop.relocate(in_use)


cdef bint wait_one(Operation operation, str call, object timeout) except -1:
    if type(operation.result) is RunningRoutine and timeout is None and calls.trace is None:
        # Its step is waited for as a blocking call's is, and is often its last.
        if spinning.wait_briefly(the_loop, (<RunningRoutine>operation.result).routine.operations or []):
            the_loop.run_callbacks()
        if operation.done:
            return True
    cdef OneWaiter waiter = OneWaiter.__new__(OneWaiter)
    waiter.goal = operation
    return the_loop.wait(waiter, call, timeout)


cdef void finish_regardless(Operation operation, str call) except *:
    """A matched message is on its way into memory that the caller is about to take back."""
    cdef OneWaiter waiter = OneWaiter.__new__(OneWaiter)
    waiter.goal = operation
    if not operation.done:
        the_loop.wait(waiter, call, None, False)


cpdef bint wait_all(list operations, str call, timeout=None) except -1:
    cdef AllWaiter waiter = AllWaiter.__new__(AllWaiter)
    check_timeout(timeout)
    waiter.operations = operations
    if not waiter.satisfied():
        return the_loop.wait(waiter, call, timeout)
    found_done(call)
    return True


cdef void found_done(str call) except *:
    if the_loop is not None:
        if call is None:
            the_loop.polls.found()
        calls.leave_at_once(call)
        the_loop.tidy_up()


cdef void wait_in_step(list operations, str call) except *:
    cdef AllWaiter waiter = AllWaiter.__new__(AllWaiter)
    waiter.operations, waiter.is_one_step = operations, True
    if not waiter.satisfied():
        the_loop.wait(waiter, call, None)


cdef Py_ssize_t wait_any(list operations, str call, timeout) except -2:
    cdef AnyWaiter waiter = AnyWaiter.__new__(AnyWaiter)
    check_timeout(timeout)
    waiter.operations, waiter.index, waiter.completions_seen = operations, -1, -1
    if not waiter.operations:
        raise ValueError(f"{call} needs at least one request")
    waiter.engine = the_loop.engine
    if not waiter.satisfied():
        the_loop.wait(waiter, call, timeout)
    else:
        calls.leave_at_once(call)
    the_loop.tidy_up()
    return waiter.index


cdef bint remembers_polls() noexcept:
    return the_loop.polls.to_remember > 0


cdef bint poll(Operation operation, list listed, bint any_will_do) except -1:
    cdef int64_t before = the_loop.engine.completions.count
    cdef bint busy = the_loop.poll()
    if the_loop.engine.completions.count != before:
        the_loop.polls.found()
        return True
    polled_in_vain(busy, "test", operation, listed, any_will_do)
    return the_loop.engine.completions.count != before


cdef void polled_in_vain(bint busy, str call, Operation operation, list listed, bint any_will_do) except *:
    global polls_in_vain
    cdef int peer = -1 if any_will_do else peer_awaited_by(operation)
    if the_loop.polls.missed(peer, the_loop.transports.backlog.now) and (operation is not None or listed is not None):
        the_loop.polls.remember(call, "any" if any_will_do else "all", [operation] if listed is None else listed)
    if calls.are_recorded:
        calls.pass_time_on()
    the_loop.metrics.add(metrics.POLLS, 1)
    polls_in_vain += 1
    # A yield costs more than a poll, so a rank with a core of its own gives way only now and then.
    if not busy and (the_loop.oversubscribed or the_loop.wire_descriptor >= 0 or polls_in_vain % 128 == 0):
        with nogil:
            sched_yield()


cpdef bint cancel(Operation operation) except -1:
    cdef int64_t now = the_loop.begin_call()
    try:
        return the_loop.engine.cancel(operation)
    finally:
        the_loop.end_call(now)


def watch(Operation operation not None, callback):
    def notify():
        the_background.discard_awaited(operation)
        callback()

    if operation.done:
        callback()
        return None
    the_background.add_awaited(operation)
    add_watcher(operation, notify)
    return notify


def unwatch(Operation operation not None, handle):
    if operation.watchers and handle in operation.watchers:
        operation.watchers.remove(handle)
        if not operation.watchers:
            operation.watchers = None
            the_background.discard_awaited(operation)


def until_done(Operation operation not None):
    if operation.done:
        return
    import asyncio

    event_loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake():
        try:
            event_loop.call_soon_threadsafe(done.set)
        except RuntimeError:  # It has been closed.
            pass

    calls.enter("await")
    await_sites[done] = sites.here()
    handle = watch(operation, wake)
    try:
        yield from done.wait().__await__()
    finally:
        del await_sites[done]
        unwatch(operation, handle)
