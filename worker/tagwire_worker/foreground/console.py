"""Shows ranks' output to the person who started them."""

import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import partial

from tagwire_common.lines import LinePrinter, Prefix
from tagwire_common.protocol.messages import Stream
from tagwire_common.system.descriptors import write_all
from tagwire_common.system.loop import Loop
from tagwire_common.text import printable
from tagwire_worker.foreground.rank_files import RankFiles

_DESCRIPTORS: dict[Stream, int] = {"stdout": 1, "stderr": 2}
_BACKLOG_BYTES = 1 << 20


class Console:
    """Writes on a thread, so that a slow reader such as a pager holds up the ranks' output and nothing else."""

    def __init__(
        self,
        loop: Loop,
        tag: bool | Prefix,
        on_room: Callable[[], None],
        on_error: Callable[[OSError], None],
        files: RankFiles | None = None,
    ) -> None:
        self._loop = loop
        self._files = files
        self._tag = tag
        self._printer = LinePrinter(tag)
        self._file_printers = defaultdict[int, LinePrinter](partial(LinePrinter, tag))
        self._on_room = on_room
        self._on_error = on_error
        self._backlog: deque[tuple[Callable[[], None], int]] = deque()
        self._backlog_bytes = 0
        self._changed = threading.Condition()
        self._broken: set[int] = set()
        self._files_failed = False
        self._open_prompt: Stream | None = None
        self._closing = False
        self._then: Callable[[], None] = lambda: None
        threading.Thread(target=self._write_all, name="tagwire-console", daemon=True).start()

    @property
    def congested(self) -> bool:
        return self._backlog_bytes > _BACKLOG_BYTES

    def show(self, rank: int, stream: Stream, data: bytes) -> None:
        if not (self._files and self._files.hides(stream)):
            self._print(stream, self._printer.render(rank, stream, data))
        elif self._tag:  # The files take the place of our own streams, and ranks may share one.
            data = self._file_printers[rank].render(rank, stream, data)
        if self._files:
            self._queue(partial(self._store, self._files.write, rank, stream, data), len(data))

    def expect(self, ranks: Iterable[int]) -> None:
        if self._files:
            self._queue(partial(self._store, self._files.create, ranks), 0)

    def record(self, rank: int, traceback: str) -> None:
        if self._files:
            self._queue(partial(self._store, self._files.add_traceback, rank, traceback), len(traceback))

    def say(self, text: str) -> None:
        """Our own words, on stderr and on lines of their own."""
        if text:
            lead = self._printer.end_line("stderr") + (self._printer.end_line("stdout") if _one_file() else b"")
            self._print("stderr", lead + printable(text.rstrip("\n")).encode() + b"\n")

    def show_debugger(self, stream: Stream, text: str) -> None:
        """It is neither tagged nor kept in the ranks' files. Anything else that follows a prompt starts a new line."""
        self._open_prompt = None
        self._print(stream, self._printer.end_line(stream) + text.encode())
        self._open_prompt = None if text.endswith("\n") else stream

    def line_typed(self) -> None:
        self._open_prompt = None

    def close(self, then: Callable[[], None]) -> None:
        """`then` is called in the loop once everything is written."""
        self._end_prompt()
        with self._changed:
            self._then = then
            self._closing = True
            self._changed.notify()

    def _end_prompt(self) -> None:
        if stream := self._open_prompt:
            self._open_prompt = None
            self._print(stream, b"\n")

    def _print(self, stream: Stream, data: bytes) -> None:
        self._end_prompt()
        self._queue(partial(self._write, _DESCRIPTORS[stream], data), len(data))

    def _queue(self, write: Callable[[], None], nbytes: int) -> None:
        with self._changed:
            self._backlog.append((write, nbytes))
            self._backlog_bytes += nbytes
            self._changed.notify()

    def _write_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog or self._closing)
                if not self._backlog:
                    break
                write, nbytes = self._backlog.popleft()
            write()
            with self._changed:
                was_congested = self.congested
                self._backlog_bytes -= nbytes
                if was_congested and not self.congested:
                    self._loop.call_soon_threadsafe(self._on_room)
        self._loop.call_soon_threadsafe(self._then)

    def _store(self, write: Callable[..., None], *arguments: object) -> None:
        try:
            write(*arguments)
        except OSError as error:
            if not self._files_failed:
                self._files_failed = True
                self._loop.call_soon_threadsafe(self._on_error, error)

    def _write(self, descriptor: int, data: bytes) -> None:
        if descriptor not in self._broken:
            try:
                write_all(descriptor, data)
            except OSError as error:
                self._broken.add(descriptor)
                self._loop.call_soon_threadsafe(self._on_error, error)


def _one_file() -> bool:
    return os.path.sameopenfile(1, 2)
