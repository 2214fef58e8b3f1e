"""A collective whose ranks give different sizes: somebody raises, nobody hangs, and nobody gets a wrong result."""

import itertools

import numpy as np
import pytest

import tagwire
from support.harness import MPI, on_ranks

# Each gives a call's arguments, and what the last buffer must hold if the call succeeds, for blocks of n ones.
CALLS = {
    "Bcast": lambda c, n: ([np.ones(n) * (c.rank == 1), 1], 1),
    "Gather": lambda c, n: ([np.ones(n), np.zeros(n * c.size), 1], c.rank == 1),
    "Gatherv": lambda c, n: ([np.ones(n), np.zeros(n * c.size), 1], c.rank == 1),
    "Scatter": lambda c, n: ([np.ones(n * c.size), np.zeros(n), 1], 1),
    "Scatterv": lambda c, n: ([np.ones(n * c.size), np.zeros(n), 1], 1),
    "Allgather": lambda c, n: ([np.ones(n), np.zeros(n * c.size)], 1),
    "Allgatherv": lambda c, n: ([np.ones(n), np.zeros(n * c.size)], 1),
    "Alltoall": lambda c, n: ([np.ones(n * c.size), np.zeros(n * c.size)], 1),
    "Alltoallv": lambda c, n: ([np.ones(n * c.size), np.zeros(n * c.size)], 1),
    "Reduce": lambda c, n: ([np.ones(n), np.zeros(n), MPI.SUM, 1], c.size * (c.rank == 1)),
    "Allreduce": lambda c, n: ([np.ones(n), np.zeros(n)], c.size),
    "Reduce_scatter_block": lambda c, n: ([np.ones(n * c.size), np.zeros(n)], c.size),
    "Scan": lambda c, n: ([np.ones(n), np.zeros(n)], c.rank + 1),
    "Exscan": lambda c, n: ([np.ones(n), np.zeros(n)], c.rank),
}
# The usual length and the odd rank's: within one algorithm, across several, and whole chunks apart.
LENGTHS = [(8, 4), (8, 9), (8, 0), (0, 8), (8, 70_000), (70_000, 8), (131_072, 65_536)]


def raises_truncation(call, *arguments):
    try:
        request = call(*arguments)
        if request is not None:
            request.Wait()
    except MPI.Exception as error:
        assert error.Get_error_class() == MPI.ERR_TRUNCATE and "disagree" in str(error), error
        return True
    return False


def try_each_call(lengths, odd_ranks):
    comm = MPI.COMM_WORLD.Dup()
    for number, (name, (usual, odd), odd_rank) in enumerate(itertools.product(CALLS, lengths, odd_ranks)):
        arguments, expected = CALLS[name](comm, odd if comm.rank == odd_rank else usual)
        raised = raises_truncation(getattr(comm, f"I{name.lower()}" if number % 3 == 0 else name), *arguments)
        result = [each for each in arguments if isinstance(each, np.ndarray)][-1]
        case = name, usual, odd, odd_rank
        assert raised or (result == expected).all(), case
        assert comm.allreduce(raised, MPI.LOR), case


@on_ranks(2)
def test_two_ranks(comm):
    try_each_call(LENGTHS, [0, 1])


@on_ranks(5)
def test_five_ranks(comm):
    try_each_call(LENGTHS, [0, 3])


@on_ranks(18)
def test_ranks_that_relay(comm):
    try_each_call([(8, 4), (8, 9), (8, 40_000), (40_000, 8)], [11])


@on_ranks(4)
def test_only_the_ranks_that_depend_on_the_mistake_raise(comm):
    mpi = MPI.COMM_WORLD.Dup()
    for n in (4, 9):
        own = np.ones(n if comm.rank == 1 else 8)
        assert raises_truncation(mpi.Gather, own, np.zeros(32), 0) == (comm.rank == 0)
        assert raises_truncation(mpi.Bcast, own, 0) == (comm.rank == 1)
        assert raises_truncation(mpi.Allreduce, MPI.IN_PLACE, own)
        assert raises_truncation(mpi.Gather, own, np.zeros(32), 1) == (comm.rank == 1)


@on_ranks(2)
def test_the_error_gives_both_sizes(comm):
    with pytest.raises(MPI.Exception, match=r"rank \d gave (32|64) bytes, and this rank (64|32) bytes"):
        MPI.COMM_WORLD.Dup().Allreduce(MPI.IN_PLACE, np.ones(4 << comm.rank))


@on_ranks(3)
def test_a_function_that_raises_on_one_rank_leaves_no_other_waiting(comm):
    mpi = MPI.COMM_WORLD.Dup()
    with pytest.raises(MPI.Exception if comm.rank else ZeroDivisionError):
        mpi.Allreduce(MPI.IN_PLACE, np.ones(4), MPI.Op.Create(lambda *_: 1 / 0))
    assert mpi.allreduce(1) == 3


@on_ranks(2)
def test_a_tag_that_does_not_fit_a_status_is_an_error_and_the_message_stays(comm):
    world, mpi, status = tagwire.world(), MPI.COMM_WORLD, MPI.Status()
    if comm.rank == 0:
        world.send("far", 1, tag=2**31)
        comm.barrier()
        return
    for call in (mpi.Probe, mpi.Mprobe, mpi.recv, lambda status: mpi.Recv(bytearray(99), status=status)):
        with pytest.raises(OverflowError, match=str(2**31)):
            call(status=status)
    request = mpi.irecv()
    with pytest.raises(OverflowError):
        request.wait(status)
    assert (request.wait(), status.tag) == ("far", MPI.ANY_TAG)
    comm.barrier()


@on_ranks(3)
def test_a_non_blocking_collective_that_has_raised_is_done_with_its_buffers(comm):
    mpi = MPI.COMM_WORLD.Dup()

    def add(operand, total, datatype):
        np.frombuffer(total)[:] += np.frombuffer(operand) + (comm.rank / comm.rank - 1)

    own, total = np.ones(600_000), np.zeros(200_000)
    # Across workers rank 0 is a leader: it gets as far as its error only with rank 2's help, and then all depend on it.
    has_one_level = mpi.Split_type(MPI.COMM_TYPE_SHARED).size == 3
    news = comm.irecv(0) if comm.rank == 2 else None
    if has_one_level and news is not None:
        news.wait()
    try:
        mpi.Ireduce_scatter_block(own, total, MPI.Op.Create(add)).Wait()
        assert set(total) == {3}
    except ZeroDivisionError:
        own[:] = 666
        comm.send(None, 2)
    except MPI.Exception as error:
        assert not has_one_level and "rank 0 has left" in str(error)
    if news is not None:
        news.wait()


@on_ranks(4)
def test_a_mismatch_is_found_whatever_the_collectives_number_and_successor(comm):
    mpi = MPI.COMM_WORLD.Dup()
    for _ in range(4):
        n = 8 if comm.rank else 70_000
        raised = np.array([raises_truncation(mpi.Reduce, np.ones(n), np.zeros(n))], "i")
        mpi.Allreduce(MPI.IN_PLACE, raised)
        mpi.Barrier()
        assert raised
