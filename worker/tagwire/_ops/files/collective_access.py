# cython: annotation_typing=True
"""The course of a collective read or write, which is the same in its blocking, non-blocking and split forms."""

from __future__ import annotations

from functools import partial
from typing import Any

from tagwire import _tuning as tuning
from tagwire._collectives.payloads import Steps
from tagwire._errors import FileError
from tagwire._native.tables import Table
from tagwire._ops.files import access as accesses
from tagwire._ops.files import aggregation, collective, plans
from tagwire._ops.files.access import Access
from tagwire._ops.files.collective import Collective
from tagwire._ops.files.plans import Plan
from tagwire._ops.files.pointer import SharedPointer

CONTENDED_WRITE = tuning.CONTENDED_WRITE


def routine_for(access: Access) -> Collective:
    call: Collective = _create(access)
    if access.writes:
        call.read = [access.data]
    else:
        call.written = [access.data]
    return call.following(_transfer(call, access))


def take_turn(access: Access, name: str) -> None:
    """The first step of an ordered access, apart from the rest. It waits for all ranks, to move the pointer."""
    call: Collective = _create(access)
    access.turn = call.run(_taking_turn(call, access), name)


def _create(access: Access) -> Collective:
    verb = "write to" if access.writes else "read"
    return collective.create(access.file.core, verb, access.file.path, (access.view, access.pointer, access.offset))


def _taking_turn(call: Collective, access: Access) -> Steps[Any]:
    _begin(call, access)
    return (yield from _turn(call, access))


def _begin(call: Collective, access: Access) -> None:
    if access.pointer == accesses.SHARED:
        call.begin("write_ordered" if access.writes else "read_ordered")
    else:
        call.begin("write_all" if access.writes else "read_all")


def _transfer(call: Collective, access: Access) -> Steps[Any]:
    """A rank that gains nothing from the others does its part by itself.

    A blocking call first waits for all ranks. The standard does not ask for that, but programs count on it: they take
    their offsets from the file's size just before, or read what one rank has just written.
    """
    _begin(call, access)
    earlier, is_blocking = access.file.latest_collective, call.core.blocking is call
    if access.pointer == accesses.SHARED and access.turn is None:
        access.turn = yield from _turn(call, access)
    elif is_blocking:
        yield from call.meet()
    try:
        access.place("")
    except FileError as failure:
        call.fail(failure)
    access.is_contended = access.file.is_local and call.core.size > 1 and access.data.nbytes >= CONTENDED_WRITE
    if not plans.suits(access):
        yield from call.on_disk(lambda: access.perform(), access.is_brief())
    if not is_blocking and access.pointer != accesses.SHARED:  # So that the forms can meet each other.
        yield from call.meet()
    while True:
        nbytes: Any = 0
        if not access.is_over:
            nbytes = (yield from call.on_disk(partial(_next_stage, access), access.conversion is None)) or 0
        plan: Plan = plans.plan((yield from call.meet(*plans.offer(access, nbytes))))
        if not plan.high:
            return access.done
        if plan.pays:
            yield from call.after([] if earlier is None else [earlier])  # So only one holds a window at a time.
            yield from aggregation.exchange(call, access, plan)
        if nbytes and not plan.pays:
            yield from call.on_disk(partial(_move_stage, access))
        elif nbytes and access.conversion is None:
            access.end_stage(nbytes)
        elif nbytes:
            yield from call.on_disk(partial(_end_stage, access, nbytes))


def _turn(call: Collective, access: Access) -> Steps[Any]:
    """Returns the position that follows the accesses of the lower ranks."""
    try:
        access.measure()
    except FileError as failure:
        call.fail(failure)
    shared: SharedPointer = access.file.shared
    yield from shared.after_additions()
    table: Table = yield from call.meet(shared.added, access.nbytes)
    position = shared.position_at(table)
    shared.move_to(position + table.sum(1, table.rows), table)
    return position + table.sum(1, call.core.rank)


def _next_stage(access: Access) -> Any:
    """Returns how many of its bytes the file has, or is to get."""
    access.begin_stage()
    nbytes = access.stage.nbytes
    if not access.writes:
        nbytes = max(min(nbytes, access.view.extents.position_of(access.file.size()) - access.position), 0)
    if not nbytes:
        access.end_stage(0)
    return nbytes


def _end_stage(access: Access, moved: Any) -> None:
    access.end_stage(moved)


def _move_stage(access: Access) -> None:
    is_locked = access.file.lock(0, 0, access.writes)
    try:
        access.move_stage()
    finally:
        if is_locked:
            access.file.unlock()
