"""The job store under a real broker: crashes, limits and other versions."""

import contextlib
import os
import sqlite3
import threading

import pytest

from support.jobs import write_program
from support.processes import wait_until
from support.proxy import Proxy
from support.scripts import GATED, await_output, output_of, submit_script
from tagwire_broker import Client, JobSpec, NoSuchJob, Unreachable

TALKING = """
    import os, sys, time, tagwire
    comm = tagwire.world()
    print("before")
    while not comm.allreduce(os.path.exists(sys.argv[1]), tagwire.LAND):
        time.sleep(0.01)
    print("meanwhile")
    open(f"{sys.argv[1]}-{comm.rank}", "w").close()
"""


def test_everything_carries_on_through_a_killed_broker(make_cluster, tmp_path):
    cluster = make_cluster()
    with cluster.client() as client:
        past = client.wait(submit_script(client, "print('history'); 1 / 0"))
        follower = cluster.spawn("submit", "-n", 3, write_program(tmp_path, TALKING), tmp_path / "a")
        follower.wait_for("before", 3)
        lasting = submit_script(client, GATED, args=[tmp_path / "b"])
        await_output(client, lasting, "ready")
        queued = submit_script(client, "print('at last')", 4)
        cluster.broker.kill()

        (tmp_path / "a").touch()
        wait_until(lambda: len(list(tmp_path.glob("a-?"))) == 3, "the job to finish without its broker")
        cluster.start_broker()
        assert sorted(follower.wait().check().lines) == ["before"] * 3 + ["meanwhile"] * 3
        assert [client.job(job).state for job in (lasting, queued)] == ["running", "queued"]
        (tmp_path / "b").touch()
        assert output_of(client, lasting).splitlines()[1:] == [b"through"]
        assert output_of(client, queued) == b"at last\n" * 4
        assert (client.job(past.id), output_of(client, past.id)) == (past, b"history\n")
        assert [job.state for job in client.jobs().items] == ["succeeded"] * 3 + ["failed"]


def test_every_acknowledged_submission_survives_a_kill_in_mid_stream(make_cluster):
    cluster = make_cluster(0)
    acknowledged = []

    def submit_until_it_dies():
        with cluster.client(timeout=2) as client, contextlib.suppress(Unreachable):
            while True:
                acknowledged.append(client.submit(JobSpec(ranks=1, command=["true"])).id)

    submitter = threading.Thread(target=submit_until_it_dies)
    submitter.start()
    wait_until(lambda: len(acknowledged) >= 50, "some submissions")
    cluster.broker.kill()
    submitter.join()
    cluster.start_broker()
    stored = [job["id"] for job in reversed(cluster.json("jobs"))]
    assert stored[: len(acknowledged)] == acknowledged
    assert len(stored) <= len(acknowledged) + 1


def test_submissions_that_are_repeated_after_resets_make_one_job_each(make_cluster):
    cluster = make_cluster(0)
    with Proxy(cluster.port) as proxy, Client(proxy.address, cluster.token, timeout=30) as client:
        submitted = [client.submit(JobSpec(ranks=1, command=["true"])).id]
        enough = proxy.carried + 100  # For the handshake, one request and its reply.
        for limit in range(enough, enough + 1000, 100):  # The reset falls now on a request, now on its reply.
            proxy.reset_every = limit
            submitted += [client.submit(JobSpec(ranks=1, command=["true"])).id for _ in range(3)]
    assert proxy.resets >= 5
    assert [job["id"] for job in reversed(cluster.json("jobs"))] == submitted


def test_two_brokers_cannot_open_one_store(cluster, client):
    result = cluster.cli("broker", "--port", 0, check=False).check(125)
    assert f"in use by another broker (process {cluster.broker.pid} on " in result.stderr
    assert client.wait(submit_script(client, "pass")).state == "succeeded"


def test_a_store_from_a_newer_version_is_refused_untouched(make_cluster):
    cluster = make_cluster(0)
    cluster.broker.popen.terminate()
    cluster.broker.wait().check()
    store = cluster.home / "jobs.db"
    with contextlib.closing(sqlite3.connect(store)) as sql:
        assert sql.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        sql.execute("PRAGMA user_version = 99")
    before = store.read_bytes()
    assert "version 99, from a newer tagwire" in cluster.cli("broker", "--port", 0, check=False).check(125).stderr
    assert store.read_bytes() == before


def test_output_is_kept_byte_for_byte(cluster, client, tmp_path):
    written = bytes(range(256)) + b"\xff\xfe no newline"
    job = submit_script(client, f"import os; os.write(1, {written!r}); os.write(2, b'\\xe9\\n')")
    with open(tmp_path / "out", "wb") as out, open(tmp_path / "err", "wb") as err:
        client.wait(job)
        cluster.cli("logs", job, stdout=out, stderr=err)
    assert ((tmp_path / "out").read_bytes(), (tmp_path / "err").read_bytes()) == (written, b"\xe9\n")


def test_old_jobs_are_pruned(make_cluster):
    cluster = make_cluster(1, broker_args=["--keep-jobs", 2])
    with cluster.client() as client:
        oldest, *kept = [client.wait(submit_script(client, "print('output')")).id for _ in range(3)]
        wait_until(lambda: [each.id for each in client.jobs().items] == kept[::-1], "the oldest job to go")
        with pytest.raises(NoSuchJob):
            client.logs(oldest)
    assert os.stat(cluster.home / "jobs.db").st_mode & 0o077 == 0
