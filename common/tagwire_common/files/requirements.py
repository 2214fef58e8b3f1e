"""The local files that a requirements file refers to. What else it says is for the installer to read."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_COMMENT = re.compile(r"(?:^|\s)#.*")
_OPTION = re.compile(r"(-[rcfe]|--requirement|--constraint|--find-links|--editable)[\s=]*(.+)")
_NESTING = ("-r", "-c", "--requirement", "--constraint")
_LOCAL = re.compile(r"(?:[\w.\[\], -]+@\s*)?(?:file:(?://)?)?(.+?)(?:\[[\w., -]*\])?(?:\s*;.*|\s+--.*)?")
_LIKE_A_PATH = re.compile(r"^\.|/|\.(whl|zip|gz)$")


class Reference(NamedTuple):
    path: Path
    text: str | None
    """Of a requirements file. It is None for a package, a project or a folder of packages."""
    is_relative: bool = True
    is_editable: bool = False


def references(file: Path, top: Path) -> list[Reference]:
    """The file itself comes first. The installer runs in `top`. Raises OSError."""
    found = [Reference(file, _read(file))]
    for source in found:
        for flag, word in _paths(source.text or ""):
            is_nested = flag in _NESTING
            is_from_file = is_nested or flag in ("-f", "--find-links")
            path = Path(os.path.abspath((source.path.parent if is_from_file else top) / word))
            if os.path.exists(path) and all(path != each.path for each in found):
                is_relative = source.is_relative and not os.path.isabs(word)
                found.append(
                    Reference(path, _read(path) if is_nested else None, is_relative, flag in ("-e", "--editable"))
                )
    return found


def _read(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace")


def _paths(text: str) -> Iterator[tuple[str, str]]:
    """Each after its line's flag."""
    for whole in text.replace("\\\n", " ").split("\n"):
        line = _COMMENT.sub("", whole).strip()
        flag, value = option.groups() if (option := _OPTION.fullmatch(line)) else ("", line)
        if flag in _NESTING:
            yield flag, value.strip("\"'")
        elif (local := _LOCAL.fullmatch(value)) and "\0" not in value and (flag or _LIKE_A_PATH.search(local[1])):
            yield flag, local[1].strip("\"'")
