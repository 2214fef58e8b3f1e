"""Notices that a program has failed, before Python waits for its other threads, and sees it through its exit."""

import contextlib
import faulthandler
import gc
import io
import os
import signal
import stat
import sys
import time
from collections.abc import Callable
from types import TracebackType
from typing import NoReturn

Report = Callable[[int, str], bool]

_BUFFERED_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
_CHILDREN_SECONDS = 1.0


def report_exception(error: BaseException, report: Report) -> int:
    """Shows what ended the program as Python would, but through the worker. Returns the exit status."""
    status = status_after(error)
    if isinstance(error, SystemExit):
        text = "" if error.code is None or isinstance(error.code, int) else f"{error.code}\n"
    else:
        import traceback

        text = "".join(traceback.format_exception(error))
    if status and (not report(status, text) or _is_stderr_redirected()):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            sys.stderr.write(text)
    return status


def status_after(error: BaseException) -> int:
    if isinstance(error, SystemExit):
        return _status_of(error.code)
    return 130 if isinstance(error, KeyboardInterrupt) else 1


def show_crashes() -> None:
    """Makes a crash in native code print its Python line. A runtime such as the JVM needs SIGSEGV for itself."""
    from tagwire._rank import interpreter

    if not interpreter.is_caught(signal.SIGSEGV):
        faulthandler.enable(2, all_threads=False)  # Reading the stack of a thread that is running can crash in turn.


def hasten_exit(defer: Callable[[Callable[[], None]], None]) -> None:
    """A failed rank has little time, so its exit handlers and files must not wait behind its threads and children."""
    flush_files()
    if threading := sys.modules.get("threading"):
        vars(threading)["_shutdown"] = lambda: None
    if "multiprocessing.util" in sys.modules:  # Its exit handler joins the children.
        defer(_end_children)
    if queues := sys.modules.get("multiprocessing.queues"):  # It also joins the threads that feed them.
        for queue in [each for each in gc.get_objects() if issubclass(type(each), queues.Queue)]:
            queue.cancel_join_thread()


def watch_for_failure(report: Report, report_exit: Callable[[int], None]) -> None:
    """For a rank that a wrapper started, so that `tagwire._rank.boot` is not around its program.

    Python calls no hook for an uncaught SystemExit. But it reads the exception's `code` before it waits for threads,
    and nothing else does that with no frame beneath it.
    """
    import threading

    from tagwire._native import heap

    previous_hook, previous_shutdown = sys.excepthook, vars(threading)["_shutdown"]
    code_slot, current_frame = vars(SystemExit)["code"], sys._getframe
    outermost = sys._current_frames().get(threading.main_thread().ident or 0) or current_frame()
    while outermost.f_back is not None:
        outermost = outermost.f_back
    program, seen = outermost.f_code, []

    def excepthook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if previous_hook is not sys.__excepthook__:
            previous_hook(kind, error, traceback)
        seen.append(id(error))
        report_exception(error, report)

    def read_code(error: SystemExit) -> object:
        code = code_slot.__get__(error)
        if current_frame().f_back is None and (status := _status_of(code)):
            report(status, "")
        return code

    def shutdown() -> None:
        """The program may have put an excepthook of its own in the place of ours."""
        error, trace = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
        if error is not None and trace and trace.tb_frame.f_code is program and id(error) not in seen:
            report_exception(error, report)
        else:
            previous_shutdown()

    sys.excepthook, vars(threading)["_shutdown"] = excepthook, shutdown
    heap.set_class_attribute(SystemExit, "code", property(read_code, code_slot.__set__, code_slot.__delete__))
    if site := sys.modules.get("_tagwire_site"):
        site.before_immediate_exit.append(report_exit)
    elif sys.version_info < (3, 12):  # It would have done the same, and says why.
        vars(sys)["exit"] = _raise_system_exit


def _raise_system_exit(*status: object) -> NoReturn:
    raise SystemExit(*status)


def _status_of(code: object) -> int:
    return (code or 0) & 0xFF if code is None or isinstance(code, int) else 1


def _is_stderr_redirected() -> bool:
    try:
        return str(os.fstat(sys.stderr.fileno()).st_ino) != os.environ.get("TAGWIRE_STDERR")
    except (AttributeError, OSError, ValueError):
        return True


def flush_files() -> None:
    """Ahead of the exit, which a handler may hold up for good, and an abort skips. Pipes and sockets could block."""
    for file in [each for each in gc.get_objects() if type(each) in _BUFFERED_FILES]:
        with contextlib.suppress(Exception):
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                file.flush()


def _end_children() -> None:
    time.sleep(_CHILDREN_SECONDS)
    with contextlib.suppress(Exception):  # The exit is under way in another thread.
        for child in sys.modules["multiprocessing.process"].active_children():
            child.terminate()
