"""`tagwire worker` against a real broker."""

import signal
import socket
import sys
import urllib.request

import pytest

from support.processes import Process, free_port, is_alive, peak_memory, wait_until
from support.proxy import Proxy
from support.scripts import GATED
from tagwire_common.version import VERSION


def start_gated(cluster, gate, ranks=1):
    job = cluster.submit(GATED, ranks, args=[gate])
    cluster.wait_for_output(job, "ready", ranks)
    return job, [int(line.split()[1]) for line in cluster.cli("logs", job).lines]


def test_a_worker_may_start_before_its_broker(make_cluster):
    cluster = make_cluster(start=False)
    worker = cluster.start_worker(wait=False)
    worker.wait_for(f"no broker at {cluster.endpoint}")
    cluster.start_broker()
    worker.wait_for("connected to the broker")
    cluster.cli("wait", cluster.submit("pass"))


def test_a_wrong_token_is_refused(cluster):
    result = cluster.cli("worker", env={"TAGWIRE_TOKEN": "not the token"}, check=False).check(125)
    assert "refused the token" in result.stderr
    assert "not the token" not in result.stderr
    assert len(cluster.json("workers")) == 2


def test_another_version_is_refused_and_both_are_named(cluster):
    older = "import tagwire_common.version as v; v.VERSION = '0.0.7'; from tagwire_cli.main import main; main()"
    result = Process([sys.executable, "-c", older, "worker"], env=cluster.env).wait().check(125)
    assert "0.0.7" in result.stderr
    assert VERSION in result.stderr


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--port-range 9000", "not a range"),
        ("--port-range 9000-9001 --slots 3", "3 ranks need one each"),
        ("--advertise 0.0.0.0", "peers could connect to"),
        ("--advertise host:80", "peers could connect to"),
    ],
)
def test_bad_flags(cluster, flags, complaint):
    assert complaint in cluster.cli("worker", *flags.split(), check=False).check(2).stderr


def test_a_metrics_port_in_use_is_named(cluster):
    result = cluster.cli("worker", "--metrics-port", cluster.port, check=False).check(125)
    assert f"port {cluster.port}" in result.stderr
    assert "Traceback" not in result.stderr


def test_ranks_listen_in_the_port_range_at_the_advertised_address(make_cluster):
    port = free_port()
    cluster = make_cluster(1, 1, worker_args=["--port-range", f"{port}-{port}", "--advertise", "127.0.0.2"])
    job = cluster.submit(f"import socket; socket.create_connection(('127.0.0.2', {port}))", 1, "--transport", "zmq")
    cluster.cli("wait", job)
    with socket.create_server(("127.0.0.2", port)):
        job = cluster.submit("pass", 1, "--transport", "zmq")
        cluster.cli("wait", job, check=False).check(125)
    assert f"--port-range {port}-{port} is in use" in cluster.json("status", job)["reason"]


def test_sigterm_drains_and_a_second_one_stops(make_cluster, tmp_path):
    cluster = make_cluster(1, 2)
    job, _ = start_gated(cluster, tmp_path / "gate")
    [worker] = cluster.workers
    worker.signal(signal.SIGTERM)
    wait_until(lambda: cluster.json("workers")[0]["state"] == "draining", "the worker to drain")
    queued = cluster.submit(GATED, 1, args=[tmp_path / "never"])
    (tmp_path / "gate").touch()
    worker.wait().check()
    assert cluster.json("status", job)["state"] == "succeeded"
    assert cluster.json("status", queued)["state"] == "queued"

    worker = cluster.start_worker()
    cluster.wait_for_output(queued, "ready")
    worker.signal(signal.SIGTERM)
    worker.wait_for("draining")
    worker.signal(signal.SIGTERM)
    worker.wait().check()
    cluster.cli("wait", queued, check=False).check(125)
    assert cluster.json("status", queued)["cause"] == "worker_lost"


def test_ranks_die_with_their_worker(make_cluster, tmp_path):
    cluster = make_cluster(1, 2)
    _, pids = start_gated(cluster, tmp_path / "never", 2)
    cluster.workers[0].kill()
    wait_until(lambda: not any(map(is_alive, pids)), "the ranks to end")


def test_output_arrives_once_across_resets_and_restarts(make_cluster, tmp_path):
    program = """
        import os, sys, time
        number = 0
        while not os.path.exists(sys.argv[1]):
            print(number, "x" * 100)
            number += 1
            time.sleep(0.0005)
        print("total", number)
    """
    cluster = make_cluster(0)
    with Proxy(cluster.port) as proxy:
        cluster.start_worker("--broker", proxy.address)
        job = cluster.submit(program, 1, args=[tmp_path / "gate"])
        proxy.reset_every = 60_000
        wait_until(lambda: proxy.resets >= 3, "some resets")
        proxy.reset_every = None
        for restart in range(2):
            cluster.broker.kill()
            if restart:
                (tmp_path / "gate").touch()
            cluster.start_broker()
            wait_until(lambda: [worker for worker in cluster.json("workers") if worker["state"] == "up"], "the worker")
        cluster.cli("wait", job)
    *lines, total = cluster.cli("logs", job).lines
    assert [int(line.split()[0]) for line in lines] == list(range(int(total.split()[1])))


def test_a_flood_of_output_is_spooled_to_disk_while_the_broker_is_away(make_cluster, tmp_path):
    program = """
        import os, sys, time
        print("ready")
        while not os.path.exists(sys.argv[1]):
            time.sleep(0.01)
        for _ in range(2000):
            sys.stdout.write(("x" * 999 + "\\n") * 64)
        open(sys.argv[2], "w").close()
    """
    cluster = make_cluster(1)
    job = cluster.submit(program, 1, args=[tmp_path / "gate", tmp_path / "written"])
    cluster.wait_for_output(job, "ready")
    before = peak_memory(cluster.workers[0].pid)
    cluster.broker.kill()
    (tmp_path / "gate").touch()
    wait_until((tmp_path / "written").exists, "the rank to finish without the broker")
    cluster.start_broker()
    cluster.cli("wait", job)
    assert peak_memory(cluster.workers[0].pid) - before < 64 << 20


def test_a_worker_that_was_given_up_ends_its_ranks_and_serves_again(make_cluster, tmp_path):
    cluster = make_cluster(0, broker_args=["--failure-timeout", 4])
    with Proxy(cluster.port) as proxy:
        cluster.start_worker("--broker", proxy.address)
        job, pids = start_gated(cluster, tmp_path / "never", 2)
        proxy.silent = True
        cluster.cli("wait", job, check=False).check(125)
        assert "worker-0" in cluster.json("status", job)["reason"]
        assert all(map(is_alive, pids))
        following = cluster.submit("pass", 2)
        proxy.silent = False
        cluster.cli("wait", following)
        assert not any(map(is_alive, pids))


def test_counters_run_on_across_jobs(make_cluster):
    port = free_port()
    cluster = make_cluster(1, 2, worker_args=["--metrics-port", port])
    program = "import tagwire; comm = tagwire.world(); comm.recv() if comm.rank else comm.send(1, 1, sync=True)"
    for _ in range(3):
        cluster.cli("wait", cluster.submit(program))
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        lines = page.read().decode().splitlines()
    wanted = ("tagwire_messages_total", 'direction="sent"', 'protocol="sync"', 'slot="0"')
    assert sum(float(line.split()[-1]) for line in lines if all(part in line for part in wanted)) == 3
