"""Inter-communicators whose ranks die or exit."""

from textwrap import dedent

import pytest

PRELUDE = """
import os, signal, time
from mpi4py import MPI

world = MPI.COMM_WORLD
rank = world.rank
group = world.Split(rank < 2, rank)
inter = group.Create_intercomm(0, world, 2 if rank < 2 else 0)
world.Agree(0)

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def failure(call, *args):
    try:
        call(*args)
    except MPI.Exception as error:
        assert error.Get_error_class() in (MPI.ERR_PROC_FAILED, MPI.ERR_PROC_FAILED_PENDING), error
        return str(error)

def learn_of(count):
    while inter.Get_failed().size < count:
        time.sleep(0.005)
"""


@pytest.fixture(params=["auto", "mixed"])
def survivors(request, run_job):
    def run(body):
        program = f"{PRELUDE}{dedent(body)}\nprint(rank)"
        return sorted(map(int, run_job(program, 5, "--on-failure", "continue", transport=request.param).lines))

    return run


def test_only_a_remote_death_fails_a_wildcard_and_shrink_keeps_the_groups(survivors):
    program = """
        if rank == 3:
            time.sleep(0.2)
            die()
        pending = inter.irecv()
        learn_of(1)
        assert inter.Get_failed().Translate_ranks(None, world.group) == [3]
        if rank < 2:
            assert f"rank {rank}: the call depends on remote rank 1, which has died" in failure(pending.wait)
            pending.Cancel()
            inter.send("first", 2 * rank)
            inter.send("second", 2 * rank)
        else:
            assert (pending.wait(), inter.recv()) == ("first", "second")
        assert failure(inter.Barrier)
        assert ("loss of remote rank 1" if rank < 2 else "loss of rank 1") in failure(inter.Agree, 1)
        assert inter.Ack_failed() == 1
        assert inter.Agree(3 if rank < 2 else 5) == (5 if rank < 2 else 3)
        assert inter.Shrink().allgather(rank) == ([2, 4] if rank < 2 else [0, 1])
    """
    assert survivors(program) == [0, 1, 2, 4]


def test_shrink_gives_null_once_the_remote_group_is_gone(survivors):
    assert survivors("rank < 2 and die()\nassert inter.Shrink() == MPI.COMM_NULL") == [2, 3, 4]


def test_a_whole_group_learns_that_the_remote_leader_has_died(survivors):
    program = "die() if rank == 0 else rank == 1 or failure(group.Create_intercomm, 0, world, 0) or die()"
    assert survivors(program) == [1, 2, 3, 4]


def test_disconnect_does_not_wait_for_a_rank_that_has_died_or_exited(survivors):
    program = """
        if rank == 0:
            requests = [inter.Isend(bytes(1 << 20), peer) for peer in (0, 1)] + [inter.Issend(b"", 2)]
            inter.Disconnect()
        elif rank == 2:
            inter.Probe(0)
            die()
    """
    assert survivors(program) == [0, 1, 3, 4]
