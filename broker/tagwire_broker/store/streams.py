"""Writes what ranks produce, their output and their traces, and keeps it within its limits."""

import contextlib
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct, structs

from tagwire_broker.core.settings import Settings
from tagwire_broker.store.chunks import MARK, Kind

STEP_BYTES = 4 << 20
"""How much is deleted in one turn of the broker's loop."""
ROW_COST = 2 << 10
"""Deleting a row takes about as long as deleting this many bytes."""

_STDERR_PART = 16
_WATERMARKS = 64


class Piece(NamedTuple):
    """One message from a rank. `number` counts those of its kind from 0."""

    job: str
    kind: Kind
    rank: int
    number: int
    source: str
    time: float
    data: bytes


class _Stream(Struct, eq=False):
    """A row of `streams`: one rank's stdout, stderr or trace."""

    job: str
    kind: Kind
    rank: int
    source: str
    taken: int = 0
    """One more than the number of its latest piece."""
    chunks: int = 0
    kept: int = 0
    head: int = 0
    """The bytes of its beginning, which is never dropped."""
    head_end: int = 0
    """The position of that beginning's last chunk."""
    dropped: int = 0
    mark: int = 0
    """The position of the chunk that stands for what was dropped."""


# SQLite holds a value of any type in any column, and one job's damaged row must not fail the commits of all.
_COLUMNS = ", ".join(
    f"CAST({field.name} AS {'INTEGER' if field.type is int else 'TEXT'})" for field in structs.fields(_Stream)
)


class _Budget:
    """The streams that share a limit: all of a job's stdout, all of its stderr, or one rank's trace."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.streams: dict[int, _Stream] = {}
        self.kept = 0
        self.head = 0
        self.horizon = 0
        """A position that `limit` bytes have followed. A reader who lags by less than that is past it."""
        self._written = 0
        self._watermarks: deque[tuple[int, int]] = deque()

    def count(self, position: int, nbytes: int) -> None:
        self.kept += nbytes
        self._written += nbytes
        if not self._watermarks or self._written - self._watermarks[-1][1] >= self.limit // _WATERMARKS:
            self._watermarks.append((position, self._written))

    def move_horizon(self) -> None:
        while self._watermarks and self._written - self._watermarks[0][1] >= self.limit:
            self.horizon = self._watermarks.popleft()[0]


class Streams:
    """One job's streams. Its methods run within a transaction, and it must be thrown away if that fails.

    Past a limit, the middle goes. It is taken from the ranks that hold the most, so a quiet rank loses nothing to a
    chatty one. Stdout has the whole of the log's limit. Stderr has what stdout leaves, and at least a sixteenth.
    """

    def __init__(self, sql: sqlite3.Connection, job: str, settings: Settings) -> None:
        self._sql = sql
        self._job = job
        self._settings = settings
        self._budgets: dict[str | int, _Budget] = {}
        self._taken: dict[tuple[Kind, int], int] = {}
        self._changed: set[_Stream] = set()
        for row in sql.execute(f"SELECT {_COLUMNS} FROM streams WHERE job = ?", (job,)).fetchall():
            stream = _Stream(*row)
            budget = self._budget(stream.kind, stream.rank, stream.source)
            budget.streams[stream.rank] = stream
            budget.kept += stream.kept
            budget.head += stream.head
            key = (stream.kind, stream.rank)
            self._taken[key] = max(self._taken.get(key, 0), stream.taken)

    def append(self, pieces: Iterable[Piece]) -> None:
        for budget in self._budgets.values():  # Nobody has had the chance to read these pieces, so they are no lag.
            budget.move_horizon()
        for piece, budget, stream in self._fresh(pieces):
            head_limit = budget.limit // 2 // (_STDERR_PART if piece.source == "stderr" else 1)
            for data in _split(piece.data, budget.limit // 4) if piece.kind == "log" else [piece.data]:
                position = self._insert(piece._replace(data=data))
                if stream.head == stream.kept and not stream.dropped and budget.head + len(data) <= head_limit:
                    stream.head_end = position
                    stream.head += len(data)
                    budget.head += len(data)
                stream.chunks += 1
                stream.kept += len(data)
                budget.count(position, len(data))
        self._save()

    def discard(self, pieces: Iterable[Piece]) -> None:
        """Counts them as dropped, for want of room."""
        for piece, _, stream in self._fresh(pieces):
            position = self._insert(piece._replace(data=b""))
            self._mark(stream, position, len(piece.data), "the job was cancelled while the broker's disk was full")
        self._save()

    def trim(self, effort: int, *, being_read: bool) -> bool:
        """Drops about `effort` bytes at most. True if some budget is still over its limit."""
        over = False
        for name, budget in self._budgets.items():
            allowed = budget.limit
            if name == "stderr" and "stdout" in self._budgets:
                allowed = max(allowed - self._budgets["stdout"].kept, allowed // _STDERR_PART)
            if budget.kept <= allowed:
                continue
            share = max(0, allowed - budget.head) // len(budget.streams)
            for stream in sorted(budget.streams.values(), key=lambda each: each.head - each.kept):
                wanted = min(budget.kept - allowed, stream.kept - stream.head - share)
                if wanted <= 0 or effort <= 0:
                    break
                effort -= self._drop(budget, stream, wanted, effort, budget.horizon if being_read else 1 << 62)
            over |= budget.kept > max(allowed, budget.head)
        self._save()
        return over

    def _budget(self, kind: Kind, rank: int, source: str) -> _Budget:
        name = source if kind == "log" else rank
        if name not in self._budgets:
            self._budgets[name] = _Budget(self._settings.log_limit if kind == "log" else self._settings.trace_limit)
        return self._budgets[name]

    def _fresh(self, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, _Budget, _Stream]]:
        """Without those that a worker has repeated."""
        for piece in pieces:
            expected = self._taken.get((piece.kind, piece.rank), 0)
            if piece.number < expected:
                continue
            if piece.number > expected:
                text = f"[tagwire: some of rank {piece.rank}'s output is missing here: the store has lost it]\n"
                self._insert(piece._replace(source=MARK, data=text.encode()))
            budget = self._budget(piece.kind, piece.rank, piece.source)
            if piece.rank not in budget.streams:
                budget.streams[piece.rank] = _Stream(piece.job, piece.kind, piece.rank, piece.source)
            stream = budget.streams[piece.rank]
            stream.taken = self._taken[piece.kind, piece.rank] = piece.number + 1
            self._changed.add(stream)
            yield piece, budget, stream

    def _insert(self, piece: Piece) -> int:
        row = (piece.job, piece.kind, piece.rank, piece.source, piece.time, piece.data)
        return self._sql.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0

    def _drop(self, budget: _Budget, stream: _Stream, wanted: int, effort: int, up_to: int) -> int:
        """Returns the effort that it took."""
        middle = "FROM chunks WHERE job = ? AND kind = ? AND rank = ? AND source = ? AND position > ? AND position <= ?"
        key = (stream.job, stream.kind, stream.rank, stream.source, stream.head_end)
        last = count = nbytes = 0
        query = f"SELECT position, length(data) {middle} ORDER BY position"
        with contextlib.closing(self._sql.execute(query, (*key, up_to))) as rows:
            for position, length in rows:
                last, count, nbytes = position, count + 1, nbytes + length
                if nbytes >= wanted or nbytes + count * ROW_COST >= effort:
                    break
        if count:
            self._sql.execute(f"DELETE {middle}", (*key, last - 1))
            stream.chunks -= count
            stream.kept -= nbytes
            budget.kept -= nbytes
            self._mark(stream, last, nbytes, f"the job went over the broker's --log-limit of {budget.limit} bytes")
        return nbytes + count * ROW_COST

    def _mark(self, stream: _Stream, position: int, nbytes: int, why: str) -> None:
        """The mark takes the place of the last chunk dropped, so only a reader who missed something meets it."""
        stream.dropped += nbytes
        text = f"[tagwire: {stream.dropped} bytes of rank {stream.rank}'s {stream.source} were dropped: {why}]\n"
        earlier, stream.mark = sorted((stream.mark, position))
        self._sql.execute("DELETE FROM chunks WHERE position = ?", (earlier,))
        update = "UPDATE chunks SET source = ?, data = ? WHERE position = ?"
        self._sql.execute(update, (MARK, text.encode(), stream.mark))
        if stream.kind == "log":
            self._sql.execute("UPDATE jobs SET dropped_bytes = dropped_bytes + ? WHERE id = ?", (nbytes, self._job))
        self._changed.add(stream)

    def _save(self) -> None:
        changed, self._changed = self._changed, set()
        places = ", ".join("?" * len(_Stream.__struct_fields__))
        self._sql.executemany(f"REPLACE INTO streams VALUES ({places})", map(structs.astuple, changed))


def _split(data: bytes, longest: int) -> Iterator[bytes]:
    """At the ends of lines, where there are any."""
    start = 0
    while len(data) - start > longest:
        end = data.rfind(b"\n", start, start + longest) + 1 or start + longest
        yield data[start:end]
        start = end
    yield data[start:]
