"""The files that jobs have left in their folders. What changes the tables runs within a transaction."""

import sqlite3
from collections.abc import Iterable, Sequence

from msgspec import structs

from tagwire_broker.api.errors import StoreError
from tagwire_broker.api.models import JobFolder
from tagwire_broker.store.blobs import Blobs
from tagwire_common.protocol.files import Deliver, Entry, FilePage, StoredFile, Version

_ENTRY = ", ".join(Entry.__struct_fields__)
_PAGE_FILES = 2000


class ResultTable:
    """A row of `results` is one worker's copy of a file. One with no folder is inherited from the job that was resumed.

    Every worker of a resumed job starts with the inherited files. A file remains a result of that job until one of them
    changes or deletes it, and so the untouched copies on the others never pass for different versions.
    """

    def __init__(self, sql: sqlite3.Connection, blobs: Blobs) -> None:
        self._sql = sql
        self._blobs = blobs

    def carriers(self, job: str) -> dict[str, str | None]:
        """The worker that is to deliver each folder, or None once one has."""
        rows = self._sql.execute("SELECT name, carrier, delivered FROM folders WHERE job = ?", (job,))
        return {name: None if delivered else carrier for name, carrier, delivered in rows}

    def expect(self, job: str, folders: Sequence[JobFolder]) -> None:
        empty = [(job, each.name) for each in folders if each.state == "delivered"]
        self._sql.executemany("DELETE FROM folders WHERE job = ? AND name = ?", empty)
        rows = [(job, each.name, each.worker_id) for each in folders if each.state == "undelivered"]
        self._sql.executemany("INSERT OR IGNORE INTO folders VALUES (?, ?, ?, 0)", rows)

    def set_carrier(self, job: str, folder: str, carrier: str) -> None:
        upsert = "INSERT INTO folders VALUES (?1, ?2, ?3, 0) ON CONFLICT (job, name) DO UPDATE SET carrier = ?3"
        self._sql.execute(upsert, (job, folder, carrier))

    def take(self, job: str, folder: JobFolder, news: Deliver) -> None:
        """Once a folder is delivered, its worker may delete it, and a file's absence there no longer means anything."""
        was_delivered = self.carriers(job).get(folder.name, "") is None
        copy = "job = ? AND name = ? AND sha256 IS ? AND (folder = ? OR folder IS NULL)"
        gone = [(job, name, sha256, folder.name) for name, sha256 in news.gone if not (was_delivered and sha256)]
        self._sql.executemany(f"DELETE FROM results INDEXED BY results_by_name WHERE {copy}", gone)
        for entry in news.changed:
            self._put(job, folder, entry)
        if news.ends == "delivery":
            self._sql.execute("REPLACE INTO folders VALUES (?, ?, ?, 1)", (job, folder.name, news.carrier))
        if news.ends:
            self.count(job)

    def inherit(self, job: str, earlier: str) -> None:
        columns = f"worker, first_rank, fetched, {_ENTRY}"
        self._sql.execute(
            f"INSERT INTO results (job, {columns}) SELECT ?, {columns} FROM results INDEXED BY results_by_name"
            " WHERE job = ? AND sha256 IS NOT NULL",
            (job, earlier),
        )
        self.count(job)

    def mark_fetched(self, job: str, versions: Iterable[Version]) -> None:
        update = "UPDATE results INDEXED BY results_by_name SET fetched = 1 WHERE job = ? AND name = ? AND sha256 = ?"
        self._sql.executemany(update, [(job, *version) for version in versions])

    def count(self, job: str) -> None:
        """Brings the job's totals up to date. It is spared while it holds, or leads to, the only copy of a file."""
        distinct = (
            "SELECT sha256 IS NOT NULL AS is_stored, max(nbytes) AS nbytes, max(fetched) AS fetched,"
            " total(is_left) AS n_left FROM results WHERE job = ?1 GROUP BY name, sha256"
        )
        totals = "total(is_stored), total(is_stored * nbytes), total(is_stored > fetched), total(n_left)"
        columns = "result_files, result_bytes, unfetched_files, left_files"
        self._sql.execute(f"UPDATE jobs SET ({columns}) = (SELECT {totals} FROM ({distinct})) WHERE id = ?1", (job,))
        awaited = "EXISTS (SELECT 1 FROM folders WHERE job = ?1 AND NOT delivered)"
        self._sql.execute(
            f"UPDATE jobs SET spared = (unfetched_files OR left_files OR {awaited}) WHERE id = ?1", (job,)
        )

    def stored_bytes(self, job: str, folder: str) -> int:
        query = (
            "SELECT total(nbytes) FROM results INDEXED BY results_by_job WHERE job = ? AND folder = ? AND NOT is_left"
        )
        return int(self._sql.execute(query, (job, folder)).fetchone()[0])

    def left(self, job: str) -> list[tuple[str, str, bytes, int]]:
        """Each folder and reason, with the first name and the number of the files that it goes for."""
        query = "SELECT folder, problem, min(name), count(*) FROM results INDEXED BY results_left"
        return self._sql.execute(f"{query} WHERE job = ? AND is_left GROUP BY folder, problem", (job,)).fetchall()

    def page(self, job: str, after: int, folder: str | None) -> FilePage:
        rows = self._sql.execute(
            f"SELECT number, worker, first_rank, folder IS NULL, fetched, {_ENTRY} FROM results"
            " INDEXED BY results_by_job WHERE job = ?1 AND number > ?2 AND (?3 IS NULL OR folder = ?3)"
            " ORDER BY number LIMIT ?4",
            (job, after, folder, _PAGE_FILES),
        ).fetchall()
        files = [
            StoredFile(structs.replace(Entry(*entry), is_left=bool(entry[-1])), worker, rank, bool(old), bool(fetched))
            for _, worker, rank, old, fetched, *entry in rows
        ]
        return FilePage(files, rows[-1][0] if len(rows) == _PAGE_FILES else None)

    def was_deleted(self, job: str) -> bool:
        return bool(self._sql.execute("SELECT 1 FROM deleted WHERE job = ?", (job,)).fetchone())

    def _put(self, job: str, folder: JobFolder, entry: Entry) -> None:
        if entry.sha256 and not entry.link and self._blobs.stored(entry.sha256) != entry.nbytes:
            raise StoreError("a file has not been uploaded in full")
        copy = "results INDEXED BY results_by_name WHERE job = ? AND name = ?"
        query = f"SELECT total(fetched) > 0 FROM {copy} AND sha256 = ?"
        (fetched,) = self._sql.execute(query, (job, entry.name, entry.sha256)).fetchone()
        self._sql.execute(f"DELETE FROM {copy} AND folder = ?", (job, entry.name, folder.name))
        row = (job, folder.name, folder.worker, folder.first_rank, fetched, *structs.astuple(entry))
        columns = f"job, folder, worker, first_rank, fetched, {_ENTRY}"
        self._sql.execute(f"INSERT INTO results ({columns}) VALUES ({', '.join('?' * len(row))})", row)
        if entry.sha256:
            self._blobs.keep_if_used(entry.sha256)
