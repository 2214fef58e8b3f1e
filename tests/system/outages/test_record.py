"""The record is what happened where the job ran, whatever befell the broker or its clock."""

import contextlib
import sys
import time

import pytest

from support.cluster import locked_store
from support.processes import Process, is_alive, wait_until
from support.scripts import FOREVER, GATED, await_output, submit_script

STEPPED = """
import os, sys, time
real, path, step = time.time, sys.argv.pop(1), float(sys.argv.pop(1))
time.time = lambda: real() + step * os.path.exists(path)
from tagwire_cli.main import main
main()
"""


def pid_of(client, job):
    await_output(client, job, "ready")
    return int(client.logs(job).chunks[0].data.split()[1])


def test_an_outage_changes_no_duration_and_no_verdict(make_cluster, tmp_path):
    cluster = make_cluster(1, slots=3)
    with cluster.client() as client:
        gate, never = tmp_path / "gate", tmp_path / "never"
        jobs = [
            submit_script(client, GATED, args=[gate], timeout=6),
            submit_script(client, GATED + "    sys.exit(3)", args=[gate], timeout=6),
            submit_script(client, GATED, args=[never], timeout=6),
        ]
        pids = [pid_of(client, job) for job in jobs]
        cluster.broker.kill()
        gate.touch()
        wait_until(lambda: not any(map(is_alive, pids[:2])), "two jobs to end")
        ended = time.time()
        wait_until(lambda: not is_alive(pids[2]), "the worker to enforce the time limit")
        time.sleep(2)
        restarted = time.time()
        cluster.start_broker()
        succeeded, failed, timed_out = (client.wait(job, 30) for job in jobs)
    assert [(job.cause, job.exit_code) for job in (succeeded, failed, timed_out)] == [
        (None, 0),
        ("exit", 3),
        ("timeout", 124),
    ]
    assert max(succeeded.finished_at, failed.finished_at) < ended + 2
    assert timed_out.started_at + 6 <= timed_out.finished_at < restarted


@pytest.mark.parametrize("last_words", ["", "comm.isend(bytes(1 << 20), comm.rank ^ 2); comm.recv(comm.rank ^ 2)"])
def test_a_job_across_workers_ends_without_its_broker(make_cluster, tmp_path, last_words):
    cluster = make_cluster()
    program = GATED + f"    import tagwire; comm = tagwire.world(); comm.allreduce(1); {last_words}"
    with cluster.client() as client:
        job = submit_script(client, program, 4, args=[tmp_path / "gate"])
        await_output(client, job, "ready", 4)
        pids = [int(line.split()[1]) for line in cluster.cli("logs", job).lines]
        cluster.broker.kill()
        (tmp_path / "gate").touch()
        wait_until(lambda: not any(map(is_alive, pids)), "the ranks to exit", 20)
        time.sleep(2)
        restarted = time.time()
        cluster.start_broker()
        ended = client.wait(job, 30)
    assert ended.state == "succeeded" and ended.finished_at < restarted


@pytest.mark.parametrize("outage", ["broker killed", "store locked"])
def test_waiting_for_the_broker_times_no_job_out(make_cluster, tmp_path, outage):
    cluster = make_cluster(2, slots=4)
    gated = GATED + "    import tagwire; comm = tagwire.world()\n"
    surviving = f"""{gated}
    if comm.rank == 0:
        os._exit(3)
    try:
        comm.recv(0)
    except tagwire.PeerFailed:
        open(sys.argv[1] + f"-{{comm.size}}", "w")
    """
    with cluster.client() as client:
        common = {"args": [tmp_path / "gate"], "timeout": 8}
        jobs = {
            submit_script(client, surviving, 2, on_failure="continue", **common): 2,
            submit_script(client, gated + "    comm.agree(True)", 2, **common): 2,
        }
        cluster.start_worker("--slots", 1)
        jobs[submit_script(client, surviving, 5, on_failure="continue", **common)] = 5
        for job, ranks in jobs.items():
            await_output(client, job, "ready", ranks)
        with locked_store(cluster) if outage == "store locked" else contextlib.nullcontext():
            if outage == "broker killed":
                cluster.broker.kill()
            (tmp_path / "gate").touch()
            wait_until((tmp_path / "gate-2").exists, "the worker to pass on a death by itself")
            time.sleep(8)
        if outage == "broker killed":
            cluster.start_broker()
        assert [client.wait(job, 30).state for job in jobs] == ["succeeded"] * 3


def test_totals_and_the_heat_map_survive_a_restart_of_the_whole_cluster(make_cluster):
    cluster = make_cluster(broker_args=["--failure-timeout", 2])
    program = """
        import time, tagwire
        comm = tagwire.world()
        for _ in range(25):
            comm.sendrecv(b"x" * 100, (comm.rank + 1) % comm.size, source=(comm.rank - 1) % comm.size)
        time.sleep(600)
    """
    with cluster.client() as client:
        job = submit_script(client, program, 4)
        wait_until(lambda: sum(map(sum, client.metrics(job).messages)) >= 100, "the messages to be counted")
        before = client.metrics(job)
        cluster.close()
        cluster.start_broker()
        assert client.wait(job, 30).cause == "worker_lost"
        after = client.metrics(job)
    assert (after.messages, after.bytes) == (before.messages, before.bytes)
    assert len(after.ranks) == len(before.ranks) == 4


@pytest.mark.parametrize("step", [-3600, 400 * 86400])
def test_order_deadlines_and_history_ignore_a_step_of_the_wall_clock(make_cluster, tmp_path, step):
    cluster = make_cluster(start=False)
    cluster.start_broker()
    with cluster.client() as client:
        too_large = submit_script(client, "pass", 50)
        cluster.broker.kill()
        argv = [sys.executable, "-c", STEPPED, tmp_path / "step", step, "broker", "--port", cluster.port]
        with Process([*argv, "--failure-timeout", 2], env=cluster.env):
            cluster.start_worker()
            earlier = client.wait(submit_script(client, "pass"), 30).id
            limited = submit_script(client, FOREVER, timeout=600)
            await_output(client, limited, "started")
            (tmp_path / "step").touch()
            later = client.wait(submit_script(client, "pass"), 30).id
            assert client.wait(submit_script(client, FOREVER, timeout=3), 30).cause == "timeout"
            assert [job.id for job in client.jobs(order="finished").items][1:] == [later, earlier]
            assert [client.job(job).state for job in (too_large, limited)] == ["queued", "running"]
            cluster.workers[0].kill()
            lost = client.wait(limited, 30)
            assert 2 < lost.finished_at - lost.started_at < 120


def test_a_running_jobs_output_prunes_no_history(make_cluster):
    cluster = make_cluster(1, broker_args=["--keep-bytes", "1M", "--keep-jobs", 2])
    with cluster.client() as client:
        oldest, *kept = [client.wait(submit_script(client, "print('past')")).id for _ in range(2)]
        chatty = submit_script(client, "print('z' * 5_000_000); import time; print('all', flush=True); time.sleep(600)")
        cluster.wait_for_output(chatty, "all")
        kept.append(client.wait(submit_script(client, "pass")).id)
        wait_until(lambda: oldest not in [job.id for job in client.jobs().items], "--keep-jobs to take the oldest")
        assert [job.id for job in client.jobs(order="finished").items] == kept[::-1]
