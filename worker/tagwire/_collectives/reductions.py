"""Algorithms that combine whole operands, always in rank order. `out` may be the memory of `own`."""

from collections.abc import Sequence
from itertools import pairwise

from tagwire import _tuning as tuning
from tagwire._collectives import moves
from tagwire._collectives.planner import Blocks, Planner
from tagwire._collectives.schedules import Span, join
from tagwire._progress.placement import useful_boundaries


def fold(plan: Planner, ranks: Sequence[int], own: Span, out: Span | None = None) -> Span:
    """Receives and combines the operands of these ranks, perhaps with this one. Returns `out`, or else some room."""
    operands = [own if rank == plan.rank else plan.scratch(own) for rank in ranks]
    for rank, operand in zip(ranks, operands, strict=True):
        if rank != plan.rank:
            plan.receive(operand, rank)
    plan.wait()
    total, *rest = operands
    for count, operand in enumerate(rest, 1):
        result = out if out is not None and count == len(rest) else operand if total is own else total
        plan.combine(total, operand, result)
        total = result
    plan.copy(total, out)
    return total if out is None else out


def tree_reduce(plan: Planner, own: Span, out: Span) -> None:
    """Only the root uses `out`."""
    node = plan.tree_position()
    total = fold(plan, sorted((plan.rank, *node.heads)), own, out if node.parent is None else None)
    if node.parent is not None:
        plan.send(total, node.parent)
        plan.wait()


def tree_allreduce(plan: Planner, own: Span, out: Span) -> None:
    tree_reduce(plan, own, out)
    moves.tree_bcast(plan, out)


def direct_allreduce(plan: Planner, own: Span, out: Span) -> None:
    """Every rank works out the result for itself, so none has to wait for a root's turn."""
    for rank in plan.others():
        plan.send(own, rank)
    fold(plan, range(plan.size), own, out)


def two_level_allreduce(plan: Planner, own: Span, out: Span) -> None:
    local = plan.within()
    tree_reduce(local, own, out)
    if local.rank == local.root:
        plan.between().run("allreduce", out, out, out)
    moves.tree_bcast(local, out)


def direct_reduce_scatter(plan: Planner, blocks: Blocks, out: Span) -> None:
    for rank in plan.others():
        plan.send(blocks[rank], rank)
    fold(plan, range(plan.size), blocks[plan.rank], out)


def tree_reduce_scatter(plan: Planner, blocks: Blocks, out: Span) -> None:
    total = plan.scratch(join(blocks))
    tree_reduce(plan, join(blocks), total)
    plan.run("scatter", blocks[0], [total.at(block) for block in blocks], out)


def two_level_reduce_scatter(plan: Planner, blocks: Blocks, out: Span) -> None:
    """Each leader has its worker's total, and then the part of the result for that worker's ranks."""
    whole, ranks, local = join(blocks), plan.local_ranks(), plan.within()
    near = blocks[ranks.start : ranks.stop]
    total, results = plan.scratch(whole), plan.scratch(join(near))
    local.run("reduce", whole, whole, total)
    if local.rank == local.root:
        runs = [total.at(join(blocks[start:stop])) for start, stop in pairwise(plan.boundaries)]
        plan.between().run("reduce_scatter", runs[0], runs, results)
    moves.linear_scatter(local, [results.at(block) for block in near], out)


def doubling_scan(plan: Planner, own: Span, out: Span) -> None:
    total, before = own, plan.scratch(own)
    for distance in (1 << bit for bit in range((plan.size - 1).bit_length())):
        if plan.rank + distance < plan.size:
            plan.send(total, plan.rank + distance)
        if plan.rank >= distance:
            plan.receive(before, plan.rank - distance)
            plan.wait()
            plan.combine(before, total, out)
            total = out
    plan.copy(total, out)
    plan.wait()


def chain_scan(plan: Planner, own: Span, out: Span) -> None:
    """The fewest messages. A long operand goes in chunks, so that all ranks work at once."""
    is_long = plan.reaches(own, plan.size * tuning.LARGE_BLOCK)
    room = plan.scratch(own)
    for chunk in plan.chunks(own, tuning.REDUCTION_CHUNK, plan.size if is_long else 1):
        result = out.at(chunk)
        if plan.rank:
            plan.receive(before := room.like(chunk), plan.rank - 1)
            plan.wait_for_receives()
            plan.combine(before, chunk, result)
        if plan.rank + 1 < plan.size:
            plan.send(result if plan.rank else chunk, plan.rank + 1)
    if not plan.rank:
        plan.copy(own, out)
    plan.wait()


def two_level_scan(plan: Planner, own: Span, out: Span) -> None:
    """The last rank of each worker has its total, and finds out that of the workers before."""
    ranks, before = plan.local_ranks(), plan.scratch(own)
    local = plan.among(ranks, len(ranks) - 1)
    plan.among(ranks).run("scan", own, own, out)
    if local.rank == local.root:
        shifted_exscan(plan.among(stop - 1 for stop in plan.boundaries[1:]), out, before)
    if ranks.start:
        local.run("bcast", before, before)
        plan.combine(before, out, out)


def shifted_exscan(plan: Planner, own: Span, out: Span) -> None:
    """Every operand moves up by one rank, and then ranks 1 and above scan."""
    room = plan.scratch(own) if own is out and 0 < plan.rank < plan.size - 1 else None
    for chunk in plan.chunks(own, tuning.REDUCTION_CHUNK):
        if plan.rank + 1 < plan.size:
            plan.send(plan.saved(chunk, room) if room else chunk, plan.rank + 1)
        if plan.rank:
            plan.receive(out.at(chunk), plan.rank - 1)
        if room:
            plan.wait()
    plan.wait()
    if plan.rank:
        boundaries = useful_boundaries([edge - 1 for edge in plan.boundaries[1:-1] if edge > 1], plan.size - 1)
        plan.among(range(1, plan.size), 0, boundaries).run("scan", out, out, out)
