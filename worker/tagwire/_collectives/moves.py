"""Algorithms that move blocks of bytes. None for a rank's `own` block says that it is in place among the others."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from tagwire import _tuning as tuning
from tagwire._collectives.planner import Blocks, Planner
from tagwire._collectives.schedules import Span, join


def tree_bcast(plan: Planner, data: Span) -> None:
    node = plan.tree_position()
    if node.parent is not None:
        plan.receive(data, node.parent)
        plan.wait()
    for head in node.heads:
        plan.send(data, head)
    plan.wait()


def scatter_allgather_bcast(plan: Planner, data: Span) -> None:
    """The root deals a part to each rank, which passes it on. No rank sends or receives twice the whole."""
    listeners = [rank for rank in range(plan.size) if rank != plan.root]
    parts = data.divided(len(listeners))
    if plan.rank == plan.root:
        for rank, part in zip(listeners, parts, strict=True):
            plan.send(part, rank)
    else:
        others = plan.among(listeners)
        plan.receive(parts[others.rank], plan.root)
        plan.wait()
        others.run("allgather", parts[0], None, parts)
    plan.wait()


def two_level_bcast(plan: Planner, data: Span) -> None:
    local = plan.within()
    if local.rank == local.root:
        plan.between().run("bcast", data, data)
    local.run("bcast", data, data)


def linear_gather(plan: Planner, own: Span | None, blocks: Blocks) -> None:
    if plan.rank == plan.root:
        plan.copy(own, blocks[plan.rank])
        for rank in plan.others():
            plan.receive(blocks[rank], rank)
    else:
        plan.send(blocks[plan.rank] if own is None else own, plan.root)
    plan.wait()


def linear_scatter(plan: Planner, blocks: Blocks, own: Span | None) -> None:
    if plan.rank == plan.root:
        for rank in plan.others():
            plan.send(blocks[rank], rank)
        plan.wait()
        plan.copy(blocks[plan.rank], own)  # Last, since programs do scatter into the start of the same array.
    else:
        plan.receive(blocks[plan.rank] if own is None else own, plan.root)
        plan.wait()


def tree_gather(plan: Planner, own: Span | None, blocks: Blocks) -> None:
    node = plan.tree_position()
    subtree = _subtree(plan, own, blocks)
    if subtree is not own:
        plan.copy(own, subtree.at(blocks[plan.rank]))
    for child in node.children:
        plan.receive(subtree.at(join(blocks[child.start : child.stop])), child.head)
    plan.wait()
    if node.parent is not None:
        plan.send(subtree, node.parent)
        plan.wait()


def tree_scatter(plan: Planner, blocks: Blocks, own: Span | None) -> None:
    node = plan.tree_position()
    subtree = _subtree(plan, own, blocks)
    if node.parent is not None:
        plan.receive(subtree, node.parent)
        plan.wait()
    for child in node.children:
        plan.send(subtree.at(join(blocks[child.start : child.stop])), child.head)
    plan.wait()
    if subtree is not own:
        plan.copy(subtree.at(blocks[plan.rank]), own)


def _subtree(plan: Planner, own: Span | None, blocks: Blocks) -> Span:
    """Room for the blocks that pass through this rank."""
    node = plan.tree_position()
    if node.parent is None:
        return join(blocks)
    assert own is not None
    return plan.scratch(join(blocks[node.start : node.stop])) if node.children else own


def direct_allgather(plan: Planner, own: Span | None, blocks: Blocks) -> None:
    _exchange(plan, [blocks[plan.rank] if own is None else own] * plan.size, blocks)


def bruck_allgather(plan: Planner, own: Span | None, blocks: Blocks) -> None:
    """Logarithmically many rounds, in which no byte is received twice."""
    rank, size = plan.rank, plan.size
    plan.copy(own, blocks[rank])
    ahead = [*blocks[rank:], *blocks[:rank]]
    radix = tuning.TREE_RADIX if plan.reaches(blocks[0], tuning.LARGE_BLOCK) else 2
    for partners in bruck_rounds(size, radix):
        for distance, count in partners:
            plan.send(join(ahead[:count]), (rank - distance) % size)
        for distance, count in partners:
            plan.receive(join(ahead[distance : distance + count]), (rank + distance) % size)
        plan.wait()


def bruck_rounds(size: int, radix: int) -> Iterator[list[tuple[int, int]]]:
    """For each round of an allgather, how far away each partner is and how many blocks it has to give."""
    held = 1
    while held < size:
        yield [(distance, min(held, size - distance)) for distance in range(held, min(held * radix, size), held)]
        held *= radix


def two_level_allgather(plan: Planner, own: Span | None, blocks: Blocks) -> None:
    ranks, local = plan.local_ranks(), plan.within()
    local.run("allgather", blocks[0], own, blocks[ranks.start : ranks.stop])
    if local.rank == local.root:
        runs = [join(blocks[start:stop]) for start, stop in pairwise(plan.boundaries)]
        plan.between().run("allgather", runs[0], None, runs)
    tree_bcast(local, join([*blocks[: ranks.start], *blocks[ranks.stop :]]))


def direct_alltoall(plan: Planner, outgoing: Blocks | None, incoming: Blocks) -> None:
    if outgoing is None:
        outgoing = [block if rank == plan.rank else plan.saved(block) for rank, block in enumerate(incoming)]
    _exchange(plan, outgoing, incoming)


def pairwise_alltoall(plan: Planner, outgoing: None, incoming: Blocks) -> None:
    """In place, with a copy of one block at a time. A rank can do this while others do `direct_alltoall`."""
    room = plan.scratch(incoming[0])
    for turn in range(plan.size):
        if (partner := (turn - plan.rank) % plan.size) != plan.rank:
            plan.send(plan.saved(incoming[partner], room), partner)
            plan.receive(incoming[partner], partner)
            plan.wait()


def _exchange(plan: Planner, outgoing: Blocks, incoming: Blocks) -> None:
    for rank in plan.others():
        plan.send(outgoing[rank], rank)
    plan.copy(outgoing[plan.rank], incoming[plan.rank])
    for rank in reversed(plan.others()):
        plan.receive(incoming[rank], rank)
    plan.wait()


def bruck_alltoall(plan: Planner, outgoing: Blocks | None, incoming: Blocks) -> None:
    rank, size, outgoing = plan.rank, plan.size, outgoing or incoming
    by_distance = [*outgoing[rank:], *outgoing[:rank]]
    for hop, moving in bruck_hops(size):
        arrivals = plan.scratch_blocks(len(moving))
        plan.send(join(by_distance[distance] for distance in moving), (rank + hop) % size)
        plan.receive(join(arrivals), (rank - hop) % size)
        plan.wait()
        for distance, arrival in zip(moving, arrivals, strict=True):
            by_distance[distance] = arrival
    for source, block in enumerate(incoming):
        plan.copy(by_distance[rank - source], block)


def bruck_hops(size: int) -> Iterator[tuple[int, list[int]]]:
    """For each round of an all-to-all, the hop and the distances whose blocks make it: those with that bit set."""
    for hop in (1 << bit for bit in range((size - 1).bit_length())):
        yield hop, [distance for distance in range(size) if distance & hop]


def two_level_alltoall(plan: Planner, outgoing: Blocks | None, incoming: Blocks) -> None:
    """All blocks go through the leaders, so there is one message from each worker to each other."""
    size, ranks, local = plan.size, plan.local_ranks(), plan.within()
    if local.rank != local.root:
        local.send(join(outgoing or incoming), local.root)
        local.wait()
        local.receive(join(incoming), local.root)
        local.wait()
        return
    rows = [plan.scratch_blocks(size) for _ in ranks]
    linear_gather(local, join(outgoing or incoming), [join(row) for row in rows])
    workers = [range(start, stop) for start, stop in pairwise(plan.boundaries)]
    departing = [[row[dest] for row in rows for dest in worker] for worker in workers]
    arriving = [plan.scratch_blocks(len(blocks)) for blocks in departing]
    _exchange(plan.between(), [join(blocks) for blocks in departing], [join(blocks) for blocks in arriving])
    by_source = [block for blocks in arriving for block in blocks]
    linear_scatter(local, [join(by_source[dest :: local.size]) for dest in range(local.size)], join(incoming))


def neighbor_exchange(plan: Planner, sends: Sequence[tuple[int, Span]], receives: Sequence[tuple[int, Span]]) -> None:
    """Negative ranks are skipped. Messages between two ranks pair up in the order of the lists."""
    for rank, block in sends:
        if rank >= 0:
            plan.send(block, rank)
    for rank, block in receives:
        if rank >= 0:
            plan.receive(block, rank)
    plan.wait()
