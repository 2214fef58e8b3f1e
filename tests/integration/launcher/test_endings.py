"""How jobs end under `tagwire run`, and that nothing is left of them."""

import os
import signal

import pytest

from support.processes import is_alive, process_state, wait_until

WAITING = """
    import os, subprocess, tagwire
    comm = tagwire.world()
    child = subprocess.Popen(["sh", "-c", "sleep 600 & echo $!; wait"], start_new_session=True, stdout=subprocess.PIPE)
    try:
        print("ready", os.getpid(), child.pid, int(child.stdout.readline()))
        comm.recv(timeout=600)
    except KeyboardInterrupt:
        print("interrupted")
        raise
"""


def family(job, ranks=2):
    """For each rank, its pid, its child's and its grandchild's."""
    job.wait_for("ready", ranks)
    return [[int(word) for word in line.split()[1:]] for line in job.stdout.splitlines()]


def anyone_alive(pids):
    return any(is_alive(pid) for generations in pids for pid in generations)


def test_the_first_failure_is_the_last_thing_shown(run_job, transport):
    program = """
        import sys, threading, time, tagwire
        comm = tagwire.world()
        comm.barrier()
        if comm.rank == 2:
            threading.Thread(target=time.sleep, args=(600,)).start()
            raise ValueError("the root cause")
        while True:
            print("noise", file=sys.stderr)
            time.sleep(0.001)
    """
    result = run_job(program, 3, transport=transport, check=False).check(1)
    report = result.stderr[result.stderr.index("tagwire: rank 2") :]
    assert "noise" not in report
    assert 'raise ValueError("the root cause")' in report
    assert report.endswith("ValueError: the root cause\n")
    assert result.stderr.count("Traceback") == 1


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("sys.exit(7)", 7, "status 7"),
        ("os._exit(9)", 9, "status 9"),
        ("os.kill(os.getpid(), signal.SIGKILL)", 137, "SIGKILL"),
        ("os.kill(os.getpid(), signal.SIGTERM)", 143, "SIGTERM"),
    ],
)
def test_the_failing_ranks_status_is_the_jobs(run_job, ending, status, words):
    program = f"""
        import os, signal, sys, time, tagwire
        comm = tagwire.world()
        if comm.rank != 1:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        comm.barrier()
        if comm.rank == 1:
            print("last words")
            {ending}
        time.sleep(600)
    """
    result = run_job(program, 3, transport="mixed", check=False).check(status)
    assert result.lines == ["last words"]
    assert "rank 1" in result.stderr
    assert words in result.stderr


def test_a_rank_that_exits_early_is_no_failure(run_job):
    program = """
        import os, time, tagwire
        comm = tagwire.world()
        if comm.rank == 0:
            comm.send(os.getpid(), 1)
        else:
            pid = comm.recv(0).data
            while os.path.exists(f"/proc/{pid}"):
                time.sleep(0.01)
            print("outlived it")
    """
    assert run_job(program).lines == ["outlived it"]


def test_a_syntax_error_is_shown_once(run_job):
    result = run_job("def broken(:", 4, check=False).check(1)
    assert result.stderr.count("SyntaxError") == 1


def test_timeout(run_job):
    result = run_job("import time; time.sleep(600)", 2, "--timeout", 0.5, check=False).check(124)
    assert "timed out" in result.stderr


def test_ctrl_c_reaches_blocked_ranks_as_keyboard_interrupt(start_job, transport):
    job = start_job(WAITING, transport=transport)
    pids = family(job)
    job.signal(signal.SIGINT)
    result = job.wait().check(130)
    assert result.lines.count("interrupted") == 2
    assert "Traceback" not in result.stderr
    assert not anyone_alive(pids)


def test_harder_signals_follow_ctrl_c(start_job):
    program = """
        import signal, time
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: print(signal.Signals(number).name))
        print("ready")
        time.sleep(600)
    """
    job = start_job(program, 1)
    job.wait_for("ready")
    job.signal(signal.SIGINT)
    assert job.wait().check(130).lines == ["ready", "SIGINT", "SIGTERM"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_launcher_ends_the_job(start_job, number):
    job = start_job(WAITING, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    pids = family(job)
    job.signal(number)
    job.wait().check(128 + number)
    assert not anyone_alive(pids)


def test_nothing_outlives_a_killed_launcher(start_job):
    job = start_job(WAITING, start_new_session=True)
    pids = family(job)
    os.killpg(job.pid, signal.SIGKILL)
    wait_until(lambda: not anyone_alive(pids), "the ranks and their descendants to end")


def test_nothing_outlives_a_job_that_succeeds(run_job):
    program = "import subprocess; print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid)"
    result = run_job(program, 2, "--grace", 0)
    assert not any(is_alive(int(line)) for line in result.lines)


def test_the_death_of_the_ranks_parent_ends_the_job(start_job):
    job = start_job("import os, time; print('ready', os.getppid()); time.sleep(600)")
    [[parent], _] = family(job)
    os.kill(parent, signal.SIGKILL)
    assert "watched over the ranks" in job.wait().check(125).stderr


def test_ctrl_z_stops_the_ranks_too(start_job):
    job = start_job(WAITING)
    pids = [job.pid] + [rank for rank, *_ in family(job)]
    job.signal(signal.SIGTSTP)
    wait_until(lambda: all(process_state(pid) == "T" for pid in pids), "all to stop")
    job.signal(signal.SIGCONT)
    wait_until(lambda: all(process_state(pid) in "RS" for pid in pids), "all to go on")


def test_user_signals_are_passed_on(start_job):
    program = """
        import signal, sys, time
        signal.signal(signal.SIGUSR1, lambda *_: sys.exit(print("checkpoint")))
        print("ready")
        time.sleep(600)
    """
    job = start_job(program)
    job.wait_for("ready", 2)
    job.signal(signal.SIGUSR1)
    assert job.wait().check().lines.count("checkpoint") == 2


def test_survivors_carry_on(run_job):
    program = """
        import os, signal, tagwire
        comm = tagwire.world()
        if comm.rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        try:
            comm.recv(1)
        except tagwire.PeerFailed as failure:
            smaller = comm.shrink()
            print(failure.rank, smaller.size, smaller.allreduce(comm.rank))
    """
    result = run_job(program, 4, "--on-failure", "continue", transport="mixed")
    assert result.lines == ["1 3 5"] * 3
    assert "rank 1" in result.stderr


@pytest.mark.parametrize(("ending", "status"), [("os._exit(3)", 0), ("sys.exit(3)", 3)])
def test_after_a_death_a_rank_that_vanishes_is_lost_too_and_one_that_fails_fails_the_job(run_job, ending, status):
    program = f"""
        import os, sys, time, tagwire
        comm = tagwire.world()
        if comm.rank == 1:
            os.kill(os.getpid(), 9)
        while not comm.failed:
            time.sleep(0.01)
        if comm.rank == 2:
            {ending}
    """
    run_job(program, 3, "--on-failure", "continue", check=False).check(status)
