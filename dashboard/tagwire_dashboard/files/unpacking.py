"""Unpacks an uploaded tar archive, in memory that does not grow with what it holds."""

import bz2
import errno
import gzip
import lzma
import os
import shutil
import tarfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self, cast

from fastapi import HTTPException

from tagwire_broker.api.limits import MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES
from tagwire_broker.client.bundle.sizes import Sizes
from tagwire_broker.client.bundle.walking import NEVER_SHIPPED
from tagwire_common.files.names import is_inside
from tagwire_dashboard.problems import Refusal

LARGEST_ARCHIVE = MAX_BUNDLE_BYTES + (64 << 20)
"""With room for its headers."""

_MOST_MEMBERS = 5 * MAX_BUNDLE_FILES
_LARGEST_HEADER = 64 << 10
_LARGEST_PYPROJECT = 1 << 20  # It is parsed in memory.
_DEEPEST = 100
_PROGRAM_MARKS = (b"#!", b"\x7fELF")
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


class _Member(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        """tarfile takes a missing or damaged header for the end, and a job would run with a part of its files."""
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # The block of zeros that does end an archive.
                raise
            raise tarfile.ReadError(error) from None


class _Reader:
    """Left to itself, tarfile expands a compressed block all at once, and reads a header of any length into memory."""

    def __init__(self, archive: IO[bytes]) -> None:
        start = archive.read(10)
        archive.seek(-len(start), os.SEEK_CUR)
        expand = next((expand for mark, expand in _COMPRESSIONS.items() if start.startswith(mark)), None)
        self._source: IO[bytes] = expand(archive) if expand else archive
        self._position = 0
        self._next_header: int | None = 0

    def members(self) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
        """Each with its contents, if it is a file."""
        with tarfile.open(fileobj=cast(IO[bytes], self), mode="r|", encoding="utf-8", tarinfo=_Member) as archive:
            while member := archive.next():
                self._next_header = archive.offset
                # It would remember every header.
                vars(archive).update(members=[], pax_headers={})
                yield member, archive.extractfile(member) if member.isfile() else None
        self._next_header = None
        while self.read(_LARGEST_HEADER):  # A compressed archive's checksum comes last.
            pass

    def read(self, nbytes: int) -> bytes:
        if self._next_header is not None and self._position > self._next_header + _LARGEST_HEADER:
            raise Refusal(f"an entry of the archive has over {_LARGEST_HEADER >> 10} KiB of name and attributes")
        try:
            data = self._source.read(nbytes)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise tarfile.ReadError(error) from None
        self._position += len(data)
        if self._position > LARGEST_ARCHIVE:
            raise HTTPException(413, f"the archive expands to over the limit of {LARGEST_ARCHIVE:,} bytes")
        return data


def unpack(archive: IO[bytes], folder: Path) -> None:
    """Only files and folders are made, so no name can lead outside by way of a link."""
    sizes = Sizes()
    try:
        for count, (member, contents) in enumerate(_Reader(archive).members()):
            if count == _MOST_MEMBERS:
                raise Refusal(f"the archive has over {_MOST_MEMBERS:,} entries")
            name = PurePosixPath(member.name)
            if name.parts and not NEVER_SHIPPED.intersection(name.parts):
                _check(name, member)
                if member.isfile():
                    sizes.add(name, max(member.size, 0))
                _write(folder, name, member, contents)
    except (tarfile.TarError, ValueError):
        raise Refusal("what follows the line of JSON is not a whole tar archive") from None


def _check(name: PurePosixPath, member: tarfile.TarInfo) -> None:
    if not is_inside(os.fsencode(name)):
        raise Refusal(f"{member.name!r} is not a path within the folder")
    if len(name.parts) > _DEEPEST:
        raise Refusal(f"{member.name!r} is more than {_DEEPEST} folders deep")
    if str(name) == "pyproject.toml" and member.size > _LARGEST_PYPROJECT:
        raise Refusal(f"pyproject.toml is over the limit of {_LARGEST_PYPROJECT >> 20} MiB")
    if not member.isfile() and not member.isdir():
        raise Refusal(
            f"{member.name!r} is a link or a special file; leave it out, or pack with `tar -h --hard-dereference`"
        )


def _write(folder: Path, name: PurePosixPath, member: tarfile.TarInfo, source: IO[bytes] | None) -> None:
    """A browser cannot tell a file's mode, and gives 0. Then a file is executable if it starts like a program."""
    path = folder / name
    try:
        (path.parent if source else path).mkdir(parents=True, exist_ok=True)
        if source is None:
            return
        with path.open("wb") as file:
            file.write(start := source.read(4))
            shutil.copyfileobj(source, file)
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise Refusal(f"the archive has both a file and a folder on the way to {member.name!r}") from None
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        raise Refusal(f"the name {member.name!r} is too long") from None
    is_program = member.mode & 0o100 if member.mode else start.startswith(_PROGRAM_MARKS)
    path.chmod(0o700 if is_program else 0o600)
