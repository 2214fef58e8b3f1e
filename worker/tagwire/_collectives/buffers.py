"""Collectives that move raw bytes. Buffers are flat byte views; None for a rank's own data means "in place"."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tagwire._collectives import patterns
from tagwire._collectives.bundles import joined
from tagwire._collectives.patterns import LARGE_BLOCK
from tagwire._collectives.schedule import Schedule, even_spans, scratch
from tagwire._collectives.steps import Call, send_down
from tagwire._collectives.steps import barrier as barrier
from tagwire._collectives.trees import place
from tagwire.core.operation import Operation
from tagwire.errors import Truncated

if TYPE_CHECKING:
    from tagwire.runtime.channel import Channel

Blocks = Sequence[memoryview]

_TINY_BLOCK = 256
_SHORT_BLOCK = 4096


def bcast(channel: Channel, buffer: memoryview, root: int) -> Schedule[None]:
    call = Call(channel, "bcast", root)
    if patterns.worth_scattering(call, len(buffer)):
        yield from patterns.scatter_and_share(call, [buffer])
    else:
        yield from send_down(call, buffer)


def gather(channel: Channel, send: memoryview | None, recv: memoryview | None, root: int) -> Schedule[None]:
    call = Call(channel, "gather", root)
    node = place(call.rank, call.size, call.root)
    whole, block = _subtree_buffer(call, recv, send)
    if block >= LARGE_BLOCK:
        yield from patterns.collect_blocks(call, send, _blocks(call, whole) if node.parent is None else None)
    elif node.children:
        yield [
            call.receive(whole[(child.start - node.start) * block : (child.stop - node.start) * block], child.head)
            for child in node.children
        ]
    if send is not None and whole is not send:
        _keep(call, send, whole[(call.rank - node.start) * block :][:block])
    if block < LARGE_BLOCK and node.parent is not None:
        yield (call.send(whole, node.parent),)


def scatter(channel: Channel, send: memoryview | None, recv: memoryview | None, root: int) -> Schedule[None]:
    call = Call(channel, "scatter", root)
    node = place(call.rank, call.size, call.root)
    whole, block = _subtree_buffer(call, send, recv)
    if block >= LARGE_BLOCK:
        yield from patterns.deal_blocks(call, _blocks(call, whole) if node.parent is None else None, recv)
    else:
        if node.parent is not None:
            yield (call.receive(whole, node.parent),)
        yield [
            call.send(whole[(child.start - node.start) * block : (child.stop - node.start) * block], child.head)
            for child in node.children
        ]
    if recv is not None and whole is not recv:
        _keep(call, whole[(call.rank - node.start) * block :][:block], recv)


def _subtree_buffer(call: Call, at_root: memoryview | None, own: memoryview | None) -> tuple[memoryview, int]:
    """Room for the blocks that pass through this rank, and the length of one."""
    if call.rank == call.root:
        assert at_root is not None
        return at_root, len(at_root) // call.size
    assert own is not None
    node = place(call.rank, call.size, call.root)
    relays = node.children and len(own) < LARGE_BLOCK
    return scratch((node.stop - node.start) * len(own)) if relays else own, len(own)


def gatherv(channel: Channel, send: memoryview | None, blocks: Blocks | None, root: int) -> Schedule[None]:
    call = Call(channel, "gather", root)
    yield from patterns.collect_blocks(call, send, blocks)
    if call.rank == call.root and send is not None and blocks is not None:
        _keep(call, send, blocks[call.rank])


def scatterv(channel: Channel, blocks: Blocks | None, recv: memoryview | None, root: int) -> Schedule[None]:
    call = Call(channel, "scatter", root)
    yield from patterns.deal_blocks(call, blocks, recv)
    if call.rank == call.root and recv is not None and blocks is not None:
        _keep(call, blocks[call.rank], recv)


def allgather(channel: Channel, send: memoryview | None, recv: memoryview) -> Schedule[None]:
    return allgatherv(channel, send, [recv[span] for span in even_spans(len(recv), channel.size)])


def allgatherv(channel: Channel, send: memoryview | None, blocks: Blocks) -> Schedule[None]:
    call = Call(channel, "allgather")
    if send is not None:
        _keep(call, send, blocks[call.rank])
    if call.is_close_knit() and max(map(len, blocks)) <= _SHORT_BLOCK:
        yield _exchange(call, [blocks[call.rank]] * call.size, blocks)
    else:
        yield from patterns.share_blocks(call, blocks)


def alltoall(channel: Channel, send: memoryview | None, recv: memoryview) -> Schedule[None]:
    call = Call(channel, "alltoall")
    outgoing, incoming = _blocks(call, joined(recv) if send is None else send), _blocks(call, recv)
    if call.size <= patterns.FEW_RANKS or len(incoming[0]) > _TINY_BLOCK:
        yield from _exchange_blocks(call, outgoing, incoming)
        return
    for payload, block in zip((yield from patterns.relay_payloads(call, outgoing)), incoming, strict=True):
        _keep(call, payload, block)


def alltoallv(channel: Channel, send_blocks: Blocks | None, recv_blocks: Blocks) -> Schedule[None]:
    outgoing = [joined(block) for block in recv_blocks] if send_blocks is None else send_blocks
    yield from _exchange_blocks(Call(channel, "alltoall"), outgoing, recv_blocks)


def _exchange_blocks(call: Call, outgoing: Blocks, incoming: Blocks) -> Schedule[None]:
    yield _exchange(call, outgoing, incoming)
    _keep(call, outgoing[call.rank], incoming[call.rank])


def _exchange(call: Call, outgoing: Blocks, incoming: Blocks) -> list[Operation]:
    peers = call.others()
    sends = [call.send(outgoing[rank], rank) for rank in peers]
    return sends + [call.receive(incoming[rank], rank) for rank in reversed(peers)]


def neighbor_exchange(
    channel: Channel, sends: Sequence[tuple[int, memoryview]], receives: Sequence[tuple[int, memoryview]]
) -> Schedule[None]:
    """Negative ranks are skipped. Messages between two ranks pair up in the order of the lists."""
    call = Call(channel, "neighbor")
    departures = [call.send(block, rank) for rank, block in sends if rank >= 0]
    yield departures + [call.receive(block, rank) for rank, block in receives if rank >= 0]


def _blocks(call: Call, whole: memoryview) -> list[memoryview]:
    return [whole[span] for span in even_spans(len(whole), call.size)]


def _keep(call: Call, data: memoryview, block: memoryview) -> None:
    """Copies a block that needs no message, and fails as a message would."""
    if len(data) > len(block):
        block[:] = data[: len(block)]
        raise Truncated(
            f"rank {call.rank}: a {len(data)}-byte block does not fit the {len(block)} bytes that the collective has"
            " for it; the counts on both sides must agree",
            len(data),
            len(block),
        )
    if data:
        block[: len(data)] = data
