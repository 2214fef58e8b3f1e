"""Which signals could still end a blocking call, by way of a handler that raises or communicates."""

import _signal  # type: ignore[import-not-found]  # `signal.getsignal` would call a handler's `__repr__`.
import contextlib
import os
import signal

with contextlib.suppress(ImportError):  # Without the compiled engine, `require_native` has the better message.
    from tagwire._rank import interpreter

# SIGINT and SIGTERM ask a job to end. The others come from what the process itself does, so not to one that is stuck.
_NO_WAY_OUT = {"SIGINT", "SIGTERM", "SIGPIPE", "SIGXFSZ", "SIGCHLD", "SIGPROF", "SIGVTALRM"}
# Libraries catch these in C for themselves: to report a crash, to keep a terminal in order, or to preempt threads.
# PETSc and UCX, which conda-forge's MPI libraries load, do so with SIGHUP and SIGQUIT too.
_TAKEN_BY_LIBRARIES = {
    *("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS", "SIGHUP", "SIGQUIT"),
    *("SIGWINCH", "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGCONT", "SIGURG"),
}
_NAMES = {int(number): getattr(number, "name", f"signal {number}") for number in sorted(signal.valid_signals())}


def handled_from_outside() -> list[str]:
    """The names of the signals that a user or a scheduler may send, and for which the program has a handler."""
    return [
        name
        for number, name in _NAMES.items()
        if name not in _NO_WAY_OUT
        and interpreter.is_caught(number)
        and (name not in _TAKEN_BY_LIBRARIES or callable(_signal.getsignal(number)))
    ]


def alarm_armed() -> bool:
    """A blocked rank wakes often enough to use some processor time, so the timers of that count too."""
    if signal.getitimer(signal.ITIMER_REAL)[0] > 0:
        return True
    timers = ((signal.ITIMER_VIRTUAL, signal.SIGVTALRM), (signal.ITIMER_PROF, signal.SIGPROF))
    return any(signal.getitimer(timer)[0] > 0 and callable(_signal.getsignal(number)) for timer, number in timers)


def child_may_signal() -> bool:
    if not interpreter.is_caught(signal.SIGCHLD):
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WSTOPPED | os.WNOHANG | os.WNOWAIT)  # Without WEXITED, zombies do not count.
    except ChildProcessError:
        return False
    return True
