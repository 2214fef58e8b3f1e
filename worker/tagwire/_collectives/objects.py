"""Collectives that move objects. Each is pickled once by its owner and relayed as bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tagwire._collectives import patterns
from tagwire._collectives.bundles import Payload, bundle, joined, length_of, pieces_of, unbundle
from tagwire._collectives.call import Call, checked_root
from tagwire._collectives.schedule import NOTHING, Schedule, received, scratch
from tagwire.runtime.objects import pack, unpack

if TYPE_CHECKING:
    from tagwire.runtime.channel import Channel

# Longer pickles go straight to their destination in an all-to-all.
_RELAY_LIMIT = 1024


class Codec(NamedTuple):
    pack: Callable[[Any], Payload]
    unpack: Callable[[Any], Any]

    def copy(self, payload: Payload) -> Any:
        """An object that shares no memory with `payload`."""
        return self.unpack(payload if isinstance(payload, bytes) else joined(payload))


DEFAULT = Codec(pack, unpack)


def bcast(channel: Channel, obj: Any, root: int, codec: Codec = DEFAULT, copy_at_root: bool = True) -> Schedule[Any]:
    if channel.rank != checked_root(channel, root):
        return codec.unpack((yield from spread(Call(channel, "bcast", root), None)))
    payload = channel.borrow(codec.pack(obj))
    yield from spread(Call(channel, "bcast", root), payload)
    return codec.copy(payload) if copy_at_root else obj


def spread(call: Call, payload: Payload | None) -> Schedule[Payload]:
    """Broadcasts the root's pickle. For a long one, only its length goes down the tree, as a buffer message."""
    node = call.place()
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


def gather(channel: Channel, obj: Any, root: int, codec: Codec = DEFAULT) -> Schedule[list[Any] | None]:
    own = channel.borrow(codec.pack(obj))
    call = Call(channel, "gather", root)
    node = call.place()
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


def scatter(channel: Channel, objs: Iterable[Any] | None, root: int, codec: Codec = DEFAULT) -> Schedule[Any]:
    is_root = channel.rank == checked_root(channel, root)
    payloads = _pack_one_each(channel, objs, codec, "scatter") if is_root else []
    call = Call(channel, "scatter", root)
    node = call.place()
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


def allgather(channel: Channel, obj: Any, codec: Codec = DEFAULT) -> Schedule[list[Any]]:
    own = channel.borrow(codec.pack(obj))
    call = Call(channel, "allgather")
    return _unpack_all(call, (yield from patterns.share_payloads(call, own)), codec)


def alltoall(channel: Channel, objs: Iterable[Any], codec: Codec = DEFAULT) -> Schedule[list[Any]]:
    outgoing = _pack_one_each(channel, objs, codec, "alltoall")
    call = Call(channel, "alltoall")
    dests = sources = call.others()
    incoming = list(outgoing)
    if call.size > patterns.FEW_RANKS:
        # No pickle is empty, so an empty payload can stand for one that follows directly.
        relayed = [payload if length_of(payload) <= _RELAY_LIMIT else NOTHING for payload in outgoing]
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
    channel: Channel, sends: Sequence[tuple[int, Any]], sources: Sequence[int], codec: Codec = DEFAULT
) -> Schedule[list[Any]]:
    """A negative rank is sent nothing, and gives None."""
    outgoing = [(rank, channel.borrow(codec.pack(obj))) for rank, obj in sends if rank >= 0]
    call = Call(channel, "neighbor")
    departures = [call.send(payload, rank, True) for rank, payload in outgoing]
    arrivals = [call.receive(None, rank) if rank >= 0 else None for rank in sources]
    yield departures + [arrival for arrival in arrivals if arrival is not None]
    return [None if arrival is None else codec.unpack(received(arrival)) for arrival in arrivals]


def _pack_one_each(channel: Channel, objs: Iterable[Any] | None, codec: Codec, name: str) -> list[Payload]:
    try:
        iterator = iter(objs)  # type: ignore[arg-type]
    except TypeError:
        problem = f"rank {channel.rank}: {name} needs a sequence with an item for each rank, not {type(objs).__name__}"
        raise TypeError(problem) from None
    items = list(iterator)
    if len(items) != channel.size:
        raise ValueError(f"rank {channel.rank}: {name} needs {channel.size} items, one for each rank, not {len(items)}")
    return [channel.borrow(codec.pack(item)) for item in items]


def _unpack_all(call: Call, payloads: Sequence[Payload], codec: Codec) -> list[Any]:
    return [codec.copy(item) if rank == call.rank else codec.unpack(item) for rank, item in enumerate(payloads)]
