"""Patterns of messages that several collectives are built from. Each works for any number of ranks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from tagwire import _tuning as tuning
from tagwire._collectives import workers
from tagwire._collectives.bundles import Payload, bundle, cut, unbundle
from tagwire._collectives.call import Call
from tagwire._collectives.schedule import Schedule, even_spans, received
from tagwire._collectives.steps import tree_bcast
from tagwire._collectives.trees import RADIX

LARGE_BLOCK, SHORT_BLOCK, FEW_RANKS = tuning.LARGE_BLOCK, tuning.SHORT_BLOCK, tuning.FEW_RANKS


def worth_scattering(call: Call, nbytes: int) -> bool:
    """Whether a broadcast should go by `broadcast_large`."""
    return call.size > 2 and nbytes >= max(8 * LARGE_BLOCK, call.size * 1024) and not call.shared_cores


def broadcast_large(call: Call, pieces: Sequence[memoryview]) -> Schedule[None]:
    """Only the root may have several pieces."""
    if call.boundaries:
        local = workers.within(call)
        if local.rank == local.root:
            yield from broadcast_large(workers.between(call), pieces)
        yield from broadcast_large(local, pieces)
    elif call.size > 2:
        yield from _scatter_and_allgather(call, pieces)
    else:
        yield from tree_bcast(call, list(pieces))


def _scatter_and_allgather(call: Call, pieces: Sequence[memoryview]) -> Schedule[None]:
    """Broadcasts by dealing a part to each rank, which passes it on. No rank sends or receives twice the whole."""
    parts = even_spans(sum(map(len, pieces)), call.size - 1)
    listeners = [rank for rank in range(call.size) if rank != call.root]
    if call.rank == call.root:
        yield [call.send(cut(pieces, part), rank) for rank, part in zip(listeners, parts, strict=True)]
        return
    blocks = [pieces[0][part] for part in parts]
    yield (call.receive(blocks[listeners.index(call.rank)], call.root),)
    yield from _allgather_runs(call, [[block] for block in blocks], listeners)


def _doubling_steps(size: int, radix: int) -> Iterator[list[tuple[int, int]]]:
    """Bruck's allgather: for each round, how far away each partner is and how many blocks it has to give."""
    held = 1
    while held < size:
        yield [(distance, min(held, size - distance)) for distance in range(held, min(held * radix, size), held)]
        held *= radix


def allgather_blocks(call: Call, blocks: Sequence[memoryview]) -> Schedule[None]:
    """Fills every block from the rank that has it, in logarithmic rounds and with no byte received twice."""
    if not call.boundaries:
        yield from _allgather_runs(call, [[block] for block in blocks], range(call.size))
        return
    ranks, local = workers.neighbours(call), workers.within(call)
    yield from allgather_blocks(local, blocks[ranks.start : ranks.stop])
    if local.rank == local.root:
        leaders = workers.between(call)
        yield from _allgather_runs(leaders, [blocks[a:b] for a, b in pairwise(call.boundaries)], range(leaders.size))
    yield from tree_bcast(local, [*blocks[: ranks.start], *blocks[ranks.stop :]])


def _allgather_runs(call: Call, runs: Sequence[Sequence[memoryview]], ranks: Sequence[int]) -> Schedule[None]:
    """Each of `ranks` has one run of blocks."""
    size, own = len(ranks), ranks.index(call.rank)
    ahead = [*runs[own:], *runs[:own]]
    radix = RADIX if sum(len(block) for run in runs for block in run) >= size * LARGE_BLOCK else 2
    for partners in _doubling_steps(size, radix):
        sends = [call.send(_span(ahead, 0, count), ranks[own - distance]) for distance, count in partners]
        yield sends + [
            call.receive(_span(ahead, distance, count), ranks[(own + distance) % size]) for distance, count in partners
        ]


def _span(runs: Sequence[Sequence[memoryview]], start: int, count: int) -> Payload:
    blocks = runs[start] if count == 1 else [block for run in runs[start : start + count] for block in run]
    return blocks[0] if len(blocks) == 1 else list(blocks)


def allgather_payloads(call: Call, own: Payload) -> Schedule[list[Payload]]:
    """Like `allgather_blocks`, for lengths that only their owners know. Returns each rank's payload."""
    if call.boundaries:
        return _allgather_payloads_in_two_levels(call, own)
    return _exchange_payloads(call, own) if call.is_small_group() else _double_payloads(call, own)


def _exchange_payloads(call: Call, own: Payload) -> Schedule[list[Payload]]:
    sends = [call.send(own, rank) for rank in call.others()]
    arrivals = [call.receive(None, rank) for rank in range(call.size) if rank != call.rank]
    yield sends + arrivals
    payloads: list[Payload] = list(map(received, arrivals))
    payloads.insert(call.rank, own)
    return payloads


def _allgather_payloads_in_two_levels(call: Call, own: Payload) -> Schedule[list[Payload]]:
    local, here = workers.within(call), workers.worker_of(call, call.rank)
    near, node = (yield from allgather_payloads(local, own)), local.tree_position()
    if node.parent is None:
        far = yield from allgather_payloads(workers.between(call), bundle(near))
        del far[here]
    else:
        arrival = local.receive(None, node.parent)
        yield (arrival,)
        far = unbundle(received(arrival), len(call.boundaries) - 2)
    yield [local.send(bundle(far), head) for head in node.heads]
    payloads = []
    for worker, (start, stop) in enumerate(pairwise(call.boundaries)):
        payloads += near if worker == here else unbundle(far[worker - (worker > here)], stop - start)
    return payloads


def _double_payloads(call: Call, own: Payload) -> Schedule[list[Payload]]:
    rank, size, ahead = call.rank, call.size, [own]
    for ((distance, count),) in _doubling_steps(size, 2):
        departure = call.send(bundle(ahead[:count]), (rank - distance) % size)
        arrival = call.receive(None, (rank + distance) % size)
        yield departure, arrival
        ahead += unbundle(received(arrival), count)
    return ahead[size - rank :] + ahead[: size - rank]


def relay_payloads(call: Call, payloads: Sequence[Payload]) -> Schedule[list[Payload]]:
    """Bruck's all-to-all: a payload makes one hop for each bit set in its distance. Returns them by source."""
    rank, size = call.rank, call.size
    by_distance = [*payloads[rank:], *payloads[:rank]]
    for bit in range((size - 1).bit_length()):
        hop = 1 << bit
        moving = [distance for distance in range(size) if distance & hop]
        departure = call.send(bundle([by_distance[distance] for distance in moving]), (rank + hop) % size)
        arrival = call.receive(None, (rank - hop) % size)
        yield departure, arrival
        for distance, payload in zip(moving, unbundle(received(arrival), len(moving)), strict=True):
            by_distance[distance] = payload
    return [by_distance[rank - source] for source in range(size)]


def gather_blocks(call: Call, own: memoryview | None, blocks: Sequence[memoryview] | None) -> Schedule[None]:
    """Each rank sends straight to the root, whose own block is left alone."""
    if call.rank != call.root:
        yield (call.send(own, call.root),)
    elif blocks is not None:
        yield [call.receive(blocks[rank], rank) for rank in call.others()]


def scatter_blocks(call: Call, blocks: Sequence[memoryview] | None, own: memoryview | None) -> Schedule[None]:
    """The reverse of `gather_blocks`."""
    if call.rank != call.root:
        yield (call.receive(own, call.root),)
    elif blocks is not None:
        yield [call.send(blocks[rank], rank) for rank in call.others()]
