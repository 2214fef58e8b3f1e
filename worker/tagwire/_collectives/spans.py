"""Reductions of large buffers, in which each rank works out one span of the result."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from tagwire import _tuning as tuning
from tagwire._collectives import patterns, workers
from tagwire._collectives.call import Call
from tagwire._collectives.patterns import LARGE_BLOCK
from tagwire._collectives.schedule import Schedule, even_spans, scratch
from tagwire._collectives.trees import RADIX

if TYPE_CHECKING:
    from tagwire._collectives.reductions import Reduction

CHUNK = tuning.REDUCTION_CHUNK
"""Operands go in chunks, each combined while it is still in the processor's cache."""


def reduce_large(call: Call, own: memoryview, out: memoryview | None, how: Reduction) -> Schedule[None]:
    # Away from the root, only the pages of this rank's span are ever touched.
    out = scratch(len(own)) if out is None else out
    local = workers.within(call) if call.boundaries else call
    blocks = yield from _fold_in_spans(local, own, out, how)
    if call.boundaries:
        for span, holders in _lanes(call.boundaries, call.rank, len(own), how.itemsize):
            yield from reduce_large(call.among(holders, workers.worker_of(call, call.root)), out[span], out[span], how)
        if call.root not in workers.neighbours(call):
            return
    if local.rank == local.root:
        yield [local.receive(blocks[rank], rank) for rank in local.others() if blocks[rank]]
    elif blocks[local.rank]:
        yield (local.send(blocks[local.rank], local.root),)


def allreduce_large(call: Call, own: memoryview, out: memoryview, how: Reduction) -> Schedule[None]:
    local = workers.within(call) if call.boundaries else call
    blocks = yield from _fold_in_spans(local, own, out, how)
    if call.boundaries:
        for span, holders in _lanes(call.boundaries, call.rank, len(own), how.itemsize):
            yield from allreduce_large(call.among(holders), out[span], out[span], how)
    if call.shared_cores:  # Few ranks have a span, so relaying would save nothing.
        sends = [call.send(blocks[call.rank], rank) for rank in call.others()] if blocks[call.rank] else []
        yield sends + [call.receive(blocks[rank], rank) for rank in call.others() if blocks[rank]]
    else:
        yield from patterns.allgather_blocks(local, blocks)


@lru_cache(maxsize=64)
def _lanes(boundaries: tuple[int, ...], rank: int, nbytes: int, itemsize: int) -> list[tuple[slice, list[int]]]:
    """Cuts a rank's span wherever another worker's spans end. Each piece has one holder on every worker."""
    spans = [span for start, stop in pairwise(boundaries) for span in _spans(stop - start, nbytes, itemsize)]
    cuts = sorted({span.start for span in spans} | {nbytes})
    return [
        (slice(start, stop), [holder for holder, span in enumerate(spans) if span.start <= start < span.stop])
        for start, stop in pairwise(cuts)
        if spans[rank].start <= start < spans[rank].stop
    ]


def _is_halved(size: int, nbytes: int) -> bool:
    return size > RADIX and nbytes < size * LARGE_BLOCK


@lru_cache(maxsize=64)
def _spans(size: int, nbytes: int, itemsize: int, shared_cores: int = 0) -> list[slice]:
    """The part of the result that each rank works out."""
    if shared_cores:  # More parts than cores only make more messages, which matters unless they are long.
        parts = min(size, max(shared_cores, nbytes // (2 * CHUNK)))
        return even_spans(nbytes, parts, itemsize) + [slice(0, 0)] * (size - parts)
    if not _is_halved(size, nbytes):
        return even_spans(nbytes, size, itemsize)
    spans = [slice(0, 0)] * size
    for position, rank in enumerate(_halving_ranks(size)):
        spans[rank] = slice(0, nbytes)
        for bit in range(size.bit_length() - 1):
            spans[rank] = _halves(spans[rank], itemsize)[position >> bit & 1]
    return spans


def _fold_in_spans(call: Call, own: memoryview, out: memoryview, how: Reduction) -> Schedule[list[memoryview]]:
    """Leaves each rank with a part of the result in `out`. Returns every rank's part."""
    spans = _spans(call.size, len(own), how.itemsize, call.shared_cores)
    if call.size == 1:
        out[:] = own
    elif _is_halved(call.size, len(own)) and not call.shared_cores:
        yield from _fold_by_halving(call, own, out, how)
    else:
        yield from fold_own_span(call, own, spans, out[spans[call.rank]], how)
    return [out[span] for span in spans]


def fold_own_span(
    call: Call, own: memoryview, spans: Sequence[slice], out: memoryview, how: Reduction
) -> Schedule[None]:
    """Each rank fetches its span from every other, starting with the next one so that none is a bottleneck.

    Later ranks are folded onto its own operand and earlier ranks apart from it, which keeps rank order.
    """
    peers = call.others()
    sends = [call.send(chunk, rank) for rank in reversed(peers) for chunk in chunks_of(own[spans[rank]], how, CHUNK)]
    results = chunks_of(out, how, CHUNK)
    room = scratch(2 * len(results[0]) if results else 0)
    for total, result in zip(chunks_of(own[spans[call.rank]], how, CHUNK), results, strict=True):
        operand, earlier = room[: len(result)], room[len(room) // 2 :][: len(result)]
        for rank in peers:
            yield (call.receive(operand if rank else earlier, rank),)
            if rank > call.rank:
                how.combine(total, operand, result)
                total = result
            elif rank:
                how.combine(earlier, operand, earlier)
        if call.rank:
            how.combine(earlier, total, result)
    yield sends


def _halving_ranks(size: int) -> list[int]:
    """Those left once neighbours have paired up, until a power of two remains."""
    paired = 2 * (size - (1 << size.bit_length() - 1))
    return [*range(0, paired, 2), *range(paired, size)]


def _fold_by_halving(call: Call, own: memoryview, out: memoryview, how: Reduction) -> Schedule[None]:
    """Rabenseifner's reduce-scatter, nearest partner first to keep rank order."""
    active = _halving_ranks(call.size)
    if call.rank not in active:
        yield (call.send(own, call.rank - 1),)
        return
    room = scratch(len(own))
    if call.rank < 2 * (call.size - len(active)):
        yield (call.receive(room, call.rank + 1),)
        how.combine(own, room, out)
        own = out
    position, kept = active.index(call.rank), slice(0, len(own))
    for bit in range(call.size.bit_length() - 1):
        upper, partner = position >> bit & 1, active[position ^ (1 << bit)]
        halves = _halves(kept, how.itemsize)
        kept = halves[upper]
        yield call.send(own[halves[1 - upper]], partner), call.receive(room[kept], partner)
        left, right = (room[kept], own[kept]) if upper else (own[kept], room[kept])
        if left:
            how.combine(left, right, out[kept])
        own = out


def _halves(span: slice, itemsize: int) -> tuple[slice, slice]:
    middle = span.start + (span.stop - span.start) // itemsize // 2 * itemsize
    return slice(span.start, middle), slice(middle, span.stop)


def chunks_of(buffer: memoryview, how: Reduction, limit: int) -> list[memoryview]:
    step = max(limit // how.itemsize, 1) * how.itemsize
    return [buffer[start : start + step] for start in range(0, len(buffer), step)]
