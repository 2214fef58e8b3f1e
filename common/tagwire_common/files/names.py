"""The names under which a job's results are given out, and the patterns that choose among them."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import count

from tagwire_common.protocol.files import StoredFile

ABOVE = b"_parent"
"""Stands for `..` in the name of a file that a job wrote above its working directory."""

_LONGEST_STEM = 160  # With a label and an extension, it stays within the 255 bytes of a file's name.


def is_inside(name: bytes) -> bool:
    """Whether it is a relative path in its plainest form, with no step up."""
    return b"\0" not in name and not {b"", b".", b".."}.intersection(name.split(b"/"))


def parents(name: bytes) -> Iterator[bytes]:
    while name := name.rpartition(b"/")[0]:
        yield name


def as_text(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def seen_from(directory: str | None, name: bytes) -> bytes:
    """A name in the job's folder as its program knew it, which started in `directory`."""
    start = posixpath.normpath(os.fsencode(directory or "."))
    if not is_inside(start) or not (is_inside(name) or name == b"."):
        return name
    steps = posixpath.relpath(b"/" + name, b"/" + start).split(b"/")
    return b"/".join(ABOVE if step == b".." else step for step in steps)


def own_name(file: StoredFile, directory: str | None) -> bytes:
    folder, name = posixpath.split(file.entry.name)
    return posixpath.join(seen_from(directory, folder or b"."), name).removeprefix(b"./")


def matches(name: bytes, patterns: Sequence[str]) -> bool:
    """Whether a pattern fits its path, the last part of that, or one of its folders. With no pattern, all match."""
    candidates = [as_text(each) for each in (name, posixpath.basename(name), *parents(name))] if patterns else []
    plain = map(posixpath.normpath, patterns)
    return not patterns or any(each == one or fnmatchcase(each, one) for one in plain for each in candidates)


def assign(files: Iterable[StoredFile], rank: int = 0, directory: str | None = None) -> dict[bytes, StoredFile]:
    """Gives each distinct file a name of its own, none of which is a folder of another.

    Of different files of one name, that of the worker which ran `rank` keeps it. The others get their worker's name
    before the extension, as in `out@node2.csv`.
    """

    def precedence(file: StoredFile) -> tuple[object, ...]:
        return file.first_rank > rank, abs(rank - file.first_rank), file.inherited, file.entry.sha256 or ""

    distinct: dict[tuple[bytes, object], StoredFile] = {}
    for file in sorted(files, key=precedence):
        distinct.setdefault((file.entry.name, file.entry.sha256 or file.first_rank), file)
    wanted = [(own_name(file, directory), file) for file in distinct.values()]
    folders = {parent for name, _ in wanted for parent in parents(name)}
    named: dict[bytes, StoredFile] = {}
    displaced = [(name, file) for name, file in wanted if name in folders or named.setdefault(name, file) is not file]
    for name, file in displaced:
        aliases = (_alias(name, file.worker, number) for number in count(1))
        named[next(alias for alias in aliases if alias not in named and alias not in folders)] = file
    return dict(sorted(named.items()))


def _alias(name: bytes, worker: str, number: int) -> bytes:
    folder, file = posixpath.split(name)
    stem, extension = posixpath.splitext(file)
    label = re.sub(r"[^\w.-]", "_", worker, flags=re.ASCII)[:60] + f"-{number}" * (number > 1)
    return posixpath.join(folder, stem[:_LONGEST_STEM] + b"@" + label.encode() + extension[:20])
