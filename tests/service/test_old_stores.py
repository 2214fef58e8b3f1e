"""Every later broker must open a store that an earlier one wrote, whole."""

import contextlib
import sqlite3
from pathlib import Path

from support.scripts import output_of
from tagwire_broker import JobSpec
from tagwire_broker.store.database import MIGRATIONS

STORES = Path(__file__).with_name("stores")


def test_each_version_of_the_schema_has_a_sample():
    assert {path.name for path in STORES.iterdir()} == {f"version-{n + 1}.sql" for n in range(len(MIGRATIONS))}


def test_version_1(make_cluster):
    cluster = make_cluster(1, broker_args=["--keep-days", 1e6, "--failure-timeout", 4], start=False)
    with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db")) as sql:
        sql.executescript((STORES / "version-1.sql").read_text("utf-8"))
    with cluster.start().client() as client:
        jobs = {job.name: client.wait(job.id, 30) for job in reversed(client.jobs().items)}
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
        log = output_of(client, capped.id)
        assert log.startswith(b"0\n1\n") and b"were dropped here" in log and log.endswith(b"\n999\n")
        assert output_of(client, running.id).split() == [b"started"] * 2
        assert output_of(client, queued.id) == b"later\n" * 2
        assert client.submit(JobSpec(ranks=1, command=["true"]), key="nightly").id == queued.id
