# cython: annotation_typing=True
"""Collectives that move objects. Each is pickled once by its owner and relayed as bytes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tagwire import _tuning as tuning
from tagwire._collectives import bundles, payloads
from tagwire._collectives import call as calls
from tagwire._collectives.bundles import Payload
from tagwire._collectives.call import Call
from tagwire._collectives.payloads import Steps
from tagwire._datatypes.pickles import DEFAULT, Codec
from tagwire._progress.teams import Team

FEW_RANKS = tuning.FEW_RANKS
RELAYED_PICKLE = tuning.RELAYED_PICKLE


def bcast(team: Team, obj: Any, root: Any, codec: Codec = DEFAULT, copy_at_root: Any = True) -> Steps[Any]:
    if team.rank != calls.checked_root(team, root):
        return codec.unpack((yield from payloads.bcast(calls.begin(team, "bcast", root), None)))
    payload = team.borrow(codec.pack(obj))
    yield from payloads.bcast(calls.begin(team, "bcast", root), payload)
    return codec.copy(payload) if copy_at_root else obj


def gather(team: Team, obj: Any, root: Any, codec: Codec = DEFAULT) -> Steps[list[Any] | None]:
    own = team.borrow(codec.pack(obj))
    call = calls.begin(team, "gather", root)
    parent, first, _, children, heads, _ = call.tree_position()
    messages = []
    if heads:
        arrivals = [call.receive(head) for head in heads]
        yield arrivals
        for index, (_, start, stop) in enumerate(children):
            messages += bundles.unbundle(arrivals[index].buffer, stop - start)
    messages.insert(call.rank - first, own)
    if parent is None:
        return _unpack_all(call, messages, codec)
    yield [call.send(bundles.bundle(messages), parent)]
    return None


def scatter(team: Team, objs: Iterable[Any] | None, root: Any, codec: Codec = DEFAULT) -> Steps[Any]:
    is_root = team.rank == calls.checked_root(team, root)
    messages = pack_one_each(team, objs, codec, "scatter", team.rank, team.size) if is_root else []
    call = calls.begin(team, "scatter", root)
    parent, first, end, children, _, _ = call.tree_position()
    if parent is not None:
        arrival = call.receive(parent)
        yield [arrival]
        messages = bundles.unbundle(arrival.buffer, end - first)
    if children:
        yield [
            call.send(bundles.bundle(messages[start - first : stop - first]), head) for head, start, stop in children
        ]
    own = messages[call.rank - first]
    return codec.copy(own) if parent is None or children else codec.unpack(own)


def allgather(team: Team, obj: Any, codec: Codec = DEFAULT) -> Steps[list[Any]]:
    own = team.borrow(codec.pack(obj))
    call = calls.begin(team, "allgather")
    return _unpack_all(call, (yield from payloads.allgather(call, own)), codec)


def alltoall(team: Team, objs: Iterable[Any], codec: Codec = DEFAULT) -> Steps[list[Any]]:
    outgoing = pack_one_each(team, objs, codec, "alltoall", team.rank, team.size)
    call = calls.begin(team, "alltoall")
    dests = call.others()
    incoming, sources = outgoing[:], dests[::-1]
    # Bundling pickles costs more than a message in shared memory does.
    if call.boundaries or call.size > FEW_RANKS * (4 if team.shares_memory else 1):
        # No pickle is empty, so an empty payload can stand for one that follows directly.
        relayed = [payload if bundles.length_of(payload) <= RELAYED_PICKLE else b"" for payload in outgoing]
        incoming = yield from (payloads.two_level_alltoall if call.boundaries else payloads.bruck_alltoall)(
            call, relayed
        )
        incoming[call.rank] = outgoing[call.rank]
        dests = [rank for rank in dests if relayed[rank] is not outgoing[rank]]
        sources = [rank for rank in sources if not incoming[rank]]
    sends = [call.send(outgoing[rank], rank, True) for rank in dests]
    arrivals = [call.receive(rank) for rank in sources]
    yield sends + arrivals
    for index, message in enumerate(payloads.messages_of(arrivals)):
        incoming[sources[index]] = message
    return _unpack_all(call, incoming, codec)


def neighbor_exchange(
    team: Team, objs: list[Any], sends: Sequence[tuple[int, int]], sources: Sequence[int], codec: Codec = DEFAULT
) -> Steps[list[Any]]:
    """`sends` has each destination with the index of its object. A negative rank is sent nothing, and gives None."""
    outgoing = [(rank, team.borrow(codec.pack(objs[index]))) for rank, index in sends if rank >= 0]
    call = calls.begin(team, "neighbor")
    departures = [call.send(payload, rank, True) for rank, payload in outgoing]
    arrivals = [call.receive(rank) if rank >= 0 else None for rank in sources]
    yield departures + [arrival for arrival in arrivals if arrival is not None]
    return [None if arrival is None else codec.unpack(arrival.buffer) for arrival in arrivals]


def pack_one_each(team: Team, objs: Any, codec: Codec, name: str, rank: Any, count: Any) -> list[Payload]:
    """`rank` is the caller's, as the program knows it."""
    try:
        iterator = iter(objs)
    except TypeError:
        problem = f"rank {rank}: {name} needs a sequence with an item for each rank, not {type(objs).__name__}"
        raise TypeError(problem) from None
    items = list(iterator)
    if len(items) != count:
        raise ValueError(f"rank {rank}: {name} needs {count} items, one for each rank, not {len(items)}")
    return [team.borrow(codec.pack(item)) for item in items]


def _unpack_all(call: Call, messages: list[Payload], codec: Codec) -> list[Any]:
    return [codec.copy(item) if rank == call.rank else codec.unpack(item) for rank, item in enumerate(messages)]
