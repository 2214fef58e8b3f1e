# cython: annotation_typing=True
"""Algorithms that move payloads whose lengths only their owners know. Each works for any number of ranks."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from itertools import pairwise
from typing import Any, TypeVar

from tagwire._collectives import bundles, execution, moves, schedules
from tagwire._collectives.bundles import Payload
from tagwire._collectives.call import Call
from tagwire._collectives.execution import Execution
from tagwire._engine.operation import Operation
from tagwire._native import buffers, headers
from tagwire._native.buffers import Buffer

_Result = TypeVar("_Result")
Steps = Generator[Sequence[Operation], None, _Result]
"""It is resumed once all that it has yielded is done, and the first error among that is thrown into it."""


def messages_of(arrivals: list[Any]) -> list[Payload]:
    arrival: Operation
    messages = []
    for arrival in arrivals:
        messages.append(arrival.buffer)
    return messages


def take_in(call: Call, prepared: Execution) -> None:
    """Makes a buffer collective a part of the call."""
    prepared.tag, prepared.signature = call.tag, headers.OBJECTS


def execute(call: Call, prepared: Execution) -> Steps[None]:
    take_in(call, prepared)
    while not prepared.advance():
        yield prepared.operations


def bcast(call: Call, payload: Payload) -> Steps[Payload]:
    """The root's pickle. For one that the tree does not suit, only its length goes down that, as a buffer message."""
    parent, _, _, _, heads, _ = call.tree_position()
    root = call.in_team(call.root)
    if parent is None:
        length = bundles.length_of(payload)
        is_whole = (
            execution.schedule_for(call.team, schedules.BCAST, root, False, True, length).algorithm is moves.tree_bcast
        )
        message = payload if is_whole else int.to_bytes(length, 8)
    else:
        arrival = call.receive(parent)
        yield [arrival]
        is_whole, message = arrival.is_object, arrival.buffer
        payload = message if is_whole else Buffer(int.from_bytes(message or b""))
    if heads:
        yield [call.send(message, head, is_whole) for head in heads]
    if not is_whole:
        data = buffers.buffer_of(payload, False)
        yield from execute(call, execution.prepare(call.team, schedules.BCAST, data, data, data.nbytes, root))
    return payload


def allgather(call: Call, own: Payload) -> Steps[list[Payload]]:
    if call.boundaries:
        return _two_level_allgather(call, own)
    return _direct_allgather(call, own) if call.is_small_group() else _bruck_allgather(call, own)


def _direct_allgather(call: Call, own: Payload) -> Steps[list[Payload]]:
    sends = [call.send(own, rank) for rank in call.others()]
    arrivals = [call.receive(rank) for rank in range(call.size) if rank != call.rank]
    yield sends + arrivals
    payloads = messages_of(arrivals)
    payloads.insert(call.rank, own)
    return payloads


def _bruck_allgather(call: Call, own: Payload) -> Steps[list[Payload]]:
    rank, size, ahead = call.rank, call.size, [own]
    for ((distance, count),) in moves.bruck_rounds(size, 2):
        departure = call.send(bundles.bundle(ahead[:count]), (rank + size - distance) % size)
        arrival = call.receive((rank + distance) % size)
        yield [departure, arrival]
        ahead += bundles.unbundle(arrival.buffer, count)
    return ahead[size - rank :] + ahead[: size - rank]


def _two_level_allgather(call: Call, own: Payload) -> Steps[list[Payload]]:
    local, here = call.within(), call.worker_of(call.rank)
    near, node = (yield from allgather(local, own)), local.tree_position()
    if node.parent is None:
        far = yield from allgather(call.between(), bundles.bundle(near))
        del far[here]
    else:
        arrival = local.receive(node.parent)
        yield [arrival]
        far = bundles.unbundle(arrival.buffer, len(call.boundaries) - 2)
    yield [local.send(bundles.bundle(far), head) for head in node.heads]
    payloads = []
    for worker, (start, stop) in enumerate(pairwise(call.boundaries)):
        payloads += near if worker == here else bundles.unbundle(far[worker - (worker > here)], stop - start)
    return payloads


def two_level_alltoall(call: Call, payloads: list[Payload]) -> Steps[list[Payload]]:
    """All go through the leaders. Returns them by source."""
    local, size = call.within(), call.size
    if local.rank != local.root:
        departure, arrival = local.send(bundles.bundle(payloads), local.root), local.receive(local.root)
        yield [departure, arrival]
        return bundles.unbundle(arrival.buffer, size)
    arrivals = [local.receive(rank) for rank in local.others()]
    yield arrivals
    rows = [payloads, *[bundles.unbundle(message, size) for message in messages_of(arrivals)]]
    leaders = call.between()
    by_worker = [[each for row in rows for each in row[start:stop]] for start, stop in pairwise(call.boundaries)]
    sends = [leaders.send(bundles.bundle(by_worker[worker]), worker) for worker in leaders.others()]
    arrivals = [leaders.receive(worker) for worker in leaders.others()]
    yield sends + arrivals
    for worker, message in zip(leaders.others(), messages_of(arrivals), strict=True):
        by_worker[worker] = bundles.unbundle(message, len(by_worker[worker]))
    by_source = [payload for each in by_worker for payload in each]
    yield [local.send(bundles.bundle(by_source[rank :: local.size]), rank) for rank in local.others()]
    return by_source[:: local.size]


def bruck_alltoall(call: Call, payloads: list[Payload]) -> Steps[list[Payload]]:
    """Returns them by source."""
    rank, size = call.rank, call.size
    by_distance = payloads[rank:] + payloads[:rank]
    for hop, moving in moves.bruck_hops(size):
        departure = call.send(bundles.bundle([by_distance[distance] for distance in moving]), (rank + hop) % size)
        arrival = call.receive((rank + size - hop) % size)
        yield [departure, arrival]
        for distance, payload in zip(moving, bundles.unbundle(arrival.buffer, len(moving)), strict=True):
            by_distance[distance] = payload
    return [by_distance[rank - source] for source in range(size)]
