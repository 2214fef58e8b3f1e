"""The worker's collector and its HTTP server, over made-up readings."""

import gzip
import socket
import urllib.error

import pytest
from msgspec.structs import replace

from support.processes import wait_until
from support.scraping import Scrape, fetch
from tagwire_common.protocol import metric_names
from tagwire_common.protocol.messages import Usage
from tagwire_common.protocol.views import Histogram
from tagwire_common.system.metrics_server import MAX_CONNECTIONS
from tagwire_worker.daemons.metrics import WorkerMetrics
from tagwire_worker.slots import SlotTable

AWKWARD_NAME = 'sweep "a"\\ \n} 1\ninjected{x="é'


@pytest.fixture(scope="module")
def address():
    free, other = SlotTable(2).read()
    counters = {name: 1000 + index for index, name in enumerate(metric_names.COUNTERS)} | {"blocked_ns": 2_500_000_000}
    histograms = free.histograms | {"match_expected": Histogram([3, 0, 2, *[0] * 22, 1], 40.5)}
    busy = replace(other, job="3f9a", job_name=AWKWARD_NAME, rank=7, counters=counters, histograms=histograms)
    busy = replace(busy, usage=Usage(7.5, 100, 200))
    with WorkerMetrics(lambda: [free, busy], "127.0.0.1", 0, read_status=lambda: (True, 4, 5)) as server:
        yield f"127.0.0.1:{server.port}"


def test_every_counter_of_a_rank_is_exported_once(address):
    counters = [family for family in Scrape(address).families if family.type == "counter"]
    values = [sample.value for family in counters for sample in family.samples if sample.labels.get("slot") == "1"]
    expected = [2.5 if name == "blocked_ns" else 1000 + index for index, name in enumerate(metric_names.COUNTERS)]
    assert sorted(values) == sorted([*expected, 7.5])


def test_buckets_are_cumulative_from_a_microsecond(address):
    scrape, labels = Scrape(address), {"slot": "1", "path": "expected"}
    buckets = [(s.labels["le"], s.value) for s in scrape.samples("tagwire_match_latency_seconds_bucket", **labels)]
    assert [*buckets[:3], buckets[-1]] == [("1e-06", 3), ("2e-06", 3), ("4e-06", 5), ("+Inf", 6)]
    assert scrape.total("tagwire_match_latency_seconds_sum", **labels) == 40.5


def test_only_the_info_series_names_the_job_and_the_name_stays_text(address):
    named = [sample for family in Scrape(address).families for sample in family.samples if "job_id" in sample.labels]
    assert [(sample.name, sample.labels) for sample in named] == [
        ("tagwire_slot_info", {"slot": "1", "job_id": "3f9a", "job_name": AWKWARD_NAME, "rank": "7"})
    ]


def test_paths_and_formats(address):
    assert fetch(f"http://{address}/healthz") == b"ok\n"
    assert b"tagwire_queue_depth" in gzip.decompress(fetch(f"http://{address}/metrics", **{"Accept-Encoding": "gzip"}))
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(f"http://{address}/")


@pytest.mark.parametrize("path", ["/metrics", "/healthz"])
def test_head_succeeds_with_no_body(address, path):
    with socket.create_connection(address.split(":"), timeout=30) as client, client.makefile("rb") as reply:
        client.sendall(f"HEAD {path} HTTP/1.0\r\n\r\n".encode())
        head, _, body = reply.read().partition(b"\r\n\r\n")
    assert (head.split()[1], body) == (b"200", b"")


def test_idle_and_garbled_clients_do_no_lasting_harm(address, capfd):
    host, port = address.split(":")
    clients = [socket.create_connection((host, port), timeout=30) for _ in range(MAX_CONNECTIONS + 1)]
    assert clients[-1].recv(1) == b""
    clients[0].sendall(b"\xff\x00 nonsense\r\n\r\n")
    for client in clients:
        client.close()

    def answers():
        try:
            return fetch(f"http://{address}/healthz")
        except OSError:
            return False

    wait_until(answers, "the server to answer again")
    assert capfd.readouterr().err == ""


def test_a_taken_port_is_an_error_and_a_closed_one_is_free_again():
    with WorkerMetrics(list, "127.0.0.1", 0) as server, pytest.raises(OSError, match="in use"):
        WorkerMetrics(list, "127.0.0.1", server.port)
    WorkerMetrics(list, "127.0.0.1", server.port).close()
