"""Writes the ranks' trace events as they come, in the Chrome trace format that Perfetto opens."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

import msgspec

from tagwire_common.errors import Error
from tagwire_common.limits import MAX_RANKS
from tagwire_common.protocol.views import TraceEvent
from tagwire_common.text import printable

_FIRST_PID = 10 ** len(str(MAX_RANKS))
"""Perfetto takes 0 for the kernel's idle task. It shows the id beside the name, so the id ends in the rank."""
_FIRST_TID = 2 * _FIRST_PID
"""To Perfetto, as to Linux, a thread's id is no other thread's or process's on the whole machine."""
_TRACKS_FOR_A_RANK = 1024
"""The calls of a rank's further threads are laid out as requests are, which needs no memory."""
_DEEPEST_BLOCKING = 16
_LEAD_SECONDS = 7 * 24 * 3600
"""How much older than the first to come an event may be, since no time may be negative.

Perfetto reads times as microseconds in a double, which holds every nanosecond for 25 days, but not since the epoch.
"""
_SLOT_NS = 4
"""Has room for a send and a receive, of 1 ns each, with a gap after either."""


@dataclass(slots=True)
class _Track:
    """The calls of one thread."""

    ids: str
    latest_start_ns: int = 0
    latest_end_ns: int = 0


@dataclass(slots=True)
class _Rank:
    number: int
    messages_ids: str
    free_for_send_ns: int = 0
    free_for_receive_ns: int = 0
    tracks: dict[int, _Track] = field(default_factory=dict)
    blocked: dict[int, list[TraceEvent]] = field(default_factory=dict)
    """For each thread that is blocked, the calls that it is in, outermost first."""

    def slot_for_send(self, event: TraceEvent) -> int:
        instant = max(event.start_ns + -event.start_ns % _SLOT_NS, self.free_for_send_ns)
        self.free_for_send_ns = instant + _SLOT_NS
        return instant

    def note_blocked(self, event: TraceEvent) -> None:
        calls = self.blocked.setdefault(event.thread, [])
        # A call that waits in several steps is reported in each.
        if len(calls) < _DEEPEST_BLOCKING and all(call.name != event.name for call in calls):
            calls.append(event)

    def note_return(self, event: TraceEvent) -> None:
        """A call that began after another was seen to block is a signal handler's, and leaves that one blocked."""
        calls = self.blocked[event.thread]
        while calls and calls[-1].end_ns >= event.start_ns:
            calls.pop()
        if not calls:
            del self.blocked[event.thread]


class TraceWriter:
    """Each rank is a process, each call or request a slice, and each message an arrow. The file is whole once closed.

    Both ends of an arrow derive its id by themselves, so no message is remembered and ranks may come in any order.
    """

    def __init__(self, path: str | os.PathLike[str], job_name: str = "") -> None:
        self._path = path
        try:
            self._file = open(path, "wb")  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from None
        self._error: OSError | None = None
        self._job_name = job_name
        self._ranks: dict[int, _Rank] = {}
        self._tids = itertools.count(_FIRST_TID)
        self._span_ids = itertools.count(1)
        self._origin_ns = 0
        self._latest_ns = 0
        self._separator = b"\n"
        self._write(b'{"displayTimeUnit":"ns","traceEvents":[')

    def add(self, rank: int, events: Sequence[TraceEvent]) -> None:
        """An empty batch marks a gap. A write that fails is no reason to disturb the job: `close` raises it."""
        if events:
            self._append(self._records(rank, events))
        elif rank in self._ranks:
            self._ranks[rank].blocked.clear()  # Their ends may be among what is missing.

    def close(self) -> None:
        if self._file.closed:
            return
        self._append(self._unfinished_calls())
        about = {"job": printable(self._job_name), "origin_unix_seconds": self._origin_ns // 10**9}
        self._write(b'\n],"otherData":' + msgspec.json.encode(about) + b"}\n")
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

    def _records(self, number: int, events: Sequence[TraceEvent]) -> Iterator[str]:
        """Formatted directly, since a traced job can only go as fast as this."""
        if not self._ranks:  # Not by our own clock, since a stored job may have run long ago.
            self._origin_ns = (events[0].start_ns // 10**9 - _LEAD_SECONDS) * 10**9
        if number not in self._ranks:
            yield from self._introduce(number)
        rank = self._ranks[number]
        self._latest_ns = max(self._latest_ns, max(event.end_ns for event in events))
        for event in events:
            kind = event.kind
            if kind == "send" or kind == "receive":
                yield self._message_end(rank, event)
            elif kind == "access":
                yield self._access(rank, event)
            elif kind == "request":
                yield self._span(rank, event)
            else:
                if event.thread not in rank.tracks and len(rank.tracks) < _TRACKS_FOR_A_RANK:
                    track = rank.tracks[event.thread] = _Track(self._new_track(number))
                    yield _track_name(track.ids, "calls")
                if kind == "blocked":
                    rank.note_blocked(event)
                    continue
                if event.thread in rank.blocked:
                    rank.note_return(event)
                yield self._call(rank, event)

    def _introduce(self, number: int) -> Iterator[str]:
        rank = self._ranks[number] = _Rank(number, self._new_track(number))
        pid = _FIRST_PID + number
        yield f'{{"ph":"M","name":"process_name","pid":{pid},"args":{{"name":"rank {number}"}}}}'
        yield f'{{"ph":"M","name":"process_sort_index","pid":{pid},"args":{{"sort_index":{number}}}}}'
        yield _track_name(rank.messages_ids, "messages")

    def _new_track(self, rank: int) -> str:
        return f'"pid":{_FIRST_PID + rank},"tid":{next(self._tids)}'

    def _unfinished_calls(self) -> Iterator[str]:
        for rank in self._ranks.values():
            for event in itertools.chain.from_iterable(rank.blocked.values()):
                name = f"{event.name} (unfinished)"
                yield self._call(rank, msgspec.structs.replace(event, kind="call", name=name, end_ns=self._latest_ns))

    def _call(self, rank: _Rank, event: TraceEvent) -> str:
        """Perfetto nests the calls of a track by their times, and drops one that begins in another and outlasts it."""
        track = rank.tracks.get(event.thread)
        if track is None:
            return self._span(rank, event)
        start_ns, end_ns = event.start_ns, event.end_ns
        if track.latest_start_ns < start_ns < track.latest_end_ns < end_ns:
            start_ns = track.latest_end_ns  # In a stored trace, each batch may have had its own idea of the time.
        track.latest_start_ns, track.latest_end_ns = start_ns, end_ns
        return (
            f'{{"ph":"X","cat":"call",{_label(event.name, event.where)},{track.ids},'
            f'"ts":{self._time(start_ns)},"dur":{max(end_ns - start_ns, 0) / 1000:.3f}}}'
        )

    def _span(self, rank: _Rank, event: TraceEvent) -> str:
        """A slice that may overlap any other. Perfetto gives each name a track, with as many rows as it needs."""
        both = f'"cat":"{event.kind}","id2":{{"local":"0x{next(self._span_ids):x}"}},{rank.messages_ids}'
        return (
            f'{{"ph":"b",{_label(event.name, event.where)},{both},"ts":{self._time(event.start_ns)}}},\n'
            f'{{"ph":"e",{_label(event.name, "")},{both},"ts":{self._time(max(event.start_ns, event.end_ns))}}}'
        )

    def _message_end(self, rank: _Rank, event: TraceEvent) -> str:
        """An arrow needs a slice to hang on, and a message may come or go while its rank is in no call.

        The messages of one pass share a time, and would be drawn inside each other, so each takes the next free slot.
        That puts no receive before its send: a send is timed before it begins, and takes far longer than a slot.
        """
        if event.kind == "send":
            instant = rank.slot_for_send(event)
            source, dest, way, end = rank.number, event.peer, "to", "flow_out"
        else:
            instant = max(event.end_ns + -event.end_ns % _SLOT_NS + _SLOT_NS // 2, rank.free_for_receive_ns)
            rank.free_for_receive_ns = instant + _SLOT_NS
            source, dest, way, end = event.peer, rank.number, "from", "flow_in"
        which = f'"tag":{event.tag}' if event.tag >= 0 else f'"collective":{_quoted(event.name)}'
        # `bind_id` ties the arrow to this very slice. A separate flow event would take whichever is there at its time.
        return (
            f'{{"ph":"X","cat":"message","name":"{way} rank {event.peer}",{rank.messages_ids},'
            f'"ts":{self._time(instant)},"dur":0.001,'
            f'"bind_id":"0x{source:04x}{dest:04x}{event.number & 0xFFFFFFFF:08x}","{end}":true,'
            f'"args":{{{which},"bytes":{event.nbytes},"number":{event.number}}}}}'
        )

    def _access(self, rank: _Rank, event: TraceEvent) -> str:
        """It has no arrow, as its target may never learn of it."""
        name = f"{event.name} {'from' if event.name == 'get' else 'to'} rank {event.peer}"
        return (
            f'{{"ph":"X","cat":"access","name":{_quoted(name)},{rank.messages_ids},'
            f'"ts":{self._time(rank.slot_for_send(event))},"dur":0.001,'
            f'"args":{{"target":{event.peer},"bytes":{event.nbytes}}}}}'
        )

    def _time(self, unix_ns: int) -> str:
        return f"{max(unix_ns - self._origin_ns, 0) / 1000:.3f}"


def _track_name(ids: str, name: str) -> str:
    return f'{{"ph":"M","name":"thread_name",{ids},"args":{{"name":"{name}"}}}}'


@lru_cache(1024)
def _label(name: str, where: str) -> str:
    return f'"name":{_quoted(name)}' + (f',"args":{{"where":{_quoted(where)}}}' if where else "")


@lru_cache
def _quoted(text: str) -> str:
    return msgspec.json.encode(printable(text)).decode()
