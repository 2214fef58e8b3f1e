"""Algorithms for an inter-communicator, whose team has the ranks of both groups.

Each is a few messages between the groups, around the usual algorithms on some of the ranks. A group's first rank leads
it. Blocks are those of the remote group, except in a reduce-scatter.
"""

from tagwire._collectives import reductions
from tagwire._collectives.groups import groups_of, own_group
from tagwire._collectives.planner import Blocks, Planner
from tagwire._collectives.schedules import Span, join


def _remote(plan: Planner) -> range:
    return groups_of(plan, plan.rank)[1]


def exchange(plan: Planner, outgoing: Blocks, incoming: Blocks) -> None:
    """Each rank starts with another partner, so that they do not all turn to the same one."""
    remote = _remote(plan)
    turns = [(plan.rank + turn) % len(remote) for turn in range(len(remote))]
    for index in turns:
        plan.send(outgoing[index], remote[index])
    for index in turns:
        plan.receive(incoming[index], remote[index])
    plan.wait()


def direct_allgather(plan: Planner, own: Span, blocks: Blocks) -> None:
    exchange(plan, [own] * len(blocks), blocks)


def led_allgather(plan: Planner, own: Span, blocks: Blocks) -> None:
    """Blocks go straight to the other group's leader, since only that group knows their counts."""
    group, remote = own_group(plan), _remote(plan)
    plan.send(own, remote[0])
    if group.rank == 0:
        for rank, block in zip(remote, blocks, strict=True):
            plan.receive(block, rank)
        plan.wait()
    group.run("bcast", join(blocks), join(blocks))
    plan.wait()


def _fold_remote(plan: Planner, out: Span) -> None:
    remote = _remote(plan)
    if len(remote) > 1:
        reductions.fold(plan, remote, out, out)
    else:
        plan.receive(out, remote[0])
        plan.wait()


def _send_total(plan: Planner, own: Span, dest: int) -> Planner:
    """Reduces within this rank's group, whose leader sends the result on. Returns the group."""
    group, total = own_group(plan), own
    if group.size > 1:
        total = plan.scratch(own)
        group.run("reduce", own, own, total)
    if group.rank == 0:
        plan.send(total, dest)
    return group


def direct_reduce(plan: Planner, own: Span, out: Span) -> None:
    if plan.rank == plan.root:
        _fold_remote(plan, out)
    else:
        plan.send(own, plan.root)
        plan.wait()


def led_reduce(plan: Planner, own: Span, out: Span) -> None:
    if plan.rank == plan.root:
        plan.receive(out, _remote(plan)[0])
    else:
        _send_total(plan, own, plan.root)
    plan.wait()


def direct_allreduce(plan: Planner, own: Span, out: Span) -> None:
    for rank in _remote(plan):
        plan.send(own, rank)
    _fold_remote(plan, out)


def led_allreduce(plan: Planner, own: Span, out: Span) -> None:
    other = _remote(plan)[0]
    group = _send_total(plan, own, other)
    if group.rank == 0:
        plan.receive(out, other)
        plan.wait()
    group.run("bcast", out, out)


def led_reduce_scatter(plan: Planner, blocks: Blocks, out: Span) -> None:
    """Each group cuts the same number of items in its own way, so the leaders swap whole totals."""
    other, whole = _remote(plan)[0], join(blocks)
    group = _send_total(plan, whole, other)
    theirs = plan.scratch(whole) if group.size > 1 else out
    if group.rank == 0:
        plan.receive(theirs, other)
        plan.wait()
    if group.size > 1:
        group.run("scatter", blocks[0], [theirs.at(block) for block in blocks], out)
