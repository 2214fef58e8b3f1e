"""Hangs that cannot be proven, in real jobs, and waits that resemble them."""

import re
import textwrap

import pytest

from support.processes import stays_true, wait_until

WARNING = "the job seems to be stuck"
PRELUDE = """\
import asyncio, os, sys, threading, time
import numpy as np
import tagwire
from mpi4py import MPI
comm, native = MPI.COMM_WORLD, tagwire.world()
rank, other = comm.rank, comm.rank ^ 1
def beside(work):
    threading.Thread(target=work, daemon=True).start()
def forever(work):
    while True: work()
def compute(until=lambda: False):
    while not until(): sum(range(20_000))
def timing_out():
    try: native.recv(other, timeout=0.05)  # !
    except tagwire.Timeout: pass
"""

HANGS = {
    "idle_thread": (
        "beside(threading.Event().wait)\nif not rank: comm.recv(source=1)  # !",
        ["which has exited", "has another live thread"],
    ),
    "periodic_thread": (
        "beside(lambda: forever(lambda: (sum(range(20_000)), time.sleep(0.05))))\nnative.recv(other)  # !",
        ["receive cycle", "has another live thread"],
    ),
    "joining_a_thread": (
        "(thread := threading.Thread(target=lambda: comm.recv(source=other))).start()  # !\nthread.join()",
        ["receive cycle"],
    ),
    "iprobe": (
        "if rank: comm.send(1, 0, tag=2)\nwhile not rank and not comm.Iprobe(1, tag=1): time.sleep(0.01)  # !",
        ["waits for tag 1 from rank 1, and holds an unreceived tag 2", "is polling"],
    ),
    "several_probes": (
        "while not rank and not any(native.iprobe(1, tag) for tag in (3, 4)): pass  # !",
        ["tag 3 from rank 1, which has exited", "tag 4 from rank 1, which has exited"],
    ),
    "test": ("request = comm.irecv(source=other)\nwhile not request.Test(): pass  # !", ["receive cycle"]),
    "testany": (
        "requests = [comm.irecv(source=other)]\nwhile not MPI.Request.Testany(requests)[1]: time.sleep(0.2)  # !",
        ["receive cycle"],
    ),
    "ibarrier": (
        "request = rank or comm.Ibarrier()\nwhile not rank and not request.Test(): time.sleep(0.001)  # !",
        ["rank 1 exited without calling it"],
    ),
    "await": (
        "async def main():\n    await native.irecv(other)  # !\nasyncio.run(main())",
        ["receive cycle", "awaits in an event loop"],
    ),
    "to_thread": ("asyncio.run(asyncio.to_thread(lambda: comm.recv(source=other)))  # !", ["receive cycle"]),
    "timeouts": ("forever(timing_out)", ["receive cycle", "with a timeout"]),
}


@pytest.mark.parametrize("name", HANGS)
def test_a_hang_is_explained_once_and_the_job_goes_on(start_job, name):
    body, phrases = HANGS[name]
    source = PRELUDE + body
    job = start_job(source, 2, "--warn-after", 1, transport="auto" if len(name) % 2 else "mixed")
    job.wait_for("Ranks")
    line = max(number for number, text in enumerate(source.splitlines(), 1) if text.endswith("# !"))
    assert [
        each for each in (WARNING, "not a proven deadlock", f"program.py:{line}", *phrases) if each not in job.stderr
    ] == []
    stays_true(lambda: job.running and job.stderr.count(WARNING) == 1, 2.5)


NO_HANGS = {
    "computing": "compute() if rank else comm.recv()",
    "sleeping_beside_a_thread": "beside(threading.Event().wait)\ntime.sleep(99) if rank else comm.recv()",
    "polling_for_a_busy_rank": "compute() if rank else forever(lambda: comm.Iprobe(1))",
    "polling_between_work": "compute(lambda: comm.Iprobe(0)) if rank else comm.recv()",
    "listeners": "beside(comm.recv)\ncompute() if rank else time.sleep(99)",
    "polling_listeners": "beside(lambda: forever(lambda: (comm.Iprobe(), time.sleep(0.01))))\ntime.sleep(99)",
    "a_thread_computes_beside_polls": "beside(compute)\nwhile not comm.Iprobe(): time.sleep(0.01)",
    "a_child_computes": "beside(lambda: os.system('while :; do :; done'))\nwhile not comm.Iprobe(): time.sleep(0.01)",
    "a_thread_computes": "rank and beside(compute)\ncomm.recv()",
}


@pytest.mark.parametrize("name", NO_HANGS)
def test_a_rank_that_computes_gets_no_warning(start_job, name):
    job = start_job(PRELUDE + "comm.barrier()\nprint('begun')\n" + NO_HANGS[name], 2, "--warn-after", 1)
    job.wait_for("begun", 2)
    stays_true(lambda: job.running and not job.stderr, 4)


def test_a_rank_that_gives_up_one_poll_for_another_has_two_waits(start_job, tmp_path):
    body = f"while not os.path.exists({str(tmp_path / 'gate')!r}) and not comm.Iprobe(0, 1): time.sleep(0.01)\n"
    job = start_job(PRELUDE + body + "while not comm.Iprobe(0, 2): time.sleep(0.01)", 1, "--warn-after", 1)
    job.wait_for("waits for tag 1")
    (tmp_path / "gate").touch()
    job.wait_for("waits for tag 2")
    assert "tag 1" not in job.stderr.rpartition(WARNING)[2]


def test_zero_never_warns(start_job):
    job = start_job(PRELUDE + "print('begun')\n" + HANGS["test"][0], 2, "--warn-after", 0)
    job.wait_for("begun", 2)
    stays_true(lambda: not job.stderr, 3.5)


def test_each_distinct_wait_of_a_submitted_job_is_explained(cluster, tmp_path):
    body = f"""
        for gate in ("first", "second"):
            while not os.path.exists({str(tmp_path)!r} + "/" + gate) and not comm.Iprobe(other): time.sleep(0.01)
            comm.barrier()
    """
    job = cluster.submit(PRELUDE + textwrap.dedent(body), 4, "--warn-after", 1)
    with cluster.spawn("wait", job) as waiting:
        for count, gate in enumerate(("first", "second"), 1):
            waiting.wait_for(WARNING, count)
            status = cluster.json("status", job)
            assert (status["hanging"], status["hangs"], cluster.json("why", job)["hung"]) == (True, count, [0, 1, 2, 3])
            (tmp_path / gate).touch()
        assert waiting.wait().status == 0
    assert not cluster.json("status", job)["hanging"]


CAUGHT = {
    "swallowed": ("{}['key']", "KeyError: key"),
    "from_a_library": ("__import__('json').loads('{')", "JSONDecodeError: Expecting property name"),
    "missing_file": ("open('/no/such/file')", "No such file or directory, /no/such/file"),
    "with_its_own_str": ("raise type('Odd', (Exception,), {'__str__': lambda _: os._exit(9)})(object(), 7)", "Odd: 7"),
}


@pytest.mark.parametrize("name", CAUGHT)
def test_an_exception_caught_shortly_before_is_shown(run_job, name):
    statement, text = CAUGHT[name]
    source = f"""\
        from mpi4py import MPI
        import os
        try:
            import not_there_on_any_rank
        except ImportError:
            pass
        try:
            if MPI.COMM_WORLD.rank: {statement}
            MPI.COMM_WORLD.barrier()
        except Exception:
            pass
        {"MPI.COMM_WORLD.allreduce(1)" * (len(name) % 2)}
    """
    result = run_job(source, check=False)
    assert result.status == 123
    assert re.findall(
        r"(rank \d) caught an exception at (\S+) shortly before: (?=.*" + re.escape(text) + ")", result.stderr
    ) == [("rank 1", "program.py:8")]
    assert "not_there" not in result.stderr


def test_an_assertion_that_pytest_hides_is_shown(run_job, tmp_path):
    (tests := tmp_path / "test_pair.py").write_text(
        "import tagwire\ncomm = tagwire.world()\n"
        "def test_one():\n    assert comm.rank == 0, 'the cause'\n    comm.barrier()\n"
        "def test_that_raises():\n    with __import__('pytest').raises(KeyError): {}[1]\n"
        "def test_two():\n    comm.allreduce(1)\n"
    )
    result = run_job("import pytest, sys\npytest.main(sys.argv[1:])", args=[tests], cwd=tmp_path, check=False)
    assert "rank 1 caught an exception at test_pair.py:4 shortly before: AssertionError: the cause" in result.stderr


def test_watching_for_exceptions_keeps_nothing_alive_and_leaves_tracing_alone(run_job):
    source = """
        import sys, weakref, tagwire
        tagwire.world()
        class Kept: pass
        def fail(kept): raise ValueError(kept)
        for _ in range(30_000):
            try:
                reference = weakref.ref(kept := Kept())
                fail(kept)
            except ValueError:
                del kept
            assert reference() is None and sys.gettrace() is None
        def dive():
            try: dive()
            except RecursionError: pass
        dive(), dive()
        events = []
        def trace(frame, event, argument):
            events.append(event)
            return trace
        sys.settrace(trace)
        try: fail(1)
        except ValueError: pass
        sys.settrace(None)
        print(*events)
    """
    result = run_job(source, 1)
    assert (result.lines, result.stderr) == (["call line exception return"], "")


def test_a_rank_in_the_debugger_is_neither_deadlocked_nor_hung(cluster):
    job = cluster.submit(PRELUDE + "beside(comm.recv)\nif rank: breakpoint()\ncomm.recv()", 2, "--warn-after", 1)
    wait_until(lambda: "rank 1, which is being debugged at" in cluster.json("why", job)["summary"], "the breakpoint")
    assert [rank["state"] for rank in cluster.json("why", job)["ranks"]] == ["blocked", "debugging"]
    stays_true(lambda: not any(map(cluster.json("status", job).get, ("hangs", "deadlocked"))), 3)
    cluster.cli("cancel", job)
