"""Every later broker must open a store that an earlier one wrote, whole."""

import contextlib
import sqlite3
from pathlib import Path

import pytest

from support.scripts import output_of
from tagwire_broker import Bundle, JobSpec, Rejected
from tagwire_broker.store.schema import MIGRATIONS

STORES = Path(__file__).with_name("stores")


def test_each_version_of_the_schema_has_a_sample():
    assert {path.name for path in STORES.iterdir()} == {f"version-{n + 1}.sql" for n in range(len(MIGRATIONS))}


@pytest.mark.parametrize("sample", sorted(path.name for path in STORES.iterdir()))
def test_a_store_opens_whole(make_cluster, sample):
    cluster = make_cluster(1, broker_args=["--keep-days", 1e6, "--failure-timeout", 4], start=False)
    with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db")) as sql:
        sql.executescript((STORES / sample).read_text("utf-8"))
    with cluster.start().client() as client:
        jobs = {job.name: client.wait(job.id, 30) for job in reversed(client.jobs().items)}
        assert len(client.jobs(order="finished").items) == len(client.jobs(since=1e9).items) == len(jobs)
        assert client.jobs(since=max(job.submitted_at for job in jobs.values()) + 1).items == []
        if sample >= "version-3":
            results = jobs.pop("results")
            assert (results.owner, results.variables, results.results.unfetched) == ("ada", ["RATE"], 1)
            assert b"".join(client.read(results, "out/count.txt")) == b"x"
            resumed = client.wait(client.rerun(results, resume=True, env={"RATE": "1"}))
            assert b"".join(client.read(resumed, "out/count.txt")) == b"xx"
        assert [(name, job.state, job.cause, job.exit_code) for name, job in jobs.items()] == [
            ("succeeded é", "succeeded", None, 0),
            ("raised", "failed", "exit", 1),
            ("deadlocked", "failed", "deadlock", 123),
            ("capped", "succeeded", None, 0),
            ("cancelled", "cancelled", "cancelled", 130),
            ("running", "failed", "worker_lost", 125),  # Its workers never come back.
            ("queued", "succeeded", None, 0),
        ]
        succeeded, raised, deadlocked, capped, _, running, queued = jobs.values()

        logged = {(chunk.rank, chunk.stream, chunk.data) for chunk in client.follow(succeeded.id)}
        assert logged == {(0, "stdout", b"\xff 2\n"), (1, "stderr", b"\xff 2\n")}
        assert [rank.worker for rank in succeeded.placement] == succeeded.workers
        assert [each.count for each in succeeded.unreceived] == [1]
        assert {rank for rank, events in client.trace(succeeded.id) if events} == {0, 1}
        assert client.metrics(succeeded.id).messages[0][1] >= 1

        assert output_of(client, raised.id) == b"before\n"
        assert raised.traceback.endswith("ZeroDivisionError: division by zero\n")
        assert client.why(deadlocked.id).verdict == "deadlock"
        assert "script.py:1" in cluster.cli("logs", deadlocked.id).stderr
        log = cluster.cli("logs", capped.id)
        assert log.stdout.startswith("0\n1\n") and log.stdout.endswith("\n999\n") and "were dropped" in log.stderr
        assert len(log.stdout) + capped.dropped_bytes == sum(len(f"{number}\n") for number in range(1000))
        assert output_of(client, running.id).split() == [b"started"] * 2
        assert output_of(client, queued.id) == b"later\n" * 2
        again = JobSpec(ranks=2, command=["script.py"], name="queued")
        assert client.submit(again, Bundle.of_files({"script.py": b"print('later')"}), key="nightly").id == queued.id
        with pytest.raises(Rejected, match=queued.id):
            client.submit(JobSpec(ranks=1, command=["true"]), key="nightly")
        assert [job.id for job in client.jobs(search="deadlocked", states=["failed"]).items] == [deadlocked.id]
        assert output_of(client, client.rerun(queued, env={"WORD": "later"}).id) == b"later\n" * 2
        with pytest.raises(Rejected, match="ended before this store kept"):
            client.rerun(succeeded)
