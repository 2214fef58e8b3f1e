# cython: annotation_typing=True
"""Two-phase collective access, for ranks whose small extents interleave.

In each round, an aggregator is told the ranks' extents within one window of the file. It exchanges the data with them,
straight between their memory and the window's. It reads the window in one piece, and writes just the bytes that the
ranks have covered. A rank thus holds one window and the lists of extents in it, whatever the size of the access.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from tagwire._collectives.payloads import Steps
from tagwire._native import buffers, extents
from tagwire._native.buffers import Buffer
from tagwire._native.extents import Coverage, Extents
from tagwire._ops.files import plans
from tagwire._ops.files.access import Access
from tagwire._ops.files.collective import Collective
from tagwire._ops.files.plans import Plan
from tagwire._ops.files.state import OpenFile


def exchange(call: Collective, access: Access, plan: Plan) -> Steps[None]:
    """Moves what the ranks have offered."""
    rank = call.core.rank
    own = [aggregator for aggregator in range(plan.aggregators) if plan.rank_of(aggregator) == rank]
    memory = Buffer(plan.window if own else 0)
    for round_ in range(plan.rounds):
        asked = _own_parts(access, plan, round_, rank)
        low, high = plan.range_of(own[0] if own else plan.aggregators, round_)
        clients = [other for other in call.messages.others() if plan.reaches(other, low, high)]
        sends = [call.messages.send(part.encoded(), other) for other, (part, _) in asked.items() if other != rank]
        arrivals: list[Any] = [call.messages.receive(other) for other in clients]
        yield sends + arrivals
        served = {other: extents.decoded(arrivals[index].buffer) for index, other in enumerate(clients)}
        if rank in asked:
            served[rank] = asked[rank][0]
        served = {other: part for other, part in served.items() if part.nbytes}
        if served and not access.writes:
            yield from call.on_disk(partial(_read_window, access.file, memory, low, high))
        yield _swap_data(call, access.writes, asked, {other: part.over(memory, low) for other, part in served.items()})
        if served and access.writes:
            yield from call.on_disk(partial(_write_window, access.file, memory, low, high, list(served.values())))


def _own_parts(access: Access, plan: Plan, round_: int, rank: int) -> dict[int, tuple[Extents, Buffer]]:
    """By aggregator's rank, this rank's extents in its window, and their data. They may be empty."""
    view, parts = access.view.extents, {}
    first, last = access.position, access.position + plan.offers.get(rank, plans.NBYTES)
    for aggregator in range(plan.aggregators):
        low, high = plan.range_of(aggregator, round_)
        if plan.reaches(rank, low, high):
            start, stop = max(view.position_of(low), first), min(view.position_of(high), last)
            data = buffers.slice_of(access.stage, start - first, stop - start)
            parts[plan.rank_of(aggregator)] = view.part(start, stop - start), data
    return parts


def _swap_data(
    call: Collective, writes: bool, asked: dict[int, tuple[Extents, Buffer]], served: dict[int, Buffer]
) -> list[Any]:
    own = {other: data for other, (_, data) in asked.items() if data.nbytes}
    outgoing, incoming = (own, served) if writes else (served, own)
    source, target = outgoing.pop(call.core.rank, None), incoming.pop(call.core.rank, None)
    operations = [call.messages.receive_into(room, other) for other, room in incoming.items()]
    operations += [call.messages.send(data, other) for other, data in outgoing.items()]
    if source is not None and target is not None:
        target.copy_from(0, source, 0, source.nbytes)
    return operations


def _read_window(file: OpenFile, memory: Buffer, low: int, high: int) -> None:
    """The ranks ask for nothing beyond the end of the file, as they found it."""
    if _move(file, extents.contiguous(low, high - low), memory, low, high, False) < high - low:
        raise EOFError("it has become shorter during the call")


def _write_window(file: OpenFile, memory: Buffer, low: int, high: int, parts: list[Extents]) -> None:
    coverage = Coverage(low, high - low)
    for part in parts:
        coverage.add(part)
    _move(file, coverage.extents(), memory, low, high, True)


def _move(file: OpenFile, where: Extents, memory: Buffer, low: int, high: int, writes: bool) -> int:
    is_locked = file.lock(low, high - low, writes)
    try:
        return file.descriptor.transfer(where, 0, where.over(memory, low), writes)
    finally:
        file.is_dirty |= writes
        if is_locked:
            file.unlock()
