"""Ranks that die at the worst moment, in jobs that carry on. ../api/test_carrying_on.py has the calls' meaning."""

import os
import signal
from textwrap import dedent

import pytest

from support.paths import ROOT

FARM = ROOT / "examples/resilient_farm.py"
PRELUDE = '''
import mmap, os, resource, signal, tempfile, threading, time
import numpy as np
import tagwire

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
comm = tagwire.world()

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def culprit(call, *args):
    try:
        call(*args)
    except tagwire.PeerFailed as error:
        return error.rank

def fatal_half_way(size):
    """A buffer whose second half kills whoever touches it, so a copy is cut off in the middle."""
    with tempfile.TemporaryFile() as file:
        file.truncate(size)
        buffer = mmap.mmap(file.fileno(), size)
        file.truncate(size // 2)
    return buffer
'''


@pytest.fixture
def survivors(run_job):
    def run(body, size, route, **options):
        program = f"{PRELUDE}{dedent(body)}\nprint(tagwire.world().rank)"
        result = run_job(program, size, "--on-failure", "continue", transport=route, timeout=90, **options)
        return sorted(map(int, result.lines))

    return run


@pytest.mark.parametrize("route", ["auto", "mixed"])
def test_a_death_in_any_collective_gives_the_right_answer_or_an_error(survivors, route):
    program = """
        big = np.ones(1 << 15)
        collectives = [
            lambda c: c.barrier() is None,
            lambda c: c.bcast(big).sum() == big.size,
            lambda c: c.gather(c.rank) in (None, list(range(c.size))),
            lambda c: c.scatter(list(range(c.size)) if c.rank == 0 else None) == c.rank,
            lambda c: c.allgather(c.rank) == list(range(c.size)),
            lambda c: c.alltoall([c.rank] * c.size) == list(range(c.size)),
            lambda c: c.reduce(1) in (None, c.size),
            lambda c: (c.allreduce(big) == c.size).all(),
            lambda c: c.scan(1) == c.rank + 1,
            lambda c: c.split(c.rank % 2).rank == c.rank // 2,
        ]

        def repeat(collective):
            while True:
                assert collective(comm)

        for stage, collective in enumerate(collectives):
            victim = stage % comm.size
            if comm.rank == victim:
                threading.Timer(0.03, die).start()
            assert culprit(repeat, collective) == victim and comm.failed == {victim}
            comm = comm.shrink()
        assert comm.allreduce(1) == 2
    """
    assert len(survivors(program, 12, route)) == 2


@pytest.mark.parametrize(("route", "single_copy"), [("auto", 1), ("auto", 0), ("zmq", 1)])
def test_a_death_half_way_through_a_copy_corrupts_nothing(survivors, route, single_copy):
    """The sizes are of one ring slot, several, and a rendezvous. Odd ranks die sending, and rank 2 receiving."""
    program = """
        sizes = {1: 8 << 10, 3: 56 << 10, 5: 8 << 20}
        noise = np.random.default_rng(0).bytes(8 << 20)
        if comm.rank in sizes:
            comm.send_buffer(noise[:5000], 0, 1)
            comm.recv(0)
            comm.send_buffer(fatal_half_way(sizes[comm.rank]), 0, 2)
        elif comm.rank == 2:
            comm.recv_into(fatal_half_way(8 << 20), 0)
        elif comm.rank == 4:
            for _ in range(len(sizes)):
                comm.send_buffer(comm.recv(0).data, 0)
        else:
            for victim, size in sizes.items():
                torn = comm.irecv_into(bytearray(size), victim, 2)
                comm.probe(victim, 1)
                comm.send(None, victim)
                comm.send_buffer(noise[:size], 4)
                assert culprit(torn.wait) == victim
                assert comm.recv(victim).data == noise[:5000]
                assert culprit(comm.recv, victim) == victim
                assert comm.recv(4).data == noise[:size]
            assert culprit(comm.send_buffer, noise, 2) == 2
    """
    assert survivors(program, 6, route, env={"TAGWIRE_SINGLE_COPY": single_copy}) == [0, 4]


def test_a_message_that_died_with_its_sender_raises_and_is_not_passed_over(survivors, transport):
    program = """
        if comm.rank == 1:
            comm.send("first", 0)
            comm.isend(bytes(8 << 20), 0)
            comm.send("third", 0)
            comm.send(None, 0, 1, sync=True)
            die()
        comm.recv(1, 1)
        while not comm.failed:
            time.sleep(0.005)
        assert comm.recv(1, 0).data == "first"
        assert culprit(comm.recv, 1, 0) == 1
        assert comm.recv(1, 0).data == "third"
        assert culprit(comm.recv, 1, 0) == 1
    """
    assert survivors(program, 2, transport) == [0]


def test_a_wildcard_learns_of_a_death_before_it_passes_the_messages_that_were_lost(survivors, transport):
    program = """
        if comm.rank == 1:
            for message in (bytes(8 << 20), "whole", bytes(8 << 20), "whole too"):
                comm.isend(message, 0)
            comm.send(None, 0, 1, sync=True)
            die()
        comm.recv(1, 1)
        while not comm.failed:
            time.sleep(0.005)
        assert culprit(comm.recv) == 1
        assert [comm.recv().data, comm.recv().data, comm.iprobe()] == ["whole", "whole too", None]
    """
    assert survivors(program, 2, transport) == [0]


@pytest.mark.parametrize("route", ["auto", "mixed"])
def test_ranks_that_die_inside_shrink_and_agree_leave_one_answer(survivors, route):
    program = """
        if comm.rank > 1:
            comm.barrier()
            threading.Timer(0.04 * comm.rank, die).start()
        else:
            culprit(comm.barrier)
        history = []
        while comm.size > 2:
            history.append(comm.agree(~(1 << tagwire.world().rank) & 0xFF))
            comm = comm.shrink()
            history.append(comm.size)
        assert comm.allgather(history) == [history] * 2
        assert all(flags & 0b11 == 0 for flags in history[::2]) and history[1::2] == sorted(history[1::2])[::-1]
    """
    assert survivors(program, 7, route) == [0, 1]


@pytest.mark.parametrize("route", ["auto", "mixed"])
def test_recovery_under_mpi4pys_names(survivors, route):
    program = """
        from tagwire.mpi import MPI

        def error_class(call, *args):
            try:
                call(*args)
            except MPI.Exception as error:
                return error.Get_error_class()

        world = MPI.COMM_WORLD
        if world.rank == 3:
            die()
        assert error_class(world.Recv, bytearray(1), 3) == MPI.ERR_PROC_FAILED
        assert world.Get_failed().Translate_ranks([0], world.group) == [3]
        assert error_class(world.Agree, 1) == MPI.ERR_PROC_FAILED
        assert world.Ack_failed() == 1
        assert world.Agree(0b1000 | world.rank) == 0b1000
        if world.rank == 0:
            world.Revoke()
        assert error_class(world.Recv, bytearray(1), (world.rank + 1) % 3) == MPI.ERR_REVOKED and world.Is_revoked()
        if world.rank == 2:
            world.Ishrink()  # It dies with its vote cast, before the others have cast theirs.
            die()
        while world.Get_failed().size < 2:
            time.sleep(0.005)
        assert world.Shrink().allgather(world.rank) == [0, 1]
    """
    assert survivors(program, 4, route) == [0, 1]


def test_the_farm_is_right_while_its_ranks_are_killed_from_outside(start_job, transport):
    program = f"""
        import os, runpy, tagwire
        tagwire.world().barrier()
        print("pid", tagwire.world().rank, os.getpid())
        runpy.run_path({str(FARM)!r}, run_name="__main__")
    """
    job = start_job(program, 5, "--on-failure", "continue", transport=transport)
    job.wait_for("pid", 5)
    pids = {int(line.split()[1]): int(line.split()[2]) for line in job.stdout.splitlines()}
    for deaths, rank in enumerate([2, 4], 1):
        os.kill(pids[rank], signal.SIGKILL)
        job.wait_for("dealt again", deaths)
    result = job.wait().check()
    assert "starts at 156159 and has 383 numbers" in result.stdout
    assert "3 of 5 ranks survived" in result.stdout
