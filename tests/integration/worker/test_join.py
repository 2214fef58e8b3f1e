"""`tagwire join`, with the variables that schedulers set."""

import signal
import sys

import pytest

from support.jobs import write_program
from support.processes import Process, free_port, tagwire, wait_until

SUM = """
    import os, tagwire
    comm = tagwire.world()
    print(comm.rank, comm.size, comm.allreduce(comm.rank))
"""
SLURM = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": 0, "SLURM_NTASKS": 2}


def task(cluster, key, index, count, source, *flags, **options):
    program = write_program(cluster.folder, source)
    return cluster.spawn("join", "--job-key", key, "--index", index, "--tasks", count, *flags, program, **options)


def test_tasks_of_different_sizes_make_one_job_like_any_other(cluster, tmp_path):
    flags = ["--name", "joined", "--trace", tmp_path / "trace.json"]
    tasks = [task(cluster, "sizes", index, 2, SUM, "--local-ranks", index + 1, *flags) for index in (1, 0)]
    assert [sorted(task.wait().check().lines) for task in tasks] == [["1 3 3", "2 3 3"], ["0 3 3"]]
    [job] = [job for job in cluster.json("jobs") if job["name"] == "joined"]
    assert (job["state"], job["ranks"]) == ("succeeded", 3)
    assert sorted(cluster.cli("logs", job["id"]).lines) == ["0 3 3", "1 3 3", "2 3 3"]
    assert "allreduce" in (tmp_path / "trace.json").read_text()
    wait_until(lambda: len(cluster.json("workers")) == 2, "the tasks to leave the list of workers")


def test_an_indexed_job(cluster):
    program = write_program(cluster.folder, SUM)
    pods = [{"JOB_COMPLETION_INDEX": index, "HOSTNAME": f"heat-{index}", "TAGWIRE_TASKS": 2} for index in range(2)]
    for _ in range(2):  # The same name may be used again once its job is over.
        tasks = [cluster.spawn("join", program, env=pod) for pod in pods]
        assert [task.wait().check().lines for task in tasks] == [["0 2 1"], ["1 2 1"]]


def test_tasks_of_an_mpi_launcher(cluster):
    program = write_program(cluster.folder, SUM)
    places = [{"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": 2, "PMIX_NAMESPACE": "n@1"} for rank in range(2)]
    tasks = [cluster.spawn("join", program, env=env) for env in places]
    assert [task.wait().check().lines for task in tasks] == [["0 2 1"], ["1 2 1"]]


def test_every_task_exits_with_the_jobs_status(cluster):
    program = "import tagwire; comm = tagwire.world(); comm.recv() if comm.rank == 0 else 1 / 0"
    first, second = (task.wait().check(1) for task in [task(cluster, "fails", index, 2, program) for index in range(2)])
    assert "rank 1" in first.stderr
    assert second.stderr.endswith("ZeroDivisionError: division by zero\n")


def test_a_deadlock_is_diagnosed(cluster):
    program = "import tagwire; comm = tagwire.world(); comm.recv(1 - comm.rank)"
    first, second = (each.wait().check(123) for each in [task(cluster, "stuck", i, 2, program) for i in range(2)])
    assert "deadlock" in second.stderr
    assert "program.py:1" in first.stderr


def test_the_first_task_shows_the_profile_and_the_mistakes(cluster):
    program = "import tagwire; comm = tagwire.world(); comm.send(1, 1 - comm.rank); comm.recv()"
    tasks = [task(cluster, "checked", index, 2, program, "--check", "--profile") for index in range(2)]
    first, second = (each.wait().check(122) for each in tasks)
    assert "Time by line" in first.stderr and "thanks to buffering" in first.stderr
    assert "--check found 1 mistake" in second.stderr and "thanks to buffering" not in second.stderr


def test_a_task_that_never_arrives_is_named(cluster):
    result = task(cluster, "short", 0, 2, SUM, "--wait", 2).wait().check(125)
    assert "task 1" in result.stderr
    assert result.stdout == ""


def test_a_signalled_task_ends_the_job(cluster):
    tasks = [task(cluster, "signalled", index, 2, "import time; print('ready'); time.sleep(600)") for index in range(2)]
    tasks[1].wait_for("ready")
    tasks[1].signal(signal.SIGTERM)
    assert [task.wait().status for task in tasks] == [125, 143]


def test_a_broker_that_never_answers_is_named(cluster):
    address = f"127.0.0.1:{free_port()}"
    assert address in task(cluster, "alone", 0, 1, SUM, "--broker", address, "--wait", 0.5).wait().check(125).stderr


@pytest.mark.parametrize(
    ("env", "flags", "complaint"),
    [
        ({}, "", "not a scheduler's task"),
        (SLURM | {"SLURM_STEP_ID": None}, "", "start it with srun"),
        ({"JOB_COMPLETION_INDEX": 0}, "", "TAGWIRE_TASKS"),
        ({}, "--index 0 --tasks 2", "--job-key"),
        (SLURM, "--index 2", "no task 2 among 2"),
    ],
)
def test_a_task_that_cannot_place_itself_says_what_is_missing(env, flags, complaint):
    assert complaint in tagwire("join", *flags.split(), "true", env=env).check(2).stderr


@pytest.mark.parametrize(
    ("env", "refused"),
    [
        (SLURM, True),
        ({"JOB_COMPLETION_INDEX": 1}, True),
        ({"JOB_COMPLETION_INDEX": 0, "TAGWIRE_TASKS": 2}, True),
        ({"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2}, True),
        ({"PMI_RANK": 0, "PMI_SIZE": 2}, True),
        ({"PMIX_RANK": 1}, True),
        (SLURM | {"SLURM_PTY_PORT": 4000, "SLURM_TASK_PID": 1}, True),
        (SLURM | {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1}, True),
        ({"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1}, False),
        ({"PMI_RANK": 0, "PMI_SIZE": 1}, False),
        (SLURM | {"SLURM_NTASKS": 1}, False),
        (SLURM | {"SLURM_STEP_NUM_TASKS": 1}, False),
        (SLURM | {"SLURM_STEP_ID": None}, False),
        (SLURM | {"SLURM_STEP_ID": 0xFFFFFFFA}, False),
        (SLURM | {"TAGWIRE_STANDALONE": 1}, False),
    ],
)
def test_plain_python_as_one_of_several_tasks_fails_loudly(env, refused):
    result = Process([sys.executable, "-c", "import tagwire; tagwire.world()"], env=env).wait().check(int(refused))
    assert ("tagwire join" in result.stderr) == refused


def test_a_ranks_child_is_not_such_a_task(run_job):
    program = (
        "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import tagwire; tagwire.world()'], check=True)"
    )
    run_job(program, env=SLURM)
