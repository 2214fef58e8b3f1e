"""Puts, gets and accumulates: what they check, and their way into the engine."""

from __future__ import annotations

from typing import Any

from tagwire import _constants as c
from tagwire import _tuning as tuning
from tagwire._datatypes.layouts import Layout, TypeState
from tagwire._engine.operation import Operation
from tagwire._engine.windows import Target
from tagwire._errors import MPIError, error
from tagwire._native import buffers, sites
from tagwire._native import windows as actions
from tagwire._native.arithmetic import Reduction
from tagwire._native.buffers import Buffer
from tagwire._native.windows import Access
from tagwire._ops.windows import state
from tagwire._ops.windows.state import WindowCore
from tagwire._progress import calls

LARGEST = (1 << 63) - 1
SURELY_FITS = 1 << 30
"""The product of two numbers below this, and the sum of two such products, fit 64 bits."""
REQUESTED_UP_TO = tuning.REQUESTED_ACCESS_BYTES
LONGEST_COPY = 1 << 20
"""A target answers an atomic fetch with a copy, so a longer one is asked for in pieces."""
MOST_BACKLOG = 4 << 20
"""An origin that is so far ahead of a target waits for it."""


def describe(action: int, kernel: Reduction | None, data: Buffer | None, result: Buffer | None) -> Access:
    access = Access.__new__(Access)
    access.action, access.kernel, access.data, access.result = action, kernel, data, result
    return access


def swap_operands(new: Buffer, compared: Buffer) -> Buffer:
    both = Buffer(2 * new.nbytes)
    both.copy_from(0, new, 0, new.nbytes)
    both.copy_from(new.nbytes, compared, 0, new.nbytes)
    return both


def start(
    core: WindowCore, access: Access, rank: int, disp: int, count: int, datatype: TypeState, is_request: bool, call: str
) -> Operation:
    """Makes an access to `count` items, `disp` units into the part of `rank`. It is done once its buffers are free."""
    target: Target = core.window.targets[rank]
    if target.epoch <= state.NONE and core.epoch < state.FENCED:
        raise _no_epoch(core, rank, call)
    _locate(access, target, disp, count, datatype, call)
    if not access.nbytes:
        return core.comm.finished
    if target.table is not None and core.window.is_dynamic and target is not core.window.own:
        _forget_if_detached(target)
    outside = target.ranges.first_outside(access.offset, access.nbytes, access.shape)
    if outside >= 0:
        _find_memory(core, target, access, outside, call)
    if core.log is not None:
        core.log.add(target, access, is_request)
    if access.action == actions.NO_OP and access.nbytes > LONGEST_COPY and access.result is not None:
        result, nbytes, step = access.result, access.nbytes, LONGEST_COPY - LONGEST_COPY % access.itemsize
        while True:
            access.nbytes = min(access.skip + step, nbytes)
            access.result = buffers.part_of(result, access.skip, access.nbytes - access.skip)
            if access.nbytes == nbytes:
                break
            _issue(core, target, access, call)
            access.skip = access.nbytes
    return _issue(core, target, access, call)


def _issue(core: WindowCore, target: Target, access: Access, call: str) -> Operation:
    if target.backlog > MOST_BACKLOG:
        state.complete(core.flush(target, False), call)
    # In an active epoch the target is bound to call soon, and a packet costs less than a system call.
    is_active = core.epoch == state.STARTED or (core.epoch == state.FENCED and core.barrier is not None)
    prefers_request = is_active and access.nbytes <= REQUESTED_UP_TO and access.result is None
    now = core.loop.begin_untimed_call()
    try:
        operation = core.engine.access(core.window, target, access, prefers_request)
        if calls.are_recorded:
            _record(target, access, now)
    finally:
        core.loop.end_call(now)
    core.has_accessed = True
    if operation.failure:
        raise operation.error  # type: ignore[misc]
    return operation


def _locate(access: Access, target: Target, disp: int, count: int, datatype: TypeState, call: str) -> int:
    """Fills in where the access lies. As with a message, the side that takes data may have room to spare."""
    layout = datatype.committed_layout()
    if disp < 0:
        raise error(c.ERR_DISP, f"the displacement of {call} is {disp}, which is negative")
    if count < 0:
        raise error(c.ERR_COUNT, f"the target count of {call} is {count}, which is negative")
    room = 0
    if datatype.tile and max(count, datatype.tile, disp, target.unit) < SURELY_FITS:
        access.offset, room = disp * target.unit, count * datatype.tile
    elif count and layout.size:
        room = actions.locate(access, layout.program, disp, target.unit, count, layout.extent)  # type: ignore[attr-defined]
        if room < 0:
            raise _beyond(target, disp, count, layout, call)
    access.nbytes = room if access.data is None or access.action == actions.SWAP_IF_EQUAL else access.data.nbytes
    if access.nbytes > room:
        raise error(c.ERR_TRUNCATE, f"{call} has {access.nbytes} bytes, but its target count and type take only {room}")
    if access.result is not None and access.nbytes > access.result.nbytes:
        problem = f"{call} fetches {access.nbytes} bytes, but its buffer takes only {access.result.nbytes}"
        raise error(c.ERR_TRUNCATE, problem)
    if access.action >= actions.REPLACE:
        access.itemsize = _item_of(layout) if access.kernel is None else access.kernel.itemsize
    return 0


def _beyond(target: Target, disp: Any, count: Any, layout: Layout, call: str) -> MPIError:
    origin, reach = disp * target.unit, (count - 1) * layout.extent
    return _outside(target, origin + layout.true_lb + min(reach, 0), origin + layout.true_ub + max(reach, 0), call)


def _item_of(layout: Layout) -> int:
    """What is replaced or fetched at once: an item of the datatype, or of a large one a value or pair."""
    if layout.size <= actions.LARGEST_ITEM:
        return layout.size
    size = 0
    for value in layout.values:
        size += value.size
    return 2 * size


def _forget_if_detached(target: Target) -> int:
    assert target.table is not None
    detachments = target.table.detachments()
    if detachments != target.detachments:
        target.detachments = detachments
        target.ranges.remove(0, LARGEST)
    return 0


def _find_memory(core: WindowCore, target: Target, access: Access, outside: int, call: str) -> int:
    """Raises unless the window is dynamic, and its target turns out to have attached the memory."""
    if not core.window.is_dynamic:
        offset: Any = access.offset
        raise _outside(target, offset, offset + (access.nbytes if access.shape is None else access.shape.span), call)
    while outside >= 0:
        if target is not core.window.own:
            now = core.loop.begin_untimed_call()
            try:
                inquiry = core.engine.inquire(core.window, target, outside)
            finally:
                core.loop.end_call(now)
            state.complete(inquiry, call)
        asked, outside = outside, target.ranges.first_outside(access.offset, access.nbytes, access.shape)
        if outside == asked:
            problem = f"{call} needs address {outside:#x} of rank {target.index}, which has attached no memory there"
            raise error(c.ERR_RMA_RANGE, problem)
    return 0


def _outside(target: Target, low: Any, high: Any, call: str) -> MPIError:
    problem = f"{call} needs bytes {low} to {high} of rank {target.index}'s window, which has {target.nbytes}"
    return error(c.ERR_RMA_RANGE, problem + f"; a displacement counts units of {target.unit} bytes" * (target.unit > 1))


def _no_epoch(core: WindowCore, rank: int, call: str) -> MPIError:
    if core.epoch == state.STARTED:
        return error(c.ERR_RMA_SYNC, f"{call} is for rank {rank}, which is not in the group that was given to Start")
    if core.epoch == state.LOCKED:
        return error(c.ERR_RMA_SYNC, f"{call} is for rank {rank}, whose lock this rank does not hold")
    return error(c.ERR_RMA_SYNC, f"{call} needs an epoch: call Fence, Lock, Lock_all or Start first")


def _record(target: Target, access: Access, now: int) -> int:
    put, fetched = (
        0 if access.data is None else access.data.nbytes,
        0 if access.result is None else access.nbytes - access.skip,
    )
    calls.count_sent(put)
    sites.count_received(calls.site, fetched)
    if calls.trace is not None:
        calls.trace.append(("access", now, target.rank, min(access.action, actions.REPLACE), put + fetched))
    return 0
