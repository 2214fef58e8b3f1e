"""Where the time of real jobs goes. Sleeping stands for computing, so that a busy machine changes little."""

import re
import textwrap

import pytest

from support.processes import wait_until

PRELUDE = """\
import asyncio, os, sys, threading, time
import numpy as np
import tagwire
from mpi4py import MPI
comm, native = MPI.COMM_WORLD, tagwire.world()
rank, size = comm.rank, comm.size
after, before = (rank + 1) % size, (rank - 1) % size
def listen():
    while not comm.Iprobe(): time.sleep(0.002)
def work(slow=2):
    time.sleep(0.01)
    if rank == slow:
        time.sleep(0.04)
"""
SLOW_LINE = len(PRELUDE.splitlines())

STEPS = {
    "ring": "comm.Sendrecv(np.ones(4), after, 0, np.ones(4), before)",
    "native_ring": "tagwire.wait_all([native.irecv(before), native.isend(1, after)])",
    "allreduce": "comm.allreduce(1)",
    "iallreduce": "comm.Iallreduce(np.ones(1), np.ones(1)).Wait()",
    "wildcards": "comm.send(1, 0) if rank else [comm.recv() for _ in range(3)]; comm.bcast(1)",
    "polling": "request = comm.Ibarrier()\n    while not request.Test(): time.sleep(0.002)",
    "spinning": "comm.send(1, after)\n    while not comm.Iprobe(before): pass\n    comm.recv(); comm.barrier()",
    "await": "async def step(): await comm.Ibarrier()\n    asyncio.run(step())",
    "polling_listener": "_ or threading.Thread(target=listen, daemon=True).start()\n    comm.barrier()",
    "listener": "_ or threading.Thread(target=comm.recv, daemon=True).start()\n    comm.barrier()",
}


def first_sentence(result):
    return result.stderr.splitlines()[0]


@pytest.mark.parametrize("name", STEPS)
def test_the_first_sentence_names_the_slow_rank_its_line_and_the_gain(run_job, name):
    source = f"{PRELUDE}for _ in range(30):\n    work()\n    {STEPS[name]}\n"
    sentence = first_sentence(run_job(source, 4, "--profile", transport="auto" if len(name) % 2 else "mixed"))
    assert sentence.startswith(f"Rank 2 holds up the rest by computing at program.py:{SLOW_LINE}, before the ")
    assert 0.5 <= float(re.search(r"about ([\d.]+) s \(\d+%\) less", sentence)[1]) <= 2


def test_a_rank_that_has_exited_is_not_the_slow_one(run_job):
    body = "rest = comm.Split(rank > 0)\nfor _ in range(20 * (rank > 0)): work(); rest.barrier()"
    assert first_sentence(run_job(PRELUDE + body, 4, "--profile")).startswith("Rank 2 holds up")


def test_a_rank_that_only_ends_late_is_named(run_job):
    assert first_sentence(run_job(PRELUDE + "for _ in range(25): work()", 4, "--profile")).startswith("Rank 2 holds up")


def test_ranks_that_are_slow_in_turn_are_each_named(run_job):
    body = "for _ in range(15):\n    work(0)\n    comm.barrier()\n    work(1)\n    comm.allreduce(1)"
    lines = run_job(PRELUDE + body, 2, "--profile").stderr.splitlines()
    found = sorted(re.match(r"Rank (\d) holds up.* before the (\w+)", line).groups() for line in lines[:2])
    assert found == [("0", "barrier"), ("1", "allreduce")]


def test_a_rank_that_looks_for_a_message_while_it_works_is_still_the_slow_one(run_job):
    body = "for _ in range(5):\n    for _ in range(5): work(); comm.Iprobe()\n    comm.barrier()"
    assert first_sentence(run_job(PRELUDE + body, 4, "--profile")).startswith("Rank 2 holds up")


def test_workers_do_not_hold_up_the_rank_that_feeds_them(run_job):
    body = "for _ in range(20): time.sleep(0.05 * (rank > 0)); comm.gather(1); comm.bcast(1)"
    sentence = first_sentence(run_job(PRELUDE + body, 4, "--profile"))
    # On a busy machine some ranks really do start later, but that is far less than their second of work.
    assert re.match(r"No (one )?rank holds up the rest|.* about 0\.[0-5] s", sentence)


def test_a_job_that_is_stopped_has_its_profile(run_job):
    result = run_job(PRELUDE + "while True: work(); comm.barrier()", 4, "--profile", "--timeout", 3, check=False)
    assert (result.status, first_sentence(result)[:15]) == (124, "Rank 2 holds up")


def test_calls_and_bytes_are_counted_by_line_and_stored(cluster):
    body = """
        for _ in range(7):
            receive = comm.Irecv(np.ones(100), before)
            comm.Send(np.ones(10), after)
            receive.Wait()
    """
    job = cluster.submit(PRELUDE + textwrap.dedent(body), 4, "--profile")
    assert "Time by line" in cluster.cli("wait", job).stderr
    profile = cluster.json("profile", job)
    calls = {
        line["call"]: (line["calls"], line["sent_bytes"], line["received_bytes"])
        for line in profile["lines"]
        if line["calls"]
    }
    assert calls == {"Irecv": (28, 0, 28 * 80), "Send": (28, 28 * 80, 0), "Wait": (28, 0, 0)}
    assert [(rank["sent_messages"], rank["received_bytes"]) for rank in profile["ranks"]] == [(7, 560)] * 4
    assert cluster.cli("profile", job).stdout.startswith(profile["summary"])


def test_why_and_profile_follow_a_delay_round_a_ring_without_the_flag(cluster):
    job = cluster.submit(f"{PRELUDE}while True:\n    work()\n    {STEPS['ring']}\n", 4)
    queued = cluster.submit("pass", 1)
    assert "has no profile" in cluster.cli("profile", queued, check=False).stderr
    wait_until(lambda: cluster.json("why", job)["waited_for"] == [2], "the slow rank to be named")
    # Until the job has run for long enough to compare the ranks' times, the summary is that of one instant.
    wait_until(lambda: cluster.json("why", job)["summary"].startswith("ranks 0, 1, 3"), "all waiters to be named")
    for _ in range(4):
        assert cluster.json("why", job)["summary"].startswith("ranks 0, 1, 3 wait for rank 2, which is busy")
    text = cluster.cli("profile", job).stdout
    assert text.startswith("Rank 2 holds up the rest by computing; ")
    assert "with --profile" in text
    cluster.cli("cancel", job)


def test_a_program_with_endless_call_sites_keeps_a_bounded_profile(cluster):
    body = "for n in range(13_000): exec(compile('comm.Barrier()', f'made{n}.py', 'exec'))"
    job = cluster.submit(PRELUDE + body, 1, "--profile")
    cluster.cli("wait", job)
    lines = cluster.json("profile", job)["lines"]
    assert len(lines) == 200
