"""A job whose tasks a scheduler has suspended."""

import signal

import pytest

from support.jobs import write_program
from support.processes import process_state, wait_until
from support.scripts import STUBBORN, running_job


@pytest.mark.parametrize("restart", [False, True])
def test_a_suspended_job_outlasts_the_failure_timeout(make_cluster, tmp_path, restart):
    cluster = make_cluster(0, broker_args=["--failure-timeout", 2])
    program = """
        import os, sys, time, tagwire
        comm = tagwire.world()
        print("ready", os.getpid())
        while not comm.allreduce(os.path.exists(sys.argv[1])):
            time.sleep(0.01)
    """
    command = [write_program(tmp_path, program), tmp_path / "gate"]
    tasks = [cluster.spawn("join", "--job-key", "k", "--tasks", 2, "--index", index, *command) for index in range(2)]
    for task in tasks:
        task.wait_for("ready")
        task.signal(signal.SIGTSTP)
    pids = [int(task.stdout.split()[1]) for task in tasks]
    wait_until(lambda: all(process_state(pid) == "T" for pid in pids), "the ranks to stop")
    wait_until(lambda: "suspended: 2" in cluster.json("jobs")[0]["reason"], "the broker to notice")
    if restart:
        cluster.broker.kill()
        cluster.start_broker()
    # A worker that is stopped is given up, which shows that the timeout has passed.
    witness = cluster.start_worker()
    witness.signal(signal.SIGSTOP)
    wait_until(lambda: "lost" in [each["state"] for each in cluster.json("workers", "--all")], "the witness's loss")
    (tmp_path / "gate").touch()
    for task in tasks:
        task.signal(signal.SIGCONT)
    assert [task.wait().status for task in tasks] == [0, 0]


@pytest.mark.parametrize(("how", "state"), [("kill", "failed"), ("cancel", "cancelled")])
def test_a_suspended_job_can_still_end(make_cluster, tmp_path, how, state):
    cluster = make_cluster(0, broker_args=["--failure-timeout", 2])
    task = cluster.spawn("join", "--job-key", "k", "--tasks", 1, "--index", 0, write_program(tmp_path, STUBBORN))
    task.wait_for("ready")
    task.signal(signal.SIGSTOP)
    wait_until(lambda: "suspended" in cluster.json("jobs")[0]["reason"], "the broker to notice")
    task.kill() if how == "kill" else cluster.cli("cancel", running_job(cluster))
    wait_until(lambda: cluster.json("jobs")[0]["state"] == state, "the job to end")
