# cython: annotation_typing=True
"""The collectives on objects between the groups of an inter-communicator.

A `root` is a rank as the communicator counts them, or PROC_NULL. A rank that receives nothing gets None.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tagwire._collectives import bundles, folds, groups, objects, payloads
from tagwire._collectives.bundles import Payload
from tagwire._collectives.call import Call
from tagwire._collectives.folds import Function
from tagwire._collectives.payloads import Steps
from tagwire._datatypes.pickles import Codec
from tagwire._native import headers, states
from tagwire._ops import inter_collectives
from tagwire._progress.communicator import Communicator


def bcast(comm: Communicator, obj: Any, root: Any, codec: Codec) -> Steps[Any]:
    payload = comm.borrow(codec.pack(obj)) if root == comm.rank else None
    call = _begin(comm, "bcast", root)
    if root == states.PROC_NULL:
        return None
    payload = yield from payloads.bcast(groups.from_root(call, root), payload)
    return None if root == comm.rank else codec.unpack(payload)


def gather(comm: Communicator, obj: Any, root: Any, codec: Codec) -> Steps[list[Any] | None]:
    own = None if root in (comm.rank, states.PROC_NULL) else comm.borrow(codec.pack(obj))
    call = _begin(comm, "gather", root)
    if root == comm.rank:
        arrivals = [call.receive(rank) for rank in _remote(comm)]
        yield arrivals
        return _unpack_all(payloads.messages_of(arrivals), codec)
    if own is not None:
        yield [call.send(own, root)]
    return None


def scatter(comm: Communicator, objs: Iterable[Any] | None, root: Any, codec: Codec) -> Steps[Any]:
    outgoing = _pack_one_each(comm, objs, codec, "scatter") if root == comm.rank else []
    call = _begin(comm, "scatter", root)
    if root == comm.rank:
        yield [call.send(outgoing[index], rank) for index, rank in enumerate(_remote(comm))]
    elif root != states.PROC_NULL:
        arrival = call.receive(root)
        yield [arrival]
        return codec.unpack(arrival.buffer)
    return None


def allgather(comm: Communicator, obj: Any, codec: Codec) -> Steps[list[Any]]:
    """Among many ranks, each group gathers its own pickles, and its ranks share the work of handing them over."""
    own, remote = comm.borrow(codec.pack(obj)), _remote(comm)
    call = _begin(comm, "allgather", None)
    if call.is_small_group():
        return (yield from _exchange(comm, call, [own] * len(remote), codec))
    group: Call = groups.own_group(call)
    near = bundles.bundle((yield from payloads.allgather(group, own)))
    sends = [call.send(near, rank) for rank in remote[group.rank :: group.size]]
    arrival = call.receive(remote[group.rank % len(remote)])
    yield [*sends, arrival]
    return _unpack_all(bundles.unbundle(arrival.buffer, len(remote)), codec)


def alltoall(comm: Communicator, objs: Iterable[Any], codec: Codec) -> Steps[list[Any]]:
    outgoing = _pack_one_each(comm, objs, codec, "alltoall")
    return (yield from _exchange(comm, _begin(comm, "alltoall", None), outgoing, codec))


def reduce(comm: Communicator, obj: Any, op: Function, root: Any, codec: Codec) -> Steps[Any]:
    folds.check_function(op, _own_rank(comm))
    own = None if root in (comm.rank, states.PROC_NULL) else comm.borrow(codec.pack(obj))
    call = _begin(comm, "reduce", root)
    if root == comm.rank:
        arrival = call.receive(comm.scope.first_peer)
        yield [arrival]
        return folds.unwrap(codec.unpack(arrival.buffer))
    if own is not None:
        total = yield from folds.packed_total(groups.own_group(call), own, op, codec)
        if total is not None:
            yield [call.send(total, root)]
    return None


def allreduce(comm: Communicator, obj: Any, op: Function, codec: Codec) -> Steps[Any]:
    """Each leader gives its group's total to the other group. Among many ranks, they take turns to broadcast."""
    folds.check_function(op, _own_rank(comm))
    own, theirs = comm.borrow(codec.pack(obj)), None
    call = _begin(comm, "allreduce", None)
    total = yield from folds.packed_total(groups.own_group(call), own, op, codec)
    if call.is_small_group():
        remote = _remote(comm)
        sends = [] if total is None else [call.send(total, rank) for rank in remote]
        arrival = call.receive(remote[0])
        yield [*sends, arrival]
        return folds.unwrap(codec.unpack(arrival.buffer))
    for leader in 0, comm.first_group:
        if leader == comm.rank:
            yield from payloads.bcast(groups.from_root(call, leader), total)
        elif leader == comm.scope.first_peer:
            theirs = yield from payloads.bcast(groups.from_root(call, leader), None)
    return folds.unwrap(codec.unpack(theirs))


def _exchange(comm: Communicator, call: Call, outgoing: list[Payload], codec: Codec) -> Steps[list[Any]]:
    remote = _remote(comm)
    sends = [call.send(outgoing[index], rank) for index, rank in enumerate(remote)]
    arrivals = [call.receive(rank) for rank in remote]
    yield sends + arrivals
    return _unpack_all(payloads.messages_of(arrivals), codec)


def _begin(comm: Communicator, name: str, root: Any) -> Call:
    call = Call.__new__(Call)
    call.join(comm, 0)
    named = -1 if root is None else inter_collectives.root_in_tag(comm, root)
    call.tag = comm.begin_collective(name, named, headers.OBJECTS)
    return call


def _remote(comm: Communicator) -> range:
    return range(comm.scope.first_peer, comm.scope.first_peer + comm.scope.peer_count)


def _own_rank(comm: Communicator) -> int:
    return comm.rank - comm.scope.first_local


def _pack_one_each(comm: Communicator, objs: Any, codec: Codec, name: str) -> list[Payload]:
    return objects.pack_one_each(comm, objs, codec, name, _own_rank(comm), comm.scope.peer_count)


def _unpack_all(messages: list[Payload], codec: Codec) -> list[Any]:
    return [codec.unpack(message) for message in messages]
