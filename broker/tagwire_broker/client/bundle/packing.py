"""Packs files into the archive that workers unpack."""

import gzip
import hashlib
import io
import os
import tarfile
import tempfile
import threading
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Self, TypeVar

from tagwire_broker.api.errors import Rejected
from tagwire_broker.client.bundle.selection import Selection
from tagwire_broker.client.bundle.sizes import Sizes
from tagwire_common.programs import is_script

_IN_MEMORY_BYTES = 8 << 20

_Path = str | os.PathLike[str]
_Name = TypeVar("_Name", bound=_Path)


class Bundle:
    """The same files give the same bytes, so a broker that still has them needs no second upload."""

    program: str
    """The program's path in the job's folder, which is the first word of the job's command."""
    names: list[str]
    left_out: list[Path]
    """What git ignores within included folders."""

    def __init__(
        self, program: PurePosixPath, files: Mapping[PurePosixPath, Path | bytes], folders: Iterable[PurePosixPath] = ()
    ) -> None:
        # Other names could be taken for an option, or for a command on PATH.
        unmistakable = is_script(program.name) and not str(program).startswith("-")
        self.program = str(program) if unmistakable else f"./{program}"
        self.names = sorted(map(str, files))
        self.left_out = []
        self._lock = threading.Lock()
        self._archive = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._archive.close)
        _check_names(files)
        sizes = Sizes()
        for name, file in files.items():
            sizes.add(name, len(file) if isinstance(file, bytes) else file.stat().st_size)
        with (
            gzip.GzipFile("", "wb", 1, self._archive, mtime=0) as compressed,
            tarfile.open(fileobj=compressed, mode="w", encoding="utf-8") as archive,
        ):
            for name in sorted(set(folders) - files.keys()):
                folder = tarfile.TarInfo(str(name))
                folder.type = tarfile.DIRTYPE
                archive.addfile(folder)
            for name in sorted(files):
                _add(archive, name, files[name])
        self.nbytes = self._archive.tell()
        self._archive.seek(0)
        self.sha256 = hashlib.file_digest(self._archive, "sha256").hexdigest()

    @classmethod
    def of_program(
        cls,
        program: _Path,
        include: _Path | Iterable[_Path] = (),
        extra: Mapping[_Name, str | bytes] | None = None,
    ) -> Self:
        """The program, the modules and packages beside it, the included files and folders, and `extra` by path."""
        if isinstance(include, str | os.PathLike):
            include = [include]
        try:
            selection = Selection(Path(program), map(Path, include))
            given = _contents(extra or {})
            bundle = cls(selection.program, {**selection.files, **given}, selection.empty_folders)
        except OSError as error:
            raise Rejected(f"cannot bundle {error.filename or program}: {error.strerror or error}") from None
        bundle.left_out = selection.left_out
        return bundle

    @classmethod
    def of_files(cls, files: Mapping[_Name, str | bytes]) -> Self:
        """Contents by relative path. Text is saved as UTF-8. The first file is the program."""
        if not files:
            raise Rejected("a bundle needs at least its program")
        return cls(PurePosixPath(next(iter(files))), _contents(files))

    def read(self, offset: int, nbytes: int) -> bytes:
        with self._lock:
            self._archive.seek(offset)
            return self._archive.read(nbytes)


def _contents(files: Mapping[_Name, str | bytes]) -> dict[PurePosixPath, bytes]:
    return {PurePosixPath(name): data.encode() if isinstance(data, str) else data for name, data in files.items()}


def _check_names(files: Mapping[PurePosixPath, object]) -> None:
    for name in files:
        if name.is_absolute() or ".." in name.parts or not name.parts or "\0" in str(name):
            raise Rejected(f"{str(name)!r} is not a path within the job's folder")
        if clash := next((parent for parent in name.parents if parent in files), None):
            raise Rejected(f"{clash} would be both a file and a folder in the job's folder")


def _add(archive: tarfile.TarFile, name: PurePosixPath, source: Path | bytes) -> None:
    entry = tarfile.TarInfo(str(name))
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        entry.size = file.seek(0, os.SEEK_END)
        entry.mode = 0o755 if isinstance(source, Path) and source.stat().st_mode & 0o100 else 0o644
        file.seek(0)
        archive.addfile(entry, file)
