"""What the conformance programs cannot compare: errors, long operands, interrupts, and what Open MPI lacks."""

import gc
import itertools
import signal
import tracemalloc
import warnings

import numpy as np
import pytest

from support.harness import LARGE, MPI, on_ranks


def halves(first):
    """The ranks below `first` are one group."""
    world = MPI.COMM_WORLD.Dup()
    is_first = world.rank < first
    return world, world.Split(is_first, world.rank).Create_intercomm(0, world, first if is_first else 0)


def root_for(world, inter, root):
    """What this rank passes for that rank of the world to be the root."""
    [remote] = world.group.Translate_ranks([root], inter.remote_group)
    return remote if remote != MPI.UNDEFINED else MPI.ROOT if world.rank == root else MPI.PROC_NULL


def refused(code, call, *args):
    with pytest.raises(MPI.Exception) as caught:
        call(*args)
    assert caught.value.Get_error_class() == code, caught.value
    return str(caught.value)


@on_ranks(5)
def test_errors_name_ranks_by_their_own_groups(comm):
    world, inter = halves(2)
    if world.rank == 1:
        inter.Send(bytes(8), 2, 7)
        inter.Send(np.ones(1), 2, 8)
    elif world.rank == 4:
        said = refused(MPI.ERR_TRUNCATE, inter.Recv, bytearray(4), 1, 7)
        assert "rank 2: a 8-byte message from remote rank 1 (tag 7)" in said
        with pytest.raises(Exception, match="rank 2: the message from remote rank 1"):
            inter.recv(source=1)
    assert f"a remote group of size {inter.remote_size} has no rank 3" in refused(MPI.ERR_RANK, inter.send, 0, 3)
    refused(MPI.ERR_ROOT, world.bcast, 0, MPI.ROOT)


@on_ranks(5)
def test_calls_that_have_no_meaning_are_refused_before_they_count(comm):
    _, inter = halves(2)
    cell = np.zeros(6)
    for call in inter.Scan, inter.Iexscan, inter.Scan_init:
        assert "Merge" in refused(MPI.ERR_COMM, call, cell, cell.copy())
    for call in inter.scan, inter.exscan:
        refused(MPI.ERR_COMM, call, 1)
    refused(MPI.ERR_BUFFER, inter.Reduce_scatter_block, MPI.IN_PLACE, cell)
    refused(MPI.ERR_BUFFER, inter.Reduce, MPI.IN_PLACE, cell, MPI.SUM, 0)
    refused(MPI.ERR_ARG, inter.Gather, MPI.IN_PLACE, cell, 0)
    refused(MPI.ERR_GROUP, inter.Create, inter.remote_group)
    assert inter.allreduce(1) == inter.remote_size


@on_ranks(5)
def test_a_bad_creation_fails_on_every_rank(comm):
    world, inter = halves(2)
    assert "in both" in refused(MPI.ERR_ARG, world.Create_intercomm, 0, world, 0)
    assert "in both" in refused(MPI.ERR_GROUP, MPI.Intercomm.Create_from_groups, inter.group, 0, world.group, 0)
    refused(MPI.ERR_GROUP, MPI.Intercomm.Create_from_groups, inter.remote_group, 0, inter.group, 0)
    refused(MPI.ERR_RANK, MPI.Intercomm.Create_from_groups, inter.group, 0, inter.remote_group, 3)
    assert not MPI.Intercomm.Create_from_groups(inter.group, 0, MPI.GROUP_EMPTY, 0)
    assert "different values" in refused(MPI.ERR_ARG, inter.Merge, world.rank == 4)
    group = world.Split(world.rank < 2)
    if world.rank == 2:
        world.send("stray", 0, 5)
        world.Recv(bytearray(1000), 0, 5)
    elif world.rank < 2:
        assert "another tag than 5" in refused(MPI.ERR_OTHER, group.Create_intercomm, 0, world, 2, 5)


@on_ranks(5)
def test_create_keeps_the_order_of_both_groups(comm):
    """Open MPI's remote group has the old order, although its messages follow the new one."""
    world, inter = halves(2)
    backwards = inter.Create(inter.group.Incl(range(inter.size)[::-1]))
    expected = [4, 3, 2] if world.rank < 2 else [1, 0]
    assert backwards.remote_group.Translate_ranks(None, world.group) == backwards.allgather(world.rank) == expected


@on_ranks(5)
def test_partitioned_requests(comm):
    _, inter = halves(2)
    if inter.rank == 1:
        data, room, status = np.arange(8) + inter.size, np.zeros(8, int), MPI.Status()
        send, receive = inter.Psend_init(data, 4, 1, 3), inter.Precv_init(room, 2, 1, 3)
        MPI.Prequest.Startall([send, receive])
        send.Pready_range(0, 3)
        receive.Wait(status)
        send.Wait()
        assert (status.source, room.tolist()) == (1, list(range(inter.remote_size, inter.remote_size + 8)))
    refused(MPI.ERR_RANK, inter.Psend_init, np.zeros(1), 1, inter.remote_size)


@on_ranks(5)
def test_a_split_by_worker_keeps_the_ranks_that_have_a_partner_there(comm):
    world = MPI.COMM_WORLD
    inter = world.Split(world.rank % 2).Create_intercomm(0, world, 1 - world.rank % 2)
    near = world.Split_type(MPI.COMM_TYPE_SHARED).allgather(world.rank)
    assert inter.Split_type(MPI.COMM_TYPE_SHARED).allgather(world.rank) == [r for r in near if (r - world.rank) % 2]


@on_ranks(5)
def test_counts_that_reduce_scatter_is_not_given_come_from_the_local_group(comm):
    world, inter = halves(2)
    start, count = [(0, 1), (1, 5), (0, 3), (3, 0), (3, 3)][world.rank]
    result = np.zeros(count, int)
    inter.Reduce_scatter(np.arange(6), result)
    assert result.tolist() == [inter.remote_size * item for item in range(start, start + count)]


@on_ranks(5)
def test_an_exception_in_a_reduction_reaches_the_group_that_wanted_its_result(comm):
    world, inter = halves(2)
    if world.rank < 2:
        with pytest.raises(ZeroDivisionError):
            inter.allreduce(7, lambda left, right: left // right)
    else:
        assert inter.allreduce(0, lambda left, right: left // right) == 1


@on_ranks(5)
def test_agreement_gives_each_group_the_flags_of_the_other(comm):
    world, inter = halves(2)
    own, expected = [-2, -5, 7, 14, 0x7FFFFFFE][world.rank], 6 if world.rank < 2 else -6
    assert inter.Agree(own) == expected
    flag = np.array([own], "i")
    inter.Iagree(flag).Wait()
    assert flag[0] == expected
    with pytest.raises(OverflowError):
        inter.Agree(1 << 31)


@on_ranks(5)
def test_a_revoke_reaches_both_groups(comm):
    world, inter = halves(2)
    if world.rank == 3:
        inter.Revoke()
    refused(MPI.ERR_REVOKED, inter.recv)
    shrunk, request = inter.Ishrink()
    request.Wait()
    assert type(shrunk) is MPI.Intercomm and shrunk.Compare(inter) == MPI.CONGRUENT
    assert shrunk.allreduce(1) == inter.remote_size


@on_ranks(5)
def test_disconnect_waits_for_the_sends(comm):
    world, inter = halves(2)
    data = np.full(LARGE, world.rank, "B")
    if world.rank == 1:
        request = inter.Isend(data, 2)
        inter.Disconnect()
        assert request.Test()
        return
    if world.rank == 4:
        inter.Recv(data, 1)
        assert (data == 1).all()
    inter.Disconnect()
    assert not inter


@on_ranks(5)
def test_an_interrupted_collective_is_picked_up_by_its_repetition(comm):
    world, inter = halves(2)
    root, total = root_for(world, inter, 1), np.zeros(LARGE // 8)
    calls = [
        (lambda: inter.Allreduce(np.ones(len(total)), total) or total.min(), inter.remote_size),
        (lambda: inter.gather(world.rank, root), [2, 3, 4] if world.rank == 1 else None),
        (lambda: inter.allreduce(1), inter.remote_size),
        (lambda: inter.Merge(world.rank > 1).rank, world.rank),
    ]
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    for call, expected in calls:
        if world.rank == 1:
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                call()
            world.send(None, 4)
        elif world.rank == 4:
            world.recv(source=1)
        assert call() == expected
    signal.signal(signal.SIGALRM, before)


@on_ranks(2)
def test_nothing_is_kept_for_a_communicator_that_has_been_freed(comm):
    world, inter = halves(1)

    def churn(tags):
        for tag in tags:
            made = MPI.Intercomm.Create_from_groups(inter.group, 0, inter.remote_group, 0, str(tag))
            made.Set_errhandler(MPI.ERRORS_RETURN)
            merged = made.Merge()
            assert made.allreduce(tag) == tag
            merged.Free()
            made.Disconnect()
            MPI.COMM_SELF.Create_intercomm(0, world, 1 - world.rank, tag).Free()

    gc.disable()
    tracemalloc.start()
    churn(range(300))
    before = tracemalloc.get_traced_memory()[0]
    churn(range(300, 4300))
    growth = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    gc.enable()
    assert growth < 4000 * 50  # Less than one small object a turn. The timer wheel's slots fill as time passes.


# The send and receive buffers for blocks of n, and what the result must hold.
CALLS = {
    "Bcast": lambda c, n, root: ([np.full(n, float(root == MPI.ROOT)), root], root != MPI.PROC_NULL),
    "Gather": lambda c, n, root: ([np.ones(n), np.zeros(n * c.remote_size), root], root == MPI.ROOT),
    "Gatherv": lambda c, n, root: ([np.ones(n), np.zeros(n * c.remote_size), root], root == MPI.ROOT),
    "Scatter": lambda c, n, root: ([np.ones(n * c.remote_size), np.zeros(n), root], root >= 0),
    "Reduce": lambda c, n, root: ([np.ones(n), np.zeros(n), MPI.SUM, root], c.remote_size * (root == MPI.ROOT)),
    "Allgather": lambda c, n, root: ([np.ones(n), np.zeros(n * c.remote_size)], 1),
    "Allgatherv": lambda c, n, root: ([np.ones(n), np.zeros(n * c.remote_size)], 1),
    "Alltoall": lambda c, n, root: ([np.ones(n * c.remote_size), np.zeros(n * c.remote_size)], 1),
    "Allreduce": lambda c, n, root: ([np.ones(n), np.zeros(n)], c.remote_size),
    "Reduce_scatter_block": lambda c, n, root: (
        [np.ones(n * c.remote_size * c.size), np.zeros(n * c.remote_size)],
        c.remote_size,
    ),
}


@on_ranks(5)
def test_sizes_that_disagree_raise_somewhere_and_give_no_wrong_result(comm):
    world, inter = halves(2)
    for name, (usual, odd), odd_rank in itertools.product(CALLS, [(8, 9), (8, 70_000), (70_000, 8)], [1, 4]):
        arguments, expected = CALLS[name](inter, odd if world.rank == odd_rank else usual, root_for(world, inter, 1))
        try:
            getattr(inter, name)(*arguments)
            raised = False
            assert ([each for each in arguments if isinstance(each, np.ndarray)][-1] == expected).all(), name
        except MPI.Exception as error:
            raised = error.Get_error_class() == MPI.ERR_TRUNCATE and "disagree" in str(error)
            assert raised, error
        assert world.allreduce(raised, MPI.LOR), (name, usual, odd, odd_rank)


@on_ranks(2)
def test_the_error_gives_the_sizes_of_both_directions(comm):
    world, inter = halves(1)
    said = refused(
        MPI.ERR_TRUNCATE, inter.Allgather, bytes(16 if world.rank else 8), bytearray(8 if world.rank else 24)
    )
    assert "8 bytes one way and 16 the other" in said and "8 bytes one way and 24 the other" in said


@on_ranks(5)
def test_types_may_differ_by_direction_but_not_between_the_two_ends(comm):
    world, inter = halves(2)
    sent, received = "ld" if world.rank < 2 else "dl"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        inter.Allgather(np.ones(2, sent), np.zeros(2 * inter.remote_size, received))
        assert not caught
        inter.Bcast(np.ones(2, sent), root_for(world, inter, 0))
    assert world.allreduce({world.rank} if caught else set(), set.union) - {3, 4} == {2}  # Those two may hear from it.


@on_ranks(20)
def test_trees_and_long_operands_among_many_ranks(comm):
    for first in 1, 10, 17:
        world, inter = halves(first)
        for name, count, root in itertools.product(CALLS, [5, 40_000], [0, 19]):
            count = count // 20 + 1 if name == "Reduce_scatter_block" else count
            arguments, expected = CALLS[name](inter, count, root_for(world, inter, root))
            getattr(inter, name)(*arguments)
            assert ([each for each in arguments if isinstance(each, np.ndarray)][-1] == expected).all(), name
        remote = inter.remote_group.Translate_ranks(None, world.group)
        assert inter.allgather(world.rank) == inter.allreduce([world.rank]) == remote
