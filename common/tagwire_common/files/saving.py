"""Writes a job's results into a folder, and never outside it."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tagwire_common.files import names
from tagwire_common.files.transfer import Damaged, Downloads
from tagwire_common.protocol.files import PART_BYTES, Call, Entry

DIFFERS = "a different file of that name is there already"


class Saved(NamedTuple):
    name: bytes
    problem: str = ""


class _Refused(Exception):
    pass


def save(
    call: Call,
    entries: Mapping[bytes, Entry],
    folder: Path,
    *,
    force: bool = False,
    progress: Callable[[int, int], object] | None = None,
) -> Iterator[Saved]:
    """Says what has become of each entry. A file gets its name only once it is whole, and matches its checksum.

    A link's target is a name within the folder, like any other. So a link leads only to the folder's own files, or to
    other such links.
    """
    top = Path(os.path.realpath(folder))
    wanted: dict[bytes, Entry] = {}
    for name, entry in entries.items():
        try:
            if _is_there(top, name, entry, force):
                yield Saved(name)
            else:
                wanted[name] = entry
        except (OSError, _Refused) as error:
            yield Saved(name, problem=_explain(error))
    downloads = Downloads(call, [(entry.sha256 or "", entry.nbytes) for entry in wanted.values() if entry.link is None])
    done, total = 0, sum(entry.nbytes for entry in wanted.values())

    def counted(parts: Iterator[bytes]) -> Iterator[bytes]:
        nonlocal done
        for part in parts:
            yield part
            done += len(part)
            if progress:
                progress(done, total)

    for name, entry in wanted.items():
        parts = counted(downloads.next() if entry.link is None else iter(()))
        try:
            _write(top, name, entry, parts, force)
        except (OSError, Damaged, _Refused) as error:
            yield Saved(name, problem=_explain(error))
        else:
            yield Saved(name)


def _explain(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _path(top: Path, name: bytes) -> Path:
    """With every link on the way resolved, but not one at its end."""
    path = top / os.fsdecode(name)
    if not names.is_inside(name):
        raise _Refused("its name leads out of the folder")
    if not (parent := Path(os.path.realpath(path.parent))).is_relative_to(top):
        raise _Refused(f"a link on its way leads out of the folder, to {parent}")
    return parent / path.name


def _link_text(top: Path, path: Path, link: bytes) -> str:
    target = top if link == b"." else _path(top, link)
    return os.path.relpath(target, path.parent)


def _is_there(top: Path, name: bytes, entry: Entry, force: bool) -> bool:
    """Raises if something else is, and is to stay."""
    path = _path(top, name)
    try:
        found = path.lstat()
    except FileNotFoundError:
        return False
    if stat.S_ISDIR(found.st_mode):
        raise _Refused("a folder of that name is in its way")
    if entry.link is not None:
        is_same = stat.S_ISLNK(found.st_mode) and os.readlink(path) == _link_text(top, path, entry.link)
    elif is_same := stat.S_ISREG(found.st_mode) and found.st_size == entry.nbytes:
        with path.open("rb") as file:
            is_same = hashlib.file_digest(file, "sha256").hexdigest() == entry.sha256
    if not is_same and not force:
        raise _Refused(DIFFERS)
    return is_same


def _write(top: Path, name: bytes, entry: Entry, parts: Iterator[bytes], force: bool) -> None:
    path = _path(top, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".tagwire-{os.urandom(6).hex()}.part")
    try:
        if entry.link is not None:
            draft.symlink_to(_link_text(top, path, entry.link))
        else:
            with open(draft, "xb", opener=lambda at, flags: os.open(at, flags, entry.mode | 0o600)) as file:
                file.writelines(parts)
                if entry.nbytes > PART_BYTES:  # Once it is fetched, the store may let it go.
                    file.flush()
                    os.fsync(file.fileno())
            with contextlib.suppress(OverflowError, ValueError):
                os.utime(draft, (entry.modified_at, entry.modified_at))  # Programs take their newest checkpoint.
        if force or not _is_there(top, name, entry, force):  # A large file takes long enough for one to appear.
            os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
