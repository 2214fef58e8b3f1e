"""Collectives that move objects. Each is pickled once by its owner and relayed as bytes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from tagwire import _tuning as tuning
from tagwire._collectives import patterns
from tagwire._collectives.bundles import Payload, bundle, length_of, pieces_of, unbundle
from tagwire._collectives.call import Call, checked_root
from tagwire._collectives.schedule import NOTHING, Schedule, received, scratch
from tagwire._datatypes.pickles import DEFAULT, Codec

if TYPE_CHECKING:
    from tagwire._progress.communicator import Communicator


def bcast(comm: Communicator, obj: Any, root: int, codec: Codec = DEFAULT, copy_at_root: bool = True) -> Schedule[Any]:
    if comm.rank != checked_root(comm, root):
        return codec.unpack((yield from bcast_pickle(Call(comm, "bcast", root), None)))
    payload = comm.borrow(codec.pack(obj))
    yield from bcast_pickle(Call(comm, "bcast", root), payload)
    return codec.copy(payload) if copy_at_root else obj


def bcast_pickle(call: Call, payload: Payload | None) -> Schedule[Payload]:
    """Broadcasts the root's pickle. For a long one, only its length goes down the tree, as a buffer message."""
    node = call.tree_position()
    if node.parent is None:
        length = length_of(payload)
        is_whole = not patterns.worth_scattering(call, length)
        message = payload if is_whole else length.to_bytes(8)
    else:
        arrival = call.receive(None, node.parent)
        yield (arrival,)
        is_whole, message = arrival.is_object, received(arrival)
        payload = message if is_whole else scratch(int.from_bytes(message))
    if node.children:
        yield [call.send(message, child.head, is_whole) for child in node.children]
    if not is_whole:
        yield from patterns.broadcast_large(call, pieces_of(payload))
    return payload


def gather(comm: Communicator, obj: Any, root: int, codec: Codec = DEFAULT) -> Schedule[list[Any] | None]:
    own = comm.borrow(codec.pack(obj))
    call = Call(comm, "gather", root)
    node = call.tree_position()
    arrivals = [call.receive(None, child.head) for child in node.children]
    yield arrivals
    payloads = []
    for child, arrival in zip(node.children, arrivals, strict=True):
        payloads += unbundle(received(arrival), child.stop - child.start)
    payloads.insert(call.rank - node.start, own)
    if node.parent is None:
        return _unpack_all(call, payloads, codec)
    yield (call.send(bundle(payloads), node.parent),)
    return None


def scatter(comm: Communicator, objs: Iterable[Any] | None, root: int, codec: Codec = DEFAULT) -> Schedule[Any]:
    is_root = comm.rank == checked_root(comm, root)
    payloads = _pack_one_each(comm, objs, codec, "scatter") if is_root else []
    call = Call(comm, "scatter", root)
    node = call.tree_position()
    if node.parent is not None:
        arrival = call.receive(None, node.parent)
        yield (arrival,)
        payloads = unbundle(received(arrival), node.stop - node.start)
    yield [
        call.send(bundle(payloads[child.start - node.start : child.stop - node.start]), child.head)
        for child in node.children
    ]
    own = payloads[call.rank - node.start]
    return codec.copy(own) if is_root or node.children else codec.unpack(own)


def allgather(comm: Communicator, obj: Any, codec: Codec = DEFAULT) -> Schedule[list[Any]]:
    own = comm.borrow(codec.pack(obj))
    call = Call(comm, "allgather")
    return _unpack_all(call, (yield from patterns.allgather_payloads(call, own)), codec)


def alltoall(comm: Communicator, objs: Iterable[Any], codec: Codec = DEFAULT) -> Schedule[list[Any]]:
    outgoing = _pack_one_each(comm, objs, codec, "alltoall")
    call = Call(comm, "alltoall")
    dests = sources = call.others()
    incoming = list(outgoing)
    if call.size > patterns.FEW_RANKS:
        # No pickle is empty, so an empty payload can stand for one that follows directly.
        relayed = [payload if length_of(payload) <= tuning.RELAYED_PICKLE else NOTHING for payload in outgoing]
        incoming = yield from patterns.relay_payloads(call, relayed)
        incoming[call.rank] = outgoing[call.rank]
        dests = [rank for rank in dests if relayed[rank] is NOTHING]
        sources = [rank for rank in sources if not incoming[rank]]
    sends = [call.send(outgoing[rank], rank, True) for rank in dests]
    arrivals = {rank: call.receive(None, rank) for rank in reversed(sources)}
    yield [*sends, *arrivals.values()]
    for rank, arrival in arrivals.items():
        incoming[rank] = received(arrival)
    return _unpack_all(call, incoming, codec)


def neighbor_exchange(
    comm: Communicator, sends: Sequence[tuple[int, Any]], sources: Sequence[int], codec: Codec = DEFAULT
) -> Schedule[list[Any]]:
    """A negative rank is sent nothing, and gives None."""
    outgoing = [(rank, comm.borrow(codec.pack(obj))) for rank, obj in sends if rank >= 0]
    call = Call(comm, "neighbor")
    departures = [call.send(payload, rank, True) for rank, payload in outgoing]
    arrivals = [call.receive(None, rank) if rank >= 0 else None for rank in sources]
    yield departures + [arrival for arrival in arrivals if arrival is not None]
    return [None if arrival is None else codec.unpack(received(arrival)) for arrival in arrivals]


def _pack_one_each(comm: Communicator, objs: Iterable[Any] | None, codec: Codec, name: str) -> list[Payload]:
    try:
        iterator = iter(objs)  # type: ignore[arg-type]
    except TypeError:
        problem = f"rank {comm.rank}: {name} needs a sequence with an item for each rank, not {type(objs).__name__}"
        raise TypeError(problem) from None
    items = list(iterator)
    if len(items) != comm.size:
        raise ValueError(f"rank {comm.rank}: {name} needs {comm.size} items, one for each rank, not {len(items)}")
    return [comm.borrow(codec.pack(item)) for item in items]


def _unpack_all(call: Call, payloads: Sequence[Payload], codec: Codec) -> list[Any]:
    return [codec.copy(item) if rank == call.rank else codec.unpack(item) for rank, item in enumerate(payloads)]
