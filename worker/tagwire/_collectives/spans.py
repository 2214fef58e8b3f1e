"""Reductions of long operands, in which each rank works out one span of the result."""

from itertools import pairwise

from tagwire import _tuning as tuning
from tagwire._collectives.planner import Blocks, Planner
from tagwire._collectives.schedules import Span

CHUNK = tuning.REDUCTION_CHUNK
"""Operands go in chunks, each combined while it is still in the processor's cache."""


def shared_reduce(plan: Planner, own: Span, out: Span) -> None:
    # Away from the root, only the pages of this rank's span are ever touched.
    out = out if plan.rank == plan.root else plan.scratch(own)
    local = plan.within() if plan.boundaries else plan
    blocks = _fold_in_spans(local, own, out)
    for lane, holders in _lanes(plan, out):
        across = plan.among(holders, plan.worker_of(plan.root))
        across.run("reduce", lane, lane, lane)
    if plan.boundaries and plan.root not in plan.local_ranks():
        return
    if local.rank == local.root:
        for rank in local.others():
            if blocks[rank]:
                local.receive(blocks[rank], rank)
    elif blocks[local.rank]:
        local.send(blocks[local.rank], local.root)
    plan.wait()


def chunked_reduce(plan: Planner, own: Span, out: Span) -> None:
    """The root does all the work. Between two ranks, that moves each byte only once."""
    nothing = own.between(own.start, own.start)
    chunked_reduce_scatter(plan, [own if rank == plan.root else nothing for rank in range(plan.size)], out)


def shared_allreduce(plan: Planner, own: Span, out: Span) -> None:
    local = plan.within() if plan.boundaries else plan
    blocks = _fold_in_spans(local, own, out)
    for lane, holders in _lanes(plan, out):
        plan.among(holders).run("allreduce", lane, lane, lane)
    if not plan.shared_cores:
        local.run("allgather", blocks[0], None, blocks)
        return
    # Few ranks have a span, so relaying would save nothing.
    for rank in plan.others() if blocks[plan.rank] else ():
        plan.send(blocks[plan.rank], rank)
    for rank in plan.others():
        if blocks[rank]:
            plan.receive(blocks[rank], rank)
    plan.wait()


def _lanes(plan: Planner, whole: Span) -> list[tuple[Span, list[int]]]:
    """Cuts this rank's span wherever another worker's spans end. Each piece has one holder on every worker."""
    if not plan.boundaries:
        return []
    spans = [span for start, stop in pairwise(plan.boundaries) for span in _spans(plan, stop - start, whole)]
    cuts = sorted({span.start for span in spans} | {whole.stop})
    return [
        (whole.between(start, stop), [holder for holder, span in enumerate(spans) if span.start <= start < span.stop])
        for start, stop in pairwise(cuts)
        if spans[plan.rank].start <= start < spans[plan.rank].stop
    ]


def _is_halved(plan: Planner, size: int, whole: Span) -> bool:
    return size > tuning.TREE_RADIX and not plan.shared_cores and not plan.reaches(whole, size * tuning.LARGE_BLOCK)


def _spans(plan: Planner, size: int, whole: Span) -> list[Span]:
    """The part of the result that each of so many ranks works out."""
    spans = [whole.between(whole.start, whole.start)] * size
    if _is_halved(plan, size, whole):
        for position, rank in enumerate(_halving_ranks(size)):
            spans[rank] = whole
            for bit in range(size.bit_length() - 1):
                spans[rank] = spans[rank].divided(2)[position >> bit & 1]
        return spans
    parts = min(size, plan.shared_cores or size)
    # More parts than cores only make more messages, which matters unless they are long.
    while parts < size and plan.reaches(whole, (parts + 1) * 2 * CHUNK):
        parts += 1
    return whole.divided(parts) + spans[parts:]


def _fold_in_spans(plan: Planner, own: Span, out: Span) -> list[Span]:
    """Leaves each rank with a part of the result in `out`. Returns every rank's part."""
    spans = _spans(plan, plan.size, out)
    if plan.size == 1:
        plan.copy(own, out)
    elif _is_halved(plan, plan.size, out):
        _fold_by_halving(plan, own, out)
    else:
        chunked_reduce_scatter(plan, [own.at(span) for span in spans], spans[plan.rank])
    return spans


def chunked_reduce_scatter(plan: Planner, blocks: Blocks, out: Span) -> None:
    """Each rank fetches its block from every other, starting with the next one so that none is a bottleneck.

    Later ranks are folded onto its own operand and earlier ranks apart from it, which keeps rank order.
    """
    for rank in reversed(plan.others()):
        for chunk in plan.chunks(blocks[rank], CHUNK):
            plan.send(chunk, rank)
    rooms = plan.scratch(out), plan.scratch(out)
    for total in plan.chunks(blocks[plan.rank], CHUNK):
        result, operand, earlier = out.at(total), rooms[0].like(total), rooms[1].like(total)
        for rank in plan.others():
            plan.receive(operand if rank else earlier, rank)
            plan.wait_for_receives()
            if rank > plan.rank:
                plan.combine(total, operand, result)
                total = result
            elif rank:
                plan.combine(earlier, operand, earlier)
        if plan.rank:
            plan.combine(earlier, total, result)
    plan.wait()


def _halving_ranks(size: int) -> list[int]:
    """Those left once neighbours have paired up, until a power of two remains."""
    paired = 2 * (size - (1 << size.bit_length() - 1))
    return [*range(0, paired, 2), *range(paired, size)]


def _fold_by_halving(plan: Planner, own: Span, out: Span) -> None:
    """Rabenseifner's reduce-scatter, nearest partner first to keep rank order."""
    active = _halving_ranks(plan.size)
    if plan.rank not in active:
        plan.send(own, plan.rank - 1)
        plan.wait()
        return
    room = plan.scratch(own)
    if plan.rank < 2 * (plan.size - len(active)):
        plan.receive(room, plan.rank + 1)
        plan.wait()
        plan.combine(own, room, out)
        own = out
    position = active.index(plan.rank)
    for bit in range(plan.size.bit_length() - 1):
        upper, partner = position >> bit & 1, active[position ^ (1 << bit)]
        halves = own.divided(2)
        kept, arrival = halves[upper], room.at(halves[upper])
        plan.send(halves[1 - upper], partner)
        plan.receive(arrival, partner)
        plan.wait()
        own = out.at(kept)
        plan.combine(arrival if upper else kept, kept if upper else arrival, own)
