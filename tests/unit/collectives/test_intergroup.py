"""The schedules of inter-communicators, on a network that buffers nothing."""

from functools import reduce

import numpy as np
import pytest

from support.collectives import Case, Composition, compose
from tagwire._collectives import execution, schedules
from tagwire._native.buffers import buffer_of
from tagwire._ops import collectives
from unit.collectives.network import Network

# The size of the first group, the ranks on each worker, and the cores that they share.
SHAPES = [(1, (2,), 0), (2, (5,), 0), (3, (7,), 2), (1, (12,), 0), (11, (21,), 2), (4, (3, 3, 2), 0), (10, (6, 14), 0)]
pytestmark = [
    pytest.mark.parametrize(("cut", "workers", "cores"), SHAPES, ids=str),
    pytest.mark.parametrize("items", [0, 3, 5001, 70_001]),
]


class Groups:
    def __init__(self, cut, workers, cores):
        self.network, self.size = Network(workers, cores), sum(workers)
        self.first, self.second = range(cut), range(cut, self.size)
        for team in self.network.teams:
            team.first_group = cut

    def remote(self, rank):
        return self.second if rank in self.first else self.first

    def run(self, form, buffers_for, root=-1, lengths_for=None):
        """`buffers_for(rank)` gives its operand, what its result must be, and the items in a block."""
        results = {}

        def work_for(team):
            if root >= 0 and team.rank not in (root, *self.remote(root)):
                return counted(team, root)
            send, expected, items = buffers_for(team.rank)
            recv = None if expected is None else np.zeros_like(expected)
            results[team.rank] = recv, expected
            memory = [each if each is None else buffer_of(each, each is recv) for each in (send, recv)]
            reduction = Composition("compose") if form >= schedules.REDUCE else None
            if lengths_for:
                prepared = collectives.reduce_scatter(team, *memory, lengths_for(team.rank), reduction)
            else:
                prepared = execution.prepare(team, form, *memory, 8 * items, root, False, reduction)
            prepared.signature = 1
            return prepared

        self.network.run(work_for)
        assert [rank for rank, pair in results.items() if not np.array_equal(*pair)] == []


def counted(team, root):
    team.begin_collective("", root)
    yield []


def data(rank, items):
    return Case("bcast", 1, items).data(rank)


def joined(ranks, items):
    return np.concatenate([data(rank, items) for rank in ranks])


def total(ranks, items):
    return reduce(compose, [data(rank, items) for rank in ranks])


def test_rooted_forms(cut, workers, cores, items):
    groups = Groups(cut, workers, cores)
    for root in cut - 1, groups.size - 1:
        remote = groups.remote(root)
        for form, at_root, elsewhere in [
            (schedules.BCAST, (data(0, items), None), lambda rank: (None, data(0, items))),
            (schedules.SCATTER, (joined(remote, items), None), lambda rank: (None, data(rank, items))),
            (schedules.GATHER, (None, joined(remote, items)), lambda rank: (data(rank, items), None)),
            (schedules.REDUCE, (None, total(remote, items)), lambda rank: (data(rank, items), None)),
        ]:
            groups.run(form, lambda rank: (*(at_root if rank == root else elsewhere(rank)), items), root)  # noqa: B023


def test_allreduce(cut, workers, cores, items):
    groups = Groups(cut, workers, cores)
    groups.run(schedules.ALLREDUCE, lambda rank: (data(rank, items), total(groups.remote(rank), items), items))


def test_allgather_of_blocks_that_are_long_in_one_direction_only(cut, workers, cores, items):
    groups = Groups(cut, workers, cores)

    def buffers_for(rank):
        sent, received = (items, 2) if rank < cut else (2, items)
        return data(rank, sent), joined(groups.remote(rank), received), received

    groups.run(schedules.ALLGATHER, buffers_for)


def test_reduce_scatter_that_each_group_cuts_in_its_own_way(cut, workers, cores, items):
    groups = Groups(cut, workers, cores)

    def cuts(rank):
        size = groups.size - len(groups.remote(rank))
        return [items * place**2 // size**2 for place in range(size + 1)]

    def buffers_for(rank):
        edges, place = cuts(rank), rank if rank < cut else rank - cut
        expected = total(groups.remote(rank), items)[edges[place] : edges[place + 1]]
        return data(rank, items), expected, None

    groups.run(schedules.REDUCE_SCATTER, buffers_for, lengths_for=lambda rank: (8 * np.diff(cuts(rank))).tolist())
