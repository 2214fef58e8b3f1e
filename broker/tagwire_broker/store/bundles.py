"""Uploaded bundles, by their hash. One is kept while a job needs it, and for a while after its last upload."""

from tagwire_broker.store.database import Database

SPARE_SECONDS = 600.0


class Bundles:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._sql = database.sql

    def stored(self, sha256: str) -> int:
        row = self._sql.execute("SELECT stored FROM bundles WHERE sha256 = ?", (sha256,)).fetchone()
        return row[0] if row else 0

    def add(self, sha256: str, offset: int, data: bytes, now: float) -> int:
        """Takes only the part that comes next. Returns how much is stored, which is where to go on from."""
        stored = self.stored(sha256)
        fresh = data if offset == stored else b""
        with self._database.transaction():
            self._sql.execute(
                "INSERT INTO bundles VALUES (?1, ?2, ?3)"
                " ON CONFLICT (sha256) DO UPDATE SET stored = ?2, touched_at = ?3",
                (sha256, stored + len(fresh), now),
            )
            if fresh:
                self._sql.execute("INSERT INTO bundle_parts VALUES (?, ?, ?)", (sha256, offset, fresh))
        return stored + len(fresh)

    def read(self, sha256: str, offset: int) -> bytes:
        """From `offset` to the end of its part."""
        query = "SELECT start, data FROM bundle_parts WHERE sha256 = ? AND start <= ? ORDER BY start DESC LIMIT 1"
        start, data = self._sql.execute(query, (sha256, offset)).fetchone() or (0, b"")
        return bytes(data[offset - start :])

    def prune(self, now: float) -> int:
        """Within a transaction."""
        needed = "SELECT bundle FROM jobs WHERE finished_at IS NULL AND bundle IS NOT NULL"
        query = f"DELETE FROM bundles WHERE touched_at < ? AND sha256 NOT IN ({needed})"
        return self._sql.execute(query, (now - SPARE_SECONDS,)).rowcount
