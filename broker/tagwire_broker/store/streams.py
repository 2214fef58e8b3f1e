"""What ranks produce: their output and their traces. Of each rank's, the beginning and the end are kept."""

import sqlite3
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from tagwire_broker.limits import MAX_REPLY_BYTES

Kind = Literal["log", "trace"]

MARK = "mark"
"""The source of a chunk that stands where others are missing."""

_CHUNKS_AT_ONCE = 5000


class Piece(NamedTuple):
    """One message from a rank. `number` counts those of its kind from 0."""

    job: str
    kind: Kind
    rank: int
    number: int
    source: str
    time: float
    data: bytes


class Chunk(NamedTuple):
    position: int
    rank: int
    source: str
    time: float
    data: bytes


class _Stream(Struct):
    taken: int = 0
    kept: int = 0
    head_end: int = 0
    """The position of the last chunk of the beginning, which is never dropped."""
    dropped: int = 0


class Streams:
    def __init__(self, sql: sqlite3.Connection, limits: dict[Kind, int]) -> None:
        self._sql = sql
        self._limits = limits

    def append(self, pieces: list[Piece]) -> None:
        """Within a transaction. Pieces that are already stored are skipped."""
        streams: dict[tuple[str, Kind, int], _Stream] = {}
        for piece in pieces:
            key = (piece.job, piece.kind, piece.rank)
            if key not in streams:
                query = "SELECT taken, kept, head_end, dropped FROM streams WHERE (job, kind, rank) = (?, ?, ?)"
                streams[key] = _Stream(*self._sql.execute(query, key).fetchone() or ())
            if piece.number >= streams[key].taken:
                self._append(streams[key], piece)
        for key, stream in streams.items():
            if stream.kept > self._limits[key[1]]:
                self._drop_middle(key, stream)
            self._sql.execute("REPLACE INTO streams VALUES (?, ?, ?, ?, ?, ?, ?)", (*key, *structs.astuple(stream)))

    def read(self, job: str, kind: Kind, rank: int | None, after: int) -> tuple[list[Chunk], bool]:
        """A bounded run of chunks, and whether it reaches the end."""
        chunks: list[Chunk] = []
        room = MAX_REPLY_BYTES
        for chunk in self._select(job, kind, rank, after, "ASC"):
            if room <= 0 or len(chunks) == _CHUNKS_AT_ONCE:
                return chunks, False
            chunks.append(chunk)
            room -= len(chunk.data)
        return chunks, True

    def find_tail(self, job: str, rank: int | None, after: int, lines: int) -> tuple[int, int]:
        """Where the last `lines` of a log begin: after which position, and how far into the chunk that follows."""
        for chunk in self._select(job, "log", rank, after, "DESC"):
            if lines == 0:
                return chunk.position, 0
            whole = chunk.data.removesuffix(b"\n")
            if (count := whole.count(b"\n") + 1) > lines:
                return chunk.position - 1, len(whole.rsplit(b"\n", lines)[0]) + 1
            lines -= count
        return after, 0

    def _select(self, job: str, kind: Kind, rank: int | None, after: int, order: str) -> Iterator[Chunk]:
        of_rank = "?4 IS NULL" if rank is None else "rank = ?4"
        rows = self._sql.execute(
            "SELECT position, rank, source, time, data FROM chunks"
            f" WHERE job = ?1 AND kind = ?2 AND position > ?3 AND {of_rank} ORDER BY position {order}",
            (job, kind, after, rank),
        )
        try:
            yield from map(Chunk._make, rows)
        finally:
            rows.close()

    def _append(self, stream: _Stream, piece: Piece) -> None:
        limit = self._limits[piece.kind]
        if piece.number > stream.taken:
            mark = f"[tagwire: some of rank {piece.rank}'s output is missing here: it could not be stored]\n"
            self._insert(piece._replace(source=MARK), mark.encode())
        stream.taken = piece.number + 1
        for data in _split(piece.data, limit // 4) if piece.kind == "log" else [piece.data]:
            position = self._insert(piece, data)
            stream.kept += len(data)
            if not stream.dropped and stream.kept <= limit // 2:
                stream.head_end = position

    def _insert(self, piece: Piece, data: bytes) -> int:
        row = (piece.job, piece.kind, piece.rank, piece.source, piece.time, data)
        return self._sql.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0

    def _drop_middle(self, key: tuple[str, Kind, int], stream: _Stream) -> None:
        """The mark takes the place of the last chunk dropped, so only a reader who missed something meets it."""
        limit = self._limits[key[1]]
        middle = "FROM chunks WHERE (job, kind, rank) = (?, ?, ?) AND position > ?"
        rows = self._sql.execute(f"SELECT position, source, length(data) {middle} ORDER BY 1", (*key, stream.head_end))
        last = stream.head_end
        for position, source, nbytes in rows:
            if stream.kept <= limit:
                break
            last = position
            if source != MARK:
                stream.kept -= nbytes
                stream.dropped += nbytes
        rows.close()
        self._sql.execute(f"DELETE {middle} AND position < ?", (*key, stream.head_end, last))
        mark = (
            f"[tagwire: {stream.dropped} bytes of rank {key[2]}'s output were dropped here: "
            f"its log is truncated to the broker's --log-limit of {limit} bytes]\n"
        )
        self._sql.execute("UPDATE chunks SET source = ?, data = ? WHERE position = ?", (MARK, mark.encode(), last))


def _split(data: bytes, longest: int) -> Iterator[bytes]:
    """At the ends of lines, where there are any."""
    start = 0
    while len(data) - start > longest:
        end = data.rfind(b"\n", start, start + longest) + 1 or start + longest
        yield data[start:end]
        start = end
    yield data[start:]
