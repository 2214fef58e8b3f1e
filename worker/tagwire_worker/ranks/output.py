"""Reads one of a rank's output pipes, and passes it on in whole lines."""

import fcntl
import os
from collections.abc import Callable

from tagwire_worker.loop import Loop, Timer

LONGEST_LINE = 4 << 20
_READ_BYTES = 64 << 10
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
        os.set_blocking(descriptor, False)
        loop.add_reader(descriptor, self._read, _READ_BYTES)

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
        if self._descriptor >= 0:
            self._read(fcntl.fcntl(self._descriptor, fcntl.F_GETPIPE_SZ))
        self._flush()

    def close(self) -> None:
        self._flush()
        if self._descriptor >= 0:
            self._loop.remove_reader(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = -1

    def _read(self, most: int) -> None:
        try:
            data = os.read(self._descriptor, most)
        except BlockingIOError:
            return
        if not data:
            self.close()
            return
        if end := data.rfind(b"\n") + 1:
            self._partial += data[:end]
            self._flush()
        self._partial += data[end:]
        if len(self._partial) >= LONGEST_LINE:
            self._flush()
        self._arm()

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
