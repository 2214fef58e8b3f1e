"""The collectives of the native API, on communicators of several sizes."""

import operator
import threading
from functools import reduce

import numpy as np
import pytest

import tagwire
from support.harness import LARGE, Unloadable, on_ranks, pattern

RANKS = 10
LONG = 50_003


def groups(comm):
    """This rank's communicator in several divisions, which together have 1, 2, 3, 4, 6, 7, 8, 9 and 10 ranks."""
    return [comm.split(comm.rank < first) for first in (1, 2, 3, 4, 10)]


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@on_ranks(RANKS)
def test_no_rank_leaves_a_barrier_before_all_have_entered(comm):
    for late in (0, 5, 9):
        if comm.rank == late:
            with pytest.raises(tagwire.Timeout):
                comm.recv(tag=late, timeout=0.1)
        comm.barrier()
        comm.send(None, late, late)


@on_ranks(RANKS)
def test_rooted_collectives_from_any_root(comm):
    for group in groups(comm):
        rank, ranks = group.rank, range(group.size)
        for root in {0, group.size // 2, group.size - 1}:
            assert group.bcast({"root": rank}, root) == {"root": root}
            assert group.gather(pattern(rank * 20_000), root) == (
                [pattern(each * 20_000) for each in ranks] if rank == root else None
            )
            assert (
                group.scatter([str(each) * each for each in ranks] if rank == root else None, root) == str(rank) * rank
            )
            assert group.reduce([rank], root=root) == (list(ranks) if rank == root else None)


@on_ranks(RANKS)
def test_allgather_and_alltoall(comm):
    for group in groups(comm):
        rank, ranks = group.rank, range(group.size)
        for length in (1, 10_000):
            for source, part in zip(ranks, group.allgather(np.full(length + rank, rank)), strict=True):
                same(part, np.full(length + source, source))
                assert part.flags.writeable and part.flags.aligned
        assert group.alltoall((rank, pattern(dest * 9000)) for dest in ranks) == [
            (source, pattern(rank * 9000)) for source in ranks
        ]


@on_ranks(RANKS)
def test_a_large_object_is_broadcast(comm):
    model = {"weights": np.arange(LARGE + 1.0), "name": "x" * 1001, "bias": np.arange(30_001, dtype="i1")}
    for group in groups(comm):
        got = group.bcast(model if group.rank == group.size - 1 else None, root=group.size - 1)
        np.testing.assert_equal(got, model)
        assert got["weights"].flags.writeable


@on_ranks(RANKS)
def test_predefined_operations_on_numbers_and_arrays(comm):
    functions = {
        tagwire.SUM: np.add,
        tagwire.PROD: np.multiply,
        tagwire.MIN: np.minimum,
        tagwire.MAX: np.maximum,
        tagwire.LAND: np.logical_and,
        tagwire.LOR: np.logical_or,
        tagwire.LXOR: np.logical_xor,
        tagwire.BAND: np.bitwise_and,
        tagwire.BOR: np.bitwise_or,
        tagwire.BXOR: np.bitwise_xor,
    }
    values = np.random.default_rng(0).integers(0, 8, (comm.size, LONG))
    for op, function in functions.items():
        expected = reduce(function, values)
        assert comm.allreduce(int(values[comm.rank, 0]), op) == expected[0]
        same(comm.allreduce(values[comm.rank, :5], op), expected[:5])
        same(comm.allreduce(values[comm.rank], op), expected)


@on_ranks(RANKS)
def test_large_arrays_of_any_layout_are_reduced_and_left_unchanged(comm):
    def operand(rank):
        return (np.arange(6 * LONG, dtype="f4").reshape(LONG, 6) % 100 + rank).T[::2]

    for group in groups(comm):
        mine, all_of_them = operand(group.rank), [operand(rank) for rank in range(group.size)]
        total = group.allreduce(mine)
        same(total, sum(all_of_them))
        same(group.scan(mine), sum(all_of_them[: group.rank + 1]))
        largest = group.reduce(mine, tagwire.MAX, root=group.size - 1)
        same(largest, all_of_them[-1] if group.rank == group.size - 1 else None)
        total += 1
        same(mine, operand(group.rank))


@on_ranks(RANKS)
def test_any_function_is_applied_in_rank_order(comm):
    for group in groups(comm):
        letters = "abcdefghij"[: group.size]
        assert group.allreduce(letters[group.rank], operator.add) == letters
        assert group.scan(letters[group.rank], lambda left, right: left + right) == letters[: group.rank + 1]
    matrices = np.random.default_rng(1).integers(0, 2, (comm.size, 130, 130))
    same(comm.allreduce(matrices[comm.rank], np.matmul), reduce(np.matmul, matrices))


@on_ranks(RANKS)
def test_every_rank_gets_the_same_bits(comm):
    rng = np.random.default_rng(comm.rank)
    for group in groups(comm):
        for length in (1, 100, LONG, 8 * LONG):
            total = group.allreduce(rng.normal(size=length) * 10.0 ** rng.integers(-8, 8, length))
            assert total.tobytes() == group.bcast(total.tobytes())
        assert len(set(group.allgather(group.allreduce(0.0, lambda *_: rng.random())))) == 1


@on_ranks(RANKS)
def test_a_function_that_changes_its_operands_is_given_copies(comm):
    for group in groups(comm):
        for collective, count in [(group.allreduce, group.size), (group.scan, group.rank + 1)]:
            items, array = [group.rank], np.ones(LONG)
            assert collective(items, operator.iadd) == list(range(count))
            same(collective(array, operator.iadd), np.full(LONG, float(count)))
            assert items == [group.rank] and (array == 1).all()


@on_ranks(RANKS)
def test_ranks_may_bring_values_of_different_kinds(comm):
    usual = np.ones((2, LONG), "i4")
    for odd_rank in (0, 3, 8, 9):
        for odd in (0, np.ones(LONG, "i4"), np.ones((2, LONG), "f4"), np.ones((2, 1), "i4")):
            values = [odd if rank == odd_rank else usual for rank in range(comm.size)]
            same(comm.allreduce(values[comm.rank]), reduce(operator.add, values))
            same(comm.scan(values[comm.rank]), reduce(operator.add, values[: comm.rank + 1]))
        assert comm.allreduce(usual if comm.rank == odd_rank else 1).sum() == usual.size * comm.size


@on_ranks(RANKS)
def test_a_failure_inside_a_reduction_reaches_every_rank(comm):
    class Local(Exception):
        pass

    def refuse(left, right):
        raise Local("no pickle can name this class")

    for odd_rank in (0, 9):
        is_odd = comm.rank == odd_rank
        with pytest.raises(TypeError, match=r"str"):
            comm.allreduce("text" if is_odd else 1)
        with pytest.raises(ValueError, match="broadcast"):
            comm.allreduce(np.ones(LONG + is_odd))
        with pytest.raises(ZeroDivisionError):
            comm.allreduce(Unloadable() if is_odd else 1)
    with pytest.raises(TypeError, match="pickle"):
        comm.allreduce(1, lambda left, right: threading.Lock())
    with pytest.raises((Local, tagwire.Error), match="no pickle can name"):
        comm.allreduce(1, refuse)
    if comm.rank < 4:
        assert comm.scan(1) == comm.rank + 1
    else:
        with pytest.raises(TypeError):
            comm.scan(None if comm.rank == 4 else 1)
    assert comm.allreduce(1) == comm.size


@on_ranks(RANKS)
def test_a_call_that_is_refused_can_be_repeated(comm):
    lock = threading.Lock()
    if comm.rank == 2:
        for call in (comm.gather, comm.allgather, comm.reduce, comm.allreduce, comm.scan, lambda x: comm.bcast(x, 2)):
            with pytest.raises(TypeError, match="pickle"):
                call(lock)
        for call in (comm.alltoall, lambda objs: comm.scatter(objs, 2)):
            with pytest.raises(ValueError, match="10 items"):
                call([1, 2])
            with pytest.raises(TypeError, match="sequence"):
                call(None)
        for call in (comm.bcast, comm.gather, comm.scatter, comm.reduce):
            with pytest.raises(ValueError, match="root is 10"):
                call(1, root=10)
        for call in (lambda: comm.allreduce(1, "sum"), lambda: comm.split([]), lambda: comm.split(0, "key")):
            with pytest.raises(TypeError):
                call()
    assert comm.allreduce(1) == comm.size


@on_ranks(RANKS)
def test_split_orders_by_key_and_then_by_rank(comm):
    group = comm.split(None if comm.rank == 4 else ["even", "odd"][comm.rank % 2], key=-(comm.rank // 4))
    if comm.rank == 4:
        assert group is None
        return
    members = [9, 5, 7, 1, 3] if comm.rank % 2 else [8, 6, 0, 2]
    assert (group.rank, group.size) == (members.index(comm.rank), len(members))
    assert group.dup().allgather(comm.rank) == members
    before = (group.rank - 1) % group.size
    message = group.sendrecv(comm.rank, (group.rank + 1) % group.size, tagwire.ANY_SOURCE)
    assert (message.source, message.data) == (before, members[before])
