"""The program's own threads and frames, without tagwire's."""

import _thread
import faulthandler
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from types import FrameType

from tagwire.runtime import control, threads
from tagwire.runtime.views import Frame, ThreadView, Wait

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_DEEPEST = 40
_LONGEST_TEXT = 300


def dump_on_signal(pipe: int) -> None:
    faulthandler.register(control.STACK_SIGNAL, pipe, all_threads=True)


def frames_of_other_threads() -> dict[int, FrameType]:
    """With the caller's own they would form a cycle, which keeps the program's locals until a garbage collection."""
    frames = sys._current_frames()
    del frames[_thread.get_ident()]
    return frames


def program_frames(innermost: FrameType | None) -> Iterator[Frame]:
    """Innermost first."""
    import linecache

    frame = innermost
    while frame is not None:
        file, line = frame.f_code.co_filename, frame.f_lineno or 0
        if not file.startswith((_PACKAGE, "<frozen ")):
            code = linecache.getline(file, line).strip()
            yield Frame(_printable(file), line, _printable(frame.f_code.co_name), _printable(code))
        frame = frame.f_back


def program_threads(frames: Mapping[int, FrameType], waits: Mapping[int, Wait]) -> list[ThreadView]:
    from itertools import islice

    # The program may not have imported it, or be half-way through doing so.
    list_threads = getattr(sys.modules.get("threading"), "enumerate", list)
    known = {thread.ident: thread for thread in list_threads()}
    views: list[ThreadView] = []
    for ident in [*known, *(frames.keys() | waits.keys()) - known.keys()]:
        if ident in threads.own or (ident not in frames and ident not in waits):
            continue
        thread = known.get(ident)
        name = thread.name if thread else "MainThread" if not views else f"thread {ident}"
        stack = list(islice(program_frames(frames.get(ident)), _DEEPEST))[::-1]
        views.append(ThreadView(_printable(name), bool(thread and thread.daemon), stack, waits.get(ident)))
    return views


def alarm_armed() -> bool:
    return signal.getitimer(signal.ITIMER_REAL)[0] > 0


def child_may_signal() -> bool:
    if not any(callable(signal.getsignal(number)) for number in (signal.SIGCHLD, signal.SIGUSR1, signal.SIGUSR2)):
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WSTOPPED | os.WNOHANG | os.WNOWAIT)  # Without WEXITED, zombies do not count.
    except ChildProcessError:
        return False
    return True


def _printable(text: str) -> str:
    return text[:_LONGEST_TEXT].encode(errors="replace").decode()
