"""breakpoint() under `tagwire run` and `tagwire-mpiexec`."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.jobs import write_program
from support.processes import TAGWIRE, Process, wait_until

ON_ONE_RANK = """\
    import sys
    from mpi4py import MPI
    comm, x = MPI.COMM_WORLD, 41
    if comm.rank == int(sys.argv[1]):
        breakpoint()
    comm.Barrier()
    if comm.rank == 0:
        print("done")
"""
ON_EVERY_RANK = """\
    import tagwire
    comm = tagwire.world()
    comm.barrier()
    breakpoint()
    a = 1
    b = 2
    c = 3
    comm.barrier()
    d = 4
    comm.barrier()
"""


def turns(result):
    return re.findall(r"rank (\d+) is stopped at program.py:(\d+)", result.stderr)


def answers(result):
    return re.findall(r"\(Pdb\) ([^>\n(].*)", result.stdout)


@contextlib.contextmanager
def piped(start_job, *args, **options):
    job = start_job(*args, stdin=subprocess.PIPE, bufsize=0, **options)
    with job.popen.stdin as pipe:
        yield job, pipe


@pytest.mark.parametrize(("rank", "transport"), [(0, "auto"), (1, "auto"), (1, "mixed")])
def test_piped_commands_reach_any_rank(run_job, rank, transport):
    result = run_job(ON_ONE_RANK, args=[rank], transport=transport, stdin="p x + 1\nwhere\nc\n")
    assert turns(result) == [(str(rank), "5")]
    assert answers(result)[0] == "42"
    assert "boot.py" not in result.stdout
    assert result.lines[-1] == "done"


def test_mpiexec_has_the_prompt(tmp_path):
    command = [Path(TAGWIRE).with_name("tagwire-mpiexec"), "-n", 2, "python", write_program(tmp_path, ON_ONE_RANK), 1]
    path = f"{Path(TAGWIRE).parent}:{os.environ['PATH']}"
    with Process(command, stdin="p x + 1\nc\n", env={"PATH": path}) as job:
        assert answers(job.wait().check()) == ["42"]


def test_ranks_take_turns_and_keep_them_while_they_step(run_job):
    result = run_job(ON_EVERY_RANK, 3, transport="mixed", stdin="p comm.rank\nn\ns\np comm.rank\nc\n" * 3)
    ranks = [rank for rank, _ in turns(result)]
    assert sorted(turns(result)) == [("0", "4"), ("1", "4"), ("2", "4")]
    assert answers(result) == [rank for rank in ranks for _ in range(2)]


def test_a_step_that_needs_a_waiting_rank_gives_up_its_turn(run_job):
    result = run_job(ON_EVERY_RANK, stdin="until 9\nc\np comm.rank, c\nc\n")
    first, second, third = turns(result)
    assert (first[0], "9") == third != second
    assert f"rank {first[0]} waits for other ranks, so its turn ends" in result.stderr
    assert f"({first[0]}, 3)" in result.stdout


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("kind", ["pipe", "file"])
def test_the_program_and_the_debugger_share_the_input(start_job, rank, kind):
    source = f"""
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        first = comm.bcast(input() if comm.rank == 0 else None)
        if comm.rank == {rank}:
            breakpoint()
        comm.Barrier()
        if comm.rank == 0:
            print("then", input())
    """
    text = "one\np first\nc\ntwo\n"
    if kind == "file":
        job = start_job(source, stdin=text)
    else:
        with piped(start_job, source) as (job, pipe):
            pipe.write(text.encode())
    result = job.wait().check()
    assert answers(result) == ["'one'"]
    assert result.lines[-1] == "then two"


def test_the_debugger_reads_no_further_than_its_commands(start_job):
    source = """
        import sys, tagwire
        comm = tagwire.world()
        if comm.rank == 0:
            breakpoint()
        comm.barrier()
        if comm.rank == 1:
            print(sys.stdin.readlines())
    """
    with piped(start_job, source, 2, "--stdin", 1) as (job, pipe):
        job.wait_for("(Pdb) ")
        pipe.write(b"c\none\ntwo\n")
    assert job.wait().check().lines[-1] == r"['one\n', 'two\n']"


def test_a_loop_a_thread_and_a_child_before_the_job_is_joined(run_job):
    source = """
        import multiprocessing, threading
        def work(name):
            breakpoint()
            return name
        for i in range(2):
            work(i)
        for kind in (threading.Thread, multiprocessing.get_context("fork").Process):
            task = kind(target=work, args=[kind.__name__])
            task.start()
            task.join()
    """
    result = run_job(source, 1, stdin="p name\nc\n" * 2 + "p name\nn\nn\nn\n" + "p name\nc\n")
    assert [each for each in answers(result) if "Return" not in each] == ["0", "1", "'Thread'", "'ForkProcess'"]


def test_a_line_breakpoint_stops_again(run_job):
    result = run_job(ON_EVERY_RANK, 1, stdin="b 9\nc\np a + b + c\nc\n")
    assert turns(result) == [("0", "4"), ("0", "9")]
    assert answers(result)[-1] == "6"


def test_interact(run_job):
    commands = "interact\nfor i in range(2):\n    x + i\n\n1 / 0\nexit()\np x - 1\nc\n"
    result = run_job(ON_ONE_RANK, args=[1], stdin=commands)
    assert "41\n42\n" in result.stdout
    assert "ZeroDivisionError" in result.stdout
    assert answers(result)[-1] == "40"


def test_output_keeps_its_place_among_the_prompts(run_job):
    source = """\
        print("before")
        breakpoint()
        for i in range(20):
            print("printed", i)
    """
    result = run_job(source, 1, stdin="b 4\nc\n" + "p 'asked', i\nc\n" * 20)
    expected = [f"{word} {i}" for i in range(20) for word in ("asked',", "printed")]
    assert re.findall(r"(?:asked',|printed) \d+", result.stdout) == expected
    assert result.lines[0] == "before"


@pytest.mark.parametrize("commands", [None, "b 4\n", "interact\n", "x" * 70_000], ids=["none", "b", "interact", "data"])
def test_at_the_end_of_the_input_the_ranks_go_on(run_job, commands):
    source = """\
        for i in range(10_000):
            breakpoint()
            j = i
            k = j
        print("done")
    """
    result = run_job(source, 3, stdin=commands)
    assert result.stderr.count("the debugger has no input left") == 1
    assert result.lines.count("done") == 3


def test_quitting_fails_the_job(run_job):
    result = run_job(ON_ONE_RANK, args=[1], stdin="q\n", check=False).check(1)
    assert "BdbQuit" in result.stderr
    assert "done" not in result.lines


def test_ctrl_c_at_the_prompt_interrupts_the_program(start_job):
    source = """
        try:
            breakpoint()
            print("went on")
        except KeyboardInterrupt:
            print("interrupted")
            raise
    """
    with piped(start_job, source, 2) as (job, _):
        job.wait_for("(Pdb) ")
        job.signal(signal.SIGINT)
        result = job.wait().check(130)
    assert "interrupted" in result.lines
    assert "went on" not in result.lines


@pytest.mark.parametrize(("hook", "printed"), [("0", []), ("builtins.print", ["hooked"])])
def test_pythonbreakpoint_is_respected(run_job, hook, printed):
    result = run_job("breakpoint('hooked')", 1, env={"PYTHONBREAKPOINT": hook})
    assert (result.lines, result.stderr) == (printed, "")


def test_set_trace_and_post_mortem(run_job):
    source = """\
        from pdb import post_mortem, set_trace
        def fail(x):
            raise ValueError
        set_trace(header="look here")
        try:
            fail(7)
        except ValueError:
            post_mortem()
        print("done")
    """
    result = run_job(source, 1, "--stdin", "none", stdin="c\np x\nc\n")
    assert turns(result) == [("0", "4"), ("0", "3")]
    assert (result.lines[0], answers(result), result.lines[-1]) == ("look here", ["7"], "done")


def test_a_job_without_breakpoints_does_not_load_the_debugger(run_job):
    source = "import sys, tagwire; tagwire.world(); print({'pdb', 'tagwire._rank.debugger'} & set(sys.modules))"
    assert run_job(source, 1).lines == ["set()"]


def test_on_a_terminal(start_job):
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        with contextlib.suppress(BlockingIOError):
            screen.extend(os.read(ours, 4096))
        return screen.endswith(text)

    try:
        job = start_job(ON_ONE_RANK, args=[1], stdin=theirs, stdout=theirs, stderr=theirs)
        for expected, typed in [
            (b"\r\n(Pdb) ", b"p x + 1\n"),
            (b"(Pdb) p x + 1\r\n42\r\n(Pdb) ", b"interact\n"),
            (b">>> ", b"\x04"),
            (b">>> \r\n(Pdb) ", b"c\n"),
            (b"(Pdb) c\r\ndone\r\n", b""),
        ]:
            wait_until(lambda text=expected: shows(text), lambda: bytes(screen))
            os.write(ours, typed)
        job.wait().check()
    finally:
        os.close(ours)
        os.close(theirs)
