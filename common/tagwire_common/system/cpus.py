"""How many cores this process may use, and which."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator, Mapping

from tagwire_common.system.mounts import mounts

CPUS_VARIABLE = "TAGWIRE_CPUS"


@functools.cache
def usable_cores() -> int:
    """The least of what the affinity, the cgroups and a scheduler allow."""
    return min([machine_cores(), *granted_cores(os.environ)])


@functools.cache
def machine_cores() -> int:
    """What the affinity and the cgroups allow, which other workers beside this one may share."""
    return min([len(os.sched_getaffinity(0)), *map(math.ceil, cgroup_quotas())])


def granted_cores(env: Mapping[str, str]) -> Iterator[int]:
    """A scheduler need not enforce what it grants: Slurm may not bind its tasks, and a pod may have no limit."""
    per_task, on_node = _count(env, "SLURM_CPUS_PER_TASK"), _count(env, "SLURM_CPUS_ON_NODE")
    if given := _count(env, CPUS_VARIABLE):
        yield given
    elif "SLURM_STEP_NUM_TASKS" in env and on_node:
        tasks_on_node = env.get("SLURM_GTIDS", "").count(",") + 1
        yield per_task or max(1, on_node // tasks_on_node)
    elif on_node or per_task:  # A batch script has all of its node's share.
        yield on_node or per_task


def cgroup_quotas(proc: str = "/proc/self") -> Iterator[float]:
    """In cores, of this process's cgroup and of each above it, in either version of cgroups."""
    paths = {}
    with contextlib.suppress(OSError), open(f"{proc}/cgroup", "rb") as file:
        for line in file:
            _, controllers, path = os.fsdecode(line).rstrip("\n").split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                paths["cgroup" if controllers else "cgroup2"] = path
    for mount in mounts(proc):
        if mount.kind in paths and (mount.kind == "cgroup2" or "cpu" in mount.options):
            names = ["cpu.max"] if mount.kind == "cgroup2" else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            steps = os.path.relpath(paths[mount.kind], mount.root).split(os.sep)
            for depth in range(1 if os.pardir in steps else len(steps) + 1):
                with contextlib.suppress(OSError, ValueError):  # "max" is no quota.
                    files = (os.path.join(mount.point, *steps[:depth], name) for name in names)
                    quota, period = map(int, " ".join(map(_read, files)).split())
                    if quota > 0:
                        yield quota / period


def threads_per_rank(cpus_per_rank: int | None, bound: bool, ranks: int) -> int:
    """`ranks` divide this process's cores among them. It is 0 on a standing worker, where a slot is one core."""
    return cpus_per_rank or (1 if bound or not ranks else max(1, usable_cores() // ranks))


@functools.cache
def binding_order() -> list[int]:
    """The allowed CPUs, with one hardware thread of every core ahead of any second one."""
    siblings: dict[str, list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings.setdefault(topology(cpu, "thread_siblings_list") or str(cpu), []).append(cpu)
    return [cpu for _, cpu in sorted(pair for threads in siblings.values() for pair in enumerate(threads))]


def confine_to(chosen: set[int]) -> None:
    os.sched_setaffinity(0, chosen)
    for answer in (usable_cores, machine_cores, binding_order):
        answer.cache_clear()


def topology(cpu: int, name: str) -> str:
    """Empty where the kernel does not say."""
    with contextlib.suppress(OSError):
        return _read(f"/sys/devices/system/cpu/cpu{cpu}/topology/{name}")
    return ""


def _count(env: Mapping[str, str], name: str) -> int:
    text = env.get(name, "")
    return int(text) if text.isdecimal() else 0


def _read(path: str) -> str:
    with open(path) as file:
        return file.read().strip()
