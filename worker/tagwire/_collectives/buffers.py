"""Collectives that move raw bytes. Buffers are flat byte views; None for a rank's own data means "in place"."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tagwire._collectives import patterns
from tagwire._collectives.blocks import move
from tagwire._collectives.bundles import joined
from tagwire._collectives.call import Call
from tagwire._collectives.schedule import Schedule
from tagwire._collectives.steps import barrier as barrier
from tagwire._collectives.steps import send_down
from tagwire.core.operation import Operation

if TYPE_CHECKING:
    from tagwire.runtime.channel import Channel

Blocks = Sequence[memoryview]


def bcast(channel: Channel, buffer: memoryview, root: int) -> Schedule[None]:
    call = Call(channel, "bcast", root, len(buffer))
    if patterns.worth_scattering(call, len(buffer)):
        yield from patterns.broadcast_large(call, [buffer])
    else:
        yield from send_down(call, buffer)


def gather(channel: Channel, send: memoryview | None, recv: memoryview | None, root: int) -> Schedule[None]:
    return move(channel, "gather", send, recv, root)


def scatter(channel: Channel, send: memoryview | None, recv: memoryview | None, root: int) -> Schedule[None]:
    return move(channel, "scatter", send, recv, root)


def gatherv(channel: Channel, send: memoryview | None, blocks: Blocks | None, root: int) -> Schedule[None]:
    call = Call(channel, "gather", root, ())
    yield from patterns.collect_blocks(call, send, blocks)
    if call.rank == call.root and send is not None and blocks is not None:
        call.keep(send, blocks[call.rank])


def scatterv(channel: Channel, blocks: Blocks | None, recv: memoryview | None, root: int) -> Schedule[None]:
    call = Call(channel, "scatter", root, ())
    yield from patterns.deal_blocks(call, blocks, recv)
    if call.rank == call.root and recv is not None and blocks is not None:
        call.keep(blocks[call.rank], recv)


def allgather(channel: Channel, send: memoryview | None, recv: memoryview) -> Schedule[None]:
    return move(channel, "allgather", send, recv)


def allgatherv(channel: Channel, send: memoryview | None, blocks: Blocks) -> Schedule[None]:
    call = Call(channel, "allgather", None, [*map(len, blocks)])
    if send is not None:
        call.keep(send, blocks[call.rank])
    if call.is_close_knit() and max(map(len, blocks)) <= patterns.SHORT_BLOCK:
        yield _exchange(call, [blocks[call.rank]] * call.size, blocks)
    else:
        yield from patterns.share_blocks(call, blocks)


def alltoall(channel: Channel, send: memoryview | None, recv: memoryview) -> Schedule[None]:
    return move(channel, "alltoall", send, recv)


def alltoallv(channel: Channel, send_blocks: Blocks | None, recv_blocks: Blocks) -> Schedule[None]:
    outgoing = [joined(block) for block in recv_blocks] if send_blocks is None else send_blocks
    call = Call(channel, "alltoall", None, ())
    yield _exchange(call, outgoing, recv_blocks)
    call.keep(outgoing[call.rank], recv_blocks[call.rank])


def _exchange(call: Call, outgoing: Blocks, incoming: Blocks) -> list[Operation]:
    peers = call.others()
    sends = [call.send(outgoing[rank], rank) for rank in peers]
    return sends + [call.receive(incoming[rank], rank) for rank in reversed(peers)]


def neighbor_exchange(
    channel: Channel, sends: Sequence[tuple[int, memoryview]], receives: Sequence[tuple[int, memoryview]]
) -> Schedule[None]:
    """Negative ranks are skipped. Messages between two ranks pair up in the order of the lists."""
    call = Call(channel, "neighbor", None, ())
    departures = [call.send(block, rank) for rank, block in sends if rank >= 0]
    yield departures + [call.receive(block, rank) for rank, block in receives if rank >= 0]
