"""What /proc says of a process."""

import contextlib
import os
import resource
from collections.abc import Iterator

from msgspec import Struct

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_FORKED_WITHOUT_EXEC = 0x40
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Stat(Struct, frozen=True):
    state: str
    parent: int
    group: int
    cpu_seconds: float
    resident_bytes: int
    reaped_cpu_seconds: float
    """Of the children that it has waited for."""
    is_fork: bool
    """It has executed no program of its own."""

    @property
    def alive(self) -> bool:
        return self.state not in "ZX"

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
        own, reaped = ((int(fields[at]) + int(fields[at + 1])) / _TICKS_PER_SECOND for at in (11, 13))
        resident = int(fields[21]) * _PAGE_BYTES
        return Stat(
            fields[0].decode(),
            int(fields[1]),
            int(fields[2]),
            own,
            resident,
            reaped,
            bool(int(fields[6]) & _FORKED_WITHOUT_EXEC),
        )
    except (OSError, IndexError):
        return None


def lineage(pid: int) -> Iterator[int]:
    """The process, its parent, and so on."""
    while found := stat(pid):
        yield pid
        pid = found.parent


def descendants(ancestor: int) -> dict[int, Stat]:
    """Those that are alive, each ahead of its children."""
    children: dict[int, list[tuple[int, Stat]]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if (found := stat(pid)) and found.alive:
            children.setdefault(found.parent, []).append((pid, found))
    family = children.pop(ancestor, [])
    for pid, _ in family:
        family += children.pop(pid, [])
    return dict(family)


def children(pid: int) -> list[int]:
    """Those of its first thread."""
    return [int(word) for word in _read(f"/proc/{pid}/task/{pid}/children").split()]


def family(pids: list[int]) -> dict[int, Stat]:
    """Those processes and their descendants. A parent is read first, so a child that it reaps is not counted twice."""
    found: dict[int, Stat] = {}
    for pid in (pids := list(pids)):
        if pid not in found and (reading := stat(pid)):
            found[pid] = reading
            with contextlib.suppress(OSError):
                for thread in os.listdir(f"/proc/{pid}/task"):
                    pids += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
    return found


def resident_bytes(processes: dict[int, Stat]) -> int:
    """A fork starts with its parent's pages, so it counts only for what it has beyond them.

    The kernel's exact figure takes a walk through each process's page tables, which would stall the worker and the job.
    """
    total = 0
    for each in processes.values():
        parent = processes.get(each.parent) if each.is_fork else None
        total += max(0, each.resident_bytes - (parent.resident_bytes if parent else 0))
    return total


def peak_resident_bytes(pid: int) -> int:
    return int(_table(f"/proc/{pid}/status").get("VmHWM", 0)) << 10


def environment(pid: int) -> bytes:
    """As it was at the process's start. It is empty in the middle of an exec."""
    return _read(f"/proc/{pid}/environ")


def handles(pid: int, number: int) -> bool:
    """Whether it catches the signal, or blocks it to wait for it."""
    return _has_signal(pid, number, "SigCgt", "SigBlk")


def ignores(pid: int, number: int) -> bool:
    return _has_signal(pid, number, "SigIgn")


def written_bytes(pid: int) -> int:
    """One counter leaves out mapped files, and the other file systems that are in memory."""
    counters = _table(f"/proc/{pid}/io")
    return int(counters.get("wchar", 0)) + int(counters.get("write_bytes", 0))


def oom_kills() -> int:
    """How many processes the kernel has killed for memory, whether the machine or a cgroup ran out."""
    return int(_table("/proc/vmstat").get("oom_kill", 0))


def command_line(pid: int) -> str:
    return " ".join(_read(f"/proc/{pid}/cmdline").replace(b"\0", b" ").decode(errors="replace").split())


def _read(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b""


def _has_signal(pid: int, number: int, *masks: str) -> bool:
    status = _table(f"/proc/{pid}/status")
    return any(int(status.get(mask, "0"), 16) >> (number - 1) & 1 for mask in masks)


def _table(path: str) -> dict[str, str]:
    """The first word after each line's name. Empty if the process has gone."""
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return {words[0].removesuffix(":"): words[1] for words in map(str.split, file) if len(words) > 1}
    return {}


def exhausted_descriptors(pid: int) -> int:
    """The process's limit on open files if it can open no more, or else 0."""
    try:
        limit = resource.prlimit(pid, resource.RLIMIT_NOFILE)[0]
        # The highest number is the last to be given out. Looking at it first spares a long listing.
        full = os.path.lexists(f"/proc/{pid}/fd/{limit - 1}") and len(os.listdir(f"/proc/{pid}/fd")) >= limit
    except OSError:
        return 0
    return limit if full else 0


def core_share() -> float:
    """How much of a core a busy thread gets, by the machine's load over the last minute or at this instant."""
    with open("/proc/loadavg") as file:
        average, _, _, runnable, _ = file.read().split()
    return min(1.0, (os.cpu_count() or 1) / max(float(average), int(runnable.partition("/")[0]), 1))
