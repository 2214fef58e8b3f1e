"""Keeps a failure to describe, inspect or trace a rank from costing more than that one report."""

import _signal  # type: ignore[import-not-found]  # `signal.getsignal` would call a handler's `__repr__`.
import os
from collections.abc import Callable, Iterator
from itertools import pairwise
from types import FrameType
from typing import TypeVar

T = TypeVar("T")

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_HAS_VARARGS = 0x04  # inspect.CO_VARARGS, whose module is slow to import


def attempt(report: Callable[[], T]) -> T | None:
    """None if it fails. What a signal handler raises meanwhile is meant for the program, and goes on to it."""
    try:
        return report()
    except (RecursionError, MemoryError):  # Looking into these would only raise them again.
        return None
    except Exception as error:
        if any(map(_is_signal_handler, _frames_of(error))):
            raise
        return None


def _frames_of(error: Exception) -> Iterator[FrameType]:
    trace = error.__traceback__
    while trace is not None:
        if not trace.tb_frame.f_code.co_filename.startswith(_PACKAGE):
            yield trace.tb_frame
        trace = trace.tb_next


def _is_signal_handler(frame: FrameType) -> bool:
    """Python does not mark a handler's frame. It is known by its code, or by being given a signal's number and a frame.

    Neither is enough alone: a handler may be any callable, and may have replaced itself or deleted its arguments.
    """
    code, variables = frame.f_code, frame.f_locals
    if any(getattr(_signal.getsignal(number), "__code__", None) is code for number in _signal.valid_signals()):
        return True
    arguments = [variables.get(name) for name in code.co_varnames[: code.co_argcount]]
    if code.co_flags & _HAS_VARARGS:
        rest = variables.get(code.co_varnames[code.co_argcount + code.co_kwonlyargcount])
        arguments += rest if type(rest) is tuple else ()
    return any(type(number) is int and type(given) is FrameType for number, given in pairwise(arguments))
