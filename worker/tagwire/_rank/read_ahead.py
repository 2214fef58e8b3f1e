"""Gives back input that `sys.stdin` has read ahead of the program, since it may be meant for a debugger's prompt."""

import _thread
import sys
from typing import Any

from tagwire_common.protocol.debugging import MAX_LINE_CHARACTERS
from tagwire_common.text import printable


def take_line() -> str:
    """The next line in its buffers, or as much as they hold of one. It reads nothing from the descriptor."""
    stdin: Any = sys.__stdin__
    this_thread = _thread.get_ident()
    try:
        raw = stdin.buffer.raw
        read = raw.readinto
        raw.readinto = lambda buffer: 0 if _thread.get_ident() == this_thread else read(buffer)
        try:
            return printable(stdin.readline(MAX_LINE_CHARACTERS))
        finally:
            del raw.readinto
    except (AttributeError, OSError, ValueError):  # The program has closed it, or it is not text.
        return ""
