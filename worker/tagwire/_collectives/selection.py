"""The table that chooses a buffer collective's algorithm by its size, its ranks and their placement.

A condition sees only what all the ranks know alike. docs/tuning.md has the measurements behind the thresholds.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

from tagwire import _tuning as tuning
from tagwire._collectives import groups, intergroup, moves, reductions, schedules, spans
from tagwire._collectives.planner import Planner, Row
from tagwire._collectives.schedules import BLOCK, NOTHING, OPERAND, RESULT, Schedule, Span
from tagwire._progress.interrupts import uninterrupted
from tagwire._progress.teams import Team

_LEADER_BYTES = 16 << 20
"""The most that a worker's leader holds for the other ranks."""


def _always(plan: Planner, block: Span) -> bool:
    return True


def _spans_workers(plan: Planner, block: Span) -> bool:
    return bool(plan.boundaries)


def _is_long_bcast(plan: Planner, data: Span) -> bool:
    """Where ranks share cores only their total work counts, and the tree has the least."""
    least = max(8 * tuning.LARGE_BLOCK, plan.size * 1024)
    return plan.size > 2 and not plan.shared_cores and plan.reaches(data, least)


def _is_relayed(plan: Planner, block: Span) -> bool:
    if plan.size > tuning.TREE_RADIX:
        return not plan.reaches(block, tuning.LARGE_BLOCK)
    return bool(plan.boundaries) and not plan.reaches(block, tuning.SHORT_BLOCK)


def _is_led(plan: Planner, block: Span) -> bool:
    """A leader holds every block of its worker's ranks, twice."""
    if not plan.boundaries:
        return False
    blocks = 2 * plan.size * max(stop - start for start, stop in pairwise(plan.boundaries))
    return not plan.reaches(block, min(tuning.LED_BLOCK, _LEADER_BYTES // blocks) + 1)


def _is_tiny_among_many(plan: Planner, block: Span) -> bool:
    return plan.size > tuning.FEW_RANKS and not plan.reaches(block, tuning.TINY_BLOCK + 1)


def _is_long_in_place(plan: Planner, block: Span) -> bool:
    return plan.is_in_place and plan.size > 2 and plan.reaches(block, 4 * tuning.LARGE_BLOCK)


def _is_long_allreduce(plan: Planner, own: Span) -> bool:
    """Two ranks save only half of the arithmetic by sharing it, and need a second exchange."""
    is_pair = plan.size == 2 and plan.is_predefined
    return plan.reaches(own, 4 * tuning.LARGE_REDUCTION) if is_pair else _is_long_reduction(plan, own)


def _is_long_scan(plan: Planner, own: Span) -> bool:
    return plan.reaches(own, max(tuning.LARGE_REDUCTION, plan.size * tuning.LARGE_BLOCK))


def _is_led_scan(plan: Planner, own: Span) -> bool:
    return bool(plan.boundaries) and (plan.size > tuning.TREE_RADIX or plan.reaches(own, tuning.SHORT_BLOCK))


def _is_long_reduction(plan: Planner, own: Span) -> bool:
    return plan.size > 1 and plan.reaches(own, tuning.LARGE_REDUCTION)


def _has_long_total(plan: Planner, block: Span) -> bool:
    return plan.size > 1 and plan.reaches(block, tuning.LARGE_REDUCTION // plan.size)


def _is_led_reduce_scatter(plan: Planner, block: Span) -> bool:
    """A leader holds its worker's total, and a part of the result."""
    return (
        bool(plan.boundaries)
        and _has_long_total(plan, block)
        and not plan.reaches(block, _LEADER_BYTES // 2 // plan.size + 1)
    )


def _is_short_allgather(plan: Planner, block: Span) -> bool:
    return plan.size <= 2 or (plan.is_small_group() and not plan.reaches(block, tuning.SHORT_BLOCK + 1))


def _is_short_allreduce(plan: Planner, own: Span) -> bool:
    """A function of the program's might not give the same bits twice, so only one rank applies it to an item."""
    is_few = plan.is_small_group() and not 0 < 2 * plan.shared_cores < plan.size
    most = tuning.SHORT_REDUCTION // plan.size
    return plan.is_predefined and (plan.size <= 2 or (is_few and not plan.reaches(own, most + 1)))


def _is_short_for_root(plan: Planner, own: Span) -> bool:
    """The tree would have one level, so the root of an inter-communicator may as well be at its top."""
    senders = groups.from_root(plan, plan.root)
    return senders.size <= tuning.TREE_RADIX and not senders.boundaries and not _is_long_reduction(plan, own)


TABLE: dict[str, Sequence[Row]] = {
    "bcast": [
        (moves.two_level_bcast, lambda plan, data: plan.boundaries and _is_long_bcast(plan, data)),
        (moves.scatter_allgather_bcast, _is_long_bcast),
        (moves.tree_bcast, _always),
    ],
    # The tree branches between workers first, so it has two levels.
    "gather": [(moves.tree_gather, _is_relayed), (moves.linear_gather, _always)],
    "scatter": [(moves.tree_scatter, _is_relayed), (moves.linear_scatter, _always)],
    "allgather": [
        (moves.two_level_allgather, _spans_workers),
        (moves.direct_allgather, _is_short_allgather),
        (moves.bruck_allgather, _always),
    ],
    "alltoall": [
        (moves.two_level_alltoall, _is_led),
        (moves.bruck_alltoall, _is_tiny_among_many),
        (moves.pairwise_alltoall, _is_long_in_place),
        (moves.direct_alltoall, _always),
    ],
    # No rank knows the counts of all the others here, so none can relay for them.
    "gatherv": [(moves.linear_gather, _always)],
    "scatterv": [(moves.linear_scatter, _always)],
    "alltoallv": [(moves.pairwise_alltoall, _is_long_in_place), (moves.direct_alltoall, _always)],
    "reduce": [
        (spans.chunked_reduce, lambda plan, own: plan.size == 2 and _is_long_reduction(plan, own)),
        (spans.shared_reduce, _is_long_reduction),
        (reductions.tree_reduce, _always),
    ],
    "allreduce": [
        (spans.shared_allreduce, _is_long_allreduce),
        (reductions.two_level_allreduce, _spans_workers),
        (reductions.direct_allreduce, _is_short_allreduce),
        (reductions.tree_allreduce, _always),
    ],
    "reduce_scatter": [
        (reductions.two_level_reduce_scatter, _is_led_reduce_scatter),
        (spans.chunked_reduce_scatter, _has_long_total),
        (reductions.direct_reduce_scatter, lambda plan, block: plan.is_small_group()),
        (reductions.tree_reduce_scatter, _always),
    ],
    "scan": [
        (reductions.chain_scan, lambda plan, own: plan.shared_cores or _is_long_scan(plan, own)),
        (reductions.two_level_scan, _is_led_scan),
        (reductions.doubling_scan, _always),
    ],
    "exscan": [(reductions.shifted_exscan, _always)],
}
"""The first row whose condition holds, for the ranks that take part and the length of one block."""

_WITH_INTERGROUP: dict[str, Sequence[Row]] = {
    **TABLE,
    # The two groups' blocks may differ in length, so that cannot decide.
    "intergroup allgather": [
        (intergroup.direct_allgather, lambda plan, block: plan.is_small_group()),
        (intergroup.led_allgather, _always),
    ],
    "intergroup reduce": [(intergroup.direct_reduce, _is_short_for_root), (intergroup.led_reduce, _always)],
    "intergroup allreduce": [(intergroup.direct_allreduce, _is_short_allreduce), (intergroup.led_allreduce, _always)],
}

_NAMES = {getattr(schedules, name.upper()): name for name in (*TABLE, "barrier", "allgatherv")}


@lru_cache(maxsize=64)
def schedules_of_shape(*shape: object) -> list[list[Any]]:
    return [[] for _ in range(schedules.FORMS)]


@uninterrupted
def plan(team: Team, form: int, root: int, in_place: bool, is_predefined: bool, nbytes: int) -> Schedule:
    """For blocks of `nbytes`, or at most that."""
    name = _NAMES[form]
    schedule = Schedule(name.removesuffix("v"))
    planner = Planner(team, root, schedule, _WITH_INTERGROUP, nbytes)
    planner.is_predefined, planner.is_in_place = is_predefined, in_place
    send, recv = Span(OPERAND, is_whole=True), Span(RESULT, is_whole=True)
    if team.first_group and name != "barrier":
        _plan_between_groups(planner, name, send, recv)
        return schedule
    blocks = partial(_blocks, count=team.size, are_listed=name.endswith("v"))
    match schedule.operation:
        case "barrier":
            planner.run("allreduce", NOTHING, NOTHING, NOTHING)
        case "bcast":
            planner.run(name, send, send if team.rank == root else recv)
        case "gather":
            planner.run(name, send, None if in_place else send, blocks(RESULT))
        case "scatter":
            planner.run(name, send, blocks(OPERAND), None if in_place else recv)
        case "allgather":
            planner.run("allgather", send, None if in_place else send, blocks(RESULT))
        case "alltoall":
            planner.run(name, send, None if in_place else blocks(OPERAND), blocks(RESULT))
        case "reduce_scatter":
            parts = blocks(RESULT if in_place else OPERAND)
            out = recv.like(parts[team.rank])
            result = planner.scratch(out) if in_place else out  # The result takes the place of the first block.
            planner.run(name, send, parts, result)
            planner.copy(result, out)
        case _:
            planner.run(name, send, recv if in_place else send, recv)
    return schedule


def _plan_between_groups(planner: Planner, name: str, send: Span, recv: Span) -> None:
    local, remote = groups.groups_of(planner, planner.rank)
    is_root, are_listed = planner.rank == planner.root, name.endswith("v")
    match operation := planner.schedule.operation:
        case "bcast":
            groups.from_root(planner, planner.root).run(name, send, send if is_root else recv)
        case "gather":
            part = groups.from_root(planner, planner.root)
            blocks = [Span(RESULT, 0, 0), *_blocks(RESULT, part.size - 1, are_listed)]  # The root has none.
            part.run(name, send, None if is_root else send, blocks)
        case "scatter":
            part = groups.from_root(planner, planner.root)
            blocks = [Span(OPERAND, 0, 0), *_blocks(OPERAND, part.size - 1, are_listed)]
            part.run(name, send, blocks, None if is_root else recv)
        case "allgather":
            planner.run("intergroup allgather", send, send, _blocks(RESULT, len(remote), are_listed))
        case "alltoall":
            intergroup.exchange(planner, _blocks(OPERAND, len(remote), True), _blocks(RESULT, len(remote), True))
        case "reduce_scatter":
            intergroup.led_reduce_scatter(planner, _blocks(OPERAND, len(local), False), recv)
        case _:
            planner.run(f"intergroup {operation}", send, send, recv)


def _blocks(slot: int, count: int, are_listed: bool) -> list[Span]:
    if are_listed:
        return [Span(slot, is_whole=True, index=index) for index in range(count)]
    return Span(slot, 0, count * BLOCK).divided(count)


@uninterrupted
def plan_neighbors(team: Team, sends: Sequence[tuple[int, int]], sources: Sequence[int]) -> Schedule:
    """`sends` has each destination with the index of its block, in the order of sending."""
    schedule = Schedule("neighbor")
    outgoing, incoming = _blocks(OPERAND, len(sends), True), _blocks(RESULT, len(sources), True)
    departures = [(rank, outgoing[index]) for rank, index in sends]
    moves.neighbor_exchange(Planner(team, 0, schedule, TABLE, 0), departures, list(zip(sources, incoming, strict=True)))
    return schedule
