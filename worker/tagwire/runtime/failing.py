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
from types import CodeType, FrameType, TracebackType
from typing import NoReturn

Report = Callable[[int, str], bool]

_BUFFERED_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
_CHILDREN_SECONDS = 1.0


def report_exception(error: BaseException, report: Report) -> int:
    """Shows what ended the program as Python would, but through the worker. Returns the exit status."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            status, text = (error.code or 0) & 0xFF, ""
        else:
            status, text = 1, f"{error.code}\n"
    else:
        import traceback

        status = 130 if isinstance(error, KeyboardInterrupt) else 1
        text = "".join(traceback.format_exception(error))
    if status and not report(status, text):
        sys.stderr.write(text)
    return status


def show_crashes() -> None:
    """Makes a crash in native code print its Python line. A runtime such as the JVM needs SIGSEGV for itself."""
    from tagwire.runtime import interpreter

    if not interpreter.is_caught(signal.SIGSEGV):
        faulthandler.enable(2, all_threads=False)  # Reading the stack of a thread that is running can crash in turn.


def hasten_exit(defer: Callable[[Callable[[], None]], None]) -> None:
    """A failed rank has little time, so its exit handlers and files must not wait behind its threads and children."""
    _flush_files()
    if threading := sys.modules.get("threading"):
        vars(threading)["_shutdown"] = lambda: None
    if "multiprocessing.util" in sys.modules:  # Its exit handler joins the children.
        defer(_end_children)


def watch_for_failure(report: Report, report_exit: Callable[[int], None]) -> None:
    """For a rank that a wrapper started, so that `tagwire._boot` is not around its program."""
    import threading

    previous_hook, previous_exit = sys.excepthook, sys.exit
    previous_immediate_exit, previous_shutdown = os._exit, vars(threading)["_shutdown"]
    exits: list[tuple[FrameType, SystemExit]] = []

    def excepthook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if previous_hook is not sys.__excepthook__:
            previous_hook(kind, error, traceback)
        report_exception(error, report)

    def exit(status: str | int | None = None, /) -> NoReturn:
        if threading.current_thread() is threading.main_thread():
            outermost = sys._getframe()
            while outermost.f_back is not None:
                outermost = outermost.f_back
            exits[:] = [(outermost, SystemExit(status if status is None or isinstance(status, int) else 1))]
        previous_exit(status)

    def _exit(status: int) -> NoReturn:
        report_exit(int(status) & 0xFF)
        previous_immediate_exit(status)

    def shutdown() -> None:
        # A program that caught its SystemExit went on to the end of its outermost frame.
        uncaught = [error for frame, error in exits if not _is_return(frame.f_code, frame.f_lasti)]
        exits.clear()
        if not any(report_exception(error, report) for error in uncaught):
            previous_shutdown()

    sys.excepthook, sys.exit, os._exit = excepthook, exit, _exit
    vars(threading)["_shutdown"] = shutdown


def _is_return(code: CodeType, offset: int) -> bool:
    from opcode import opname

    return opname[code.co_code[offset]].startswith("RETURN_")


def _flush_files() -> None:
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
