"""Shows ranks' output to the person who started them."""

import os
import select
import threading
from collections import deque
from collections.abc import Callable

from tagwire_worker.loop import Loop
from tagwire_worker.messages import Stream

_DESCRIPTORS: dict[Stream, int] = {"stdout": 1, "stderr": 2}
_BACKLOG_BYTES = 1 << 20


class LinePrinter:
    """Keeps the lines of different ranks apart, and can start each with its rank."""

    def __init__(self, tag: bool = False) -> None:
        self._tag = tag
        self._mid_line: dict[Stream, int] = {}
        self._broken_off: set[tuple[Stream, int]] = set()

    def render(self, rank: int, stream: Stream, data: bytes) -> bytes:
        if (stream, rank) in self._broken_off:
            self._broken_off.remove((stream, rank))
            data = data.removeprefix(b"\n")
        if not data:
            return b""
        continues = self._mid_line.get(stream) == rank
        lead = b"" if continues else self.end_line(stream)
        if data.endswith(b"\n"):
            self._mid_line.pop(stream, None)
        else:
            self._mid_line[stream] = rank
        if not self._tag:
            return lead + data
        prefix = b"[%d] " % rank
        return lead + (b"" if continues else prefix) + data[:-1].replace(b"\n", b"\n" + prefix) + data[-1:]

    def end_line(self, stream: Stream) -> bytes:
        """A newline if a rank has left one unfinished."""
        if stream not in self._mid_line:
            return b""
        self._broken_off.add((stream, self._mid_line.pop(stream)))
        return b"\n"


class Console:
    """Writes on a thread, so that a slow reader such as a pager holds up the ranks' output and nothing else."""

    def __init__(self, loop: Loop, tag: bool, on_room: Callable[[], None], on_error: Callable[[OSError], None]) -> None:
        self._loop = loop
        self._printer = LinePrinter(tag)
        self._on_room = on_room
        self._on_error = on_error
        self._backlog: deque[tuple[int, bytes]] = deque()
        self._backlog_bytes = 0
        self._changed = threading.Condition()
        self._broken: set[int] = set()
        self._closing = False
        self._then: Callable[[], None] = lambda: None
        threading.Thread(target=self._write_all, name="tagwire-console", daemon=True).start()

    @property
    def congested(self) -> bool:
        return self._backlog_bytes > _BACKLOG_BYTES

    def show(self, rank: int, stream: Stream, data: bytes) -> None:
        self._queue(stream, self._printer.render(rank, stream, data))

    def say(self, text: str) -> None:
        """Our own words, on stderr and on lines of their own."""
        if text:
            lead = self._printer.end_line("stderr") + (self._printer.end_line("stdout") if _one_file() else b"")
            self._queue("stderr", lead + text.rstrip("\n").encode(errors="backslashreplace") + b"\n")

    def close(self, then: Callable[[], None]) -> None:
        """`then` is called in the loop once everything is written."""
        with self._changed:
            self._then = then
            self._closing = True
            self._changed.notify()

    def _queue(self, stream: Stream, data: bytes) -> None:
        with self._changed:
            self._backlog.append((_DESCRIPTORS[stream], data))
            self._backlog_bytes += len(data)
            self._changed.notify()

    def _write_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog or self._closing)
                if not self._backlog:
                    break
                descriptor, data = self._backlog.popleft()
            self._write(descriptor, memoryview(data))
            with self._changed:
                was_congested = self.congested
                self._backlog_bytes -= len(data)
                if was_congested and not self.congested:
                    self._loop.call_soon_threadsafe(self._on_room)
        self._loop.call_soon_threadsafe(self._then)

    def _write(self, descriptor: int, data: memoryview) -> None:
        while data and descriptor not in self._broken:
            try:
                data = data[os.write(descriptor, data) :]
            except BlockingIOError:  # Whoever shares the descriptor has made it non-blocking.
                select.select([], [descriptor], [])
            except OSError as error:
                self._broken.add(descriptor)
                self._loop.call_soon_threadsafe(self._on_error, error)


def _one_file() -> bool:
    return os.path.sameopenfile(1, 2)
