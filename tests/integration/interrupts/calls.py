"""Every kind of call, written so that a driver can interrupt it and call it again.

A kind is a generator function of a `Round`. It yields each call as a function of no arguments, is sent the result, and
asserts what it must be. The buffers of a blocking call come from `Round.lend`, anew for each attempt.
"""

from functools import partial

import numpy as np

import tagwire
from support.harness import MPI

KINDS = {}


def kind(function):
    KINDS[function.__name__] = function
    return function


class Round:
    """What all ranks know of one round. Messages go round a ring, and `n` is the length of an array."""

    def __init__(self, native, mpi, number, n):
        self.native, self.mpi, self.number, self.n = native, mpi, number, n
        self.rank, self.size = native.rank, native.size
        self.right, self.left = (self.rank + 1) % self.size, (self.rank - 1) % self.size
        self.root = number % self.size
        self.lent = []

    def values(self, rank, blocks=1):
        return np.arange(self.n * blocks, dtype="d") + 1000 * rank + self.number

    def total(self, ranks, blocks=1):
        return sum(self.values(rank, blocks) for rank in ranks)

    def everyones(self):
        return np.concatenate([self.values(rank) for rank in range(self.size)])

    def lend(self, array):
        self.lent.append(array)
        return array

    def own(self, blocks=1):
        return self.lend(self.values(self.rank, blocks))

    def room(self, blocks=1):
        return self.lend(np.full(self.n * blocks, -1.0))

    def parcel(self):
        return Parcel(self.own())


class Parcel:
    """Runs Python code when it is pickled and when it is loaded."""

    def __init__(self, array):
        self.array = array

    def __reduce__(self):
        return Parcel, (self.array,)


def same(found, expected):
    assert np.array_equal(found, expected), f"got {found}, not {expected}"


def in_ring(r, send, receive):
    """Rank 0 sends first, and the others receive first. Returns what `receive` does."""
    if r.rank == 0:
        yield from send
        return (yield from receive)
    received = yield from receive
    yield from send
    return received


def once(prepare):
    return (yield prepare)


def strided(r):
    return MPI.DOUBLE.Create_vector(r.n, 1, 2).Commit()


def spaced(r, array):
    wide = r.lend(np.zeros(2 * r.n))
    wide[::2] = array
    return [wide, 1, strided(r)]


@kind
def native_objects(r):
    send = once(lambda: partial(r.native.send, r.parcel(), r.right, sync=r.number % 2))
    same((yield from in_ring(r, send, once(lambda: partial(r.native.recv, r.left)))).data.array, r.values(r.left))


@kind
def native_buffers(r):
    send = once(lambda: partial(r.native.send_buffer, [r.own()[:1], r.own()[1:]], r.right))
    receive = once(lambda: partial(r.native.recv_into, r.room(), timeout=60))
    same((yield from in_ring(r, send, receive)).data, r.values(r.left))


@kind
def native_exchange(r):
    message = yield lambda: partial(r.native.sendrecv, r.parcel(), r.right, r.left)
    same(message.data.array, r.values(r.left))


@kind
def native_claims(r):
    send = yield lambda: partial(r.native.isend, r.parcel(), r.right)
    claimed = yield lambda: partial(r.native.probe, r.left, claim=True)
    same((yield lambda: claimed.recv).data.array, r.values(r.left))
    yield lambda: send.wait


@kind
def native_requests(r):
    requests = [(yield lambda: partial(r.native.irecv, r.left))]
    requests.append((yield lambda: partial(r.native.isend, r.parcel(), r.right)))
    yield lambda: partial(tagwire.wait_any, requests)
    same((yield lambda: partial(tagwire.wait_all, requests))[0].data.array, r.values(r.left))


@kind
def native_rooted(r):
    same((yield lambda: partial(r.native.bcast, r.parcel(), r.root)).array.shape, [r.n])
    gathered = yield lambda: partial(r.native.gather, r.parcel(), r.root)
    if r.rank == r.root:
        same(np.concatenate([each.array for each in gathered]), r.everyones())
    share = yield lambda: partial(r.native.scatter, [r.lend(r.values(rank)) for rank in range(r.size)], r.root)
    same(share, r.values(r.rank))


@kind
def native_all_to_all(r):
    same(np.concatenate((yield lambda: partial(r.native.allgather, r.own()))), r.everyones())
    same(np.concatenate((yield lambda: partial(r.native.alltoall, [r.own()] * r.size))), r.everyones())
    yield lambda: r.native.barrier


@kind
def native_reductions(r):
    same((yield lambda: partial(r.native.allreduce, r.own())), r.total(range(r.size)))
    same((yield lambda: partial(r.native.scan, r.own())), r.total(range(r.rank + 1)))
    total = yield lambda: partial(r.native.reduce, r.own(), lambda left, right: left + right, r.root)
    if r.rank == r.root:
        same(total, r.total(range(r.size)))


@kind
def native_communicators(r):
    reverse = yield lambda: partial(r.native.split, 0, -r.rank)
    copy = yield lambda: reverse.dup
    assert (yield lambda: partial(copy.allgather, r.rank)) == [*range(r.size)][::-1]
    assert (yield lambda: partial(copy.agree, ~(1 << r.rank))) == -1 << r.size
    assert (yield lambda: copy.shrink).size == r.size


@kind
def mpi_objects(r):
    send = once(lambda: partial([r.mpi.send, r.mpi.ssend, r.mpi.bsend][r.number % 3], r.parcel(), r.right))
    receive = once(lambda: partial(r.mpi.recv, None, np.int64(r.left) if r.number % 2 else r.left))
    same((yield from in_ring(r, send, receive)).array, r.values(r.left))


@kind
def mpi_buffers(r):
    status = MPI.Status()
    send = once(lambda: partial([r.mpi.Send, r.mpi.Ssend, r.mpi.Bsend][r.number % 3], r.own(), r.right, 5))

    def receive():
        yield lambda: partial(r.mpi.Recv, r.room(), status=status)
        return r.lent[-1]

    same((yield from in_ring(r, send, receive())), r.values(r.left))
    assert (status.source, status.tag, status.count) == (r.left, 5, 8 * r.n)


@kind
def mpi_datatypes(r):
    def receive():
        yield lambda: partial(r.mpi.Recv, spaced(r, -1), r.left)
        return r.lent[-1][::2]

    send = once(lambda: partial(r.mpi.Send, spaced(r, r.values(r.rank)), r.right))
    same((yield from in_ring(r, send, receive())), r.values(r.left))
    yield lambda: partial(r.mpi.Bcast, spaced(r, r.values(r.rank)), r.root)
    same(r.lent[-1][::2], r.values(r.root))


@kind
def mpi_exchanges(r):
    yield lambda: partial(r.mpi.Sendrecv, r.own(), r.right, 0, r.room(), r.left)
    same(r.lent[-1], r.values(r.left))
    replaced = r.values(r.rank)
    yield lambda: partial(r.mpi.Sendrecv_replace, replaced, r.right, 0, r.left)
    same(replaced, r.values(r.left))
    same((yield lambda: partial(r.mpi.sendrecv, r.parcel(), r.right, source=r.left)).array, r.values(r.left))


@kind
def mpi_matched_probes(r):
    sends = [(yield lambda: partial(r.mpi.isend, r.parcel(), r.right))]
    sends.append((yield lambda: partial(r.mpi.Issend, r.values(r.rank), r.right)))
    yield lambda: partial(r.mpi.Probe, r.left)
    first = yield lambda: partial(r.mpi.mprobe, r.left)
    while (second := (yield lambda: partial(r.mpi.Improbe, r.left))) is None:
        pass
    yield lambda: partial(second.Recv, r.room())
    same(r.lent[-1], r.values(r.left))
    same((yield lambda: first.recv).array, r.values(r.left))
    yield lambda: partial(MPI.Request.Waitall, sends)


@kind
def mpi_requests(r):
    requests = []
    for tag in range(6):
        requests.append((yield lambda tag=tag: partial(r.mpi.irecv, None, r.left, tag)))
    for tag in range(6):
        send = yield lambda tag=tag: partial(r.mpi.isend, r.parcel(), r.right, tag)
        yield lambda send=send: send.Wait
    parcels = [(yield lambda: requests[0].wait), (yield lambda: partial(MPI.Request.waitany, requests))[1]]
    waiting = next(request for request in requests if request)
    while not (tested := (yield lambda: waiting.test))[0]:
        pass
    parcels += [tested[1], *(yield lambda: partial(MPI.Request.waitsome, requests))[1]]
    parcels += filter(None, (yield lambda: partial(MPI.Request.waitall, requests, [])))
    same([parcel.array for parcel in parcels], [r.values(r.left)] * 6)


@kind
def mpi_persistent(r):
    own, room, total = r.values(r.rank), np.zeros(2 * r.n), np.zeros(r.n)
    requests = [r.mpi.Recv_init([room, 1, strided(r)], r.left), r.mpi.Send_init(own, r.right)]
    requests.append(r.mpi.Allreduce_init(own, total))
    for _ in range(2):
        room[:] = total[:] = 0
        yield lambda: partial(MPI.Prequest.Startall, requests)
        yield lambda: partial(MPI.Request.Waitall, requests)
        same(room[::2], r.values(r.left))
        same(total, r.total(range(r.size)))


@kind
def mpi_nonblocking_collectives(r):
    total, gathered = np.zeros(r.n), np.zeros(r.n * r.size)
    reducing = yield lambda: partial(r.mpi.Iallreduce, r.values(r.rank), total)
    gathering = yield lambda: partial(r.mpi.Iallgather, r.values(r.rank), gathered)
    while not (yield lambda: gathering.Test):
        pass
    yield lambda: reducing.Wait
    same(total, r.total(range(r.size)))
    same(gathered, r.everyones())


@kind
def mpi_moves(r):
    yield lambda: partial(r.mpi.Bcast, r.own(), r.root)
    same(r.lent[-1], r.values(r.root))
    yield lambda: partial([r.mpi.Gather, r.mpi.Gatherv][r.number % 2], r.own(), r.room(r.size), r.root)
    if r.rank == r.root:
        same(r.lent[-1], r.everyones())
    yield lambda: partial([r.mpi.Scatter, r.mpi.Scatterv][r.number % 2], r.lend(r.everyones()), r.room(), r.root)
    same(r.lent[-1], r.values(r.rank))
    yield lambda: partial([r.mpi.Allgather, r.mpi.Allgatherv][r.number % 2], r.own(), r.room(r.size))
    same(r.lent[-1], r.everyones())
    exchange = [r.mpi.Alltoall, r.mpi.Alltoallv][r.number % 2]
    yield lambda: partial(exchange, r.lend(np.tile(r.values(r.rank), r.size)), r.room(r.size))
    same(r.lent[-1], r.everyones())
    yield lambda: r.mpi.Barrier


@kind
def mpi_reductions(r):
    everyone = range(r.size)
    yield lambda: partial(r.mpi.Allreduce, r.own(), r.room())
    same(r.lent[-1], r.total(everyone))
    in_place = r.values(r.rank)
    yield lambda: partial(r.mpi.Allreduce, MPI.IN_PLACE, in_place)
    same(in_place, r.total(everyone))
    yield lambda: partial(r.mpi.Reduce, r.own(), r.room(), MPI.Op.Create(add_into), r.root)
    if r.rank == r.root:
        same(r.lent[-1], r.total(everyone))
    yield lambda: partial(r.mpi.Scan, r.own(), r.room())
    same(r.lent[-1], r.total(range(r.rank + 1)))
    yield lambda: partial(r.mpi.Exscan, r.own(), r.room())
    if r.rank:
        same(r.lent[-1], r.total(range(r.rank)))
    yield lambda: partial(r.mpi.Reduce_scatter, r.own(r.size), r.room())
    same(r.lent[-1], r.total(everyone, r.size).reshape(r.size, -1)[r.rank])


def add_into(operand, total, datatype):
    np.frombuffer(total)[:] += np.frombuffer(operand)


@kind
def mpi_object_collectives(r):
    same((yield lambda: partial(r.mpi.bcast, r.parcel(), r.root)).array, r.values(r.root))
    same((yield lambda: partial(r.mpi.allreduce, r.own())), r.total(range(r.size)))
    earlier = yield lambda: partial(r.mpi.exscan, r.own())
    if r.rank:
        same(earlier, r.total(range(r.rank)))


@kind
def mpi_communicators(r):
    part = yield lambda: partial(r.mpi.Split, 0, r.rank)
    ring = yield lambda: partial(part.Create_cart, [r.size], [True])
    yield lambda: partial(ring.Neighbor_allgather, r.own(), r.room(2))
    same(r.lent[-1], [*r.values(r.left), *r.values(r.right)])
    assert (yield lambda: partial(part.Agree, ~(1 << r.rank))) == -1 << r.size
    assert (yield lambda: part.Shrink).size == r.size
