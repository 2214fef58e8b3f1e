"""Uploaded bundles, by their hash. One is kept while a job needs it, and for a while after its last upload."""

import hashlib
from collections import deque
from collections.abc import Generator

from tagwire_broker.store.database import Database

SPARE_SECONDS = 600.0


class Bundles:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._sql = database.sql
        self._verified: deque[str] = deque(maxlen=100)

    def stored(self, sha256: str) -> int:
        row = self._sql.execute("SELECT stored FROM bundles WHERE sha256 = ?", (sha256,)).fetchone()
        return row[0] if row else 0

    def add(self, sha256: str, offset: int, data: bytes, now: float) -> int:
        """Takes only the part that comes next. Returns how much is stored, which is where to go on from."""
        stored = self.stored(sha256)
        fresh = data if offset == stored else b""

        def write() -> None:
            self._sql.execute("REPLACE INTO bundles VALUES (?, ?, ?)", (sha256, stored + len(fresh), now))
            if fresh:
                self._sql.execute("INSERT INTO bundle_parts VALUES (?, ?, ?)", (sha256, offset, fresh))

        self._database.write(write, to_disk=False)  # The submission that follows takes it there.
        return stored + len(fresh)

    def read(self, sha256: str, offset: int) -> bytes:
        """From `offset` to the end of its part."""
        query = "SELECT start, data FROM bundle_parts WHERE sha256 = ? AND start <= ? ORDER BY start DESC LIMIT 1"
        start, data = self._sql.execute(query, (sha256, offset)).fetchone() or (0, b"")
        return bytes(data[offset - start :])

    def verify(self, sha256: str) -> Generator[float, None, bool]:
        """For a bundle that is stored in full. A damaged one is deleted, so that it can be uploaded again."""
        if sha256 in self._verified:
            return True
        digest, offset = hashlib.sha256(), 0
        while part := self.read(sha256, offset):
            digest.update(part)
            offset += len(part)
            if offset < self.stored(sha256):
                yield 0.0
        if digest.hexdigest() == sha256:
            self._verified.append(sha256)
            return True
        while self._database.write(lambda: self.shorten(sha256), essential=True, to_disk=False):
            yield 0.0
        return False

    def unneeded(self, now: float) -> list[str]:
        needed = "SELECT bundle FROM jobs WHERE finished_at IS NULL AND bundle IS NOT NULL"
        query = f"SELECT sha256 FROM bundles WHERE touched_at < ? AND sha256 NOT IN ({needed}) LIMIT 200"
        return [sha256 for (sha256,) in self._sql.execute(query, (now - SPARE_SECONDS,))]

    def shorten(self, sha256: str) -> int:
        """Deletes its last part, within a transaction, and returns that part's size. An upload can go on from there."""
        stored = self.stored(sha256)
        (start,) = self._sql.execute("SELECT max(start) FROM bundle_parts WHERE sha256 = ?", (sha256,)).fetchone()
        self._sql.execute("DELETE FROM bundle_parts WHERE sha256 = ? AND start = ?", (sha256, start))
        self._sql.execute("UPDATE bundles SET stored = ? WHERE sha256 = ?", (start or 0, sha256))
        self._sql.execute("DELETE FROM bundles WHERE sha256 = ? AND stored = 0", (sha256,))
        return stored - int(start or 0)
