"""What a failing job leaves behind."""

import gzip
import os
import sys
from pathlib import Path

import pytest

from support.jobs import write_program
from support.processes import tagwire
from tagwire_broker.scheduling import endings
from tagwire_common.protocol.messages import OutOfMemory, RankExited
from tagwire_common.system.loop import Loop
from tagwire_common.tracebacks import distinct_failures
from tagwire_worker.host import oom

KEEPS_RECORDS = """
    import atexit, gzip, logging.handlers, multiprocessing, sys, threading, time
    from concurrent.futures import ThreadPoolExecutor
    from mpi4py import MPI
    folder, comm = sys.argv[1], MPI.COMM_WORLD
    if comm.rank == 1:
        log = open(f"{folder}/plain", "w")
        log.write("kept")
        packed = gzip.open(f"{folder}/packed", "wt")
        packed.write("kept")
        logging.root.addHandler(logging.handlers.MemoryHandler(100, target=logging.FileHandler(f"{folder}/logged")))
        logging.warning("kept")
        atexit.register(lambda: (time.sleep(1.2), open(f"{folder}/handler", "w").write("kept")))
        atexit.register(MPI.Finalize)
        def work():
            time.sleep(600)
        threading.Thread(target=work).start()
        ThreadPoolExecutor().submit(work)
        unread = multiprocessing.Queue()
        unread.put(bytes(1 << 20))
    comm.Barrier()
    if comm.rank == 1:
        ENDING
    time.sleep(600)
"""


def assert_all_kept(folder):
    assert [(folder / name).read_text().strip() for name in ("plain", "logged", "handler")] == ["kept"] * 3
    assert gzip.decompress((folder / "packed").read_bytes()) == b"kept"


def test_the_failing_rank_finishes_its_exit(launch, tmp_path):
    job = launch(KEEPS_RECORDS.replace("ENDING", "raise ValueError('diverged')"), args=[tmp_path])
    assert set(job.wait()) == {1}
    assert "ValueError: diverged" in job.output
    assert_all_kept(tmp_path)


@pytest.mark.parametrize("wrapper", [["env", sys.executable], ["env", sys.executable, "-m", "mpi4py"]])
@pytest.mark.parametrize(("ending", "status"), [("raise ValueError", 1), ("sys.exit(4)", 4)])
def test_it_does_under_a_wrapper_too(tmp_path, wrapper, ending, status):
    program = write_program(tmp_path, KEEPS_RECORDS.replace("ENDING", ending))
    tagwire("run", "-n", 2, *wrapper, program, tmp_path).check(status)
    assert_all_kept(tmp_path)


@pytest.mark.parametrize("obstacle", ["atexit.register(comm.barrier)", "ProcessPoolExecutor(1).submit(time.sleep, 99)"])
def test_an_exit_handler_does_not_wait_for_ranks_or_children_that_never_come(run_job, obstacle):
    program = f"""
        import atexit, time, tagwire
        atexit.register(print, "the last handler")
        from concurrent.futures import ProcessPoolExecutor
        if __name__ == "__main__":
            comm = tagwire.world()
            comm.barrier()
            if comm.rank:
                {obstacle}
                raise ValueError
            time.sleep(600)
    """
    assert "the last handler" in run_job(program, check=False).check(1).lines


def test_an_exit_that_hangs_is_ended_with_its_files_flushed(run_job, tmp_path):
    program = """
        import atexit, sys, time
        log = open(sys.argv[1], "w")
        log.write("kept")
        atexit.register(time.sleep, 600)
        raise ValueError
    """
    run_job(program, 1, args=[tmp_path / "log"], check=False).check(1)
    assert (tmp_path / "log").read_text() == "kept"


@pytest.mark.parametrize("first", ["sys.exit(3)", "comm.Abort(3)"])
@pytest.mark.parametrize(
    "why", ["print('no such input')", "sys.exit('no such input')", "raise OSError('no such ' + 'input')"]
)
def test_rank_0_gets_to_say_why(run_job, first, why):
    program = f"""
        import sys, time
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        comm.Barrier()
        if comm.rank:
            {first}
        time.sleep(0.2)
        {why}
    """
    result = run_job(program, 3, transport="mixed", check=False).check(3)
    assert (result.stdout + result.stderr).count("no such input") == 1


def test_what_a_failing_rank_has_sent_arrives(run_job, transport):
    program = """
        import tagwire
        comm = tagwire.world()
        comm.barrier()
        if comm.rank:
            comm.send("bad mesh", 0)
            raise SystemExit(2)
        print(comm.recv().data)
    """
    assert run_job(program, transport=transport, check=False).check(2).lines == ["bad mesh"]


@pytest.mark.parametrize(("code", "status"), [("", 1), (0, 0), (5, 5), (256, 1), (-1, 255)])
def test_the_status_of_an_abort(run_job, tmp_path, code, status):
    program = f"""
        import sys
        from mpi4py import MPI
        log = open(sys.argv[1], "w")
        log.write("kept")
        MPI.COMM_WORLD.Abort({code})
    """
    run_job(program, 1, args=[tmp_path / "log"], check=False).check(status)
    assert (tmp_path / "log").read_text() == "kept"


@pytest.mark.parametrize("wrapper", [[], ["env", sys.executable]])
def test_a_crash_in_native_code_shows_its_python_line(tmp_path, wrapper):
    program = write_program(tmp_path, "import ctypes, tagwire\ntagwire.world()\nctypes.string_at(8)")
    result = tagwire("run", "-n", 1, *wrapper, program).check(139)
    assert 'program.py", line 3' in result.stderr
    assert "SIGSEGV" in result.stderr


def test_ranks_that_fail_in_one_place_show_it_once():
    def failure(line, text):
        return f'Traceback (most recent call last):\n  File "p.py", line {line}, in f\n    g()\n{text}\n'

    tracebacks = {2: failure(1, "A: x"), 1: failure(1, "A: x"), 3: failure(1, "A: y"), 4: failure(7, "A: x")}
    tracebacks[0] = "why\n"
    assert distinct_failures(tracebacks) == [(2, tracebacks[2]), (3, "A: y\n"), (4, tracebacks[4]), (0, "why\n")]


def test_each_kill_for_memory_explains_one_death(monkeypatch):
    counts = iter([7, 7, 8, 8])
    monkeypatch.setattr(oom.procfs, "oom_kills", lambda: next(counts))
    loop = Loop()
    kills = oom.OomKills(loop)
    assert [kills.claim(), kills.claim(), kills.claim()] == [False, True, False]
    loop.close()
    ending = endings.of_failure(RankExited("j", 3, 137, 9, out_of_memory=OutOfMemory("node7", 3 << 29)), "rank 3")
    assert ending.reason == "rank 3 ran out of memory on node7: the kernel killed it (SIGKILL) at a peak of 1.5 GiB"


@pytest.fixture
def small_cgroup():
    """The file that admits a process to a new cgroup of 200 MiB, beneath this process's own."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = {controllers: path for _, controllers, path in lines}
    above = f"/sys/fs/cgroup/memory{own['memory']}" if "memory" in own else f"/sys/fs/cgroup{own.get('', '')}"
    folder = Path(above, f"tagwire-test-{os.getpid()}")
    try:
        folder.mkdir()
    except OSError:
        pytest.skip("needs to make a cgroup")
    try:
        limits = [path for name in ("memory.limit_in_bytes", "memory.max") if (path := folder / name).exists()]
        if not limits or len(Path("/proc/swaps").read_text().splitlines()) > 1:
            pytest.skip("needs the memory controller, and no swap")
        limits[0].write_text(str(200 << 20))
        yield folder / "cgroup.procs"
    finally:
        folder.rmdir()


@pytest.mark.parametrize("command", ['exec python "$@"', 'python "$@"', 'python "$@"; sleep 600'])
def test_a_rank_that_the_kernel_kills_for_memory_is_reported_as_that(small_cgroup, tmp_path, command):
    program = """
        import os, sys, time, tagwire
        if tagwire.world().rank:
            with open(sys.argv[1], "w") as members:
                members.write(str(os.getpid()))
            hoard = [b"x" * (1 << 20) for _ in range(1000)]
        time.sleep(600)
    """
    result = tagwire("run", "-n", 2, "sh", "-c", command, "sh", write_program(tmp_path, program), small_cgroup)
    assert f"rank 1 ran out of memory on {os.uname().nodename}" in result.check(137).stderr
    if "sleep" not in command:  # Otherwise only the wrapper has the figure, and ours is that of the latest sample.
        assert 150 < float(result.stderr.split("peak of ")[1].split()[0]) < 300
