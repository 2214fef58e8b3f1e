"""What mpi4py.util.sync promises beyond mpi4py's: fairness, diagnosis and errors after a death.

tests/conformance/programs/module_sync.py has the meaning of its calls.
"""

from textwrap import dedent

import pytest

DEADLOCK = 123
PRELUDE = '''
import os, signal
from mpi4py import MPI
from mpi4py.util.sync import Condition, Counter, Mutex, Semaphore

world = MPI.COMM_WORLD
rank, size = world.rank, world.size

def until_queued(tool, length):
    """Nothing public tells that a rank has begun to wait."""
    while isinstance(tool, Mutex):
        if len(tool._win._state_.core.window.own.table.listing()) == length:
            return
    while True:
        with tool._queue as queue:
            if len(queue.ranks) == length:
                return

def line_up(tool, order, already=0):
    """Rank 0 lets the others go on one at a time, each when the one before it is waiting."""
    if rank:
        world.recv(source=0)
        return
    for length, other in enumerate(order, already + 1):
        world.send(None, other)
        until_queued(tool, length)

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def say(*words):
    os.write(1, f"{' '.join(map(str, words))}\\n".encode())

def failure_of(call):
    try:
        call()
    except MPI.Exception as error:
        return {MPI.ERR_PROC_FAILED: "failed", MPI.ERR_REVOKED: "revoked"}[error.Get_error_class()]
'''


@pytest.fixture(params=["auto", "zmq", "mixed"])
def run(request, run_job):
    def run(body, ranks, *flags, **options):
        return run_job(PRELUDE + dedent(body), ranks, *flags, transport=request.param, **options)

    return run


@pytest.mark.parametrize(("kind", "holders_in_queue"), [("Mutex", 1), ("Semaphore", 0)])
def test_ranks_are_served_in_the_order_of_their_arrival(run, kind, holders_in_queue):
    program = f"""
        tool, turn = {kind}(comm=world), Counter(comm=world)
        if rank == 0:
            tool.acquire()
        line_up(tool, [3, 1, 4, 2], {holders_in_queue})
        if rank == 0:
            tool.release()
        with tool:  # Rank 0 asks again at once, and must not overtake.
            say(next(turn), rank)
        tool.free(), turn.free()
    """
    assert sorted(run(program, 5).lines) == ["0 3", "1 1", "2 4", "3 2", "4 0"]


def test_notify_wakes_the_rank_that_has_waited_longest(run):
    program = """
        condition = Condition(comm=world)
        line_up(condition, [2, 3, 1])
        if rank:
            with condition:
                condition.wait()
            world.send(rank, 0)
        else:
            for _ in range(3):
                with condition:
                    count = condition.notify()
                say(count, world.recv())
        condition.free()
    """
    assert run(program, 4).lines == ["1 2", "1 3", "1 1"]


def test_a_mutex_protects_a_file_from_lost_updates(run, tmp_path):
    total = tmp_path / "total"
    total.write_text("0")
    program = f"""
        from pathlib import Path
        total, mutex = Path({str(total)!r}), Mutex(comm=world)
        for turn in range(40):
            if turn % 2 or not mutex.acquire(blocking=False):
                mutex.acquire()
            total.write_text(str(int(total.read_text()) + 1))
            mutex.release()
        mutex.free()
    """
    run(program, 5)
    assert total.read_text() == "200"


def test_freeing_a_held_mutex_lets_its_waiters_finish(run):
    program = """
        mutex = Mutex(recursive=True, comm=world)
        if rank == 0:
            mutex.acquire(), mutex.acquire()
        line_up(mutex, [1, 2], 1)
        if rank:
            say(rank, mutex.acquire())
        mutex.free()
    """
    assert sorted(run(program, 3).lines) == ["1 True", "2 True"]


def test_a_counter_refuses_a_root_that_does_not_exist(run_job):
    result = run_job(PRELUDE + "Counter(comm=world, root=2)", 2, check=False)
    assert "ValueError: root is 2, but the communicator has ranks 0 to 1" in result.stderr


def test_a_cycle_of_mutexes_is_a_deadlock_that_names_the_holders(run):
    program = """
        mutexes = [Mutex(comm=world), Mutex(comm=world)]
        with mutexes[rank]:
            world.Barrier()
            mutexes[1 - rank].acquire()
    """
    report = run(program, 2, check=False).check(DEADLOCK).stderr
    assert "cycle" in report
    assert all(words in report for words in ("which rank 0 holds", "which rank 1 holds", "the Mutex from")), report


@pytest.mark.parametrize(
    ("name", "program"),
    [
        ("Semaphore", "Semaphore(0, comm=world).acquire()"),
        ("Condition", "with Condition(comm=world) as condition: condition.wait()"),
    ],
    ids=["Semaphore", "Condition"],
)
def test_a_wait_that_nobody_will_end_is_a_deadlock(run, name, program):
    report = run(program, 3, check=False).check(DEADLOCK).stderr
    assert any(f"on a {name}, for " in line for line in report.splitlines()), report
    assert "Some rank must call" in report


def test_the_death_of_a_holder_raises_in_every_waiter_and_in_latecomers(run):
    program = """
        mutex = Mutex(comm=world)
        if rank == 3:
            mutex.acquire()
        world.Barrier()
        if rank == 3:
            world.recv(source=0)
            die()
        line_up(mutex, [2, 1], 1)
        if rank == 0:
            world.send(None, 3)
            world.recv(source=1)
        say(rank, failure_of(mutex.acquire), mutex.locked())
        assert failure_of(lambda: mutex.acquire(False)) == "failed"
        if rank == 1:
            world.send(None, 0)
    """
    lines = run(program, 4, "--on-failure", "continue").lines
    assert sorted(lines) == ["0 failed False", "1 failed False", "2 failed False"]


def test_the_death_of_a_waiter_does_not_raise_in_the_holder(run):
    program = """
        mutex = Mutex(comm=world)
        if rank == 0:
            mutex.acquire()
        pid = world.bcast(os.getpid(), 1)
        line_up(mutex, [1], 1)
        if rank:
            mutex.acquire()
        os.kill(pid, signal.SIGKILL)
        say(failure_of(lambda: world.recv(source=1)), failure_of(mutex.release), mutex.locked())
    """
    assert run(program, 2, "--on-failure", "continue").lines == ["failed None False"]


@pytest.mark.parametrize(("tool", "call"), [("Semaphore(0, comm=world)", "acquire"), ("Condition(comm=world)", "wait")])
def test_a_death_raises_in_those_who_wait_for_any_rank(run, tool, call):
    program = f"""
        tool = {tool}
        def wait():
            with tool:
                tool.{call}()
        if rank == 2:
            until_queued(tool, 2)
            die()
        say(rank, failure_of(wait) in ("failed", "revoked"))
    """
    assert sorted(run(program, 3, "--on-failure", "continue").lines) == ["0 True", "1 True"]
