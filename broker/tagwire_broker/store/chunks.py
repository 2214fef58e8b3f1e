"""Reads what ranks have produced, in batches that are small enough for the broker's loop."""

import contextlib
import heapq
import sqlite3
from collections.abc import Generator, Iterator, Sequence
from typing import Literal, NamedTuple

from tagwire_broker.api.limits import MAX_REPLY_BYTES

Kind = Literal["log", "trace"]

MARK = "mark"
"""The source of a chunk that stands where others are missing."""
ROW_BYTES = 100
"""About what a chunk takes beside its data."""

_SOURCES: dict[Kind, Sequence[str]] = {"log": ("stdout", "stderr", MARK), "trace": ("events", MARK)}
_CHUNKS_AT_ONCE = 5000
_END = 1 << 62
_MOST_LEAD_BYTES = 8 << 20


class Chunk(NamedTuple):
    position: int
    rank: int
    source: str
    time: float
    data: bytes

    @property
    def writer(self) -> tuple[int, str]:
        return self.rank, self.source


class Tail(NamedTuple):
    """The last lines of a log are `lead`, and then every chunk after the position `after`."""

    lead: list[Chunk]
    after: int


class Chunks:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def read(self, job: str, kind: Kind, rank: int | None, after: int) -> tuple[list[Chunk], bool]:
        """A bounded run of chunks, and whether it reaches the end."""
        return self._batch(job, kind, rank, _SOURCES[kind], range(after + 1, _END), backwards=False)

    def find_tail(self, job: str, rank: int | None, after: int, lines: int) -> Generator[float, None, Tail]:
        """Yields between batches. A line is one writer's bytes up to a newline, whatever came between its pieces.

        Lines are counted by their ends. The earlier pieces of those that are counted are then gathered as the lead.
        If that would be too long for one reply, the tail has more lines instead, so that none is cut.
        """
        start, lead, last, wanted = after, [], None, lines
        counted: set[tuple[int, str]] = set()
        for chunk in self._backwards(job, rank, _SOURCES["log"], range(after + 1, _END)):
            if chunk is None:
                yield 0.0
                continue
            if not lines and chunk.writer != last:
                start = chunk.position
                break
            is_unfinished = chunk.writer not in counted and not chunk.data.endswith(b"\n")
            ends = 0 if chunk.source == MARK else chunk.data.count(b"\n") + is_unfinished
            if ends > lines:
                start = chunk.position
                lead.append(chunk._replace(data=chunk.data.split(b"\n", ends - lines)[-1]))
                counted.discard(chunk.writer)
                break
            lines -= ends
            last = chunk.writer
            counted.add(last)
        room = _MOST_LEAD_BYTES
        for writer, source in counted if start > after else ():
            yield 0.0
            for chunk in self._backwards(job, writer, [source], range(after + 1, start + 1)):
                if chunk is None:
                    yield 0.0
                    continue
                _, newline, beginning = chunk.data.rpartition(b"\n")
                lead.append(chunk._replace(data=beginning))
                room -= len(beginning) + ROW_BYTES
                if room <= 0:
                    lead.clear()
                    return (yield from self.find_tail(job, rank, after, 2 * wanted))
                if newline:
                    break
        return Tail(sorted(chunk for chunk in lead if chunk.data), start)

    def _backwards(self, job: str, rank: int | None, sources: Sequence[str], span: range) -> Iterator[Chunk | None]:
        """None comes between batches, where no query is open. They start small, since most searches end soon."""
        most = 1
        while True:
            found, at_end = self._batch(job, "log", rank, sources, span, backwards=True, most=most)
            yield from found
            if at_end:
                return
            span, most = range(span.start, found[-1].position), min(8 * most, _CHUNKS_AT_ONCE)
            yield None

    def _batch(
        self,
        job: str,
        kind: Kind,
        rank: int | None,
        sources: Sequence[str],
        span: range,
        *,
        backwards: bool,
        most: int = _CHUNKS_AT_ONCE,
    ) -> tuple[list[Chunk], bool]:
        """Each query follows an index exactly, so none passes over other ranks' chunks or has to sort."""
        query = (
            "SELECT position, rank, source, time, data FROM chunks WHERE job = ? AND kind = ? AND position >= ?"
            f" AND position < ? {'AND rank = ? AND source = ?' * (rank is not None)}"
            f" ORDER BY position {'DESC' * backwards}"
        )
        chunks: list[Chunk] = []
        room = MAX_REPLY_BYTES
        with contextlib.ExitStack() as cleanup:
            cursors = [
                cleanup.enter_context(
                    contextlib.closing(self._sql.execute(query, (job, kind, span.start, span.stop, *writer)))
                )
                for writer in ([()] if rank is None else [(rank, source) for source in sources])
            ]
            for chunk in map(Chunk._make, heapq.merge(*cursors, reverse=backwards)):
                if room <= 0 or len(chunks) == most:
                    return chunks, False
                chunks.append(chunk)
                room -= len(chunk.data)
        return chunks, True
