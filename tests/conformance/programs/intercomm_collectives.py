"""Every collective on an inter-communicator, in each of its forms."""

import operator

import numpy as np
from mpi4py import MPI
from recording import case, main, outcome

RANKS = (2, 7)
ROUTES = ("auto", "zmq", "mixed")

world = MPI.COMM_WORLD
rank = world.rank
# One group has every fourth rank from 1, and so is the smaller, and does not come first.
side = int(rank % 4 == 1)
inter = world.Split(side, rank).Create_intercomm(0, world, 1 - side)
near, far = inter.size, inter.remote_size
COUNTS = (0, 3, 40_000)


def roots():
    """What this rank gives for the first and the last rank of each group as the root."""
    for group in 0, 1:
        for root in sorted({0, (near if group == side else far) - 1}):
            yield root if group != side else MPI.ROOT if root == inter.rank else MPI.PROC_NULL


def blocking(name, *args):
    getattr(inter, name)(*args)


def nonblocking(name, *args):
    comm = inter.Dup()  # After a PROC_NULL root, Open MPI hangs in the next such call on the same communicator.
    getattr(comm, "I" + name.lower())(*args).Wait()
    comm.Free()


def persistent(name, *args):
    comm = inter.Dup()
    request = getattr(comm, name + "_init")(*args)
    for _ in range(2):
        request.Start()
        request.Wait()
    request.Free()
    comm.Free()


def in_each_form(function):
    """The function returns the arguments of the call that it is named after, and the array for the result."""
    name = function.__name__.capitalize()
    is_rooted = "root" in function.__code__.co_varnames

    def run():
        found = []
        for form in blocking, nonblocking, persistent:
            for count in COUNTS:
                for root in roots() if is_rooted else [None]:
                    args, result = function(count, root) if is_rooted else function(count)
                    form(name, *args)
                    found.append(summary(result))
        return found

    run.__name__ = name
    return case(run)


def summary(result):
    if result is None or len(result) < 50:
        return result
    return len(result), int(result.astype(int) @ (np.arange(len(result)) % 1009))


def data(count, dtype="l"):
    return (np.arange(count) % 101 + 1000 * rank).astype(dtype)


def room(count, dtype="l"):
    return np.full(count, -1, dtype)


def uneven(count, ranks):
    """Counts and displacements, with the blocks in reverse and gaps between them, and the length that they need."""
    counts = [count * (peer % 3) for peer in range(ranks)]
    return counts, [(ranks - 1 - peer) * (2 * count + 1) for peer in range(ranks)], ranks * (2 * count + 1)


@case
def barriers():
    inter.Barrier()
    inter.Ibarrier().Wait()
    persistent("Barrier")
    return inter.barrier()


@in_each_form
def bcast(count, root):
    result = None if root == MPI.PROC_NULL else data(count) if root == MPI.ROOT else room(count)
    return (result, root), result


@in_each_form
def gather(count, root):
    result = room(count * far) if root == MPI.ROOT else None
    return (data(count) if root >= 0 else None, result, root), result


@in_each_form
def gatherv(count, root):
    counts, places, length = uneven(count, far)
    result = room(length) if root == MPI.ROOT else None
    own = data(count * (inter.rank % 3)) if root >= 0 else None
    return (own, None if result is None else [result, counts, places, MPI.LONG], root), result


@in_each_form
def scatter(count, root):
    result = room(count) if root >= 0 else None
    return (data(count * far) if root == MPI.ROOT else None, result, root), result


@in_each_form
def scatterv(count, root):
    counts, places, length = uneven(count, far)
    result = room(count * (inter.rank % 3)) if root >= 0 else None
    return ([data(length), counts, places, MPI.LONG] if root == MPI.ROOT else None, result, root), result


@in_each_form
def reduce(count, root):
    result = room(count) if root == MPI.ROOT else None
    return (data(count) if root >= 0 else None, result, MPI.SUM, root), result


@in_each_form
def allgather(count):
    """The groups send blocks of different lengths and types."""
    result = room(count * (2 - side) * far, "di"[side])
    return (data(count * (1 + side), "id"[side]), result), result


@in_each_form
def allgatherv(count):
    counts, places, length = uneven(count, far)
    result = room(length)
    return (data(count * (inter.rank % 3)), [result, counts, places, MPI.LONG]), result


@in_each_form
def alltoall(count):
    result = room(count * (2 - side) * far)
    return (data(count * (1 + side) * far), result), result


@in_each_form
def alltoallv(count):
    counts, places, length = uneven(count, far)
    result = room(count * (inter.rank % 3) * far)
    return ([data(length), counts, places, MPI.LONG], [result, [len(result) // far] * far]), result


@in_each_form
def alltoallw(count):
    result, counts, places = room(count * far), [count] * far, [8 * count * peer for peer in range(far)]
    types = [MPI.LONG] * far
    return ([data(count * far), counts, places[::-1], types], [result, counts, places, types]), result


@in_each_form
def allreduce(count):
    result = room(count)
    return (data(count), result, MPI.MAX if count < 10 else MPI.SUM), result


@in_each_form
def reduce_scatter_block(count):
    result = room(count // 3 * far)
    return (data(len(result) * near), result), result


@in_each_form
def reduce_scatter(count):
    counts = [count // 3] * (near - 1)
    counts.append(count // 3 * (near + far) - sum(counts))
    result = room(counts[inter.rank])
    return (data(sum(counts)), result, counts), result


@case
def an_operation_that_does_not_commute():
    def append_digit(left, right, datatype):
        np.frombuffer(right, "l")[:] += np.frombuffer(left, "l") * 10 ** np.ceil(
            np.log10(np.frombuffer(right, "l") + 1)
        ).astype("l")

    op, own, found = MPI.Op.Create(append_digit, commute=False), np.full(2, inter.rank % 8 + 1), []
    for root in roots():
        found.append(room(2))
        inter.Reduce(own, found[-1], op, root)
    inter.Allreduce(own, total := room(2), op)
    op.Free()
    return found, total


@case
def datatypes_with_gaps():
    every_other = MPI.LONG.Create_resized(0, 16).Commit()
    result = room(4 * far)
    inter.Allgather([data(4), 2, every_other], [result, 2, every_other])
    every_other.Free()
    return result


@case
def several_at_once():
    results = [room(far) for _ in range(4)]
    sent = [data(1) + turn for turn in range(4)]
    MPI.Request.Waitall([inter.Iallgather(own, result) for own, result in zip(sent, results, strict=True)][::-1])
    return results


@case
def rooted_objects():
    return [
        (
            inter.bcast({"from": rank}, root),
            summary(inter.bcast(data(100_000), root)),
            inter.gather((rank, "x" * rank), root),
            inter.scatter([(rank, peer) for peer in range(far)], root),
            inter.scatter(None, root),
            inter.reduce([rank], root=root),
            inter.reduce(rank, MPI.MAX, root),
        )
        for root in roots()
    ]


@case
def objects_for_all():
    return (
        inter.allgather("x" * rank),
        [summary(each) for each in inter.allgather(data(30_000))],
        inter.alltoall([(rank, peer) for peer in range(far)]),
        inter.alltoall(None),
        inter.allreduce([rank]),
        inter.allreduce(str(rank), operator.add),
        summary(inter.allreduce(data(100_000))),
    )


@case
def refusals():
    return [
        outcome(inter.Allreduce, MPI.IN_PLACE, room(1)),
        outcome(inter.Allgather, MPI.IN_PLACE, room(far)),
        outcome(inter.Alltoall, MPI.IN_PLACE, room(far)),
        outcome(inter.Allreduce, data(2), room(1)),
        outcome(inter.Gather, data(1), None, far),
        outcome(inter.alltoall, [0] * (far + 1)),
    ]


main()
