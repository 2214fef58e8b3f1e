"""Floods of messages and of output. benchmarks/floods.py runs the former at full size."""

import signal
import socket

import pytest

from support.processes import free_port, memory_of
from support.traffic import PROGRAMS

MIB = 1 << 20
BUDGET = 32 * MIB


@pytest.fixture
def flood(run_job, transport, tmp_path):
    def run(senders, messages, size, *flags):
        (counters := tmp_path / "counters").touch()
        args = [counters, "--messages", messages, "--size", size, "--quiet", 0.2, *flags]
        job = run_job(PROGRAMS / "flood.py", senders + 1, "--receive-budget", BUDGET, args=args, transport=transport)
        report = job.json()
        assert report["received"] == senders * messages
        assert report["peak"] - report["idle"] < BUDGET
        return report

    return run


@pytest.mark.parametrize(
    ("senders", "messages", "size"), [(1, 200_000, 8), (1, 5_000, 32 << 10), (9, 15_000, 300)], ids=str
)
def test_senders_are_slowed_down_and_nothing_is_lost(flood, senders, messages, size):
    assert flood(senders, messages, size)["ahead"] < senders * messages / 2


def test_a_receiver_that_holds_the_gil_is_no_less_protected(flood):
    assert flood(2, 3_000, 32 << 10, "--hold-gil")["ahead"] < 3_000


def test_large_messages_wait_at_their_sender(flood):
    flood(1, 300, MIB, "--isend")


@pytest.mark.parametrize("flags", [[], ["--probes"]], ids=["still", "probing"])
def test_envelopes_that_await_a_rendezvous_count_against_the_budget(flood, flags):
    flood(1, 60_000, 280, "--isend", "--own-tags", *flags)


def test_endless_output_and_stalled_readers_exhaust_no_daemon(make_cluster, tmp_path):
    program = """
        import os, sys, time
        print("ready", flush=True)
        while not os.path.exists(sys.argv[1]):
            time.sleep(0.01)
        for _ in range(2400):
            sys.stdout.write(("x" * 999 + "\\n") * 64)
        sys.stdout.write("y" * (50 << 20))
    """
    cluster, port = make_cluster(1), free_port()
    dashboard = cluster.spawn("dashboard", "--port", port)
    job = cluster.submit(program, 1, args=[tmp_path / "gate"])
    follower = cluster.spawn("logs", "-f", job)
    follower.wait_for("ready")
    follower.signal(signal.SIGSTOP)
    dashboard.wait_for("Dashboard:")
    with socket.create_connection(("127.0.0.1", port), timeout=30) as browser:
        headers = f"Host: 127.0.0.1:{port}\r\nAuthorization: Bearer {cluster.token}"
        browser.sendall(f"GET /api/v1/live/jobs/{job} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert browser.recv(12) == b"HTTP/1.1 200"
        daemons = [cluster.broker, cluster.workers[0], dashboard]
        before = [memory_of(daemon.pid, "VmHWM") for daemon in daemons]
        (tmp_path / "gate").touch()
        cluster.cli("wait", job)
        growth = [memory_of(daemon.pid, "VmHWM") - peak for daemon, peak in zip(daemons, before, strict=True)]
    assert max(growth) < 64 * MIB, growth
    follower.signal(signal.SIGCONT)
    assert follower.wait().check().stdout.rstrip().endswith("yyy")
