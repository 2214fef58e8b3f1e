"""What /proc says of a process."""

import os
import resource
from collections.abc import Container

from msgspec import Struct

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Stat(Struct, frozen=True):
    state: str
    parent: int
    cpu_seconds: float
    resident_bytes: int
    wait_status: int
    """Of a zombie."""

    @property
    def stopped(self) -> bool:
        return self.state in "Tt"

    @property
    def busy(self) -> bool:
        return self.state in "RD"


def stat(pid: int) -> Stat | None:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read().rpartition(b")")[2].split()
        ticks = int(fields[11]) + int(fields[12])
        resident = int(fields[21]) * _PAGE_BYTES
        return Stat(fields[0].decode(), int(fields[1]), ticks / _TICKS_PER_SECOND, resident, int(fields[-1]))
    except (OSError, IndexError):
        return None


def descends_from(pid: int, ancestors: Container[int]) -> bool:
    while pid not in ancestors:
        found = stat(pid)
        if found is None:
            return False
        pid = found.parent
    return True


def exhausted_descriptors(pid: int) -> int:
    """The process's limit on open files if it can open no more, or else 0."""
    try:
        limit = resource.prlimit(pid, resource.RLIMIT_NOFILE)[0]
        # The highest number is the last to be given out. Looking at it first spares a long listing.
        full = os.path.lexists(f"/proc/{pid}/fd/{limit - 1}") and len(os.listdir(f"/proc/{pid}/fd")) >= limit
    except OSError:
        return 0
    return limit if full else 0
