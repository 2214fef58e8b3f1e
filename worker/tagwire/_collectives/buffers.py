"""Collectives that move raw bytes. Buffers are flat byte views; None for a rank's own data means "in place"."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tagwire._collectives import patterns
from tagwire._collectives.blocks import move
from tagwire._collectives.bundles import joined
from tagwire._collectives.call import Call
from tagwire._collectives.schedule import Remainder, Schedule
from tagwire._collectives.steps import barrier as barrier
from tagwire._collectives.steps import tree_bcast
from tagwire._engine.operation import Operation

if TYPE_CHECKING:
    from tagwire._progress.communicator import Communicator

Blocks = Sequence[memoryview]


def bcast(comm: Communicator, buffer: memoryview, root: int) -> Schedule[None]:
    call = Call(comm, "bcast", root, len(buffer))
    if patterns.worth_scattering(call, len(buffer)):
        yield from patterns.broadcast_large(call, [buffer])
    else:
        yield from tree_bcast(call, buffer)


def gather(comm: Communicator, send: memoryview | None, recv: memoryview | None, root: int) -> Remainder:
    return move(comm, "gather", send, recv, root)


def scatter(comm: Communicator, send: memoryview | None, recv: memoryview | None, root: int) -> Remainder:
    return move(comm, "scatter", send, recv, root)


def gatherv(comm: Communicator, send: memoryview | None, blocks: Blocks | None, root: int) -> Schedule[None]:
    call = Call(comm, "gather", root, ())
    yield from patterns.gather_blocks(call, send, blocks)
    if call.rank == call.root and send is not None and blocks is not None:
        call.keep(send, blocks[call.rank])


def scatterv(comm: Communicator, blocks: Blocks | None, recv: memoryview | None, root: int) -> Schedule[None]:
    call = Call(comm, "scatter", root, ())
    yield from patterns.scatter_blocks(call, blocks, recv)
    if call.rank == call.root and recv is not None and blocks is not None:
        call.keep(blocks[call.rank], recv)


def allgather(comm: Communicator, send: memoryview | None, recv: memoryview) -> Remainder:
    return move(comm, "allgather", send, recv)


def allgatherv(comm: Communicator, send: memoryview | None, blocks: Blocks) -> Schedule[None]:
    call = Call(comm, "allgather", None, [*map(len, blocks)])
    if send is not None:
        call.keep(send, blocks[call.rank])
    if call.is_small_group() and max(map(len, blocks)) <= patterns.SHORT_BLOCK:
        yield _exchange(call, [blocks[call.rank]] * call.size, blocks)
    else:
        yield from patterns.allgather_blocks(call, blocks)


def alltoall(comm: Communicator, send: memoryview | None, recv: memoryview) -> Remainder:
    return move(comm, "alltoall", send, recv)


def alltoallv(comm: Communicator, send_blocks: Blocks | None, recv_blocks: Blocks) -> Schedule[None]:
    outgoing = [joined(block) for block in recv_blocks] if send_blocks is None else send_blocks
    call = Call(comm, "alltoall", None, ())
    yield _exchange(call, outgoing, recv_blocks)
    call.keep(outgoing[call.rank], recv_blocks[call.rank])


def _exchange(call: Call, outgoing: Blocks, incoming: Blocks) -> list[Operation]:
    peers = call.others()
    sends = [call.send(outgoing[rank], rank) for rank in peers]
    return sends + [call.receive(incoming[rank], rank) for rank in reversed(peers)]


def neighbor_exchange(
    comm: Communicator, sends: Sequence[tuple[int, memoryview]], receives: Sequence[tuple[int, memoryview]]
) -> Schedule[None]:
    """Negative ranks are skipped. Messages between two ranks pair up in the order of the lists."""
    call = Call(comm, "neighbor", None, ())
    departures = [call.send(block, rank) for rank, block in sends if rank >= 0]
    yield departures + [call.receive(block, rank) for rank, block in receives if rank >= 0]
