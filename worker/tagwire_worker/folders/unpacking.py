"""Unpacks a bundle."""

import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

MAX_UNPACKED_BYTES = 16 << 30
MAX_FILES = 1_000_000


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
