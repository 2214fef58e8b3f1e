"""Unpacks a bundle."""

import os
import shutil
import tarfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import IO

from tagwire_common.files import names

MAX_UNPACKED_BYTES = 16 << 30
MAX_FILES = 1_000_000


def unpack(archive: IO[bytes], folder: Path, present: Collection[bytes] = ()) -> None:
    """Makes only folders and regular files, so no link can lead a later member astray. Raises ValueError.

    The files and links that are `present` there already take the place of any member that they are in the way of.
    """
    their_folders = {parent for name in present for parent in names.parents(name)}
    unpacked = 0
    try:
        with tarfile.open(fileobj=archive, mode="r:*") as tar:
            for count, member in enumerate(tar, start=1):
                unpacked += member.size
                if unpacked > MAX_UNPACKED_BYTES or count > MAX_FILES:
                    raise ValueError(f"the bundle holds over {MAX_UNPACKED_BYTES >> 30} GiB or {MAX_FILES:,} files")
                name = os.fsencode(PurePosixPath(member.name))
                if name not in their_folders and not any(each in present for each in (name, *names.parents(name))):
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
