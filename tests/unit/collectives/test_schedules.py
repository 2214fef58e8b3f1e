"""Every algorithm against the plain definition of its collective, and what it costs."""

import math
import operator
import random

import numpy as np
import pytest

from support.collectives import FORMS, ROOTED, Case
from tagwire._collectives import folds, objects, selection
from tagwire._collectives.ops import SUM
from tagwire._native.buffers import buffer_of
from tagwire._ops import collectives
from unit.collectives.network import Network

LAYOUTS = [(1,), (2,), (3,), (5,), (8,), (9,), (13,), (17,), (2, 2), (1, 3), (3, 2, 1), (10, 3), (2,) * 9]


def layouts(*more):
    """Each is the numbers of ranks on a job's workers."""
    cases = [pytest.param(each, sum(each), id="+".join(map(str, each))) for each in (*LAYOUTS, *more)]
    return pytest.mark.parametrize(("workers", "size"), cases)


any_size = layouts((70,), (33, 9, 1))


def roots(size):
    return {0, size // 2, size - 1}


def check(network, case):
    """Returns the algorithm that the table chose."""
    prepared = [case.prepare(team) for team in network.teams]
    network.run(lambda team: prepared[team.rank][0])
    assert [rank for rank, (_, is_right) in enumerate(prepared) if not is_right()] == [], case
    return prepared[0][0].schedule.algorithm


def lengths(form, size):
    """In items, on both sides of every threshold."""
    has_a_block_for_each = form.removesuffix("v") in ("gather", "scatter", "allgather", "alltoall", "reduce_scatter")
    if form.startswith("alltoall") or size > 20:
        return [0, 3, 200] if has_a_block_for_each else [0, 3, 17_001, 40_001]
    return [0, 3, 600, 4500, 70_001 if size < 4 else 9001] if has_a_block_for_each else [0, 3, 600, 17_001, 140_001]


@layouts((33, 9, 1))
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_what_its_definition_says(workers, size, form):
    chance = random.Random(f"{workers} {form}")
    for items in lengths(form, size):
        for in_place in (False, True):
            root = chance.choice(sorted(roots(size))) if form in ROOTED else 0
            case = Case(form, size, items, root, in_place, chance.random() < 0.3, chance.random() < 0.7)
            check(Network(workers, shares_memory=len(workers) == 1 and chance.random() < 0.5), case)


@pytest.mark.parametrize(("size", "cores"), [(2, 1), (3, 2), (17, 2), (5, 8)])
@pytest.mark.parametrize("items", [3, 17_001, 400_001])
@pytest.mark.parametrize("form", ["allreduce", "reduce", "bcast", "scan", "exscan"])
def test_ranks_that_share_cores(size, cores, items, form):
    check(Network(size, cores), Case(form, size, items, size - 1, in_place=items % 3 == 0))


def test_every_row_of_the_table_is_reached():
    chosen = {
        check(Network(workers, shares_memory=workers == 3), Case(form, size, items, in_place=in_place))
        for workers, size in [(2, 2), (3, 3), (17, 17), ((3, 2), 5)]
        for form in FORMS
        for items, in_place in [(3, False), *[(9001, False), (33_000, False), (33_000, True)] * (size < 9)]
    }
    assert chosen == {algorithm for rows in selection.TABLE.values() for algorithm, _ in rows}


@pytest.mark.parametrize("workers", [2, 5, (3, 2)], ids=str)
@pytest.mark.parametrize("form", ["allreduce", "bcast", "allgatherv", "reduce_scatter", "scan"])
def test_a_schedule_serves_a_range_of_sizes_whatever_a_rank_has_planned_before(workers, form):
    network, chance = Network(workers), random.Random(1)
    for team in network.teams:
        team.schedules = selection.schedules_of_shape.__wrapped__()
    for _ in range(30):
        check(network, Case(form, len(network.teams), int(2 ** chance.uniform(0, 16))))
        network.teams[-1].schedules = selection.schedules_of_shape.__wrapped__()
    assert 1 <= sum(len(planned) for variants in network.teams[0].schedules for planned in variants) <= 8


@any_size
def test_objects(workers, size):
    def item(source, dest):
        return [source, dest] * (1000 if (source + dest) % 11 == 0 else 1)

    def program(team):
        rank, ranks = team.rank, range(size)
        assert (yield from objects.alltoall(team, [item(rank, dest) for dest in ranks])) == [
            item(s, rank) for s in ranks
        ]
        assert (yield from objects.allgather(team, rank)) == list(ranks)
        assert (yield from folds.allreduce(team, [rank], operator.iadd)) == list(ranks)
        assert (yield from folds.scan(team, [rank], operator.iadd)) == list(range(rank + 1))
        assert (yield from folds.exscan(team, [rank], operator.iadd)) == (list(range(rank)) or None)
        ring = [(rank - 1) % size, -2, (rank + 1) % size]
        assert (yield from objects.neighbor_exchange(team, [rank], [(peer, 0) for peer in ring], ring)) == [
            ring[0],
            None,
            ring[2],
        ]

    Network(workers).run(program)


@any_size
def test_rooted_objects(workers, size):
    def program(team, root):
        rank, ranks = team.rank, list(range(size))
        for text in ("short", "long" * 80_000):
            assert (yield from objects.bcast(team, text if rank == root else None, root)) == text
        assert (yield from objects.scatter(team, ranks, root)) == rank
        assert (yield from objects.gather(team, rank, root)) == (ranks if rank == root else None)
        assert (yield from folds.reduce(team, [rank], SUM, root)) == (ranks if rank == root else None)

    for root in roots(size):
        Network(workers).run(lambda team, root=root: program(team, root))


@pytest.mark.parametrize("size", [64, 200])
@pytest.mark.parametrize(
    "collective",
    [
        collectives.barrier,
        lambda team: objects.bcast(team, 1, 3),
        lambda team: objects.gather(team, 1, 3),
        lambda team: objects.scatter(team, range(team.size), 3),
        lambda team: objects.allgather(team, 1),
        lambda team: objects.alltoall(team, range(team.size)),
        lambda team: folds.allreduce(team, 1, SUM),
        lambda team: folds.scan(team, 1, SUM),
    ],
)
def test_small_values_take_logarithmically_many_messages(size, collective):
    network = Network(size)
    network.run(collective)
    assert max(max(team.messages_sent, team.messages_received) for team in network.teams) <= 3 * math.log2(size)


@pytest.mark.parametrize("size", [3, 8, 13, 32])
@pytest.mark.parametrize(
    "collective",
    [
        lambda team, array: objects.bcast(team, array, 1),
        lambda team, array: folds.reduce(team, array, SUM, 1),
        lambda team, array: folds.allreduce(team, array, SUM),
        lambda team, array: folds.scan(team, array, SUM),
    ],
)
def test_no_rank_moves_a_large_array_more_than_twice(size, collective):
    network, array = Network(size), np.ones(1 << 17)
    network.run(lambda team: collective(team, array))
    assert max(max(team.bytes_sent, team.bytes_received) for team in network.teams) <= 2 * array.nbytes


@pytest.mark.parametrize("workers", [(4, 4), (8, 3), (12, 12, 1, 5)], ids=str)
@pytest.mark.parametrize(
    ("collective", "copies"),
    [
        (lambda team, array: objects.bcast(team, array, 1), 1),
        (lambda team, array: collectives.bcast(team, buffer_of(array.copy(), True), 5), 1),
        (
            lambda team, array: collectives.allgather(
                team, None, buffer_of(array[: len(array) // team.size * team.size].copy(), True)
            ),
            1,
        ),
        (lambda team, array: objects.allgather(team, array[: len(array) // team.size - 64]), 1),
        (lambda team, array: folds.reduce(team, array, SUM, 1), 1.5),
        (lambda team, array: folds.allreduce(team, array, SUM), 2),
    ],
)
def test_bytes_between_workers_grow_with_workers_and_not_ranks(workers, collective, copies):
    network, array = Network(workers), np.ones(1 << 17)
    network.run(lambda team: collective(team, array))
    assert sum(network.crossings) <= 1.01 * copies * (len(workers) - 1) * array.nbytes


@pytest.mark.parametrize("workers", [(5, 4), (8, 3), (12, 12, 1, 5)], ids=str)
@pytest.mark.parametrize(
    ("collective", "messages"),
    [
        (collectives.barrier, 2),
        (lambda team: Case("gather", team.size, 1, 3).prepare(team)[0], 1),
        (lambda team: objects.bcast(team, 1, 3), 1),
        (lambda team: objects.scatter(team, range(team.size), 3), 1),
        (lambda team: folds.allreduce(team, 1, SUM), 2),
    ],
)
def test_a_short_collective_reaches_each_worker_once(workers, collective, messages):
    network = Network(workers)
    network.run(collective)
    assert len(network.crossings) == messages * (len(workers) - 1)


@pytest.mark.parametrize("workers", [(6, 5), (8, 3), (12, 12, 1, 5)], ids=str)
@pytest.mark.parametrize("form", ["alltoall", "scan", "exscan", "reduce_scatter", "objects"])
def test_messages_between_workers_do_not_grow_with_their_ranks(workers, form):
    network = Network(workers)
    if form == "objects":
        network.run(lambda team: objects.alltoall(team, range(team.size)))
    else:
        check(network, Case(form, sum(workers), 3))
    assert len(network.crossings) <= len(workers) * (len(workers) - 1)
