"""A real Prometheus scrapes a cluster, answers the queries in the manual, and raises alerts."""

import contextlib
import json
import re
import shutil
import subprocess
import urllib.parse

import pytest

from support.processes import Process, free_port, wait_until
from support.scraping import DOCS, WORKLOAD, fetch, scrape_cluster
from tagwire_dashboard import Dashboard

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")


def test_promtool_finds_no_fault(cluster):
    for text in scrape_cluster(cluster).texts:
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


def test_prometheus_finds_the_daemons_and_answers_queries(cluster, prometheus):
    wait_until(lambda: prometheus("sum(up)") == [3], "Prometheus to scrape two workers and the broker")
    large = 'sum(tagwire_bytes_total{direction="received",protocol="rendezvous",transport="zmq"})'
    (before,) = prometheus(large)
    cluster.cli("wait", cluster.submit(WORKLOAD, 3))
    wait_until(lambda: prometheus(large) == [before + (3 << 20)], "Prometheus to count the job's large messages")
    documented = re.findall(r"```promql\n(.*?)```", DOCS.read_text(), re.DOTALL)
    answers = [prometheus(expression) for expression in documented]
    assert sum(map(bool, answers)) >= len(documented) // 2 > 0
