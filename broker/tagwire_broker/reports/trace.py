"""Writes the ranks' trace events as they come, in the Chrome trace format that Perfetto opens."""

import os
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Self

import msgspec

from tagwire_common.errors import Error
from tagwire_common.protocol.views import TraceEvent
from tagwire_common.text import printable

_TRACKS_FOR_A_RANK = 1024
"""A rank's further threads share its last track."""
_CLOCK_SKEW_NS = 3600 * 10**9


class TraceWriter:
    """Each rank is a process, each call a slice, and each message an arrow. The file is whole once closed.

    Both ends of an arrow derive its id by themselves, so no message is remembered and ranks may come in any order.
    Open the writer before the job starts.
    """

    def __init__(self, path: str | os.PathLike[str], job_name: str = "") -> None:
        self._path = path
        try:
            self._file = open(path, "wb")  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from None
        self._error: OSError | None = None
        self._tracks: dict[int, dict[int, int]] = {}
        self._unfinished: dict[tuple[int, int], TraceEvent] = {}
        """The call that each track is blocked in."""
        self._latest_ns = 0
        self._separator = b"\n"
        # Times are microseconds in a double, which could not hold nanoseconds since the epoch. None may be negative.
        self._origin_ns = time.time_ns() // 10**9 * 10**9 - _CLOCK_SKEW_NS
        about = {"job": printable(job_name), "origin_unix_seconds": self._origin_ns // 10**9}
        self._write(b'{"displayTimeUnit":"ns","otherData":' + msgspec.json.encode(about) + b',"traceEvents":[')

    def add(self, rank: int, events: Iterable[TraceEvent]) -> None:
        """A write that fails is no reason to disturb the job: `close` raises it."""
        self._append(record for event in events for record in self._records(rank, event))

    def close(self) -> None:
        if self._file.closed:
            return
        self._append(self._unfinished_calls())
        self._write(b"\n]}\n")
        try:
            self._file.close()
        except OSError as error:
            self._error = self._error or error
        if self._error:
            raise self._failure(self._error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _append(self, records: Iterable[str]) -> None:
        if lines := ",\n".join(records):
            self._write(self._separator + lines.encode())
            self._separator = b",\n"

    def _write(self, data: bytes) -> None:
        if self._error is None:
            try:
                self._file.write(data)
            except OSError as error:
                self._error = error

    def _failure(self, error: OSError) -> Error:
        return Error(f"cannot write the trace to {os.fspath(self._path)}: {error.strerror}")

    def _records(self, rank: int, event: TraceEvent) -> Iterator[str]:
        """Formatted directly, since a traced job can only go as fast as this."""
        if rank not in self._tracks:
            self._tracks[rank] = {}
            yield f'{{"ph":"M","name":"process_name","pid":{rank},"args":{{"name":"rank {rank}"}}}}'
            yield f'{{"ph":"M","name":"process_sort_index","pid":{rank},"args":{{"sort_index":{rank}}}}}'
        tracks = self._tracks[rank]
        if event.thread not in tracks and len(tracks) < _TRACKS_FOR_A_RANK:
            track = tracks[event.thread] = len(tracks) + 1
            name = "calls" if event.thread else "messages"
            yield f'{{"ph":"M","name":"thread_name","pid":{rank},"tid":{track},"args":{{"name":"{name}"}}}}'
        track = tracks.get(event.thread, _TRACKS_FOR_A_RANK)
        self._latest_ns = max(self._latest_ns, event.end_ns)
        if event.kind == "blocked":
            self._unfinished[rank, track] = event
        elif event.kind == "call":
            self._unfinished.pop((rank, track), None)
            yield self._call(rank, track, event.name, event.start_ns, event.end_ns)
        else:
            yield self._message_end(rank, track, event)

    def _unfinished_calls(self) -> Iterator[str]:
        for (rank, track), event in self._unfinished.items():
            yield self._call(rank, track, f"{event.name} (unfinished)", event.start_ns, self._latest_ns)

    def _call(self, rank: int, track: int, name: str, start_ns: int, end_ns: int) -> str:
        place, lasted = self._place(rank, track, start_ns), max(end_ns - start_ns, 0) / 1000
        return f'{{"ph":"X","cat":"call","name":{_quoted(name)},{place},"dur":{lasted:.3f}}}'

    def _message_end(self, rank: int, track: int, event: TraceEvent) -> str:
        """An arrow needs a slice to hang on, and a message may come or go while its rank is in no call."""
        if event.kind == "send":
            source, dest, instant, way, end = rank, event.peer, event.start_ns, "to", '"ph":"s"'
        else:
            source, dest, instant, way, end = event.peer, rank, event.end_ns - 1, "from", '"ph":"f","bp":"e"'
        place = self._place(rank, track, instant)
        which = f'"tag":{event.tag}' if event.tag >= 0 else f'"collective":{_quoted(event.name)}'
        arrow = f"0x{source:04x}{dest:04x}{event.number & 0xFFFFFFFF:08x}"
        return (
            f'{{"ph":"X","cat":"message","name":"{way} rank {event.peer}",{place},"dur":0.001,'
            f'"args":{{{which},"bytes":{event.nbytes}}}}},\n'
            f'{{{end},"cat":"message","name":"message","id":"{arrow}",{place}}}'
        )

    def _place(self, rank: int, track: int, unix_ns: int) -> str:
        return f'"pid":{rank},"tid":{track},"ts":{max(unix_ns - self._origin_ns, 0) / 1000:.3f}'


@lru_cache
def _quoted(name: str) -> str:
    return msgspec.json.encode(name).decode()
