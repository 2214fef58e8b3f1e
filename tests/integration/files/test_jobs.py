"""Files in jobs that deadlock, lose a rank, are interrupted, end early or are watched."""

import fcntl
import json
import signal

import numpy as np
import pytest

from integration.files.common import ROUTES, line_of, program
from support.processes import stays_true

DEADLOCK = 123
OPENED = "file = alternating(MPI.File.Open(comm, path, NEW))\n"


@pytest.mark.parametrize(
    ("call", "name", "route"),
    [
        ("MPI.File.Open(comm, path)", "open", "auto"),
        ("file.Write_all(np.ones(1000))", "write_all", "mixed"),
        ("file.Iread_at_all(0, np.ones(1000)).Wait()", "read_all", "zmq"),
        ("file.Write_ordered(np.ones(1))", "write_ordered", "auto"),
        ("file.Close()", "close", "mixed"),
    ],
)
def test_a_rank_that_skips_a_collective_is_named(run_job, tmp_path, call, name, route):
    """The thread for the disk has started, and must not stand in the proof's way."""
    source = program(f"{OPENED}file.Iwrite(np.ones(1 << 17)).Wait()\nif rank != 2: {call}\ncomm.recv(source=0)\n")
    report = run_job(source, 3, args=[tmp_path / "data"], transport=route, check=False).check(DEADLOCK).stderr
    assert (
        f"ranks 0 and 1 wait in {name} on {'world' if name == 'open' else 'the file data'}, but rank 2 skipped it"
        in report
    )
    assert line_of(source, "if rank != 2") in report and line_of(source, "comm.recv") in report


def test_ranks_in_different_collectives_are_named(run_job, tmp_path):
    source = program(f"{OPENED}file.Sync() if rank else file.Set_view()\n")
    report = run_job(source, 2, args=[tmp_path / "data"], check=False).check(DEADLOCK).stderr
    assert "rank 0 called set_view" in report and "rank 1 called sync" in report


@pytest.mark.parametrize(
    "call", ["Write_all(np.ones(9))", "Iwrite_all(np.ones(9)).Wait()", "Iwrite(np.ones(9)).Wait()"]
)
def test_a_wait_for_the_disk_is_no_deadlock(start_job, tmp_path, call):
    """A lock of the test's holds up rank 0's write for longer than a proof takes."""
    source = program(f"""
        file = MPI.File.Open(comm, path, NEW)
        file.Set_atomicity(True)
        file.Seek(100 * rank)
        print("writing", flush=True)
        file.{call}
        comm.Barrier()
    """)
    with open(tmp_path / "data", "wb") as held:
        fcntl.lockf(held, fcntl.LOCK_EX, 1)
        job = start_job(source, 2, args=[tmp_path / "data"])
        job.wait_for("writing", 2)
        stays_true(lambda: job.running, 4)
    job.wait().check()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("victim", [0, 1])
def test_survivors_of_a_death_raise_and_can_close(run_job, tmp_path, route, victim):
    source = program(f"""
        {OPENED}
        data = np.full(1 << 18, rank + 1.0)
        if rank != {victim}:
            comm.send(None, {victim})
        else:
            comm.recv(), comm.recv()  # An earlier death could fail the others' Set_view.
            file.Iwrite_all(data)
            os.kill(os.getpid(), signal.SIGKILL)
        errors = [error_of(file.Write_all, data), error_of(file.Sync)]
        errors += [error_of(file.Write_shared, data[:1])] * ({victim} == 0)
        file.Write_at(0, data[:1])
        errors += [error_of(file.Close), error_of(MPI.File.Open, comm, path)]
        is_open = path in map(os.path.realpath, os.scandir("/proc/self/fd"))
        print(set(error[:19] for error in errors), bool(file), is_open)
    """)
    result = run_job(source, 3, "--on-failure", "continue", args=[tmp_path / "data"], transport=route, check=False)
    assert result.lines == ["{'MPI_ERR_PROC_FAILED'} False False"] * 2, result
    assert np.fromfile(tmp_path / "data", count=3)[2] == 3


@pytest.mark.parametrize("route", ROUTES)
def test_an_interrupted_collective_carries_on_and_can_be_repeated(run_job, tmp_path, route):
    source = program(f"""
        {OPENED}
        file.Set_info(MPI.Info.Create({{"collective_buffering": "true"}}))
        def interrupted(call, *arguments):
            if rank:
                comm.recv(source=0)
            else:
                signal.signal(signal.SIGALRM, signal.default_int_handler)
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                try:
                    call(*[each.copy() for each in arguments])
                except KeyboardInterrupt:
                    for other in range(1, size):
                        comm.send(None, other)
            call(*arguments)
        data, back = np.arange(300_000.0) * size + rank, np.zeros(300_000)
        interrupted(file.Write_all, data)
        assert file.Get_position() == len(data)
        file.Seek(0)
        interrupted(file.Read_all, back)
        assert (back == data).all()
        interrupted(file.Sync)
        interrupted(file.Close)
        interrupted(lambda: MPI.File.Open(comm, path).Close())
    """)
    run_job(source, 3, args=[tmp_path / "data"], transport=route)
    assert (np.fromfile(tmp_path / "data") == np.arange(900_000)).all()


def test_ctrl_c_ends_a_job_that_is_writing(start_job, tmp_path):
    source = program(f"""
        {OPENED}
        print("writing", flush=True)
        while True:
            file.Write_at_all(0, np.ones(1 << 16))
            file.Iwrite_at_all(0, np.ones(1 << 16)).Wait()
    """)
    job = start_job(source, 3, args=[tmp_path / "data"])
    job.wait_for("writing", 3)
    job.signal(signal.SIGINT)
    job.wait().check(130)


@pytest.mark.parametrize("route", ROUTES)
def test_a_file_that_is_left_open_loses_nothing(run_job, tmp_path, route):
    source = program(f"""
        {OPENED}
        thirds = np.split(np.arange(600_000.0) * size + rank, 3)
        file.Write(thirds[0])
        file.Iwrite(thirds[1])
        file.Iwrite_all(thirds[2])
    """)
    assert run_job(source, 3, args=[tmp_path / "data"], transport=route).stderr == ""
    assert (np.fromfile(tmp_path / "data") == np.arange(1_800_000)).all()


def test_a_rank_that_fails_finishes_its_writes(run_job, tmp_path):
    source = program(f"{OPENED}file.Iwrite(np.ones(1 << 22))\nraise KeyError\n")
    run_job(source, 1, args=[tmp_path / "data"], check=False).check(1)
    assert np.fromfile(tmp_path / "data").sum() == 1 << 22


def test_opening_and_closing_leaks_nothing(run_job, tmp_path):
    source = program("""
        def open_files():
            for _ in range(300):
                MPI.File.Open(comm, path, NEW).Close()
                error_of(MPI.File.Open, comm, path + "-" * rank)
            return len(os.listdir("/proc/self/fd")), len(open("/proc/self/maps").readlines())
        (files, mappings), (files_then, mappings_then) = open_files(), open_files()
        print(files_then - files, mappings_then - mappings < 20)
    """)
    assert run_job(source, 2, args=[tmp_path / "data"]).lines == ["0 True"] * 2


def test_calls_show_in_traces_and_profiles(run_job, tmp_path):
    source = program(f"""
        {OPENED}
        data = np.ones(100_000)
        file.Write_at(0, data); file.Iread(data).Wait(); file.Write_shared(data[:1])
        file.Write_ordered_begin(data); file.Write_ordered_end(data)
        time.sleep(0.3 * rank)
        file.Write_all(data)
        file.Close()
    """)
    result = run_job(source, 2, "--trace", tmp_path / "trace.json", "--profile", args=[tmp_path / "data"])
    names = {event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}
    assert names >= {"Open", "Set_view", "Write_at", "Iread", "Write_shared", "Write_ordered_end", "Write_all", "Close"}
    assert "Write_all" in result.stderr and line_of(source, "file.Write_all") in result.stderr


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        ("request = file.Iwrite(data); data += 1; request.Wait()", "changed"),
        ("request = file.Iwrite_all(data); data += 1; request.Wait()", "changed"),
        ("file.Iread(data)", "never"),
        ("file.Read_all_begin(data)", "never"),
    ],
)
def test_a_check_finds_mistakes_with_requests(run_job, tmp_path, mistake, says):
    source = program(f"{OPENED}data = np.ones(4)\n{mistake}\n")
    report = run_job(source, 2, "--check", args=[tmp_path / "data"], check=False).check(122).stderr
    assert says in report and line_of(source, mistake) in report


@pytest.mark.parametrize("route", ROUTES)
def test_no_rank_touches_the_file_before_all_have_made_the_call(run_job, tmp_path, route):
    source = program("""
        late = lambda which: rank == which and time.sleep(0.05)
        late(0), rank or np.zeros(1).tofile(path)
        MPI.File.Open(comm, path).Close()
        late(1)
        assert not os.path.exists(path + "2")
        MPI.File.Open(comm, path + "2", NEW).Close()
        file = MPI.File.Open(comm, path, NEW)
        for turn in range(size):
            late(turn)
            file.Write_at_all(file.Get_size() + 8 * rank, np.full(1, rank + 1.0))
        late(0), rank or file.Write_at(0, np.full(1, 9.0))
        file.Read_at_all(0, header := np.zeros(1))
        assert header == 9
        file.Close()
    """)
    run_job(source, 3, args=[tmp_path / "data"], transport=route)
    assert np.fromfile(tmp_path / "data").tolist() == [9] + [1, 2, 3] * 3


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("file.Write_at_all(0, np.ones(1))", "file.Write_at_all(8, np.ones(1))", [1, 1]),
        ("file.Write_at_all(0, np.ones(1))", "file.Write_at_all(0, np.full(1, 2.0))", [2]),
        ("file.Set_size(8)", "file.Set_size(24)", [0, 0, 0]),
        ("MPI.File.Open(comm, path + '2', NEW)", "MPI.File.Open(comm, path, NEW).Write_at_all(0, np.ones(1))", [1]),
    ],
)
def test_a_call_with_other_arguments_is_no_repetition(run_job, tmp_path, first, second, expected):
    source = program(f"""
        file = MPI.File.Open(comm, path, NEW)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            comm.recv() if rank else signal.setitimer(signal.ITIMER_REAL, 0.1)
            {first}
        except KeyboardInterrupt:
            comm.send(None, 1)
        {second}
    """)
    run_job(source, 2, args=[tmp_path / "data"])
    assert np.fromfile(tmp_path / "data").tolist() == expected


def test_a_skipped_request_ends_the_job_at_its_exit(run_job, tmp_path):
    source = program("file = MPI.File.Open(comm, path, NEW)\nrank and file.Iwrite_all(b'x')\n")
    assert "rank 0 exited without" in run_job(source, 2, args=[tmp_path / "data"], check=False).check(DEADLOCK).stderr


@pytest.mark.parametrize("write", ["Iwrite(bytes(9))", "Iwrite(bytes(1 << 20)).Free()", "Write_all_begin(bytes(9))"])
@pytest.mark.parametrize("ending", ["file.Sync()", "file.Close()", ""])
def test_a_failed_write_that_nobody_waits_for_is_not_lost(run_job, write, ending):
    source = program(f"file = MPI.File.Open(comm, path, MPI.MODE_WRONLY)\nfile.{write}\n{ending}\n")
    assert "No space left" in run_job(source, 2, args=["/dev/full"], check=False).check(1).stderr


def test_a_rank_with_nothing_to_write_may_keep_the_default_view(run_job, tmp_path):
    source = program("""
        file = MPI.File.Open(comm, path, NEW)
        file.Set_view(datarep="NATIVE") if rank else file.Set_view(8, MPI.DOUBLE)
        file.Write_all(np.ones(0 if rank else 1))
        assert "different names" in error_of(MPI.File.Open, comm, f"{path}{rank}", NEW)
    """)
    run_job(source, 2, args=[tmp_path / "data"])
    assert np.fromfile(tmp_path / "data").tolist() == [0, 1]
