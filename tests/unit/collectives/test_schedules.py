"""Every algorithm against the plain definition of its collective, and what it costs."""

import functools
import math
import operator
from itertools import accumulate

import numpy as np
import pytest

from tagwire._collectives import buffers, folds, objects, reductions
from tagwire._collectives.ops import SUM
from unit.collectives.network import Network

LAYOUTS = [(1,), (2,), (3,), (5,), (8,), (9,), (13,), (17,), (2, 2), (1, 3), (3, 2, 1), (10, 3), (2,) * 9]


def layouts(*more):
    """Each is the numbers of ranks on a job's workers."""
    cases = [pytest.param(each, sum(each), id="+".join(map(str, each))) for each in (*LAYOUTS, *more)]
    return pytest.mark.parametrize(("workers", "size"), cases)


any_size = layouts((70,), (33, 9, 1))
in_place_or_not = pytest.mark.parametrize("in_place", [False, True])


def flat(array):
    return memoryview(array.reshape(-1).view("u1"))


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 2**32, shape, "u4")


def roots(size):
    return {0, size // 2, size - 1}


def compose(first, second):
    """Rows (a, b) stand for x -> ax + b. Composing them is associative, but their order matters."""
    return np.stack([first[:, 0] * second[:, 0], first[:, 1] * second[:, 0] + second[:, 1]], axis=1)


def compose_into_right(left, right):
    left, right = (np.frombuffer(view, "u4").reshape(-1, 2) for view in (left, right))
    right[:] = compose(left, right)


COMPOSE = reductions.accumulating(compose_into_right, 8)


@any_size
@pytest.mark.parametrize("length", [0, 3, 70_001])
def test_bcast(workers, size, length):
    for root in roots(size):
        data = noise(size, length)
        expected = data[root].copy()
        Network(workers).run(lambda ch, data=data, root=root: buffers.bcast(ch, flat(data[ch.rank]), root))
        assert (data == expected).all()


@any_size
@in_place_or_not
@pytest.mark.parametrize("length", [0, 3, 9000])
def test_gather_then_scatter(workers, size, length, in_place):
    def round_trip(ch, root):
        is_root = ch.rank == root
        whole[root] = parts[root] if in_place else whole[root]
        at_root = flat(whole) if is_root else None
        yield from buffers.gather(ch, None if is_root and in_place else flat(parts[ch.rank]), at_root, root) or ()
        yield from buffers.scatter(ch, at_root, None if is_root and in_place else flat(back[ch.rank]), root) or ()

    for root in roots(size):
        parts = noise(size, length)
        whole, back = np.zeros_like(parts), np.zeros_like(parts)
        Network(workers).run(lambda ch, root=root: round_trip(ch, root))
        back[root] += parts[root] * in_place
        assert (whole == parts).all() and (back == parts).all()


@layouts()
@in_place_or_not
@pytest.mark.parametrize("length", [0, 3, 9000])
def test_allgather_and_alltoall(workers, size, length, in_place):
    sent = noise(size, size, length)
    got = sent.copy() if in_place else np.zeros_like(sent)
    Network(workers).run(lambda ch: buffers.alltoall(ch, None if in_place else flat(sent[ch.rank]), flat(got[ch.rank])))
    assert (got == sent.swapaxes(0, 1)).all()
    own = [sent[rank, rank] for rank in range(size)]
    Network(workers).run(lambda ch: buffers.allgather(ch, None if in_place else flat(own[ch.rank]), flat(got[ch.rank])))
    assert (got == np.array(own)).all()


@layouts()
def test_blocks_of_different_lengths(workers, size):
    def block(source, dest):
        return bytes([source, dest]) * ((source + dest) % 3 * 50)

    def room(blocks):
        return [memoryview(bytearray(len(each))) for each in blocks]

    def program(ch):
        outgoing = [memoryview(block(ch.rank, rank)) for rank in range(size)]
        expected = [block(rank, ch.rank) for rank in range(size)]
        yield from buffers.alltoallv(ch, outgoing, got := room(expected))
        assert got == expected
        yield from buffers.scatterv(ch, outgoing, (got := room(expected))[-1], size - 1)
        assert got[-1] == expected[-1]
        yield from buffers.gatherv(ch, outgoing[-1], got := room(expected), size - 1)
        assert ch.rank < size - 1 or got == expected
        expected = [block(rank, 0) for rank in range(size)]
        yield from buffers.allgatherv(ch, outgoing[0], got := room(expected))
        assert got == expected
        yield from buffers.barrier(ch)

    Network(workers).run(program)


@layouts()
@in_place_or_not
@pytest.mark.parametrize("length", [0, 3, 17_001, 140_001])
def test_reductions_keep_rank_order_and_their_input(workers, size, length, in_place):
    original = noise(size, length, 2) | 1
    prefixes = np.array(list(accumulate(original, compose)))

    def results(collective, *args):
        inputs = original.copy()
        outputs = original.copy() if in_place else np.zeros_like(original)
        Network(workers).run(
            lambda ch: collective(ch, None if in_place else flat(inputs[ch.rank]), flat(outputs[ch.rank]), *args)
        )
        assert (inputs == original).all()
        return outputs

    assert (results(reductions.allreduce, COMPOSE) == prefixes[-1]).all()
    assert (results(reductions.reduce, COMPOSE, size // 2)[size // 2] == prefixes[-1]).all()
    assert (results(reductions.scan, COMPOSE) == prefixes).all()
    assert (results(reductions.exscan, COMPOSE)[1:] == prefixes[:-1]).all()
    parts = np.split(prefixes[-1], np.sort(noise(size - 1) % 4 * length // 3))
    scattered = results(reductions.reduce_scatter, [len(part) for part in parts], COMPOSE)
    assert all((got[: len(part)] == part).all() for got, part in zip(scattered, parts, strict=True))


@pytest.mark.parametrize(("size", "cores"), [(2, 1), (3, 2), (17, 2), (5, 8)])
@pytest.mark.parametrize("length", [17_001, 400_001])
def test_large_collectives_of_ranks_that_share_cores(size, cores, length):
    inputs = noise(size, length, 2) | 1
    total = functools.reduce(compose, inputs)
    everywhere, at_root = inputs.copy(), np.zeros_like(inputs)

    def program(ch):
        yield from reductions.allreduce(ch, None, flat(everywhere[ch.rank]), COMPOSE)
        yield from reductions.reduce(ch, flat(inputs[ch.rank]), flat(at_root[ch.rank]), COMPOSE, size - 1)
        yield from buffers.bcast(ch, flat(at_root[ch.rank]), size - 1)

    Network(size, cores).run(program)
    assert (everywhere == total).all() and (at_root == total).all()


@any_size
def test_objects(workers, size):
    def item(source, dest):
        return [source, dest] * (1000 if (source + dest) % 11 == 0 else 1)

    def program(ch):
        rank, ranks = ch.rank, range(size)
        assert (yield from objects.alltoall(ch, [item(rank, dest) for dest in ranks])) == [item(s, rank) for s in ranks]
        assert (yield from objects.allgather(ch, rank)) == list(ranks)
        assert (yield from folds.allreduce(ch, [rank], operator.iadd)) == list(ranks)
        assert (yield from folds.scan(ch, [rank], operator.iadd)) == list(range(rank + 1))
        assert (yield from folds.exscan(ch, [rank], operator.iadd)) == (list(range(rank)) or None)
        ring = [(rank - 1) % size, -2, (rank + 1) % size]
        assert (yield from objects.neighbor_exchange(ch, [(peer, rank) for peer in ring], ring)) == [
            ring[0],
            None,
            ring[2],
        ]

    Network(workers).run(program)


@any_size
def test_rooted_objects(workers, size):
    def program(ch, root):
        rank, ranks = ch.rank, list(range(size))
        for text in ("short", "long" * 80_000):
            assert (yield from objects.bcast(ch, text if rank == root else None, root)) == text
        assert (yield from objects.scatter(ch, ranks, root)) == rank
        assert (yield from objects.gather(ch, rank, root)) == (ranks if rank == root else None)
        assert (yield from folds.reduce(ch, [rank], SUM, root)) == (ranks if rank == root else None)

    for root in roots(size):
        Network(workers).run(lambda ch, root=root: program(ch, root))


@pytest.mark.parametrize("size", [64, 200])
@pytest.mark.parametrize(
    "collective",
    [
        buffers.barrier,
        lambda ch: objects.bcast(ch, 1, 3),
        lambda ch: objects.gather(ch, 1, 3),
        lambda ch: objects.scatter(ch, range(ch.size), 3),
        lambda ch: objects.allgather(ch, 1),
        lambda ch: objects.alltoall(ch, range(ch.size)),
        lambda ch: folds.allreduce(ch, 1, SUM),
        lambda ch: folds.scan(ch, 1, SUM),
    ],
)
def test_small_values_take_logarithmically_many_messages(size, collective):
    network = Network(size)
    network.run(collective)
    assert max(max(ch.messages_sent, ch.messages_received) for ch in network.comms) <= 3 * math.log2(size)


@pytest.mark.parametrize("size", [3, 8, 13, 32])
@pytest.mark.parametrize(
    "collective",
    [
        lambda ch, array: objects.bcast(ch, array, 1),
        lambda ch, array: folds.reduce(ch, array, SUM, 1),
        lambda ch, array: folds.allreduce(ch, array, SUM),
        lambda ch, array: folds.scan(ch, array, SUM),
    ],
)
def test_no_rank_moves_a_large_array_more_than_twice(size, collective):
    network, array = Network(size), np.ones(1 << 17)
    network.run(lambda ch: collective(ch, array))
    assert max(max(ch.bytes_sent, ch.bytes_received) for ch in network.comms) <= 2 * array.nbytes


@pytest.mark.parametrize("workers", [(4, 4), (8, 3), (12, 12, 1, 5)], ids=str)
@pytest.mark.parametrize(
    ("collective", "copies"),
    [
        (lambda ch, array: objects.bcast(ch, array, 1), 1),
        (lambda ch, array: buffers.bcast(ch, flat(array.copy()), 5), 1),
        (lambda ch, array: buffers.allgather(ch, None, flat(array[: len(array) // ch.size * ch.size].copy())), 1),
        (lambda ch, array: objects.allgather(ch, array[: len(array) // ch.size - 64]), 1),
        (lambda ch, array: folds.reduce(ch, array, SUM, 1), 1.5),
        (lambda ch, array: folds.allreduce(ch, array, SUM), 2),
    ],
)
def test_bytes_between_workers_grow_with_workers_and_not_ranks(workers, collective, copies):
    network, array = Network(workers), np.ones(1 << 17)
    network.run(lambda ch: collective(ch, array))
    assert sum(network.crossings) <= 1.01 * copies * (len(workers) - 1) * array.nbytes


@pytest.mark.parametrize("workers", [(5, 4), (8, 3), (12, 12, 1, 5)], ids=str)
@pytest.mark.parametrize(
    ("collective", "messages"),
    [
        (buffers.barrier, 2),
        (lambda ch: buffers.gather(ch, memoryview(b"a"), memoryview(bytearray(ch.size)), 3), 1),
        (lambda ch: objects.bcast(ch, 1, 3), 1),
        (lambda ch: objects.scatter(ch, range(ch.size), 3), 1),
        (lambda ch: folds.allreduce(ch, 1, SUM), 2),
    ],
)
def test_a_short_collective_reaches_each_worker_once(workers, collective, messages):
    network = Network(workers)
    network.run(collective)
    assert len(network.crossings) == messages * (len(workers) - 1)
