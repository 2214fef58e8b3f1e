"""A deadlock among some ranks is shown at once, and ends the job only when no other rank is left to act."""

import pytest

from support.jobs import write_program
from support.processes import wait_until
from tagwire_common.statuses import DEADLOCK

PROGRAM = """
    import os, sys, time, tagwire
    comm = tagwire.world()
    gate, ending = sys.argv[1:]
    if comm.rank < 2:
        try:
            comm.recv(1 - comm.rank)
        except tagwire.Revoked:
            pass
    else:
        while not os.path.exists(gate):
            time.sleep(0.02)
        print("saved")
        if ending.startswith("revoke"):
            comm.revoke()
    while ending == "revoke and stay":
        time.sleep(0.1)
"""
GOES_ON = "The job goes on for now, as rank 2 is still running."
BROKEN = "the deadlock has been broken"


@pytest.fixture(params=["run", "submit", "join"])
def launch(request, tmp_path):
    def start(ending):
        arguments = [tmp_path / "gate", ending]
        if request.param == "run":
            return request.getfixturevalue("start_job")(PROGRAM, 3, args=arguments, transport="mixed")
        ranks = ["-n", 3]
        if request.param == "join":
            ranks = ["--job-key", ending, "--index", 0, "--tasks", 1, "--local-ranks", 3]
        program = write_program(tmp_path, PROGRAM)
        return request.getfixturevalue("cluster").spawn(request.param, *ranks, program, *arguments)

    return start


@pytest.mark.usefixtures("cluster")
def test_the_job_ends_once_the_last_rank_has_saved_its_results(launch, tmp_path):
    launcher = launch("exit")
    launcher.wait_for(GOES_ON)
    assert "Deadlock: receive cycle" in launcher.stderr
    (tmp_path / "gate").touch()
    result = launcher.wait().check(DEADLOCK)
    assert result.lines == ["saved"]
    assert (result.stderr.count("Deadlock: "), result.stderr.count(GOES_ON), BROKEN in result.stderr) == (2, 1, False)


@pytest.mark.usefixtures("cluster")
def test_the_job_succeeds_if_the_last_rank_revokes(launch, tmp_path):
    launcher = launch("revoke")
    launcher.wait_for(GOES_ON)
    (tmp_path / "gate").touch()
    result = launcher.wait().check()
    assert result.stderr.count("Deadlock: ") == 1
    assert result.stderr.endswith(f"{BROKEN}\n")


@pytest.mark.parametrize("ending", ["revoke", "revoke and stay"])
def test_a_deadlock_that_was_broken_leaves_no_mark(cluster, tmp_path, ending):
    job = cluster.submit(PROGRAM, 3, args=[tmp_path / "gate", ending])
    with cluster.client() as client:
        wait_until(lambda: client.job(job).deadlocked, "the deadlock to be found")
        report = client.why(job)
        assert (report.verdict, report.deadlocked, report.still_running) == ("deadlock", [0, 1], [2])
        assert (client.job(job).state, client.cluster().deadlocked_jobs) == ("running", 1)
        (tmp_path / "gate").touch()
        if ending == "revoke and stay":
            wait_until(lambda: not client.job(job).deadlocked, "the deadlock to be over")
            client.cancel(job)
        ended, report = client.wait(job, 60), client.why(job)
        assert ended.state == ("succeeded" if ending == "revoke" else "cancelled")
        assert not ended.deadlocked
        assert (report.verdict, report.deadlocked, report.findings) == ("finished", [], [])
        assert client.cluster().deadlocked_jobs == 0


def test_the_report_says_why_a_rank_that_waits_too_keeps_the_job_going(start_job):
    program = """
        import threading, time, tagwire
        comm = tagwire.world()
        if comm.rank < 2:
            comm.recv(1 - comm.rank)
        threading.Thread(target=time.sleep, args=[600], name="monitor", daemon=True).start()
        comm.barrier()
    """
    start_job(program, 3).wait_for("Not stuck, as rank 2 has another live thread (monitor).")
