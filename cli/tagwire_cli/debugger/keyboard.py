"""Reads commands for the debugger from this process's standard input."""

import os
import select
from collections.abc import Callable

from tagwire_common.protocol.debugging import MAX_LINE_CHARACTERS


class Keyboard:
    """It reads a byte at a time, because under `run` whatever follows a command may be meant for a rank."""

    def __init__(self, say: Callable[[str], None], read_ahead: Callable[[], bytes] = bytes) -> None:
        """`read_ahead` gives up to a line that another reader of the same input has taken and not used."""
        self.is_terminal = os.isatty(0)
        self._say = say
        self._read_ahead = read_ahead
        self._line = bytearray()
        self._at_end = False
        self._is_refused = False

    def wait(self, seconds: float) -> bool:
        """Whether a line has come, or the end of the input."""
        if not (self._line or self.is_terminal or self._is_refused):
            self._line += self._read_ahead()
        while not (self._at_end or self._line.endswith(b"\n")):
            try:
                if not select.select([0], [], [], seconds)[0]:
                    return False
                byte = os.read(0, 1)
            except BlockingIOError:
                return False
            except OSError:  # It is closed or not readable, as `nohup` leaves it.
                byte, self.is_terminal = b"", False
            self._at_end = not byte
            self._line += byte
            if len(self._line) > MAX_LINE_CHARACTERS and byte != b"\n":  # It is data, then, and not commands.
                self._say(f"the input has a line of over {MAX_LINE_CHARACTERS:,} bytes, so the debugger reads no more")
                self._line, self._at_end, self._is_refused = bytearray(), True, True
        return True

    def has_ended(self, seconds: float = 0.0) -> bool:
        return self.wait(seconds) and not self._line

    def take(self) -> str | None:
        """After `wait`, the line, or None for the end. A terminal goes on after that."""
        line, self._line = self._line, bytearray()
        self._at_end &= not self.is_terminal
        return line.decode(errors="replace").removesuffix("\n") if line else None
