"""The file systems that this process sees."""

import contextlib
import os
import re
from typing import NamedTuple


class Mount(NamedTuple):
    root: str
    """The folder of the file system that appears at `point`."""
    point: str
    kind: str
    options: list[str]


def mounts(proc: str = "/proc/self") -> list[Mount]:
    """In the order of their mounting. Empty where there is no /proc."""
    found = []
    with contextlib.suppress(OSError), open(f"{proc}/mountinfo", "rb") as file:
        for line in file:
            fields = [_unescaped(os.fsdecode(field)) for field in line.rstrip(b"\n").split(b" ")]
            kind, _source, options = fields[fields.index("-", 6) + 1 :][:3]
            found.append(Mount(fields[3], fields[4], kind, options.split(",")))
    return found


def mount_of(path: str, among: list[Mount]) -> Mount | None:
    """`path` is absolute, and has no symbolic links. A later mount hides an earlier one at the same point."""
    above = [mount for mount in reversed(among) if os.path.commonpath([mount.point, path]) == mount.point]
    return max(above, key=lambda mount: len(mount.point), default=None)


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field) if "\\" in field else field
