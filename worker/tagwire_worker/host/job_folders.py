"""The folders in which submitted jobs run."""

import contextlib
import hashlib
import os
import re
import shutil
import tarfile
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from tagwire_common.spec import BundleRef

MAX_UNPACKED_BYTES = 16 << 30
MAX_FILES = 1_000_000
DEFAULT_KEEP_DAYS = 7.0

_PREFIX = "job-"
_FINISHED = ".tagwire-finished"
_PRUNE_EVERY_SECONDS = 3600.0


def unpack(archive: IO[bytes], folder: Path) -> None:
    """Makes only folders and regular files, so no link can lead a later member astray. Raises ValueError."""
    unpacked = 0
    try:
        with tarfile.open(fileobj=archive, mode="r:*") as tar:
            for count, member in enumerate(tar, start=1):
                unpacked += member.size
                if unpacked > MAX_UNPACKED_BYTES or count > MAX_FILES:
                    raise ValueError(f"the bundle holds over {MAX_UNPACKED_BYTES >> 30} GiB or {MAX_FILES:,} files")
                _unpack_member(tar, member, folder)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise ValueError(f"the bundle is not a readable tar archive: {error}") from None


def _unpack_member(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    name = PurePosixPath(member.name)
    if name.is_absolute() or ".." in name.parts:
        raise ValueError(f"the path {member.name!r} leads out of the job's folder")
    target = folder / name
    if member.isdir():
        target.mkdir(parents=True, exist_ok=True)
        return
    source = tar.extractfile(member) if member.isreg() else None
    if source is None:
        raise ValueError(f"{member.name!r} is neither a regular file nor a folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    target.chmod(0o755 if member.mode & 0o100 else 0o644)


def _files(folder: str) -> Iterator[tuple[str, int, int]]:
    for parent, children, names in os.walk(folder):
        children[:] = [child for child in children if child != "__pycache__"]
        for name in names:
            with contextlib.suppress(OSError):
                stat = os.lstat(path := os.path.join(parent, name))
                yield path, stat.st_size, stat.st_mtime_ns


class JobFolder:
    """Receives a bundle. The slow steps run on threads, so that the worker's heartbeats go on."""

    def __init__(self, path: str, bundle: BundleRef) -> None:
        self.path = path
        self.received = 0
        self._bundle = bundle
        self._archive = tempfile.TemporaryFile(dir=path, buffering=0)  # noqa: SIM115
        self._digest = hashlib.sha256()
        self._unpacking: threading.Thread | None = None
        self._shipped: set[tuple[str, int, int]] | None = None

    @property
    def complete(self) -> bool:
        return self.received >= self._bundle.nbytes

    def receive(self, data: bytes) -> None:
        if not data:
            raise ValueError("the broker has lost the job's bundle")
        rest = memoryview(data)
        while rest:
            rest = rest[self._archive.write(rest) :]
        self._digest.update(data)
        self.received += len(data)

    def unpack(self, then: Callable[[Exception | None], None]) -> None:
        self._unpacking = threading.Thread(target=lambda: then(self._unpack()), name="tagwire-unpack")
        self._unpacking.start()

    def tidy(self) -> None:
        """Removes the folder, unless the job has written to it: those files may be its results."""
        threading.Thread(target=self._tidy, name="tagwire-tidy").start()

    def _unpack(self) -> Exception | None:
        try:
            with self._archive:
                if self._digest.hexdigest() != self._bundle.sha256:
                    raise ValueError("the bundle does not match its checksum")
                self._archive.seek(0)
                unpack(self._archive, Path(self.path))
        except Exception as error:  # Whatever it is, the job must hear of it or it would wait for ever.
            return error
        self._shipped = set(_files(self.path))
        return None

    def _tidy(self) -> None:
        if self._unpacking is not None:
            self._unpacking.join()
        self._archive.close()
        if self._shipped is None or all(file in self._shipped for file in _files(self.path)):
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            with contextlib.suppress(OSError):
                Path(self.path, _FINISHED).touch()


class JobFolders:
    """Several workers may share a root."""

    def __init__(self, root: Path, keep_days: float = DEFAULT_KEEP_DAYS) -> None:
        self.root = root.absolute()
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._keep_seconds = keep_days * 86400
        self._next_pruning = 0.0

    def create(self, job: str, bundle: BundleRef) -> JobFolder:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if time.monotonic() >= self._next_pruning:
            self._next_pruning = time.monotonic() + _PRUNE_EVERY_SECONDS
            threading.Thread(target=self.prune, name="tagwire-prune").start()
        name = re.sub(r"[^\w-]", "_", job)
        return JobFolder(tempfile.mkdtemp(prefix=f"{_PREFIX}{name}-", dir=self.root), bundle)

    def prune(self) -> None:
        for mark in self.root.glob(f"{_PREFIX}*/{_FINISHED}"):
            with contextlib.suppress(OSError):
                if mark.stat().st_mtime < time.time() - self._keep_seconds:
                    shutil.rmtree(mark.parent)
