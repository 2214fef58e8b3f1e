"""Where the program's signal handlers run during a call.

Python runs a handler between any two bytecodes, and its exception would leave our interpreted code half done. So while
a call *holds* them, handlers are put off, as they are during a C function. They run where the call waits, and in an
`attempt`: the places at which a call knows how to undo itself or carry on alone. What is still put off when the call
ends runs just after it has returned.

Python has no switch for this. Each handler is therefore installed inside a `Deferring`, which `signal.signal` and
`signal.getsignal` hide. Only the main thread runs handlers, so only its copy of the thread-local state ever changes
beyond `holds`.

No exception can pass through C code. So a call that C has made runs no handler, as under any MPI library, and they run
once Python does again. Only Ctrl-C does not wait for long: its exception then ends the rank.
"""

import _signal
import functools
from types import FunctionType

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.signal cimport SIGINT
from libc.stdint cimport int64_t
from posix.signal cimport sigaction, sigaction_t

from tagwire._native.system cimport monotonic_ns

cdef extern from "Python.h":
    void* PyEval_GetFrame()
    int Py_AddPendingCall(int (*function)(void*) except -1, void* argument)

cdef extern from "system.h":
    """
    typedef struct { int holds, has_pending, failed_attempts, calls_from_c; unsigned interrupts; } SignalState;
    static THREAD_LOCAL SignalState state;
    """
    ctypedef struct SignalState:
        int holds
        bint has_pending
        int failed_attempts
        int calls_from_c
        unsigned interrupts
    SignalState state

cdef enum:
    MOST_FAILED_ATTEMPTS = 8
    PATIENCE_WITH_C_NS = 1_000_000_000

cdef object set_handler = _signal.signal, get_handler = _signal.getsignal
cdef list pending = []  # Signals' numbers, and exceptions that came too late for their call.
cdef bint is_scheduled = False
cdef int64_t interrupted_at = 0


@cython.final
cdef class Deferring:
    cdef object handler

    def __init__(self, handler):
        self.handler = handler

    def __call__(self, number, frame):
        global interrupted_at
        if not state.holds:
            call(self.handler, number, frame)
        elif number not in pending:
            pending.append(number)
            state.has_pending = True
            if number == SIGINT:
                interrupted_at = monotonic_ns()


cdef object unwrapped(handler):
    return (<Deferring>handler).handler if type(handler) is Deferring else handler


def signal(signalnum, handler, /):
    return unwrapped(set_handler(signalnum, Deferring(handler) if callable(handler) else handler))


def getsignal(signalnum, /):
    return unwrapped(get_handler(signalnum))


def install():
    """From any thread."""
    _signal.signal, _signal.getsignal = signal, getsignal
    Py_AddPendingCall(wrap_handlers, NULL)  # Only the main thread may set them.


cdef int wrap_handlers(void* unused) except -1:
    cdef sigaction_t action
    for number in _signal.valid_signals():
        handler = get_handler(number)
        if callable(handler) and type(handler) is not Deferring:
            # C code may have put its own action over Python's, or changed the flags.
            sigaction(number, NULL, &action)
            try:
                signal(number, handler)
            finally:
                sigaction(number, &action, NULL)
    return 0


cdef int call(handler, number, frame) except -1:
    try:
        handler(number, frame)
    except BaseException:
        state.interrupts += 1
        raise
    return 0


cdef void hold() noexcept:
    state.holds += 1


cdef void release() noexcept:
    global is_scheduled
    state.holds -= 1
    if state.has_pending and not state.holds and not is_scheduled:
        is_scheduled = Py_AddPendingCall(run_after_return, NULL) == 0


cdef int run_after_return(void* unused) except -1:
    global is_scheduled
    is_scheduled = False
    return 0 if state.holds else run_handlers()


cdef int run_handlers() except -1:
    """Runs those that are due, held or not. The caller must be ready for any exception."""
    cdef int holds = state.holds
    if state.calls_from_c:
        return heed_ctrl_c()
    state.holds = 0
    try:
        while state.has_pending:
            run_oldest()
        return PyErr_CheckSignals()
    finally:
        state.holds = holds + 1
        release()


cdef void enter_from_c() noexcept:
    state.calls_from_c += 1
    state.holds += 1


cdef void return_to_c() noexcept:
    state.calls_from_c -= 1
    release()


cdef int heed_ctrl_c() except -1:
    PyErr_CheckSignals()
    if state.has_pending and monotonic_ns() - interrupted_at > PATIENCE_WITH_C_NS and SIGINT in pending:
        pending.remove(SIGINT)
        pending.insert(0, SIGINT)
        run_oldest()
    return 0


cdef int run_oldest() except -1:
    oldest = pending.pop(0)
    state.has_pending = len(pending) > 0
    if isinstance(oldest, BaseException):
        state.interrupts += 1
        raise oldest
    cdef void* frame = PyEval_GetFrame()
    handler = getsignal(oldest)
    return call(handler, oldest, None if frame == NULL else <object>frame) if callable(handler) else 0


cpdef unsigned count() noexcept:
    """Counts the exceptions of this thread's handlers, so that a caller can tell those from others."""
    return state.interrupts


cdef void raise_after_return(error) except *:
    """For a handler's exception, in a call that it was too late to undo."""
    pending.append(error)
    state.has_pending = True
    state.interrupts -= 1


cpdef object attempt(function=None, argument=None, bint is_last=True):
    """Does work that can be repeated with handlers allowed, and then runs those that are due.

    One comes last in a call, as an exception that Python raised just after the call would cost the caller its result.
    Signals that come faster than the work is done would starve it, so after a few failures handlers stay put off, until
    a call has got through its last attempt.
    """
    return work(function, argument, True, True, is_last)


cpdef object load(loader, data, bint can_be_repeated):
    """Work whose result the caller keeps before its last `attempt`, so that a further interrupt costs little."""
    return work(loader, data, can_be_repeated, False, True)


cdef inline object work(function, argument, bint allowed, bint checks, bint is_last):
    cdef int holds = state.holds
    cdef unsigned before = state.interrupts
    allowed = allowed and state.failed_attempts < MOST_FAILED_ATTEMPTS and not state.calls_from_c
    state.holds = not allowed
    try:
        if allowed and state.has_pending:
            run_handlers()
        result = None if function is None else function(argument)
        if allowed and checks:
            PyErr_CheckSignals()
        return result
    finally:
        if state.interrupts != before:
            state.failed_attempts += 1
        elif is_last:
            state.failed_attempts = 0
        state.holds = holds + 1
        release()


def uninterrupted(target):
    """Makes a function hold handlers while it runs. Given a class, does so for the public methods that it defines."""
    if isinstance(target, type):
        for name, member in list(vars(target).items()):
            if not name.startswith("_") and isinstance(member, FunctionType):
                setattr(target, name, uninterrupted(member))
            elif not name.startswith("_") and isinstance(member, classmethod):
                setattr(target, name, classmethod(uninterrupted(member.__func__)))
        return target

    def held(*args, **kwargs):
        hold()
        try:
            return target(*args, **kwargs)
        finally:
            release()

    return functools.update_wrapper(held, target)
