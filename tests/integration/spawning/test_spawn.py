"""Spawning under `tagwire run`."""

import json
import math
import re
import signal

import pytest

from support.paths import ROOT
from support.spawning import ECHO, family

ROUTES = ["auto", "zmq", "mixed"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("nbytes", [8, 40_000, 3_000_000])
def test_every_parent_and_child_exchange_messages(run_job, route, nbytes):
    exchange = f"""
        other = parent or spawn(3, comm=world)
        mine = bytes([world.rank + 10 * bool(parent)]) * {nbytes}
        sends = [other.Isend(mine, rank) for rank in range(other.remote_size)]
        for rank in range(other.remote_size):
            other.Recv(room := bytearray({nbytes}), rank)
            assert room == bytes([rank + 10 * (not parent)]) * {nbytes}
        MPI.Request.Waitall(sends)
        merged = other.Merge(bool(parent))
        print(merged.rank, merged.allreduce(merged.rank))
    """
    assert sorted(run_job(family(exchange, exchange), 2, transport=route).lines) == [f"{rank} 10" for rank in range(5)]


def test_worlds_too_large_to_poll_find_each_other(run_job):
    both = "merged = (parent or spawn(10, comm=world)).Merge(bool(parent)); print(sum(merged.alltoall([1] * 19)))"
    assert run_job(family(both, both), 9).lines == ["19"] * 19


@pytest.mark.parametrize("route", ROUTES)
def test_grandchildren_reach_their_grandparents(run_job, route):
    children = """
        merged = parent.Merge(True)
        if sys.argv[1] == "child":
            merged = spawn(2, "grandchild", comm=merged).Merge(False)
        print(merged.allgather(sys.argv[1]).count("grandchild"), merged.size)
    """
    parents = 'merged = spawn(2, "grandchild", comm=spawn(1, "child", comm=world).Merge(False)).Merge(False)'
    result = run_job(family(f"{parents}; merged.allgather('')", children), 2, transport=route)
    assert result.lines == ["2 5"] * 3


def test_all_ranks_and_their_threads_spawn_at_once(run_job):
    parents = """
        from concurrent.futures import ThreadPoolExecutor
        comms = [alone.Dup() for _ in range(3)]
        with ThreadPoolExecutor(3) as threads:
            print(list(threads.map(lambda n: ask_all(spawn(1, comm=comms[n]), (world.rank, n)), range(3))))
    """
    expected = [str([[(0, (rank, n))] for n in range(3)]) for rank in range(3)]
    assert sorted(run_job(family(parents, ECHO), 3).lines) == expected


@pytest.mark.parametrize("route", ["auto", "zmq"])
def test_what_a_child_sent_is_there_long_after_its_world_has_gone(run_job, route):
    parents = """
        first = spawn(2)
        for _ in range(3):
            ask_all(spawn(1, "echo"))
        print(sorted(first.recv() for _ in range(2)))
        first.send("too late", 0)
    """
    children = f"if sys.argv[1:]: {ECHO}\nelse: parent.send(world.rank, 0)"
    result = run_job(family(parents, children), 1, transport=route)
    assert result.lines == ["[0, 1]"] and "rank 0 to rank 1: 1 message" in result.stderr


def test_a_window_and_a_file_span_worlds(run_job, tmp_path):
    both = f"""
        import numpy as np
        merged = (parent or spawn(2)).Merge(bool(parent))
        assert merged.Split_type(MPI.COMM_TYPE_SHARED).size == 3
        win = MPI.Win.Allocate_shared(8, 8, comm=merged)
        win.Fence(); win.Accumulate(np.array([merged.rank + 1]), 0); win.Fence()
        file = MPI.File.Open(merged, {str(tmp_path / "shared")!r}, MPI.MODE_CREATE | MPI.MODE_WRONLY)
        file.Write_shared(b"x"); file.Close()
        print(np.frombuffer(win.Shared_query(0)[0], "i8")[0])
        merged.Barrier(); win.Free()
    """
    assert run_job(family(both, both), 1).lines == ["6"] * 3
    assert (tmp_path / "shared").read_text() == "xxx"


def test_the_info_keys(run_job, tmp_path):
    (tmp_path / "tools").mkdir()
    tool = tmp_path / "tools" / "tool"
    tool.write_text('#!/bin/sh\nexec python "$@"\n')
    tool.chmod(0o755)
    parents = f"""
        os.environ["PASSED"] = "on"
        info = dict(wdir={str(tmp_path)!r}, path="tools", env="A=1 2\\nPASSED", appnum="7")
        info |= dict(host="localhost", soft="1:9:2")
        codes = []
        alone.Spawn("tool", [os.path.abspath(__file__), "é"], 4, MPI.Info.Create(info), errcodes=codes)
        assert codes == [MPI.SUCCESS] * 3 + [MPI.ERR_SPAWN]
    """
    children = (
        'print(world.size, os.getcwd(), os.environ["A"], os.environ["PASSED"], world.Get_attr(MPI.APPNUM), sys.argv[1])'
    )
    assert run_job(family(parents, children), 1, "-usize", 5).lines == [f"3 {tmp_path} 1 2 on 7 é"] * 3


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ('world.Spawn("no-such-program")', "ERR_SPAWN.*no such command: no-such-program"),
        ('world.Spawn(sys.executable, ["gone.py"], 2)', "ERR_SPAWN.*no such file: gone.py"),
        ('world.Spawn(sys.executable, ["-m", "gone"])', "ERR_SPAWN.*no such module: gone"),
        ('world.Spawn(sys.executable, ["-c", "import gone"], 2)', "ERR_SPAWN.*before it had started MPI"),
        ('world.Spawn("true")', "ERR_SPAWN.*exited without starting MPI"),
        ('world.Spawn("sh", ["-c", "test $TAGWIRE_RANK = 1 && exit 3; sleep 600"], 2)', "ERR_SPAWN.*with status 3"),
        ('spawn(comm=world, wdir="/no/such/folder")', "ERR_SPAWN.*no such folder"),
        ('spawn(comm=world, host="elsewhere")', "ERR_SPAWN.*is on elsewhere"),
        ("spawn(3000, comm=world)", "ERR_SPAWN.*at most 2048 ranks"),
        ('spawn(1, "\\udcff", comm=world)', "ERR_SPAWN.*not valid UTF-8"),
        ('spawn(soft="2:x")', "ERR_INFO_VALUE.*whole numbers"),
        ('spawn(env="=1")', "ERR_INFO_VALUE.*NAME=VALUE"),
        ("spawn(0)", "ERR_ARG.*nothing to start"),
        ('spawn(soft="x", comm=world)', "whole numbers"),
        ("spawn(0, comm=world)", "nothing to start"),
        ("spawn(-1)", "ERR_ARG.*maxprocs"),
    ],
)
def test_a_spawn_that_fails_raises_in_every_parent_and_the_job_goes_on(run_job, call, words):
    parents = f"""
        print(repr(refusal(lambda: {call})))
        assert ask_all(spawn(), 5) == [(0, 5)]
    """
    result = run_job(family(parents, ECHO), 2)
    assert [bool(re.search(words, line)) for line in result.lines] == [True, True], result


def test_a_childs_output_and_failure_are_the_jobs(run_job):
    children = "print('hello', world.rank); world.Barrier(); world.rank and sys.exit(7); time.sleep(600)"
    result = run_job(family("spawn(2).recv()", children), 1, "--tag-output", check=False).check(7)
    assert sorted(result.lines) == ["[1] hello 0", "[2] hello 1"]
    assert "rank 2 (rank 1 of program.py) exited with status 7" in result.stderr


def test_the_job_lasts_until_its_disconnected_children_have_ended(run_job):
    children = "parent.Disconnect(); time.sleep(1.5); print('late'); sys.exit(3)"
    assert run_job(family("spawn().Disconnect()", children), 1, check=False).check(3).lines == ["late"]


def test_children_come_under_the_time_limit_when_their_parents_have_gone(run_job):
    result = run_job(family("spawn()", "time.sleep(600)"), 1, "--timeout", 3, check=False).check(124)
    assert "rank 1 is rank 0 of program.py, spawned by rank 0" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_its_launcher(start_job, number):
    job = start_job(family("spawn(2).recv()", "print('up'); time.sleep(600)"), 1)
    job.wait_for("up", 2)
    job.signal(number)
    assert job.wait().status != 0


def test_a_child_gets_the_jobs_grace(start_job):
    children = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(print('saved'))); print('up'); time.sleep(600)"
    job = start_job(family("spawn(); time.sleep(600)", children), 1)
    job.wait_for("up")
    job.signal(signal.SIGTERM)
    assert job.wait().lines == ["up", "saved"]


@pytest.mark.parametrize("route", ["auto", "zmq"])
def test_a_job_that_carries_on_replaces_a_dead_child(run_job, route):
    parents = """
        print(refusal(spawn(1, "die").recv, source=0).split(":")[0])
        print(ask_all(spawn(), 1))
    """
    children = f"sys.argv[1:] and os.kill(os.getpid(), signal.SIGKILL); {ECHO}"
    result = run_job(family(parents, children), 1, "--on-failure", "continue", transport=route)
    assert result.lines == ["MPI_ERR_PROC_FAILED", "[(0, 1)]"]


@pytest.mark.parametrize("route", ["auto", "zmq"])
@pytest.mark.parametrize(
    ("parents", "children", "words"),
    [
        ("spawn().recv(source=0, tag=1)", "parent.recv(source=0, tag=2)", "rank 1 waits for tag 2 from rank 0"),
        ("spawn()", "parent.recv(source=0)", "rank 1 waits for a message from rank 0, which has exited"),
        ("spawn().recv(source=0)", "pass", "rank 0 waits for a message from rank 1, which has exited"),
        ("spawn().Send(bytes(1 << 20), 0)", "parent.Send(bytes(1 << 20), 0)", "both send large messages first"),
    ],
)
def test_a_deadlock_with_a_child_is_proven(run_job, route, parents, children, words):
    result = run_job(family(parents, children), 1, transport=route, check=False).check(123)
    assert words in " ".join(result.stderr.split())


def test_an_interrupted_spawn_stops_its_children(run_job):
    slow = "import os, time; os.kill(int(os.environ['PARENT']), 2); time.sleep(600)"
    parents = f"""
        try:
            alone.Spawn(sys.executable, ["-c", {slow!r}], 1, MPI.Info.Create(dict(env=f"PARENT={{os.getpid()}}")))
        except KeyboardInterrupt:
            print(ask_all(spawn(), 1))
    """
    assert run_job(family(parents, ECHO), 1).lines == ["[(0, 1)]"]


def test_a_failed_spawn_takes_what_its_children_have_begun_with_it(run_job, tmp_path):
    sign = str(tmp_path / "begun")
    late = f"import os, time\nwhile not os.path.exists({sign!r}): time.sleep(0.01)"
    parents = f"""
        print(refusal(alone.Spawn_multiple, [sys.executable] * 2, [[__file__, "child"], ["-c", {late!r}]])[:13])
        time.sleep(0.5)
    """
    children = f"""
        if sys.argv[1:]:
            spawn(); parent.send("never read", 0); open({sign!r}, "w")
        parent.recv()
    """
    result = run_job(family(parents, children), 1, "--check")
    assert (result.lines, result.stderr) == (["MPI_ERR_SPAWN"], "")


def test_the_children_of_a_spawn_that_a_parents_death_cuts_short_are_stopped(run_job):
    slow = "import os, time; os.kill(int(os.environ['VICTIM']), 9); time.sleep(600)"
    parents = f"""
        info = MPI.Info.Create(dict(env=f"VICTIM={{world.bcast(os.getpid(), 1)}}"))
        print(refusal(world.Spawn, sys.executable, ["-c", {slow!r}], 1, info).split(":")[0])
    """
    assert run_job(family(parents), 2, "--on-failure", "continue").lines == ["MPI_ERR_PROC_FAILED"]


def test_waiting_for_a_slow_start_is_no_deadlock(run_job):
    slow = "import time; time.sleep(4); from mpi4py import MPI"
    assert run_job(family(f"world.Spawn(sys.executable, ['-c', {slow!r}]); print('up')"), 2).lines == ["up"] * 2


@pytest.mark.parametrize(("flags", "expected"), [(["-usize", 7], 7), (["--universe-size", 1], 2)])
def test_the_universe_size(run_job, flags, expected):
    show = "print(world.Get_attr(MPI.UNIVERSE_SIZE))"
    assert run_job(family(f"{show}; spawn(comm=world)", show), 2, *flags).lines == [str(expected)] * 3


def test_children_are_checked_profiled_and_traced(run_job, tmp_path):
    parents = "import array; spawn().Send(array.array('f', [1, 2]), 0)"
    children = "import array; parent.Recv(array.array('i', [0, 0]), 0)"
    flags = "--check", "--profile", "--trace", tmp_path / "trace.json"
    result = run_job(family(parents, children), 1, *flags, check=False).check(122)
    assert "float32" in result.stderr and "rank 1" in result.stderr
    assert {"Spawn", "Recv"} <= {each.get("name") for each in json.loads(flags[-1].read_text())["traceEvents"]}


@pytest.mark.parametrize("route", ["auto", "zmq"])
def test_a_world_that_has_ended_leaves_nothing_behind(run_job, route):
    """The waits end only when the rank and its launcher hold no more descriptors and mappings than at the start."""
    parents = """
        import gc
        from tagwire._rank import process
        def held():
            folders = "/proc/self/fd", f"/proc/{process.config().worker_pid}/fd"
            return [*(len(os.listdir(each)) for each in folders), open("/proc/self/maps").read().count("memfd")]
        at_first = held()
        for count in (3, 12):
            for _ in range(count):
                ask_all(spawn(2), bytes(100_000))
            while any(now > before for now, before in zip(held(), at_first)):
                time.sleep(0.01)
            gc.collect()
            print(len(gc.get_objects()))
    """
    before, after = map(int, run_job(family(parents, ECHO), 1, transport=route).lines)
    assert after - before < 12


def test_the_example(run_job):
    estimates = [float(line.split()[-1]) for line in run_job(ROOT / "examples/spawned_pi.py", 2).lines]
    assert estimates == pytest.approx([math.pi] * 3, abs=1e-6)
