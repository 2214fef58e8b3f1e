"""Reductions of raw buffers. Buffers are flat byte views; None for `send` means that `recv` holds the input.

Operands are always combined in rank order, and each item of a result is computed on one rank only.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from tagwire._collectives import patterns
from tagwire._collectives.bundles import joined
from tagwire._collectives.patterns import LARGE_BLOCK
from tagwire._collectives.schedule import Schedule, even_spans, scratch
from tagwire._collectives.steps import Call, fold_up, short_allreduce
from tagwire._collectives.trees import RADIX
from tagwire._native.arithmetic import Kernel

if TYPE_CHECKING:
    from tagwire.runtime.channel import Channel

LARGE = 128 << 10
"""From this many bytes, ranks share the work of a reduction."""

# Large operands go in chunks, each combined while it is still in the processor's cache.
_CHUNK = 512 << 10


class Reduction(NamedTuple):
    """`combine(left, right, out)` works on whole items. `out` may be one of the operands."""

    itemsize: int
    combine: Callable[[memoryview, memoryview, memoryview], None]
    kernel: Kernel | None = None


@cache
def elementwise(ufunc: Any, dtype: Any) -> Reduction:
    """A NumPy function of two arrays. Overflow and NaN pass silently: one rank's warning must not stop the others."""
    import numpy as np

    dtype = np.dtype(dtype)
    view = np.frombuffer

    @np.errstate(all="ignore")
    def combine(left: memoryview, right: memoryview, out: memoryview) -> None:
        ufunc(view(left, dtype), view(right, dtype), out=view(out, dtype), casting="unsafe")

    return Reduction(dtype.itemsize, combine, Kernel.find(ufunc.__name__, dtype.str))


def accumulating(function: Callable[[memoryview, memoryview], object], itemsize: int) -> Reduction:
    """An MPI user function, which leaves its result in its right operand."""

    def combine(left: memoryview, right: memoryview, out: memoryview) -> None:
        result = right if out is right else joined(right)
        function(left, result)
        if result is not out:
            out[:] = result

    return Reduction(itemsize, combine)


def reduce(
    channel: Channel, send: memoryview | None, recv: memoryview | None, how: Reduction, root: int
) -> Schedule[None]:
    call = Call(channel, "reduce", root)
    own = recv if send is None else send
    assert own is not None
    out = recv if call.rank == call.root else None
    if len(own) >= LARGE and call.size > 1:
        yield from reduce_large(call, own, out, how)
    else:
        yield from fold_up(call, own, out, how)


def allreduce(channel: Channel, send: memoryview | None, recv: memoryview, how: Reduction) -> Schedule[None]:
    own = recv if send is None else send
    if len(own) < LARGE or channel.size == 1:
        return short_allreduce(channel, own, recv, how)
    return _allreduce_in_spans(channel, own, recv, how)


def _allreduce_in_spans(channel: Channel, own: memoryview, out: memoryview, how: Reduction) -> Schedule[None]:
    yield from allreduce_large(Call(channel, "allreduce"), own, out, how)


def reduce_scatter(
    channel: Channel, send: memoryview | None, recv: memoryview, counts: Sequence[int], how: Reduction
) -> Schedule[None]:
    call = Call(channel, "reduce_scatter")
    edges = [0, *accumulate(count * how.itemsize for count in counts)]
    spans = [slice(start, stop) for start, stop in pairwise(edges)]
    own = (recv if send is None else send)[: edges[-1]]
    out = recv[: counts[call.rank] * how.itemsize]
    if len(own) >= LARGE and call.size > 1:
        yield from _fold_own_span(call, joined(own) if send is None else own, spans, out, how)
    elif call.rank == 0:
        total = scratch(len(own))
        yield from fold_up(call, own, total, how)
        yield from patterns.deal_blocks(call, [total[span] for span in spans], None)
        out[:] = total[spans[0]]
    else:
        yield from fold_up(call, own, None, how)
        yield from patterns.deal_blocks(call, None, out)


def scan(channel: Channel, send: memoryview | None, recv: memoryview, how: Reduction) -> Schedule[None]:
    call = Call(channel, "scan")
    if send is not None:
        recv[:] = send
    yield from scan_in_place(call, recv, how, 0)


def exscan(channel: Channel, send: memoryview | None, recv: memoryview, how: Reduction) -> Schedule[None]:
    """Every operand moves up by one rank, and then ranks 1 and above scan."""
    call = Call(channel, "exscan")
    shift = []
    if call.rank + 1 < call.size:
        shift.append(call.send(joined(recv) if send is None else send, call.rank + 1))
    if call.rank:
        shift.append(call.receive(recv, call.rank - 1))
    yield shift
    if call.rank:
        yield from scan_in_place(call, recv, how, 1)


def scan_in_place(call: Call, values: memoryview, how: Reduction, first: int) -> Schedule[None]:
    """A scan over the ranks from `first`: a pipeline for large buffers, recursive doubling for small ones."""
    rank, size = call.rank, call.size
    if len(values) >= max(LARGE, size * LARGE_BLOCK):
        chunks = _chunks(values, how, min(_CHUNK, len(values) // size))
        before, sends = scratch(len(chunks[0])), []
        for chunk in chunks:
            if rank > first:
                yield (call.receive(before[: len(chunk)], rank - 1),)
                how.combine(before[: len(chunk)], chunk, chunk)
            if rank + 1 < size:
                sends.append(call.send(chunk, rank + 1))
        yield sends
        return
    before = scratch(len(values))
    for bit in range((size - first - 1).bit_length()):
        source, dest = rank - (1 << bit), rank + (1 << bit)
        sends = [call.send(values, dest)] if dest < size else []
        yield [*sends, call.receive(before, source)] if source >= first else sends
        if source >= first and values:
            how.combine(before, values, values)


def reduce_large(call: Call, own: memoryview, out: memoryview | None, how: Reduction) -> Schedule[None]:
    # Away from the root, only the pages of this rank's span are ever touched.
    out = scratch(len(own)) if out is None else out
    blocks = yield from _fold_in_spans(call, own, out, how)
    yield from patterns.collect_blocks(call, blocks[call.rank], blocks)


def allreduce_large(call: Call, own: memoryview, out: memoryview, how: Reduction) -> Schedule[None]:
    blocks = yield from _fold_in_spans(call, own, out, how)
    yield from patterns.share_blocks(call, blocks)


def _fold_in_spans(call: Call, own: memoryview, out: memoryview, how: Reduction) -> Schedule[list[memoryview]]:
    """Leaves each rank with a part of the result in `out`. Returns every rank's part."""
    if call.size > RADIX and len(own) < call.size * LARGE_BLOCK:
        spans = yield from _fold_by_halving(call, own, out, how)
    else:
        spans = even_spans(len(own), call.size, how.itemsize)
        yield from _fold_own_span(call, own, spans, out[spans[call.rank]], how)
    return [out[span] for span in spans]


def _fold_own_span(
    call: Call, own: memoryview, spans: Sequence[slice], out: memoryview, how: Reduction
) -> Schedule[None]:
    """Each rank fetches its span from every other, starting with the next one so that none is a bottleneck.

    Later ranks are folded onto its own operand and earlier ranks apart from it, which keeps rank order.
    """
    peers = call.others()
    sends = [call.send(chunk, rank) for rank in reversed(peers) for chunk in _chunks(own[spans[rank]], how, _CHUNK)]
    results = _chunks(out, how, _CHUNK)
    room = scratch(2 * len(results[0]) if results else 0)
    for total, result in zip(_chunks(own[spans[call.rank]], how, _CHUNK), results, strict=True):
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


def _fold_by_halving(call: Call, own: memoryview, out: memoryview, how: Reduction) -> Schedule[list[slice]]:
    """Rabenseifner's reduce-scatter, nearest partner first to keep rank order. Returns each rank's span.

    Neighbours first pair up until a power of two remains.
    """
    rounds = call.size.bit_length() - 1
    paired = 2 * (call.size - (1 << rounds))
    active = [*range(0, paired, 2), *range(paired, call.size)]
    spans = [slice(0, 0)] * call.size
    for position, rank in enumerate(active):
        spans[rank] = slice(0, len(own))
        for bit in range(rounds):
            spans[rank] = _halves(spans[rank], how)[position >> bit & 1]
    if call.rank not in active:
        yield (call.send(own, call.rank - 1),)
        return spans
    room = scratch(len(own))
    if call.rank < paired:
        yield (call.receive(room, call.rank + 1),)
        how.combine(own, room, out)
        own = out
    position, kept = active.index(call.rank), slice(0, len(own))
    for bit in range(rounds):
        upper, partner = position >> bit & 1, active[position ^ (1 << bit)]
        halves = _halves(kept, how)
        kept = halves[upper]
        yield call.send(own[halves[1 - upper]], partner), call.receive(room[kept], partner)
        left, right = (room[kept], own[kept]) if upper else (own[kept], room[kept])
        if left:
            how.combine(left, right, out[kept])
        own = out
    return spans


def _halves(span: slice, how: Reduction) -> tuple[slice, slice]:
    middle = span.start + (span.stop - span.start) // how.itemsize // 2 * how.itemsize
    return slice(span.start, middle), slice(middle, span.stop)


def _chunks(buffer: memoryview, how: Reduction, limit: int) -> list[memoryview]:
    step = max(limit // how.itemsize, 1) * how.itemsize
    return [buffer[start : start + step] for start in range(0, len(buffer), step)]
