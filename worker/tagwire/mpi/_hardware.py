"""The parts of its host that a process is confined to, by the names that hwloc gives them."""

import os
from functools import cache
from pathlib import Path

from tagwire.mpi._info import Info

__all__ = ["Get_hw_resource_info"]

SHARED_MEMORY = "mpi_shared_memory"
_CPUS = Path("/sys/devices/system/cpu")
_CPU_LISTS = {
    "hwloc://Package": "topology/core_siblings_list",
    "hwloc://NUMANode": "node[0-9]*/cpulist",
    "hwloc://Core": "topology/thread_siblings_list",
}


def Get_hw_resource_info() -> Info:
    """For each kind of resource that `Split_type` can split by, whether this process may use only one of them."""
    found = {kind: _instances(kind) for kind in (SHARED_MEMORY, *_CPU_LISTS, "hwloc://PU")}
    return Info.Create({kind: str(len(instances) == 1).lower() for kind, instances in found.items() if instances})


def instance_of(kind: str | None) -> int | None:
    """The lowest CPU of the one such resource that this process may use. None if there is not just one."""
    instances = _instances(kind)
    return instances.pop() if len(instances) == 1 else None


def _instances(kind: str | None) -> set[int]:
    if kind == SHARED_MEMORY:
        return {0}
    cpus = os.sched_getaffinity(0)
    if kind not in _CPU_LISTS:
        return cpus if kind == "hwloc://PU" else set()
    return {first for cpu in cpus for first in _first_cpus(cpu, kind)}


@cache
def _first_cpus(cpu: int, kind: str) -> list[int]:
    """That of the resource which has this CPU, if Linux describes it."""
    lists = [path.read_text() for path in (_CPUS / f"cpu{cpu}").glob(_CPU_LISTS[kind])]
    return [int(each.replace("-", ",").partition(",")[0]) for each in lists]
