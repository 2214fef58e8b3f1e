"""The metrics of real daemons and real jobs."""

import contextlib
import json
import re
import shutil
import subprocess
import urllib.parse
from pathlib import Path

import pytest

from metrics.scraping import Scrape, fetch
from support.processes import Process, free_port, wait_until
from tagwire_broker import Client, Unauthorized
from tagwire_dashboard import Dashboard

DOCS = Path(__file__).parents[2] / "docs" / "metrics.md"
needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")

# Ranks 0 and 1 share a worker, and rank 2 is on the other.
WORKLOAD = """
    import tagwire
    comm = tagwire.world()
    if comm.rank == 0:
        for dest in (1, 2):
            for _ in range(1000):
                comm.send_buffer(bytes(8), dest)
            for _ in range(20):
                comm.send_buffer(bytes(100), dest, sync=True)
            for _ in range(3):
                comm.send_buffer(bytes(1 << 20), dest)
    else:
        for _ in range(1023):
            comm.recv(0)
"""
TRAFFIC = {"eager": (1000, 8000), "sync": (20, 2000), "rendezvous": (3, 3 << 20)}


@pytest.fixture(scope="module")
def client(cluster):
    with Client(cluster.endpoint, cluster.token, timeout=30) as client:
        yield client


@pytest.fixture
def scrape(client):
    return lambda: Scrape(client.cluster().metrics_address, *(worker.metrics_address for worker in client.workers()))


@pytest.fixture
def growth(cluster, scrape):
    """Runs a job, and gives a function that says by how much it raised a metric."""

    def run(source, ranks, *flags):
        before = scrape()
        cluster.cli("wait", cluster.submit(source, ranks, *flags), check=False)
        after = scrape()
        return lambda name, **labels: after.total(name, **labels) - before.total(name, **labels)

    return run


@pytest.mark.parametrize("round_", ["first job", "second job"])
def test_counts_are_exact_and_run_on_across_jobs(growth, round_):
    grew = growth(WORKLOAD, 3)
    for direction in ("sent", "received"):
        for transport in ("shm", "zmq"):
            for protocol, (messages, nbytes) in TRAFFIC.items():
                labels = {"direction": direction, "transport": transport, "protocol": protocol}
                assert (grew("tagwire_messages_total", **labels), grew("tagwire_bytes_total", **labels)) == (
                    messages,
                    nbytes,
                ), labels
    assert grew("tagwire_match_latency_seconds_count") == 2046
    assert grew("tagwire_rendezvous_handshake_seconds_count") >= 6
    assert grew("tagwire_match_search_seconds_count") > 0
    assert grew("tagwire_blocked_seconds_total") > 0
    assert grew("tagwire_jobs_finished_total", state="succeeded") == grew("tagwire_job_queued_seconds_count") == 1


def test_the_fast_path_of_mpi4py_is_counted(growth):
    source = """
        from mpi4py import MPI
        comm, data = MPI.COMM_WORLD, bytearray(8)
        for _ in range(5000):
            for call in (comm.Recv, comm.Send) if comm.rank else (comm.Send, comm.Recv):
                call(data, 1 - comm.rank)
    """
    grew = growth(source, 2)
    assert grew("tagwire_messages_total", direction="sent") == grew("tagwire_match_latency_seconds_count") == 10_000
    assert grew("tagwire_bytes_total", direction="received") == 80_000


def test_timers_truncations_and_paths(growth):
    source = """
        import contextlib, tagwire
        comm = tagwire.world()
        for _ in range(3):
            with contextlib.suppress(tagwire.Timeout):
                comm.recv(timeout=0.02)
        comm.send_buffer(bytes(100), 0)
        with contextlib.suppress(tagwire.Truncated):
            comm.recv_into(bytearray(10))
        requests = [comm.irecv(), comm.irecv(), comm.isend(1, 0), comm.isend(2, 0)]
        tagwire.wait_all(requests)
    """
    grew = growth(source, 1)
    events = [grew("tagwire_timer_events_total", kind="timeout", event=event) for event in ("armed", "fired")]
    assert events == [3, 3] == [3, grew("tagwire_timer_lateness_seconds_count")]
    assert grew("tagwire_truncations_total") == 1
    assert [grew("tagwire_match_latency_seconds_count", path=path) for path in ("expected", "unexpected")] == [2, 1]


def test_a_stuck_job_shows_in_its_queues_and_at_the_broker(cluster, scrape):
    source = """
        import tagwire
        comm = tagwire.world()
        for _ in range(0 if comm.rank else 1_000_000):
            comm.send_buffer(bytes(10), 1)
        comm.recv(0, tag=1)
    """
    job = cluster.submit(source, 2, "--on-deadlock", "wait", "--name", "flood", "--receive-budget", "1MiB")
    wait_until(lambda: scrape().total("tagwire_jobs_deadlocked") == 1, "the deadlock to show")
    now = scrape()
    assert sorted(each.labels["rank"] for each in now.samples("tagwire_slot_info", job_id=job, job_name="flood")) == [
        "0",
        "1",
    ]
    depths = {queue: now.total("tagwire_queue_depth", queue=queue) for queue in ("posted", "unexpected", "send")}
    assert (depths["posted"], depths["send"]) == (1, 1)
    assert depths["unexpected"] > 100
    assert 0 < now.total("tagwire_queue_bytes", queue="unexpected") <= 1 << 20
    assert now.total("tagwire_credit_stalls_total") > 0
    assert (now.total("tagwire_jobs", state="running"), now.total("tagwire_slots", state="busy")) == (1, 2)
    assert now.total("tagwire_workers", state="up") == now.total("tagwire_worker_connected") == 2

    cluster.cli("cancel", job)
    cluster.cli("wait", job, check=False)
    after = scrape()
    assert after.samples("tagwire_slot_info") == []
    assert after.total("tagwire_queue_depth") == after.total("tagwire_jobs_deadlocked") == 0


def test_failures_are_counted_by_cause(growth):
    assert growth("raise SystemExit(3)", 1)("tagwire_jobs_failed_total", cause="exit") == 1


def test_a_wrong_token_is_counted(cluster, scrape):
    before = scrape().total("tagwire_broker_refused_connections_total")
    with Client(cluster.endpoint, "0" * len(cluster.token), timeout=30) as stranger, pytest.raises(Unauthorized):
        stranger.workers()
    wait_until(lambda: scrape().total("tagwire_broker_refused_connections_total") > before, "the refusal to be counted")


def test_the_docs_list_exactly_the_metrics_there_are(scrape):
    served = set(re.findall(r"^# TYPE (tagwire_\w+)", "".join(scrape().texts), re.MULTILINE))
    assert served == set(re.findall(r"^\| `(tagwire_\w+)` \|", DOCS.read_text(), re.MULTILINE))


@needs_prometheus
def test_promtool_finds_no_fault(scrape):
    for text in scrape().texts:
        check = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True, timeout=60)
        assert (check.returncode, check.stdout + check.stderr) == (0, "")


@contextlib.contextmanager
def running_prometheus(cluster, folder):
    """A function that queries a real Prometheus, with the manual's configuration and our alert rules."""
    with Dashboard(cluster.endpoint, cluster.token, port=0) as dashboard, cluster.client() as client:
        [config] = re.findall(r"```yaml\n(.*?)```", DOCS.read_text(), re.DOTALL)
        config = config.replace("http://localhost:7780", dashboard.url.rstrip("/")).replace("5s", "500ms")
        config = config.replace("localhost:7701", client.cluster().metrics_address)
        rules = json.dumps([str(DOCS.parents[1] / "docker" / "alerts.yaml")])
        (folder / "config.yaml").write_text(f"global: {{evaluation_interval: 500ms}}\nrule_files: {rules}\n{config}")
        address = f"127.0.0.1:{free_port()}"
        flags = {"config.file": folder / "config.yaml", "storage.tsdb.path": folder, "web.listen-address": address}

        def query(expression):
            reply = json.loads(fetch(f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"))
            return [float(series["value"][1]) for series in reply["data"]["result"]]

        with Process(["prometheus", *(f"--{name}={value}" for name, value in flags.items())]) as server:
            server.wait_for("Server is ready to receive web requests")
            yield query


@pytest.fixture
def prometheus(cluster, tmp_path):
    with running_prometheus(cluster, tmp_path) as query:
        yield query


@needs_prometheus
def test_the_broker_down_alert_is_raised_for_the_broker_and_not_for_a_worker(make_cluster, tmp_path):
    """It is pending from then on. `alerts.test.yaml` has the minute until it fires."""
    cluster = make_cluster(1)
    alert = 'ALERTS{alertname="TagwireBrokerDown"}'
    with running_prometheus(cluster, tmp_path) as query:
        wait_until(lambda: query("sum(up)") == [2], "Prometheus to scrape the worker and the broker")
        cluster.workers[0].kill()
        wait_until(lambda: query("sum(up)") == [1], "Prometheus to miss the worker")
        assert query(alert) == []
        cluster.broker.kill()
        assert wait_until(lambda: query(alert), "the alert") == [1]


@needs_prometheus
def test_prometheus_finds_the_daemons_and_answers_queries(cluster, prometheus):
    wait_until(lambda: prometheus("sum(up)") == [3], "Prometheus to scrape two workers and the broker")
    large = 'sum(tagwire_bytes_total{direction="received",protocol="rendezvous",transport="zmq"})'
    (before,) = prometheus(large)
    cluster.cli("wait", cluster.submit(WORKLOAD, 3))
    wait_until(lambda: prometheus(large) == [before + (3 << 20)], "Prometheus to count the job's large messages")
    documented = re.findall(r"```promql\n(.*?)```", DOCS.read_text(), re.DOTALL)
    answers = [prometheus(expression) for expression in documented]
    assert sum(map(bool, answers)) >= len(documented) // 2 > 0
