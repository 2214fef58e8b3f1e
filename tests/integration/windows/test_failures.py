"""Windows of ranks that die, leave early, are interrupted or get stuck. `# !` marks a line that a report must cite."""

import json
import re
from textwrap import dedent

import pytest

from support.processes import wait_until

DEADLOCK, MISTAKES = 123, 122
PRELUDE = """\
import os, signal, sys, time
import numpy as np
from mpi4py import MPI
comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
win = MPI.Win.Allocate(800, 8, comm=comm)
win.name = "table"
own, one, seen = np.frombuffer(win, "i8"), np.ones(1, "i8"), np.zeros(1, "i8")
only = lambda *ranks: comm.group.Incl(ranks)
die = lambda: os.kill(os.getpid(), signal.SIGKILL)
def fails(call, *args):
    try:
        call(*args)
    except MPI.Exception as error:
        assert error.Get_error_class() == MPI.ERR_PROC_FAILED, error
        os.write(1, f"{error}\\n".encode())
    else:
        sys.exit(f"{call} did not fail")
"""


@pytest.fixture(params=["auto", "zmq", "mixed"])
def run(request, run_job):
    return lambda body, ranks, *flags: run_job(
        PRELUDE + dedent(body), ranks, *flags, transport=request.param, check=False
    )


def assert_cites(body, text):
    marked = {number for number, line in enumerate((PRELUDE + dedent(body)).splitlines(), 1) if line.endswith("# !")}
    assert marked <= set(map(int, re.findall(r"program\.py:(\d+)", text))), text


@pytest.mark.parametrize("mode", ["LOCK_EXCLUSIVE", "LOCK_SHARED"])
def test_the_death_of_a_holder_raises_in_those_who_wait_and_those_who_come(run, mode):
    body = f"""
        rank == 3 and win.Lock(0, MPI.{mode})
        comm.Barrier()
        if rank == 3:
            time.sleep(0.3)
            die()
        fails(win.Lock, 0)
        fails(win.Lock, 0)
        win.Lock(1)
        win.Unlock(1)
    """
    result = run(body, 4, "--on-failure", "continue")
    assert len(result.lines) == 6, result
    assert all("rank 3 has died while it held the lock on rank 0" in line for line in result.lines)


def test_a_lock_is_released_once_unlock_returns(run):
    body = """
        if rank:
            win.Lock(0), win.Get(seen, 0), win.Flush(0), win.Unlock(0), die()
        fails(lambda: comm.recv(source=1))
        win.Lock(0)
    """
    assert len(run(body, 2, "--on-failure", "continue").lines) == 1


@pytest.mark.parametrize("holder", ["releases", "dies"])
def test_a_waiter_on_the_same_worker_needs_no_other_ranks_gil(run_job, holder, tmp_path):
    body = f"""
        import ctypes
        hold = lambda: ctypes.PyDLL(None).system(b"until [ -e {tmp_path}/done ]; do sleep 0.01; done")
        rank == 1 and win.Lock(0)
        comm.Barrier()
        rank == 1 and time.sleep(0.3)
        if rank == 1 and {holder == "dies"}:
            die()
        if rank == 1:
            sends = [comm.Isend(bytes(4000), 2) for _ in range(1000)]
            win.Unlock(0)
        if rank == 2:
            fails(win.Lock, 0) if {holder == "dies"} else (win.Lock(0), print("locked"))
            open("{tmp_path}/done", "w").close()
        hold()
    """
    assert len(run_job(PRELUDE + dedent(body), 3, "--on-failure", "continue").lines) == 1


def test_an_error_in_a_finally_block_does_not_hide_the_first(run_job):
    result = run_job(PRELUDE + "try: {}['lost']\nfinally: win.Unlock(0)", 1, check=False)
    assert "KeyError: 'lost'" in result.stderr
    assert result.stderr.count("ERR_RMA_SYNC") == 1


def test_the_death_of_a_target_raises_in_every_call_that_needs_it(run):
    body = """
        rank == 2 and win.Lock(2)
        rank == 0 and win.Post(only(2))
        comm.Barrier()
        if rank == 2:
            time.sleep(0.3)
            die()
        fails(win.Wait) if rank == 0 else fails(win.Lock, 2)
        fails(win.Lock_all)
        fails(win.Start, only(2))
        win.Lock(2, MPI.LOCK_SHARED, MPI.MODE_NOCHECK)
        fails(win.Put, one, 2)
        win.Unlock(2)
        win.Lock(1 - rank)
        win.Put(one, 1 - rank)
        win.Unlock(1 - rank)
        fails(win.Fence)
        fails(win.Free)
        assert not win
    """
    result = run(body, 3, "--on-failure", "continue")
    assert len(result.lines) == 12, result


def test_a_rank_that_is_killed_while_it_accumulates_holds_nobody_up(run):
    body = """
        big = MPI.Win.Allocate(8 << 20, comm=comm)
        big.Lock(0, MPI.LOCK_SHARED)
        comm.Barrier()
        rank == 1 and signal.setitimer(signal.ITIMER_REAL, 0.1)
        data, until = np.ones(1 << 20, "i8"), time.monotonic() + 0.6
        while time.monotonic() < until:
            big.Accumulate(data, 0), big.Flush(0)
        big.Unlock(0)
        print("done")
    """
    assert run(body, 3, "--on-failure", "continue").lines == ["done", "done"]


@pytest.mark.parametrize("ending", ["", "rank and MPI.Finalize()", "MPI.Finalize()"])
def test_a_rank_that_ends_first_serves_its_window_until_the_others_do(run, ending):
    body = f"""
        for _ in range(3 * rank):
            time.sleep(0.05)
            win.Lock(0)
            win.Fetch_and_op(one, seen, 0)
            win.Unlock(0)
        rank == 2 and print(seen[0] >= 5)
        {ending}
    """
    assert run(body, 3).check().lines == ["True"]


def test_an_interrupted_call_can_be_repeated(run):
    body = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        def twice(call, *args):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                call(*args)
            except KeyboardInterrupt:
                comm.send(None, 0)
                return call(*args)
            sys.exit("it was not interrupted")
        rank or win.Lock(0)
        comm.Barrier()
        if rank == 0:
            comm.recv(), win.Unlock(0)
            comm.recv(), win.Post(only(1)), win.Wait()
            comm.recv(), win.Fence()
            comm.recv(), win.Free()
            print(own[:2])
        else:
            twice(win.Lock, 0), win.Put(one, 0), win.Unlock(0)
            twice(win.Start, only(0)), win.Put(one, 0, 1), win.Complete()
            twice(win.Fence)
            twice(win.Free)
    """
    assert run(body, 2).check().lines == ["[1 1]"]


DEADLOCKS = {
    "cycle": (
        """
        win.Lock(rank)  # !
        comm.Barrier()
        win.Lock((rank + 1) % size)  # !
        """,
        [
            "lock cycle: rank 0 waits for the lock on rank 1, which rank 1 holds",
            "rank 2 took the lock on rank 2 of table",
        ],
    ),
    "barrier_under_a_lock": (
        """
        rank == 2 and win.Lock(0)  # !
        comm.Barrier()
        rank < 2 and win.Lock(0, MPI.LOCK_SHARED)  # !
        comm.Barrier()  # !
        """,
        [
            "Deadlock: ranks 0 and 1 wait for the lock on rank 0 of table",
            "which rank 2 holds, but that rank is in Barrier",
        ],
    ),
    "never_unlocked": (
        """
        rank == 2 and win.Lock_all()  # !
        comm.Barrier()
        rank == 0 and win.Lock(1)  # !
        """,
        [
            "Deadlock: rank 0 waits for the lock on rank 1 of table",
            "which rank 2 holds, but that rank's program has ended",
        ],
    ),
    "reader_behind_a_writer": (
        """
        rank == 0 and win.Lock(0, MPI.LOCK_SHARED)
        comm.Barrier()
        time.sleep(0.5 * (rank == 2))
        win.Lock(0, MPI.LOCK_SHARED if rank == 2 else MPI.LOCK_EXCLUSIVE) if rank else comm.recv(source=2)  # !
        """,
        ["the lock on rank 0, which rank 0 holds", "which rank 1 asked for first"],
    ),
    "skipped_fence": (
        """
        win.Fence()
        if rank != 1:
            win.Fence()  # !
        comm.Barrier()  # !
        """,
        ["ranks 0 and 2 wait in fence on table, but rank 1 skipped it and is in Barrier"],
    ),
    "fence_against_free": (
        """
        rank and win.Fence()  # !
        win.Free()  # !
        """,
        ["ranks 1 and 2 called fence but rank 0 called win_free"],
    ),
    "exit_without_a_fence": ("rank and win.Fence()  # !", ["wait in fence on table, but rank 0 exited without"]),
    "start_before_post": (
        "win.Start(only((rank + 1) % size))  # !",
        ["rank 0 waits for rank 1 to call Post", "calls Post, Start, Complete and Wait in that order"],
    ),
    "no_complete": (
        "rank or (win.Post(only(1)), win.Wait())  # !",
        ["rank 0 waits for rank 1 to call Complete, but that rank has reached the end"],
    ),
}


@pytest.mark.parametrize("name", DEADLOCKS)
def test_a_deadlock_is_proven_and_explained(run, name):
    body, phrases = DEADLOCKS[name]
    result = run(body, 3).check(DEADLOCK)
    assert [phrase for phrase in phrases if phrase not in " ".join(result.stderr.split())] == [], result
    assert_cites(body, result.stderr)


def test_a_long_wait_for_a_lock_is_no_deadlock_and_why_names_the_holder(cluster, client, tmp_path):
    body = f"""
        rank == 3 and win.Lock(0)  # !
        comm.Barrier()
        while rank == 3 and not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.01)
        rank == 3 or win.Lock(0)
        win.Put(np.ones(10), 0), win.Get(np.ones(5), 0, 20)
        win.Unlock(0)
    """
    job = cluster.submit(PRELUDE + dedent(body), 4)
    report = wait_until(lambda: (found := client.why(job)).findings and found.findings[0].evidence and found, 30)
    assert (report.verdict, report.waited_for) == ("waiting", [3])
    assert report.ranks[1].doing == "Lock on table, for the lock on rank 0, which rank 3 holds"
    assert_cites(body, " ".join(report.findings[0].evidence))
    (tmp_path / "go").touch()
    assert client.wait(job).state == "succeeded"
    assert 3 in [each.most_awaited for each in client.profile(job).ranks]
    metrics = client.metrics(job)
    assert [(each.accesses, each.bytes_put, each.bytes_fetched) for each in metrics.ranks] == [(2, 80, 40)] * 4
    assert (metrics.bytes[0][0], metrics.totals["accesses.put.zmq"], metrics.totals["accesses.get.shm"]) == (120, 2, 1)


def test_a_trace_shows_each_access(run, tmp_path):
    body = "win.Fence(), win.Put(np.ones(3), 1 - rank), win.Get(seen, 1 - rank, 9), win.Fence()"
    run(body, 2, "--trace", tmp_path / "trace.json").check()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    accesses = sorted((each["name"], each["args"]["bytes"]) for each in events if each.get("cat") == "access")
    assert accesses == [("get from rank 0", 8), ("get from rank 1", 8), ("put to rank 0", 24), ("put to rank 1", 24)]
    calls = [each["name"] for each in events if each.get("cat") == "call"]
    assert sorted(calls) == sorted(["Win.Allocate", "Fence", "Put", "Get", "Fence", "exit"] * 2)


CONFLICTS = {
    "two_puts": "win.Fence()\nwin.Put(one, 0, 3)  # !\nwin.Fence()",
    "put_and_get": """
        win.Fence()
        rank == 1 and win.Put(np.ones(10, "i8"), 0, (0, 1, MPI.INT64_T.Create_vector(10, 1, 3).Commit()))  # !
        rank == 2 and win.Get(seen, 0, 27)  # !
        win.Fence()
    """,
    "two_operations": """
        win.Fence()
        win.Accumulate(one, 1, 0, MPI.SUM if rank else MPI.MAX)  # !
        win.Fence()
    """,
    "one_post": """
        if rank:
            win.Start(only(0)), win.Put(one, 0), win.Complete()  # !
        else:
            win.Post(only(1, 2)), win.Wait()
    """,
    "no_flush": """
        win.Lock(0)
        rank and win.Put(one, 0)  # !
        rank and win.Get(seen, 0)  # !
        win.Unlock(0)
    """,
    "shared_locks": """
        win.Lock(2, MPI.LOCK_SHARED)
        rank < 2 and win.Put(one, 2)  # !
        comm.Barrier()
        win.Unlock(2)
    """,
}


@pytest.mark.parametrize("name", CONFLICTS)
def test_a_check_finds_conflicting_accesses(run, name):
    result = run(CONFLICTS[name], 3, "--check").check(MISTAKES)
    assert "touch the same bytes of a window" in result.stderr
    assert_cites(CONFLICTS[name], result.stderr)


def test_a_check_finds_nothing_in_accesses_that_are_ordered_or_apart(run):
    body = """
        columns = MPI.INT64_T.Create_vector(10, 1, size).Commit()
        for turn in range(size):
            win.Fence()
            win.Put(np.ones(10, "i8"), 0, (rank, 1, columns))
            win.Accumulate(one, 0, 50)
            win.Fetch_and_op(one, np.zeros(1, "i8"), 0, 50, MPI.NO_OP)
            win.Get(seen, 0, 60)
            rank == turn and win.Put(one, 0, 70)
        win.Fence(MPI.MODE_NOSUCCEED)
        for _ in range(50):
            win.Lock(0), win.Get(seen, 0), win.Flush_local(0), win.Put(seen + 1, 0), win.Unlock(0)
            win.Lock(1), win.Rget(seen, 1).Wait(), win.Put(seen + 1, 1), win.Unlock(1)
        comm.Barrier()
        win.Lock_all()
        for turn in range(size):
            rank == turn and (win.Put(one, 0), win.Flush(0))
            comm.Barrier()
        win.Unlock_all()
    """
    assert run(body, 3, "--check").check().stderr.count("Mistake") == 0
