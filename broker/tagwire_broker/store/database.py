"""Opens the store's file, for one broker at a time, and brings its schema up to date."""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

from tagwire._version import VERSION
from tagwire_broker.errors import StoreError
from tagwire_worker.mounts import Mount, mount_of, mounts

APPLICATION_ID = int.from_bytes(b"tagw")

# The n-th script takes a store from version n - 1 to n. One that has been released is never edited.
MIGRATIONS = (
    """
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        key TEXT UNIQUE,
        state TEXT NOT NULL,
        finished_at REAL,
        bundle TEXT,
        search TEXT NOT NULL,
        summary TEXT NOT NULL
    );
    CREATE INDEX jobs_by_state ON jobs (state);
    CREATE INDEX jobs_by_end ON jobs (finished_at);

    CREATE TABLE documents (
        job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
        kind TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (job, kind)
    );

    CREATE TABLE streams (
        job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
        kind TEXT NOT NULL,
        rank INTEGER NOT NULL,
        taken INTEGER NOT NULL,
        kept INTEGER NOT NULL,
        head_end INTEGER NOT NULL,
        dropped INTEGER NOT NULL,
        PRIMARY KEY (job, kind, rank)
    ) WITHOUT ROWID;

    CREATE TABLE chunks (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
        kind TEXT NOT NULL,
        rank INTEGER NOT NULL,
        source TEXT NOT NULL,
        time REAL NOT NULL,
        data BLOB NOT NULL
    );
    CREATE INDEX chunks_by_job ON chunks (job, kind);
    CREATE INDEX chunks_by_rank ON chunks (job, kind, rank);

    CREATE TABLE bundles (
        sha256 TEXT PRIMARY KEY,
        stored INTEGER NOT NULL,
        touched_at REAL NOT NULL
    );
    CREATE TABLE bundle_parts (
        sha256 TEXT NOT NULL REFERENCES bundles ON DELETE CASCADE,
        start INTEGER NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (sha256, start)
    );
    """,
)

_HOLDER_BYTES = 100
_SQLITE_MAGIC = b"SQLite format 3\0"
_KEPT_JOURNAL_BYTES = 16 << 20
_LOCAL_FILE_SYSTEMS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "reiserfs"),
    *("tmpfs", "ramfs", "rootfs", "overlay"),
}


class Database:
    """With no path, it lives in memory."""

    def __init__(self, path: Path | None, migrations: Sequence[str] = MIGRATIONS) -> None:
        self.path = path
        self._is_local = path is None or is_on_local_disk(path, mounts())
        if sqlite3.sqlite_version_info < (3, 24):  # For upserts.
            raise StoreError(
                f"the job store needs SQLite 3.24 or later, and this Python has {sqlite3.sqlite_version}; "
                "use a newer build, such as conda-forge's"
            )
        with contextlib.ExitStack() as resources:
            try:
                if path is not None:
                    resources.callback(os.close, _lock(path))
                    _check_version(path, len(migrations))
                self.sql = sqlite3.connect(path or ":memory:", isolation_level=None, timeout=1.0)
                resources.callback(self.sql.close)
                self._configure()
                self._migrate(migrations)
            except (sqlite3.Error, OSError) as error:
                why = error.strerror if isinstance(error, OSError) else error
                raise StoreError(f"cannot open the job store {path}: {why}") from None
            self._resources = resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    @contextlib.contextmanager
    def transaction(self, *, to_disk: bool = False) -> Iterator[None]:
        """Every commit survives the broker's death. With `to_disk`, it survives the machine's too."""
        try:
            self.sql.execute(f"PRAGMA synchronous = {'FULL' if to_disk or not self._is_local else 'NORMAL'}")
            self.sql.execute("BEGIN IMMEDIATE")
            yield
            self.sql.execute("COMMIT")
        except sqlite3.Error as error:
            raise StoreError(f"the broker cannot write its job store {self.path}: {error}") from None
        finally:
            if self.sql.in_transaction:
                self.sql.execute("ROLLBACK")

    def pragma(self, name: str) -> int:
        return int(self.sql.execute(f"PRAGMA {name}").fetchone()[0])

    def used_bytes(self) -> int:
        return (self.pragma("page_count") - self.pragma("freelist_count")) * self.pragma("page_size")

    def shrink(self) -> None:
        """Gives free pages back to the file system, if there is room to do that."""
        with contextlib.suppress(sqlite3.OperationalError):
            self.sql.executescript("PRAGMA incremental_vacuum")

    def _configure(self) -> None:
        """A write-ahead log is indexed in a shared mapping, which a network file system does not keep coherent.

        There the store has a rollback journal, and holds its lock throughout. That also lets it take in, with no
        mapping, the log of a store that was last opened the other way.
        """
        if not self._is_local:
            self.sql.execute("PRAGMA locking_mode = EXCLUSIVE")
        if self.pragma("page_count") == 0:
            self.sql.execute("PRAGMA auto_vacuum = INCREMENTAL")
        self.sql.execute(f"PRAGMA journal_mode = {'WAL' if self._is_local else 'TRUNCATE'}")
        self.sql.execute(f"PRAGMA journal_size_limit = {_KEPT_JOURNAL_BYTES}")
        self.sql.execute("PRAGMA foreign_keys = ON")
        self.sql.execute("PRAGMA secure_delete = FAST")

    def _migrate(self, migrations: Sequence[str]) -> None:
        for version in range(self.pragma("user_version") + 1, len(migrations) + 1):
            stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version};"
            self.sql.executescript(f"BEGIN IMMEDIATE; {migrations[version - 1]}; {stamp} COMMIT;")
            self.sql.execute("PRAGMA wal_checkpoint")  # Puts the version where an older broker looks first.


def is_on_local_disk(path: Path, among: list[Mount]) -> bool:
    """A file system that we do not know counts as remote, which is only slower."""
    mount = mount_of(str(path.resolve()), among)
    return mount is not None and mount.kind in _LOCAL_FILE_SYSTEMS


def _lock(path: Path) -> int:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(f"{path.resolve()}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        holder = os.read(descriptor, _HOLDER_BYTES).decode(errors="replace").strip() or "unknown"
        os.close(descriptor)
        raise StoreError(
            f"the job store {path} is in use by another broker (process {holder}); stop it, or set TAGWIRE_HOME"
        ) from None
    with contextlib.suppress(OSError):  # The process id only improves a message.
        os.pwrite(descriptor, f"{os.getpid()} on {os.uname().nodename}".encode().ljust(_HOLDER_BYTES), 0)
    return descriptor


def _check_version(path: Path, newest: int) -> None:
    """Changes nothing in an existing store, which merely opening it for writing might."""
    with open(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600), "rb") as file:
        header = file.read(100)
    if not header:
        return
    if not header.startswith(_SQLITE_MAGIC):
        raise StoreError(f"{path} is not a tagwire job store")
    options = "mode=ro" if os.path.exists(f"{path.resolve()}-wal") else "immutable=1"
    with contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?{options}", uri=True)) as sql:
        version, application, tables = sql.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        ).fetchone()
    if version > newest:
        raise StoreError(
            f"the job store {path} has schema version {version}, from a newer tagwire; "
            f"tagwire {VERSION} reads up to version {newest}, and has left it untouched"
        )
    if tables and application != APPLICATION_ID:
        raise StoreError(f"{path} is not a tagwire job store")
