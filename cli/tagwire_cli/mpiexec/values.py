"""Reads the values of mpiexec's options: numbers, hosts and their slots, CPUs, and the files that list them."""

import ipaddress
import os
import re
import socket
from pathlib import Path

from tagwire_common.limits import MAX_LOCAL_RANKS
from tagwire_common.system import cpus

_CORES, _THREADS = ("core", "l1cache", "l2cache"), ("hwthread", "hwt")
_PACKAGES = ("socket", "package", "l3cache", "numa")


class UsageError(Exception):
    pass


def count(option: str, text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_LOCAL_RANKS):
        raise UsageError(f"{option} takes a number from 1 to {MAX_LOCAL_RANKS}, not {text!r}")
    return int(text)


def lines_of(path: str) -> list[str]:
    """Without comments and blank lines."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if "\0" in text:
        raise UsageError(f"{path} is not plain text; if it is UTF-16, save it as UTF-8")
    return [line.strip() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]


def slots_of_hosts(option: str, text: str) -> int:
    """Of a list such as `localhost:2,localhost`, where each mention is one slot unless it says otherwise."""
    return sum(_slots(option, [entry.strip()]) or 1 for entry in text.split(",") if entry.strip())


def slots_of_host_file(path: str) -> int:
    """A host that stands alone and without a number has a slot for each core."""
    found = [_slots(path, re.sub(r"\s*=\s*", "=", line.partition("#")[0]).split()) for line in lines_of(path)]
    if not found:
        raise UsageError(f"{path} names no host")
    return cpus.usable_cores() if found == [None] else sum(slots or 1 for slots in found)


def require_local(host: str) -> None:
    name, here = host.rpartition("@")[2].lower(), socket.gethostname().lower()
    if name.partition(".")[0] not in ("localhost", here.partition(".")[0]) and not _is_own_address(name):
        raise UsageError(f"{host} is not this machine; `tagwire submit` and `tagwire join` run jobs on several")


def resources(option: str, kind: str) -> int:
    """How many nodes, sockets, cores or the like this process may use."""
    allowed = os.sched_getaffinity(0)
    if kind in ("node", "board"):
        return 1
    if kind in _THREADS or kind == "slot":
        return cpus.usable_cores()
    if kind == "numa" and (nodes := {node.name for cpu in allowed for node in _cpu_folder(cpu).glob("node[0-9]*")}):
        return len(nodes)
    if kind in _PACKAGES:
        return len({cpus.topology(cpu, "physical_package_id") for cpu in allowed})
    if kind in _CORES:
        return min(cpus.usable_cores(), len({cpus.topology(cpu, "thread_siblings_list") or cpu for cpu in allowed}))
    raise UsageError(f"{option}: {kind!r} is not a node, socket, numa, core or hwthread")


def cpu_list(option: str, text: str) -> set[int]:
    """From a list such as `0,2-3`, which counts among the CPUs that this process may use."""
    order, chosen = cpus.binding_order(), set()
    for part in text.split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part.strip())
        if not match or not int(match[1]) <= int(match[2] or match[1]) < len(order):
            raise UsageError(f"{option} takes CPUs from 0 to {len(order) - 1}, such as 0,2-3, not {text!r}")
        chosen.update(order[int(match[1]) : int(match[2] or match[1]) + 1])
    return chosen


def _slots(source: str, words: list[str]) -> int | None:
    host, _, slots = (words[0], "", "") if words[0] == "::1" else words[0].partition(":")
    require_local(host)
    settings = dict(word.lower().replace("-", "_").partition("=")[::2] for word in words[1:])
    if unknown := settings.keys() - {"slots", "cpu", "count", "max_slots", "ifhn", "binding", "user", "port"}:
        raise UsageError(f"{source}: cannot read {min(unknown)!r}; write a host as `{host} slots=4` or `{host}:4`")
    slots = slots or next((settings[name] for name in ("slots", "cpu", "count", "max_slots") if name in settings), "*")
    return None if slots == "*" else count(f"{source}: the slots of {host}", slots)


def _is_own_address(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
        if not address.is_loopback:
            with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as trial:
                trial.bind((text, 0))
    except (ValueError, OSError):
        return False
    return True


def _cpu_folder(cpu: int) -> Path:
    return Path(f"/sys/devices/system/cpu/cpu{cpu}")
