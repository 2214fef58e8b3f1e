"""Reads one of a rank's output streams, which is a pipe or a terminal, and passes it on in whole lines."""

import contextlib
import errno
import fcntl
import os
from collections.abc import Callable

from tagwire_common.system.loop import Loop, Timer

LONGEST_LINE = 4 << 20
_READ_BYTES = 64 << 10
_TERMINAL_BYTES = 128 << 10  # More than the kernel holds for one.
_PROMPT_SECONDS = 0.2
_BUSY_EXTENSIONS = 10


class OutputPipe:
    """An unfinished line is passed on after a pause, since it may be a prompt.

    The pause is longer while the writer is busy: on a crowded machine it may be waiting for a core in mid-line.
    """

    def __init__(self, loop: Loop, descriptor: int, emit: Callable[[bytes], None], busy: Callable[[], bool]) -> None:
        self._loop = loop
        self._descriptor = descriptor
        self._emit = emit
        self._writer_is_busy = busy
        self._partial = bytearray()
        self._timer: Timer | None = None
        self._paused = False
        self._is_terminal = os.isatty(descriptor)
        self.on_close: Callable[[], None] = lambda: None
        os.set_blocking(descriptor, False)
        loop.add_reader(descriptor, self._read, _READ_BYTES)

    @property
    def closed(self) -> bool:
        return self._descriptor < 0

    def resize(self, rows: int, columns: int) -> None:
        if self._is_terminal and not self.closed:
            import termios

            with contextlib.suppress(termios.error):
                termios.tcsetwinsize(self._descriptor, (rows, columns))

    def pause(self) -> None:
        self._paused = True
        self._disarm()
        self._loop.remove_reader(self._descriptor)

    def resume(self) -> None:
        self._paused = False
        if self._descriptor >= 0:
            self._loop.add_reader(self._descriptor, self._read, _READ_BYTES)
            self._arm()

    def drain(self) -> None:
        """Passes on all that has been written, even when paused."""
        if not self.closed:
            left = _TERMINAL_BYTES if self._is_terminal else fcntl.fcntl(self._descriptor, fcntl.F_GETPIPE_SZ)
            while left >= 0 and (count := self._read(max(left, 1))):
                left -= count
        self._flush()

    def close(self) -> None:
        self._flush()
        if self._descriptor >= 0:
            self._loop.remove_reader(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = -1
            self.on_close()

    def _read(self, most: int) -> int:
        try:
            data = os.read(self._descriptor, most)
        except BlockingIOError:
            return 0
        except OSError as error:
            if error.errno != errno.EIO:  # A terminal's way to say that its last writer has gone.
                raise
            data = b""
        if not data:
            self.close()
            return 0
        if end := data.rfind(b"\n") + 1:
            self._partial += data[:end]
            self._flush()
        self._partial += data[end:]
        if len(self._partial) >= LONGEST_LINE:
            self._flush()
        self._arm()
        return len(data)

    def _arm(self, extensions: int = _BUSY_EXTENSIONS) -> None:
        if self._partial and self._timer is None and not self._paused:
            self._timer = self._loop.call_later(_PROMPT_SECONDS, self._line_is_late, extensions)

    def _disarm(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _line_is_late(self, extensions: int) -> None:
        busy = self._writer_is_busy()
        late, waiting = self._timer, len(self._partial)
        self._read(_READ_BYTES)
        if self._timer is not late:  # The line has ended after all.
            return
        self._timer = None
        progress_bar = b"\r" in self._partial
        if extensions and (busy or len(self._partial) > waiting) and not progress_bar:
            self._arm(extensions - 1)
        else:
            self._flush()

    def _flush(self) -> None:
        self._disarm()
        if self._partial:
            data, self._partial = bytes(self._partial), bytearray()
            self._emit(data)
