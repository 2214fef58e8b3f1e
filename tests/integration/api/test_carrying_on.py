"""Jobs that go on after a rank has died."""

from textwrap import dedent

import pytest

PRELUDE = """
import os, signal, threading, time
import numpy as np
import tagwire

comm = tagwire.world()

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def outcome(call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except tagwire.PeerFailed as error:
        return error.rank
    except tagwire.Revoked:
        return "revoked"
    return "ok"

def learn_of(count):
    while len(comm.failed) < count:
        time.sleep(0.005)
"""


@pytest.fixture(params=["auto", "zmq", "mixed"])
def survivors(request, run_job):
    """Runs a program, and returns the ranks that reached its end."""

    def run(body, size=4):
        program = f"{PRELUDE}{dedent(body)}\nprint(tagwire.world().rank)"
        return sorted(map(int, run_job(program, size, "--on-failure", "continue", transport=request.param).lines))

    return run


def test_calls_that_involve_a_dead_rank_raise_and_others_go_on(survivors):
    program = """
        if comm.rank == 3:
            for source in range(3):
                comm.recv(source, 5)
                comm.send("whole", source, 6)
            for source in range(3):
                comm.recv(source, 7)
            die()
        pending = [comm.irecv(3, 1), comm.isend(bytes(1 << 20), 3, 2), comm.isend(None, 3, 3, sync=True)]
        comm.send(None, 3, 5)
        comm.probe(3, 6)
        comm.send(None, 3, 7)
        assert outcome(comm.recv, 3, 0) == 3
        assert [outcome(request.wait) for request in pending] == [3, 3, 3]
        assert list(comm.failed) == [3]
        assert comm.recv(3, 6).data == "whole"
        assert outcome(comm.send, 1, 3) == outcome(comm.probe, 3, 0) == outcome(comm.recv_into, bytearray(1), 3) == 3
        assert outcome(comm.barrier) == outcome(comm.allreduce, 1) == 3
        assert comm.sendrecv(comm.rank, (comm.rank + 1) % 3, (comm.rank - 1) % 3).data == (comm.rank - 1) % 3
    """
    assert survivors(program) == [0, 1, 2]


def test_a_rendezvous_whose_sender_died_raises(survivors):
    program = """
        if comm.rank == 3:
            for dest in range(3):
                comm.isend(bytes(1 << 22), dest)
            for source in range(3):
                comm.recv(source)
            die()
        claimed = comm.probe(3, 0, claim=True)
        comm.send(None, 3)
        learn_of(1)
        assert outcome(claimed.recv) == 3
    """
    assert survivors(program) == [0, 1, 2]


def test_a_wildcard_learns_of_each_failure_once(survivors):
    program = """
        if comm.rank in (1, 2):
            comm.recv(0)
            os._exit(7) if comm.rank == 1 else die()
        if comm.rank == 3:
            comm.send(comm.recv(0).data, 0)
        else:
            for victim in (2, 1):
                comm.send(None, victim)
                assert outcome(comm.recv) == victim
            comm.send("echo", 3)
            assert comm.recv().data == "echo"
            assert sorted(comm.failed) == [1, 2]
    """
    assert survivors(program) == [0, 3]


def test_a_death_ends_a_collective_and_spares_other_communicators(survivors):
    program = """
        half = comm.split(comm.rank % 2, key=-comm.rank)
        if comm.rank == 3:
            for source in range(3):
                comm.recv(source)
            die()
        comm.send("I have my half", 3)
        assert outcome(comm.allreduce, np.ones(1 << 18)) == 3
        if comm.rank == 1:
            assert outcome(half.barrier) == 0 and list(half.failed) == [0]
        else:
            assert half.allreduce(1) == 2 and not half.failed
    """
    assert survivors(program) == [0, 1, 2]


def test_revoke_reaches_every_rank_and_only_that_communicator(survivors):
    program = """
        doomed = comm.dup()
        pending = doomed.irecv(tag=1)
        comm.barrier()
        if comm.rank == 0:
            doomed.revoke()
        blocked = [doomed.barrier, doomed.recv, lambda: doomed.send(bytes(1 << 20), 3), lambda: doomed.probe(0, 0)]
        assert outcome(blocked[comm.rank]) == "revoked"
        assert outcome(pending.wait) == outcome(doomed.send, 1, 0) == outcome(doomed.allreduce, 1) == "revoked"
        assert comm.allreduce(1) == 4
        assert doomed.agree(True) and not doomed.agree(comm.rank != 2)
        assert doomed.shrink().allreduce(1) == 4
    """
    assert survivors(program) == [0, 1, 2, 3]


def test_shrink_and_agree_leave_out_a_rank_that_dies_during_them(survivors):
    program = """
        if comm.rank == 0:
            raise RuntimeError("an exception is a death too")
        if comm.rank == 2:
            learn_of(1)
            die()
        smaller = comm.shrink()
        assert smaller.allgather(comm.rank) == [1, 3, 4] and not smaller.failed
        assert smaller.agree(0b111 ^ (1 << smaller.rank) | 0b1000) == 0b1000
        if comm.rank == 4:
            comm.recv(1), comm.recv(3), die()
        comm.send("I am ready", 4)
        first = outcome(smaller.agree, True)
        last = smaller.shrink()
        assert last.allgather(first) == [first] * 2
        assert last.agree(True)
    """
    assert survivors(program, 5) == [1, 3]


def test_survivors_reach_one_answer_while_ranks_die_at_any_moment(survivors):
    program = """
        if comm.rank in (1, 4):
            threading.Timer(0.05 * comm.rank, die).start()
        history, total = [], None
        while comm.size > 4 or total is None:
            try:
                total = comm.allreduce(np.ones(1 if len(history) % 2 else 1 << 16))[0]
            except (tagwire.PeerFailed, tagwire.Revoked):
                total = None
                comm.revoke()
            try:
                has_worked = comm.agree(total is not None)
            except tagwire.PeerFailed:
                has_worked = False
            if has_worked:
                assert total == comm.size
            else:
                comm, total = comm.shrink(), None
            history.append((comm.size, total))
        assert comm.allgather(history) == [history] * 4
    """
    assert survivors(program, 6) == [0, 2, 3, 5]


def test_a_job_fails_if_no_rank_survives(run_job):
    assert run_job(PRELUDE + "die()", 2, "--on-failure", "continue", check=False).status == 137
