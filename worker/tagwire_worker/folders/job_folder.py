"""One job's folder on a worker, with the manifest beside it that says what it held when the ranks started."""

import contextlib
import fcntl
import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple, Self

import msgspec
from msgspec import Struct

from tagwire_common.protocol.files import Entry, Version

_MANIFEST = ".manifest"


class Original(Struct, frozen=True, array_like=True):
    nbytes: int
    modified_ns: int
    sha256: str
    inherited_as: Version | None = None


class Manifest(Struct, frozen=True):
    """A later worker, of a later version, may have to read it. So fields only get added."""

    job: str
    originals: dict[bytes, Original]


class Found(NamedTuple):
    """A regular file or a link, or else a folder that cannot be looked into for the reason `problem`."""

    name: bytes
    stat: os.stat_result | None
    problem: str = ""


class JobFolder:
    """Whoever holds the lock on the manifest's file owns the folder. The kernel frees it when that worker dies.

    The file is made before the folder and removed after it, so a folder without one is not ours and is never touched.
    The file is empty until the ranks may start and from when the folder is of no more use.
    """

    def __init__(self, path: Path, lock: IO[bytes], manifest: Manifest | None = None) -> None:
        self.path = path
        self.manifest = manifest
        self._lock = lock

    @classmethod
    def create(cls, root: Path, job: str) -> Self:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = root / "-".join(["job", re.sub(r"[^\w-]", "_", job), os.urandom(4).hex()])
        descriptor, draft = tempfile.mkstemp(prefix=".", dir=root)
        folder = cls(path, open(descriptor, "r+b"))  # noqa: SIM115
        try:
            with contextlib.suppress(OSError):  # On a file system that has no locks, nobody can adopt it either.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            os.rename(draft, f"{path}{_MANIFEST}")
            path.mkdir(mode=0o700)
        except OSError:
            Path(draft).unlink(missing_ok=True)
            folder.remove()
            raise
        return folder

    @staticmethod
    def all_in(root: Path) -> list[Path]:
        return [manifest.with_suffix("") for manifest in root.glob(f"job-*{_MANIFEST}")]

    @classmethod
    def adopt(cls, path: Path) -> Self | None:
        """None if it has an owner. Raises `msgspec.DecodeError` if its manifest is damaged."""
        with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
            lock = cleanup.enter_context(open(f"{path}{_MANIFEST}", "r+b"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            manifest = msgspec.msgpack.decode(text, type=Manifest) if (text := lock.read()) else None
            cleanup.pop_all()
            return cls(path, lock, manifest)
        return None

    @property
    def originals(self) -> dict[bytes, Original]:
        return self.manifest.originals if self.manifest else {}

    def write_manifest(self, job: str, inherited: dict[bytes, Entry]) -> None:
        originals = {}
        for found in self.walk():
            if found.stat is not None:
                entry = inherited.get(found.name)
                sha256 = entry.sha256 if entry and entry.sha256 else self._checksum(found)
                version = (entry.name, entry.sha256) if entry else None
                originals[found.name] = Original(found.stat.st_size, found.stat.st_mtime_ns, sha256, version)
        self.manifest = Manifest(job, originals)
        self._lock.write(msgspec.msgpack.encode(self.manifest))
        self._lock.flush()
        os.fdatasync(self._lock.fileno())

    def walk(self) -> Iterator[Found]:
        """It follows no link, and enters no other file system."""
        folders = [b""]
        while folders:
            folder = folders.pop()
            try:
                if folder and os.path.ismount(self.locate(folder)):
                    yield Found(folder, None, "another file system is mounted there")
                    continue
                with os.scandir(self.locate(folder)) as entries:
                    for entry in entries:
                        name = os.path.join(folder, entry.name)
                        if entry.is_dir(follow_symlinks=False):
                            folders += [name] * (entry.name != b"__pycache__")
                        elif entry.is_symlink() or entry.is_file():
                            with contextlib.suppress(FileNotFoundError):
                                yield Found(name, entry.stat(follow_symlinks=False))
            except FileNotFoundError:
                pass
            except OSError as error:
                yield Found(folder or b".", None, f"it cannot be read: {error.strerror}")

    def is_original(self, found: Found, verify: bool = True) -> bool:
        """The time alone would not do: a write through a mapping may leave it as it was."""
        original = self.originals.get(found.name)
        if original is None or found.stat is None:
            return False
        with contextlib.suppress(OSError):
            is_untouched = (found.stat.st_size, found.stat.st_mtime_ns) == (original.nbytes, original.modified_ns)
            return is_untouched and (
                not verify or stat.S_ISLNK(found.stat.st_mode) or self._checksum(found) == original.sha256
            )
        return False

    def has_changes(self) -> bool:
        return not all(map(self.is_original, self.walk()))

    def locate(self, name: bytes) -> bytes:
        return os.path.join(bytes(self.path), name)

    def open(self, name: bytes) -> IO[bytes]:
        """The job may have put a link or a pipe in the file's place since it was found."""
        extra = os.O_NOFOLLOW | os.O_NONBLOCK
        return open(self.locate(name), "rb", buffering=0, opener=lambda path, flags: os.open(path, flags | extra))

    def mark_delivered(self) -> None:
        os.utime(self._lock.fileno())

    def delivered_at(self) -> float:
        """If it never was, when its job started."""
        return os.fstat(self._lock.fileno()).st_mtime

    def empty(self) -> None:
        """Deletes the folder itself, but not its manifest. A mount within it is left alone."""

        def clear(folder: str) -> None:
            os.chmod(folder, 0o700)  # The job may have made it read-only.
            with os.scandir(folder) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        os.unlink(entry)
                    elif not os.path.ismount(entry):
                        found.append(entry.path)

        found = [] if self.path.is_symlink() else [str(self.path)]
        for folder in found:
            with contextlib.suppress(OSError):
                clear(folder)
        for folder in reversed(found):
            with contextlib.suppress(OSError):
                os.rmdir(folder)

    def remove(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._lock.truncate(0)
            self.empty()
            os.unlink(f"{self.path}{_MANIFEST}")

    def _checksum(self, found: Found) -> str:
        if found.stat is None or stat.S_ISLNK(found.stat.st_mode):
            return ""
        with self.open(found.name) as file:
            return checksum(file, found.stat.st_size)


def checksum(file: IO[bytes], nbytes: int) -> str:
    """Of its first bytes, since the file of a running job may be growing."""
    digest = hashlib.sha256()
    while nbytes and (block := file.read(min(nbytes, 1 << 20))):
        digest.update(block)
        nbytes -= len(block)
    return digest.hexdigest()
