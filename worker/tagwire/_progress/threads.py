"""tagwire's own threads, which the program should never notice."""

import _thread
import os
import signal
import sys
from _queue import SimpleQueue
from collections.abc import Callable

own: set[int] = set()


def start(work: Callable[[], None]) -> None:
    """The thread is not in `threading.enumerate()`, takes no signals, and ends the process if it fails."""

    def run() -> None:
        own.add(_thread.get_ident())
        try:
            work()
        except BaseException:
            sys.__excepthook__(*sys.exc_info())
            sys.stderr.flush()
            os._exit(125)
        own.discard(_thread.get_ident())  # A thread of the program's may get the same number.

    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        own.add(_thread.start_new_thread(run, ()))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def start_executor() -> Callable[[Callable[[], None]], None]:
    """Starts a thread that makes calls in turn. Returns what submits one, which is safe in a handler or finalizer."""
    calls: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            calls.get()()

    start(serve)
    return calls.put
