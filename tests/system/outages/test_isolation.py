"""One bad thing costs only itself."""

import contextlib
import os
import signal
import sqlite3
from pathlib import Path

import pytest

from support.processes import TAGWIRE, Process, free_port, stays_true, tagwire, wait_until
from support.proxy import Proxy
from support.scripts import GATED, await_output, output_of, submit_script
from tagwire_broker import Bundle, Client, JobSpec, Unreachable


def stop_broker(cluster):
    cluster.broker.signal(signal.SIGTERM)
    cluster.broker.wait().check()


@pytest.mark.parametrize(
    "damage", ["substr({0}, 1, 50)", "X'ff00fe'", "'[]'", 'replace({0}, \'"ranks":\', \'"ranks":"many","x":\')']
)
def test_damaged_records_affect_no_other_job(make_cluster, damage):
    cluster = make_cluster(1, slots=1)
    with cluster.client() as client:
        finished = [client.wait(submit_script(client, "print('past')")).id for _ in range(2)]
        queued = [submit_script(client, "print('later')", 2) for _ in range(2)]
        stop_broker(cluster)
        with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db")) as sql, sql:
            damaged = finished[0], queued[0]
            sql.execute(f"UPDATE documents SET body = {damage.format('body')} WHERE job IN (?, ?)", damaged)
            sql.execute(f"UPDATE jobs SET summary = {damage.format('summary')} WHERE id IN (?, ?)", damaged)
        cluster.start_broker()
        cluster.start_worker()
        assert output_of(client, queued[1]) == b"later\n" * 2
        assert output_of(client, finished[0]) == output_of(client, finished[1]) == b"past\n"
        assert client.wait(queued[0], 30).cause == "damaged"
    assert [job["id"] for job in reversed(cluster.json("jobs"))] == finished + queued
    for job in damaged:
        assert "damaged" in cluster.cli("status", job).stdout
        assert "Traceback" not in cluster.cli("why", job).stderr


@pytest.mark.parametrize("spared", [0, 100, 4096])
def test_a_damaged_store_is_refused_in_a_sentence(make_cluster, spared):
    cluster = make_cluster(0)
    cluster.submit("pass")
    stop_broker(cluster)
    store = cluster.home / "jobs.db"
    whole = store.read_bytes()
    store.write_bytes(whole[:spared].ljust(len(whole), b"\xa5"))
    [line] = cluster.cli("broker", "--port", 0, check=False).check(125).stderr.splitlines()
    assert str(store) in line


@pytest.mark.parametrize("table", ["chunks", "streams", "pruned"])
def test_a_store_with_a_damaged_page_takes_no_job(make_cluster, table):
    cluster = make_cluster(0)
    stop_broker(cluster)
    with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db")) as sql:
        query = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        page, size = sql.execute(query, (table,)).fetchone()
    with open(cluster.home / "jobs.db", "r+b") as store:
        os.pwrite(store.fileno(), b"\xa5" * size, (page - 1) * size)
    assert "malformed" in cluster.cli("broker", "--port", 0, check=False).check(125).stderr


def test_damaged_counts_of_one_job_affect_no_other(make_cluster, tmp_path):
    cluster = make_cluster(1)
    with cluster.client() as client:
        past = client.wait(submit_script(client, "print('past')")).id
        jobs = [submit_script(client, GATED, args=[tmp_path / "gate"]) for _ in range(2)]
        for job in jobs:
            await_output(client, job, "ready")
        stop_broker(cluster)
        with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db")) as sql, sql:
            sql.execute("UPDATE streams SET kept = 'x', head = X'ff' WHERE job = ?", jobs[:1])
            sql.execute("UPDATE jobs SET dropped_bytes = 'x', finished_at = 1 WHERE id = ?", jobs[:1])
            sql.execute("UPDATE jobs SET bytes = 'x', id = CAST(X'ff' AS TEXT) WHERE id = ?", (past,))
        cluster.start_broker()
        (tmp_path / "gate").touch()
        assert [output_of(client, job).split()[-1] for job in jobs] == [b"through"] * 2
        assert len(client.jobs().items) == 3
    assert "Traceback" not in cluster.broker.stderr


def test_a_damaged_bundle_is_not_used_again(make_cluster):
    cluster = make_cluster(1)
    with cluster.client() as client:
        client.wait(submit_script(client, "print('fine')"))
        stop_broker(cluster)
        with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db")) as sql, sql:
            sql.execute("UPDATE bundle_parts SET data = zeroblob(length(data))")
        cluster.start_broker()
        assert output_of(client, submit_script(client, "print('fine')")) == b"fine\n"


def test_an_odd_name_in_an_error_fails_its_job_and_frees_its_slot(cluster, client):
    bundle = Bundle.of_files({"m.py": b"", os.fsdecode(b"caf\xe9/") + "x" * 300: b""})
    job = client.wait(client.submit(JobSpec(ranks=4, command=["m.py"]), bundle).id, 30)
    assert (job.state, job.exit_code) == ("failed", 125) and "too long" in job.reason
    assert client.wait(submit_script(client, "pass", 4), 30).state == "succeeded"


def test_a_second_broker_in_the_home_takes_no_worker_and_no_command(make_cluster, tmp_path):
    cluster = make_cluster(start=False)
    cluster.env["TAGWIRE_BROKER"] = None
    cluster.start_broker()
    cluster.start_worker()
    with cluster.client() as client:
        job = submit_script(client, GATED, args=[tmp_path / "gate"])
        await_output(client, job, "ready")
        second = cluster.spawn("broker", "--port", 0, "--store", tmp_path / "other.db")
        second.wait_for("another broker runs from")
        assert [each["id"] for each in cluster.json("jobs")] == [job]
        cluster.broker.kill()
        third = cluster.spawn("broker", "--port", cluster.port, "--store", tmp_path / "third.db")
        cluster.workers[0].wait_for("has another store than this worker's jobs")
        third.kill()
        cluster.start_broker()
        (tmp_path / "gate").touch()
        assert client.wait(job, 30).state == "succeeded"
    assert "joined" not in second.stderr + third.stderr


def test_a_proxy_that_hangs_up_while_the_broker_is_down_refuses_no_token(make_cluster, tmp_path):
    cluster = make_cluster(0)
    with Proxy(cluster.port) as proxy, cluster.client() as client:
        worker = cluster.start_worker("--broker", proxy.address)
        job = submit_script(client, GATED, args=[tmp_path / "gate"])
        await_output(client, job, "ready")
        cluster.broker.kill()
        early = cluster.start_worker("--broker", proxy.address, wait=False)
        with Client(proxy.address, cluster.token) as proxied, pytest.raises(Unreachable):
            proxied.jobs()
        cluster.start_broker()
        early.wait_for("connected to the broker")
        (tmp_path / "gate").touch()
        assert client.wait(job, 30).state == "succeeded"
        assert "token" not in worker.stderr + early.stderr
        wrong = cluster.cli("worker", "--broker", proxy.address, env={"TAGWIRE_TOKEN": "wrong"}, check=False)
        assert "refused the token" in wrong.check(125).stderr


def child_of(parent, word):
    children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
    [found] = [pid for pid in children if word.encode() in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")]
    return int(found)


def test_up_restarts_what_dies_and_its_jobs_go_on(tmp_path):
    env = {"TAGWIRE_HOME": tmp_path}
    with Process([TAGWIRE, "up", "--slots", 1, "--broker-port", 0, "--dashboard-port", free_port()], env=env) as up:
        up.wait_for("Ready")
        address, token = ((tmp_path / name).read_text() for name in ("address", "token"))
        with Client(address, token, timeout=30) as client:
            job = submit_script(client, GATED, args=[tmp_path / "gate"])
            await_output(client, job, "ready")
            [idle] = {"local-0", "local-1"} - set(client.job(job).workers)
            os.kill(child_of(up, "broker"), signal.SIGKILL)
            os.kill(child_of(up, idle), signal.SIGKILL)
            up.wait_for("starting it again", 2)
            (tmp_path / "gate").touch()
            assert output_of(client, job).endswith(b"through\n")
            assert client.wait(submit_script(client, "pass", 2), 30).state == "succeeded"
        wait_until(lambda: len(tagwire("workers", "--json", env=env, check=True).json()) == 2, "two workers")
        up.signal(signal.SIGINT)
        up.wait().check()


def test_a_worker_that_is_restarted_under_its_name_counts_once(make_cluster):
    cluster = make_cluster(1, broker_args=["--failure-timeout", 2])
    with cluster.client() as client:
        cluster.workers[0].kill()
        cluster.start_worker("--name", "worker-0")

        def counts_once():
            workers = [(each.name, each.state) for each in client.workers(lost=True)]
            return workers == [("worker-0", "up")] and client.cluster().slots == 2

        wait_until(counts_once, "the old worker to be replaced", timeout=2)  # So not by the failure timeout.
        stays_true(counts_once, 5)


def test_a_search_finds_why_a_job_waits_and_that_it_is_deadlocked(make_cluster):
    cluster = make_cluster(1)
    with cluster.client() as client:
        stuck = submit_script(client, "import tagwire; tagwire.world().recv()", 2, on_deadlock="wait")
        queued = submit_script(client, "pass", 8)
        wait_until(lambda: client.job(stuck).deadlocked, "the deadlock to be proven")
    for words, job in {"cluster has only 2": queued, "deadlocked": stuck}.items():
        assert [each["id"] for each in cluster.json("jobs", "--search", words)] == [job]
