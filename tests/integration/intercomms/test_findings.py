"""Deadlocks, checks and traces on inter-communicators. Reports speak of ranks in the job."""

from textwrap import dedent

import pytest

from integration.diagnosis.test_trace import arrows_in, events_in

DEADLOCK, MISTAKE = 123, 122
PRELUDE = """
import time
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, is_first = world.rank, world.rank < 2
inter = world.Split(is_first, rank).Create_intercomm(0, world, 2 if is_first else 0)
inter.name = "bridge"
root = [MPI.PROC_NULL, MPI.ROOT, 1, 1, 1][rank]
"""

DEADLOCKS = {
    "a remote rank skips a collective": (
        "rank == 4 or inter.gather(rank, root)\nworld.barrier()",
        "rank 1 waits in gather with rank 1 as the root on bridge, but rank 4 skipped it",
    ),
    "the root gives PROC_NULL": (
        "inter.bcast(0, MPI.PROC_NULL if is_first else 1)\nworld.barrier()",
        "ranks 0, 2-4 called bcast with rank 1 as the root but rank 1 called bcast with PROC_NULL as the root",
    ),
    "each group takes the root to be in the other": (
        "inter.bcast(0, 0)",
        "ranks 2-4 called bcast with rank 0 as the root but ranks 0 and 1 called bcast with rank 2 as the root",
    ),
    "the groups call different collectives": (
        "inter.allgather(0) if is_first else inter.barrier()",
        "collective 1 on bridge: ranks 2-4 called barrier but ranks 0 and 1 called allgather",
    ),
    "the leaders give different tags": (
        "world.Split(is_first).Create_intercomm(0, world, 2 if is_first else 0, is_first)",
        "holds an unreceived tag",
    ),
    "the ranks give different stringtags": (
        "MPI.Intracomm.Create_from_group(world.group, 'odd' if rank == 3 else 'usual').barrier()",
        "the group with the stringtag 'odd'",
    ),
}


@pytest.mark.parametrize("name", DEADLOCKS)
def test_deadlock(run_job, name):
    body, says = DEADLOCKS[name]
    assert says in run_job(PRELUDE + body, 5, check=False).check(DEADLOCK).stderr


def test_a_busy_rank_of_the_local_group_cannot_end_a_wildcard_receive(start_job):
    job = start_job(PRELUDE + "rank == 0 and inter.recv()\nrank == 1 and time.sleep(600)", 5)
    job.wait_for("Deadlock: rank 0 waits for a message from any rank, but every rank in the remote group of bridge")


def test_a_busy_rank_of_the_remote_group_can(run_job):
    body = "rank == 0 and print(inter.recv())\nrank == 4 and (time.sleep(4), inter.send('late', 0))"
    assert run_job(PRELUDE + body, 5).lines == ["late"]


MISTAKES = {
    "operation": (
        "inter.Reduce(np.ones(1), np.ones(1), MPI.MAX if rank == 3 else MPI.SUM, root)",
        "the ranks of bridge disagree on the operation in reduce",
    ),
    "PROC_NULL in the wrong group": (
        "inter.Scatter(np.ones(3), np.ones(1), MPI.PROC_NULL if rank == 3 else root)",
        "gives PROC_NULL as the root",
    ),
    "a skipped PROC_NULL": ("rank == 0 or inter.bcast(0, root)", "not every rank of bridge called bcast"),
    "types": ("inter.Gather(np.ones(1), np.ones(3, int), root)", "ranks give float64 and int64 to one collective"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(run_job, name):
    body, says = MISTAKES[name]
    assert says in run_job(PRELUDE + body, 5, "--check", check=False).check(MISTAKE).stderr


def test_a_trace_joins_the_ranks_of_the_job(run_job, tmp_path):
    body = dedent("""
        rank == 1 and inter.send(None, 2, 77)
        rank == 4 and inter.recv(source=1)
        inter.Bcast(np.ones(1), root)
        inter.Merge().Free()
    """)
    run_job(PRELUDE + body, 5, "--trace", tmp_path / "trace.json")
    events = events_in(tmp_path / "trace.json")
    assert [(start["rank"], end["rank"]) for start, end in arrows_in(events) if start["args"].get("tag") == 77] == [
        (1, 4)
    ]
    for call in "Create_intercomm", "Bcast", "Merge":
        assert {event["rank"] for event in events if event["name"] == call} == set(range(5))
