"""Notices that a program has failed, before Python waits for its other threads and before the drain."""

import sys
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import NoReturn

Report = Callable[[int, str], bool]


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


def watch_for_failure(report: Report) -> None:
    """For a rank that a wrapper script started, so that `tagwire._boot` is not around its program."""
    import threading

    previous_hook, previous_exit = sys.excepthook, sys.exit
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

    def before_joining_threads() -> None:
        # A program that caught its SystemExit went on to the end of its outermost frame.
        for frame, error in exits:
            if not _is_return(frame.f_code, frame.f_lasti):
                report_exception(error, report)

    sys.excepthook, sys.exit = excepthook, exit
    threading._register_atexit(before_joining_threads)  # type: ignore[attr-defined]


def _is_return(code: CodeType, offset: int) -> bool:
    from opcode import opname

    return opname[code.co_code[offset]].startswith("RETURN_")
