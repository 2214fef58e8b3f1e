"""Who counts as dead, and who does not: workers, busy ranks and the broker."""

import os
import signal
import time

import pytest

from support.processes import is_alive, wait_until
from support.scripts import submit_script
from support.traffic import Traffic, submit_program
from tagwire_broker import Client

TIMEOUT = 2
SILENCE = 6
"""Seconds: more than the broker forgives of a worker."""


@pytest.fixture
def cluster(make_cluster):
    return make_cluster(2, 2, broker_args=["--failure-timeout", TIMEOUT])


@pytest.fixture
def client(cluster):
    with Client(cluster.address, cluster.token, timeout=30) as connected:
        yield connected


def test_a_dead_worker_is_named_and_its_successor_serves(cluster, client):
    doomed = Traffic(client, cluster.folder, 4, "--pause", 0.01)
    cluster.workers[1].kill()
    job = client.wait(doomed.id, SILENCE + 10)
    assert (job.state, job.cause, job.exit_code) == ("failed", "worker_lost", 125)
    assert "worker-1" in job.reason and "worker-0" not in job.reason
    assert not any(map(is_alive, doomed.pids))
    cluster.start_worker("--name", "worker-1")
    Traffic(client, cluster.folder, 4).finish()


def test_survivors_carry_on_without_a_frozen_worker_which_ends_its_ranks_on_waking(cluster, client):
    traffic = Traffic(client, cluster.folder, 4, "--pause", 0.01, on_failure="continue")
    lost = [rank.rank for rank in client.job(traffic.id).placement if rank.worker == "worker-1"]
    cluster.workers[1].signal(signal.SIGSTOP)
    wait_until(lambda: client.job(traffic.id).lost_ranks, "the worker to be given up")
    traffic.advance(5, set(range(4)) - set(lost))
    cluster.workers[1].signal(signal.SIGCONT)
    wait_until(lambda: not any(is_alive(traffic.pids[rank]) for rank in lost), "its ranks to end")
    traffic.finish(lost)
    Traffic(client, cluster.folder, 4).finish()


def test_a_rank_that_holds_the_gil_or_is_stopped_is_not_dead(cluster, client):
    holding = submit_program(client, "hold_gil.py", 3, SILENCE, transport="zmq")
    job = client.wait(holding, 60)
    assert job.state == "succeeded", job
    traffic = Traffic(client, cluster.folder, 3, "--mix", "rendezvous")
    os.kill(traffic.pids[2], signal.SIGSTOP)
    time.sleep(SILENCE)
    os.kill(traffic.pids[2], signal.SIGCONT)
    traffic.finish()


def test_jobs_run_on_without_the_broker_and_a_death_meanwhile_is_made_known(cluster, client):
    traffic = Traffic(client, cluster.folder, 4, "--pause", 0.01, on_failure="continue")
    cluster.broker.kill()
    back_at = time.monotonic() + SILENCE
    while time.monotonic() < back_at:
        traffic.advance()
    os.kill(traffic.pids[1], signal.SIGKILL)
    cluster.start_broker()
    traffic.advance(5, [0, 2, 3])
    traffic.finish(lost=[1])


def test_agreements_stay_unanimous_across_the_brokers_deaths(cluster, client, tmp_path):
    program = f"""
        import os, random, tagwire
        comm, history = tagwire.world(), []
        while not history or history[-1] & 1:
            stop = int(os.path.exists({str(tmp_path / "stop")!r}))
            history.append(comm.agree(0xFFFF & ~(2 << random.randrange(15)) & ~stop))
            if len(history) % 20 == 0 and comm.rank == 0:
                open({str(tmp_path / "alive")!r}, "w").close()
        assert comm.allgather(history) == [history] * 4
    """
    job = submit_script(client, program, 4, on_failure="continue")
    for _ in range(3):
        (tmp_path / "alive").unlink(missing_ok=True)
        wait_until((tmp_path / "alive").exists, "more agreements")
        cluster.broker.kill()
        cluster.start_broker()
    (tmp_path / "stop").touch()
    ended = client.wait(job, 60)
    assert (ended.state, ended.lost_ranks) == ("succeeded", []), ended
