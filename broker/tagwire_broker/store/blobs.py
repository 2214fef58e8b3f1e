"""The contents of bundles and results, by their hash. They share the tables that are named after bundles.

A blob is kept while a job or a result refers to it, and for a while after its last upload, so that one can. Only blobs
whose `touched_at` has passed are examined. One that is found in use gets an infinite time, which a trigger sets back
when a reference is deleted.
"""

import hashlib
import math
import shutil
from collections import OrderedDict
from collections.abc import Generator, Sequence

from tagwire_broker.store.database import Database
from tagwire_common.protocol.files import NO_ROOM, Part

SPARE_SECONDS = 600.0

_REMEMBERED_DIGESTS = 2000
_MARGIN_BYTES = 1 << 30
_EXAMINED_AT_ONCE = 500


class _Digest:
    """Of the first `offset` bytes of a blob."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.offset = 0

    def update(self, data: bytes) -> None:
        self.hash.update(data)
        self.offset += len(data)


class Blobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._sql = database.sql
        self._digests: OrderedDict[str, _Digest] = OrderedDict()

    def stored(self, sha256: str) -> int:
        row = self._sql.execute("SELECT stored FROM bundles WHERE sha256 = ?", (sha256,)).fetchone()
        return row[0] if row else 0

    def room(self) -> int:
        """What results may take of the disk. The rest is left for output, since a full disk would stop the queue."""
        if self._database.path is None:
            return 0
        disk = shutil.disk_usage(self._database.path.resolve().parent)
        return max(0, disk.free - min(_MARGIN_BYTES, disk.total // 4))

    def add(self, parts: Sequence[Part], now: float, if_room: bool = False) -> list[int]:
        """Takes only a part that comes next. Returns how much of each blob is stored, which is where to go on from."""
        query = "SELECT 1 FROM bundles WHERE sha256 = ? AND stored = ? AND touched_at BETWEEN ? AND ?"
        recently = (now - SPARE_SECONDS / 10, now)
        if all(self._sql.execute(query, (part.sha256, part.nbytes, *recently)).fetchone() for part in parts):
            return [part.nbytes for part in parts]  # As for each job of a sweep, which then costs no commit.
        room = self.room() if if_room else math.inf

        def write(part: Part) -> tuple[int, bool]:
            stored = self.stored(part.sha256)
            if part.nbytes - stored > room:
                return NO_ROOM, False
            fresh = part.data if part.offset == stored < part.nbytes else b""
            if stored or fresh:
                self._sql.execute("REPLACE INTO bundles VALUES (?, ?, ?)", (part.sha256, stored + len(fresh), now))
            if fresh:
                self._sql.execute("INSERT INTO bundle_parts VALUES (?, ?, ?)", (part.sha256, stored, fresh))
            return stored + len(fresh), bool(fresh)

        # The submission or delivery that follows takes them to the disk.
        written = self._database.write(lambda: list(map(write, parts)), to_disk=False)
        for part, (_, is_fresh) in zip(parts, written, strict=True):
            if is_fresh and (digest := self._digest(part.sha256)).offset == part.offset:
                digest.update(part.data)
        return [stored for stored, _ in written]

    def read(self, sha256: str, offset: int) -> bytes:
        """From `offset` to the end of its part."""
        query = "SELECT start, data FROM bundle_parts WHERE sha256 = ? AND start <= ? ORDER BY start DESC LIMIT 1"
        start, data = self._sql.execute(query, (sha256, offset)).fetchone() or (0, b"")
        return bytes(data[offset - start :])

    def verify(self, sha256: str) -> Generator[float, None, bool]:
        """For a blob that is stored in full. A damaged one is deleted, so that it can be uploaded again."""
        digest = self._digest(sha256)
        while part := self.read(sha256, digest.offset):
            digest.update(part)
            if digest.offset < self.stored(sha256):
                yield 0.0
        if digest.hash.hexdigest() == sha256:
            return True
        while self._database.write(lambda: self.shorten(sha256), essential=True, to_disk=False):
            yield 0.0
        return False

    def due(self, now: float) -> list[str]:
        query = "SELECT sha256 FROM bundles WHERE touched_at < ? LIMIT ?"
        return [sha256 for (sha256,) in self._sql.execute(query, (now - SPARE_SECONDS, _EXAMINED_AT_ONCE))]

    def keep_if_used(self, sha256: str) -> bool:
        """Within a transaction."""
        used = "EXISTS (SELECT 1 FROM results WHERE sha256 = ?1) OR EXISTS (SELECT 1 FROM jobs WHERE bundle = ?1)"
        update = f"UPDATE bundles SET touched_at = 9e999 WHERE sha256 = ?1 AND ({used})"
        return bool(self._sql.execute(update, (sha256,)).rowcount)

    def shorten(self, sha256: str) -> int:
        """Deletes its last part, within a transaction, and returns that part's size. An upload can go on from there."""
        self._digests.pop(sha256, None)
        stored = self.stored(sha256)
        (start,) = self._sql.execute("SELECT max(start) FROM bundle_parts WHERE sha256 = ?", (sha256,)).fetchone()
        self._sql.execute("DELETE FROM bundle_parts WHERE sha256 = ? AND start = ?", (sha256, start))
        self._sql.execute("UPDATE bundles SET stored = ? WHERE sha256 = ?", (start or 0, sha256))
        self._sql.execute("DELETE FROM bundles WHERE sha256 = ? AND stored = 0", (sha256,))
        return stored - int(start or 0)

    def _digest(self, sha256: str) -> _Digest:
        digest = self._digests.setdefault(sha256, _Digest())
        self._digests.move_to_end(sha256)
        if len(self._digests) > _REMEMBERED_DIGESTS:
            self._digests.popitem(last=False)
        return digest
