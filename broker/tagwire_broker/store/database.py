"""Opens the store's file, for one broker at a time, and brings its schema up to date."""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from tagwire_broker.api.errors import StoreError
from tagwire_broker.store.checkpoints import Checkpoints
from tagwire_broker.store.reserve import Reserve
from tagwire_broker.store.schema import MIGRATIONS
from tagwire_common.system.mounts import Mount, mount_of, mounts
from tagwire_common.version import VERSION

APPLICATION_ID = int.from_bytes(b"tagw")

_HOLDER_BYTES = 100
_SQLITE_MAGIC = b"SQLite format 3\0"
_OPENING_SECONDS = 2.0
_BUSY_MILLISECONDS = 10  # The broker waits for a lock on its loop, and not in here.
_PAGES_FREED_AT_ONCE = 128
_LOCAL_FILE_SYSTEMS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "reiserfs"),
    *("tmpfs", "ramfs", "rootfs", "overlay"),
}

_T = TypeVar("_T")


class NoRoom(StoreError):
    """The disk is full, or takes no more writes for another reason."""


class Corrupt(StoreError):
    """The file is damaged, so trying again is of no use."""


class Database:
    """With no path, it lives in memory.

    Foreign keys are not enforced: a cascade would delete gigabytes in one step.
    """

    def __init__(self, path: Path | None, migrations: Sequence[str] = MIGRATIONS) -> None:
        self.path = path
        self._is_local = path is None or is_on_local_disk(path, mounts())
        self._reserve: Reserve | None = None
        self._checkpoints: Checkpoints | None = None
        if sqlite3.sqlite_version_info < (3, 24):  # For upserts.
            raise StoreError(
                f"the job store needs SQLite 3.24 or later, and this Python has {sqlite3.sqlite_version}; "
                "use a newer build, such as conda-forge's"
            )
        with contextlib.ExitStack() as resources:
            try:
                if path is not None:
                    resources.callback(os.close, _lock(path))
                    self._reserve = Reserve(Path(f"{path.resolve()}.reserve"))
                    self._with_reserve(lambda: _check_version(path, len(migrations)))
                self.sql = sqlite3.connect(path or ":memory:", isolation_level=None, timeout=_OPENING_SECONDS)
                resources.callback(self.sql.close)
                self.sql.text_factory = partial(str, encoding="utf-8", errors="replace")
                self._with_reserve(self._configure)
                self._migrate(migrations)
                self._check_tables()
                if path and self._reserve and self._is_local:
                    self._checkpoints = Checkpoints(self.sql, path, self._reserve.log_bytes // self.pragma("page_size"))
                    resources.callback(self._checkpoints.close)
                self.sql.execute(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")
                if self._reserve:
                    self._reserve.refill()
            except (sqlite3.Error, OSError) as error:
                why = error.strerror if isinstance(error, OSError) else error
                raise StoreError(f"cannot open the job store {path}: {why}") from None
            self._resources = resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    def write(self, work: Callable[[], _T], *, essential: bool = False, to_disk: bool = True) -> _T:
        """Runs `work` in one transaction. An `essential` one may use the reserve, and so may be run more than once.

        Every commit survives the broker's death. With `to_disk`, it survives the machine's too.
        """

        def transact() -> _T:
            try:
                if self._checkpoints:
                    self._checkpoints.before_write()
                self._synchronise(to_disk)
                self.sql.execute("BEGIN IMMEDIATE")
                result = work()
                self.sql.execute("COMMIT")
                if self._checkpoints:
                    self._checkpoints.after_write()
                return result
            finally:
                if self.sql.in_transaction:
                    self.sql.execute("ROLLBACK")

        try:
            if essential:
                return self._with_reserve(transact)
            self.require_room()
            return transact()
        except sqlite3.Error as error:
            if _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise Corrupt(f"{self._cannot_write(error)}; restore a backup of it") from None
            raise (NoRoom if _is_for_room(error) else StoreError)(self._cannot_write(error)) from None

    def require_room(self) -> None:
        """The disk counts as full until the reserve is whole again."""
        if self._reserve and not self._reserve.refill():
            self._empty_log()
            if not self._reserve.refill():
                raise NoRoom(self._cannot_write("the disk is full"))

    def pragma(self, name: str) -> int:
        return int(self.sql.execute(f"PRAGMA {name}").fetchone()[0])

    def shrink(self) -> bool:
        """Gives a few free pages back to the file system. True if that is worth doing again."""
        try:
            if before := self.pragma("freelist_count"):
                self._synchronise(to_disk=False)
                script = f"PRAGMA incremental_vacuum({_PAGES_FREED_AT_ONCE})"
                self._with_reserve(lambda: self.sql.executescript(script))
            return 0 < self.pragma("freelist_count") < before
        except sqlite3.Error:  # The pages are still free for the store's own use.
            return False

    def in_bulk(self, step: Callable[[], bool]) -> bool:
        """Takes one step of a long upload, which says if more follow. False if a checkpoint must first catch up."""
        if self._checkpoints is None or not self._checkpoints.has_room():
            step()
        elif self._checkpoints.is_at_work():
            return False
        else:
            self._checkpoints.take_step(step)
        return True

    def prune(self, step: Callable[[], bool]) -> bool:
        """Takes one step of deleting and shrinking. True if there may be more to do at once."""
        if self._checkpoints and self._reserve and self._reserve.refill() and self._checkpoints.has_room():
            return self._checkpoints.is_at_work() or self._checkpoints.take_step(step)
        self._empty_log()  # On a disk that is nearly full, it would take the room that pruning is to make.
        if self._reserve:
            self._reserve.refill()
        return step()

    def _empty_log(self) -> None:
        """Pruning gives nothing back to the file system before this."""
        with contextlib.suppress(sqlite3.Error):
            self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _synchronise(self, to_disk: bool) -> None:
        self.sql.execute(f"PRAGMA synchronous = {'FULL' if to_disk or not self._is_local else 'NORMAL'}")

    def _with_reserve(self, attempt: Callable[[], _T]) -> _T:
        while True:
            try:
                return attempt()
            except sqlite3.Error as error:
                if not (_is_for_room(error) and self._reserve and self._reserve.release()):
                    raise

    def _cannot_write(self, why: object) -> str:
        return f"the broker cannot write its job store {self.path}: {why}"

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
        if self._reserve:
            self.sql.execute(f"PRAGMA journal_size_limit = {2 * self._reserve.log_bytes}")
        self.sql.execute("PRAGMA foreign_keys = OFF")
        self.sql.execute("PRAGMA secure_delete = FAST")

    def _check_tables(self) -> None:
        """Reads where every commit will go. A full check could take minutes."""
        for (table,) in self.sql.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            self.sql.execute(f'SELECT * FROM "{table}" LIMIT 1').fetchall()

    def _migrate(self, migrations: Sequence[str]) -> None:
        for version in range(self.pragma("user_version") + 1, len(migrations) + 1):
            stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version};"
            self.sql.executescript(f"BEGIN IMMEDIATE; {migrations[version - 1]}; {stamp} COMMIT;")
            self.sql.execute("PRAGMA wal_checkpoint")  # Puts the version where an older broker looks first.


def _is_for_room(error: sqlite3.Error) -> bool:
    """SQLite reports a used-up quota, and a full disk under its shared index, as errors of I/O."""
    return _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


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
