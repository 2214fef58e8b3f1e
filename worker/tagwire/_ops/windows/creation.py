# cython: annotation_typing=True
"""Making and freeing windows, and attaching memory to dynamic ones."""

from __future__ import annotations

from typing import Any

from tagwire import _constants as c
from tagwire._checks import conflicts, usage
from tagwire._collectives import call as collective
from tagwire._collectives.payloads import Steps
from tagwire._datatypes.addresses import ALLOCATIONS
from tagwire._datatypes.regions import Region
from tagwire._engine.windows import Target, Window
from tagwire._errors import MPIError, error
from tagwire._native import buffers, locks, sites
from tagwire._native.barriers import SharedBarrier
from tagwire._native.buffers import Buffer
from tagwire._native.locks import LockTable
from tagwire._native.windows import WindowMemory
from tagwire._ops import blocking
from tagwire._ops.windows import epochs, mappings
from tagwire._ops.windows.mappings import ALLOCATING, LARGEST, Agreement, Offer
from tagwire._ops.windows.state import WindowCore
from tagwire._progress.communicator import Communicator


def create(comm: Communicator, flavor: int, own: Any, unit: int, is_contiguous: bool, call: str) -> WindowCore:
    """`own` is this rank's memory as a Region, or if the window allocates, its size."""
    made = blocking.run(comm, creating(comm, flavor, own, unit, is_contiguous), call)
    if isinstance(made, MPIError):
        raise made
    core: WindowCore = made
    if flavor in ALLOCATING:  # So that a view which the program makes from an address keeps it too.
        ALLOCATIONS.add(core.mapping.location, core.mapping)
    return core


def creating(comm: Communicator, flavor: int, own: Any, unit: Any, is_contiguous: bool) -> Steps[Any]:
    """Returns the window, or the error that all ranks are to raise."""
    allocates = flavor in ALLOCATING
    nbytes = own if allocates else own.nbytes
    if nbytes < 0:
        raise error(c.ERR_SIZE, f"a window cannot have {nbytes} bytes")
    if not 0 < unit <= LARGEST:
        raise error(c.ERR_DISP, f"a displacement unit is a positive number of bytes, and this one is {unit}")
    where = sites.frame_of(sites.here())
    call = collective.begin(comm, "win_create")
    mates, wish = _sharing_memory(comm, flavor), (flavor, nbytes, unit, 0 if allocates else own.location, is_contiguous)
    world_mates = [comm.members[mate] for mate in mates]
    agreement = yield from mappings.agree(call, wish, mates, world_mates)
    if isinstance(agreement, MPIError):
        return agreement
    core, problem = None, ""
    if isinstance(agreement.mapping, OSError):
        problem = f"rank {comm.rank} cannot get {agreement.nbytes:,} bytes for the window: {agreement.mapping.strerror}"
    else:
        core = _assemble(comm.derive(comm.members, call.tag), own, agreement, mates)
        core.comm.name = f"the window from {where.file.rpartition('/')[2]}:{where.line}" if where else "a window"
        core.world_mates = world_mates
        expose(core, True)
    # No rank is accessed before it has said that it is ready.
    has_succeeded = False
    try:
        for problem in (yield from mappings.gathered(call, problem)):  # noqa: B020
            if problem:
                return error(c.ERR_NO_MEM, problem)
        has_succeeded = True
        return core
    finally:
        if core is not None and not has_succeeded:
            expose(core, False)


def _sharing_memory(comm: Communicator, flavor: int) -> list[int]:
    """The ranks that do so with this one. Under `--transport zmq`, only a shared window has others."""
    if comm.loop.transports.shm is None and flavor != c.WIN_FLAVOR_SHARED:
        return [comm.rank]
    if comm.shares_memory:
        return list(range(comm.size))
    return [index for index, member in enumerate(comm.members) if comm.session.worlds.is_local(member)]


def _assemble(comm: Communicator, own: Any, agreement: Agreement, mates: list[int]) -> WindowCore:
    offer: Offer
    offers, mapping, starts, parts, targets = agreement.offers, agreement.mapping, agreement.starts, {}, []
    for index, offer in enumerate(offers):
        targets.append(Target(index, comm.members[index], offer.nbytes, offer.unit))
    flavor = offers[0].flavor
    now = comm.loop.begin_untimed_call()
    try:
        for place, mate in enumerate(mates):
            target: Target = targets[mate]
            table = target.table = LockTable(mapping, place * locks.table_bytes(comm.size), comm.size)
            if starts:
                parts[mate] = buffers.slice_of(mapping, starts[place], target.nbytes)
                target.memory = WindowMemory(mapping, mapping.location + starts[place], 0, table)
            elif mate == comm.rank:
                parts[mate] = buffers.slice_of(own, 0, target.nbytes)
                target.memory = WindowMemory(own, own.location, 0, table)
            elif process := comm.loop.engine.peers.get(target.rank).connection.process():
                target.memory = WindowMemory(None, offers[mate].address, process, table)
            if mate == comm.rank:
                table.initialize()
    finally:
        comm.loop.end_call(now)
    base = mapping.location + starts[mates.index(comm.rank)] if starts else own.location
    core = WindowCore(comm, Window(comm.scope, targets, flavor == c.WIN_FLAVOR_DYNAMIC), flavor, base, parts)
    core.mapping = mapping
    if len(mates) == comm.size:
        after_tables, first = comm.size * locks.table_bytes(comm.size), targets[0].table
        assert first is not None
        core.barrier = SharedBarrier(mapping, after_tables, comm.rank, comm.size, first)
    if usage.is_on:
        core.log = conflicts.AccessLog(core.window, comm.session.worlds.worker)
    return core


def expose(core: WindowCore, is_open: bool) -> None:
    now = core.loop.begin_call()
    try:
        if is_open:
            core.engine.open(core.window)
        else:
            core.engine.close(core.window)
    finally:
        core.loop.end_call(now)


def free(core: WindowCore, call: str) -> None:
    """If this raises, others may still access the window, so it stays exposed until the rank leaves."""
    epochs.end_all(core, call)
    expose(core, False)
    if core.attached:
        _retire(core, list(core.attached.values()))
        core.attached.clear()
    core.parts.clear()
    ALLOCATIONS.remove(core.mapping.location)
    mappings.keep(core.window.context, core.world_mates, core.mapping)
    core.mapping = core.barrier = None
    target: Target
    for target in core.window.targets:
        target.memory = target.table = None
    if core.log is not None:
        core.log.close()


def attach(core: WindowCore, region: Region) -> None:
    start = region.location
    _refuse_unless_dynamic(core, "Attach")
    if core.window.own.ranges.overlaps(start, start + region.nbytes):
        raise error(c.ERR_RMA_ATTACH, "this memory overlaps some that is attached already")
    if not region.nbytes:
        return
    now = core.loop.begin_untimed_call()
    try:
        core.window.own.ranges.add(start, start + region.nbytes)
        core.attached[start] = region
    finally:
        core.loop.end_call(now)


def detach(core: WindowCore, region: Region) -> None:
    """Only its start counts."""
    start, own = region.location, core.window.own
    _refuse_unless_dynamic(core, "Detach")
    if start not in core.attached:
        if region.nbytes:
            raise error(c.ERR_RMA_ATTACH, "no attached memory begins where this does")
        return
    assert own.table is not None
    attached: Buffer = core.attached[start]
    now = core.loop.begin_untimed_call()
    try:
        own.ranges.remove(start, start + attached.nbytes)
        own.table.count_detachment()
        del core.attached[start]
        _retire(core, [attached])
    finally:
        core.loop.end_call(now)


def _retire(core: WindowCore, regions: list[Buffer]) -> None:
    """An answer may still be on its way out of memory that the window has lost, and holds only its WindowMemory.

    So that keeps the regions, and a successor for those that go later. It is freed with the last such answer.
    """
    own = core.window.own
    assert own.memory is not None and own.table is not None
    successor = WindowMemory(None, 0, 0, own.table)
    own.memory.owner, own.memory = (regions, successor), successor


def _refuse_unless_dynamic(core: WindowCore, call: str) -> None:
    if not core.window.is_dynamic:
        raise error(c.ERR_RMA_FLAVOR, f"{call} needs a window from Create_dynamic")
