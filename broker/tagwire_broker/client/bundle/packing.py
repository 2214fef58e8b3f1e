"""Packs files into the archive that workers unpack."""

import contextlib
import gzip
import hashlib
import io
import os
import tarfile
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Self, TypeVar

from tagwire_broker.api.errors import Rejected
from tagwire_broker.client.bundle.code import Code
from tagwire_broker.client.bundle.command import as_command
from tagwire_broker.client.bundle.selection import Selection
from tagwire_broker.client.bundle.sizes import Sizes

_IN_MEMORY_BYTES = 8 << 20

_Path = str | os.PathLike[str]
_Name = TypeVar("_Name", bound=_Path)


class Bundle:
    """The same files give the same bytes, so a broker that still has them needs no second upload."""

    program: str
    """From `of_program` and `of_files`: the program's path in the job's folder, as the first word of its command."""
    names: list[str]
    sizes: dict[str, int]
    path: list[str]
    """The folders in it that Python is to import from."""
    left_out: dict[Path, str]
    """What the job may need and will not have, each with the reason."""

    def __init__(self, files: Mapping[PurePosixPath, Path | bytes], folders: Iterable[PurePosixPath] = ()) -> None:
        self.program = ""
        self.names = sorted(map(str, files))
        self.sizes = {}
        self.path = []
        self.left_out = {}
        self._lock = threading.Lock()
        self._archive = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._archive.close)
        _check_names(files)
        sizes = Sizes()
        for name, file in files.items():
            self.sizes[str(name)] = len(file) if isinstance(file, bytes) else file.stat().st_size
            sizes.add(name, self.sizes[str(name)])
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
        """The program, the code beside it and in `src`, the included files and folders, and `extra` by path."""
        if isinstance(include, str | os.PathLike):
            include = [include]
        selection = Selection(Path.cwd(), Path.cwd())
        with reading_files():
            name, folder = selection.add_program(Path(program))
            for path in include:
                selection.include(path)
            code = Code(selection)
            code.add_folder(folder)
            code.select()
            bundle = cls.of_selection(selection, _contents(extra or {}))
        bundle.program = as_command(name)
        return bundle

    @classmethod
    def of_selection(cls, selection: Selection, extra: Mapping[PurePosixPath, bytes] | None = None) -> Self:
        bundle = cls({**selection.files, **(extra or {})}, selection.folders)
        bundle.path = list(map(str, selection.path))
        bundle.left_out = selection.left_out()
        return bundle

    @classmethod
    def of_files(cls, files: Mapping[_Name, str | bytes]) -> Self:
        """Contents by relative path. Text is saved as UTF-8. The first file is the program."""
        if not files:
            raise Rejected("a bundle needs at least its program")
        bundle = cls(_contents(files))
        bundle.program = as_command(str(PurePosixPath(next(iter(files)))))
        bundle.path = bundle.source_folders()
        return bundle

    def source_folders(self) -> list[str]:
        """That of a `src/` layout, if it has one."""
        return ["src"] * ("src/__init__.py" not in self.sizes and any(name.startswith("src/") for name in self.names))

    def read(self, offset: int, nbytes: int) -> bytes:
        with self._lock:
            self._archive.seek(offset)
            return self._archive.read(nbytes)


@contextlib.contextmanager
def reading_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Rejected(f"cannot bundle {error.filename or 'the files'}: {error.strerror or error}") from None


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
