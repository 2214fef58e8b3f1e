"""Strangers and malformed frames at the ports of a cluster that is running a job."""

import contextlib
import pickle
import random
import socket
import struct
from pathlib import Path

import msgspec
import pytest
import zmq

from support.cluster import Cluster
from support.processes import free_port, memory_of, wait_until
from support.scraping import Scrape
from support.scripts import submit_script
from tagwire._native import headers
from tagwire._transport.zmq import dealer_options, incarnation_of
from tagwire_broker import Client
from tagwire_common.protocol import control
from tagwire_common.session.sockets import client_socket, in_frames

MIB = 1 << 20
# Rank 0 shows the test what only its own job would know, and takes whatever reaches it until the test is over.
LISTENER = """
    import json, os, sys, time, tagwire
    from tagwire._rank.process import _process

    comm, folder = tagwire.world(), {folder!r}
    if comm.rank == 0:
        config = _process.session.config
        with open(folder + "/draft", "w") as file:
            json.dump([os.getpid(), config.world.endpoints[0], config.secret.hex(), os.environ["TAGWIRE_JOIN"]], file)
        os.rename(folder + "/draft", folder + "/known")
        assert comm.recv().data == "the only message"
    elif comm.rank == 1:
        while not os.path.exists(folder + "/over"):
            time.sleep(0.01)
        comm.send("the only message", 0)
    comm.barrier()
"""


class Tripwire:
    """Unpickling it leaves a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


class Target:
    def __init__(self, cluster, client, folder):
        self.cluster, self.client = cluster, client
        self.job = submit_script(client, LISTENER.format(folder=str(folder)), 2, transport="zmq")
        wait_until((folder / "known").exists, "the job to start")
        self.rank_pid, endpoint, secret, self.ticket = msgspec.json.decode((folder / "known").read_bytes())
        self.secret = bytes.fromhex(secret)
        self.endpoints = {"rank": endpoint, "broker": cluster.endpoint}
        self.pids = {"rank": self.rank_pid, "broker": cluster.broker.pid}
        self.bait = pickle.dumps(Tripwire(folder / "unpickled"))
        self._metrics = [client.cluster().metrics_address, client.workers()[0].metrics_address]

    def connect(self, port):
        return socket.create_connection(("127.0.0.1", int(self.endpoints[port].rpartition(":")[2])), timeout=30)

    def refused(self, port, what):
        prefix = "tagwire" if port == "rank" else f"tagwire_{port}"
        return Scrape(*self._metrics).total(f"{prefix}_refused_{what}_total")

    @contextlib.contextmanager
    def refusing(self, port, what, count=1):
        before = self.refused(port, what)
        yield
        wait_until(lambda: self.refused(port, what) >= before + count, f"{count} refused {what} to be counted", 10)

    def frame(self, sender=1, incarnation=None, version=headers.VERSION, kind=headers.PACKETS):
        """A first frame that brings the bait as an object."""
        incarnation = incarnation_of(self.secret) if incarnation is None else incarnation
        flags, size = headers.FIRST | headers.LAST | headers.OBJECT, len(self.bait)
        packet = struct.pack("<BBHIqqqq", headers.VERSION, headers.EAGER, flags, size, 0, 0, size, 1)
        return struct.pack("<BBHIqqq", version, kind, 0, sender, incarnation, 1, 0) + packet + self.bait


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    folder = tmp_path_factory.mktemp("target")
    with Cluster(folder, workers=1) as cluster, Client(cluster.address, cluster.token, timeout=30) as client:
        yield (made := Target(cluster, client, folder))
        (folder / "over").touch()
        job = client.wait(made.job, 30)
    assert job.state == "succeeded", job
    assert not (folder / "unpickled").exists()
    assert "Traceback" not in cluster.broker.stderr + cluster.workers[0].stderr


@pytest.fixture
def context():
    made = zmq.Context()
    yield made
    made.destroy(0)


def as_rank(context, secret, encrypt=False):
    dealer = context.socket(zmq.DEALER)
    for option, value in dealer_options(secret, encrypt):
        if option in (zmq.PLAIN_USERNAME, zmq.PLAIN_PASSWORD) or len(value) == 32:
            dealer.setsockopt(option, value)
    return dealer


def greeting(port):
    mechanism = b"CURVE" if port == "broker" else b"PLAIN"
    return b"\xff" + bytes(8) + b"\x7f\x03\x01" + mechanism.ljust(20, b"\0") + bytes(32)


def command_of(length):
    return b"\x06" + struct.pack(">Q", length)


@pytest.mark.parametrize("port", ["rank", "broker"])
def test_what_is_not_a_handshake_is_refused_and_counted(target, port):
    hello = greeting(port)
    streams = [
        random.Random(0).randbytes(5000),
        b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        target.bait,
        hello[:20],
        hello + command_of(200) + b"cut short",
        hello + command_of(1 << 40),
        hello + b"\x00" + bytes([len(target.frame()) % 256]) + target.frame(),
    ]
    for stream in streams:
        with target.refusing(port, "connections"), target.connect(port) as stranger, contextlib.suppress(OSError):
            stranger.sendall(stream)
            stranger.shutdown(socket.SHUT_WR)
            while stranger.recv(4096):
                pass


@pytest.mark.parametrize("port", ["rank", "broker"])
@pytest.mark.parametrize("credentials", ["none", "another job's", "another job's keys", "another cluster's"])
def test_wrong_credentials_are_refused_and_counted(target, context, port, credentials):
    stranger = {
        "none": lambda: context.socket(zmq.DEALER),
        "another job's": lambda: as_rank(context, bytes(32)),
        "another job's keys": lambda: as_rank(context, bytes(32), encrypt=True),
        "another cluster's": lambda: client_socket(context, "not the token"),
    }[credentials]()
    with stranger, target.refusing(port, "connections"):
        stranger.linger = 0
        stranger.connect(target.endpoints[port])
        with contextlib.suppress(zmq.Again):
            stranger.send(target.frame(), zmq.DONTWAIT)


@pytest.mark.parametrize("port", ["rank", "broker"])
def test_strangers_who_never_finish_their_handshakes_take_little_memory(target, port):
    before = memory_of(target.pids[port], "VmHWM")
    with contextlib.ExitStack() as stack:
        for length in [MIB, 30 * MIB] * 10:
            stranger = stack.enter_context(target.connect(port))
            with contextlib.suppress(ConnectionError):
                stranger.sendall(greeting(port) + command_of(length) + bytes(length - 1))
        assert target.client.job(target.job).state == "running"
        assert memory_of(target.pids[port], "VmHWM") - before < 64 * MIB


def test_a_rank_drops_and_counts_frames_that_are_stale_or_malformed(target, context):
    whole = target.frame()
    messages = [
        [b""],
        [whole[: headers.FRAME_HEADER_BYTES - 1]],
        [target.frame(incarnation=incarnation_of(bytes(32)))],
        [target.frame(version=headers.VERSION + 1)],
        [target.frame(kind=99)],
        [target.frame(sender=0)],
        [target.frame(sender=2)],
        [target.frame(sender=(1 << 32) - 1)],
        [whole, b"", b"one part too many"],
    ]
    with as_rank(context, target.secret) as peer:
        peer.connect(target.endpoints["rank"])
        for message in messages:
            with target.refusing("rank", "frames"):
                peer.send_multipart(message)


def test_the_broker_drops_and_counts_malformed_messages(target, context):
    nested = b"\x91" * 100_000 + b"\x00"
    messages = [
        [b""],
        [b"neither", b"kind"],
        [b"worker", target.bait],
        [b"worker", *in_frames(nested)],
        [b"client", b"1", target.bait],
        [b"client", b"1", b"\x82\xa4type\xa6GetJob\xa3job\xdb\xff\xff\xff\xff"],
        [b"client", b"1", *in_frames(b"\x82\xa1x" + nested)],
        [b"client", b"1", *in_frames(bytes(3 * MIB))],
        [b"client", b"long serial" * 100, b""],
    ]
    with client_socket(context, target.cluster.token) as peer:
        peer.connect(target.endpoints["broker"])
        for message in messages:
            with target.refusing("broker", "frames"):
                peer.send_multipart(message)


@pytest.mark.parametrize("port", ["rank", "broker"])
def test_an_oversized_frame_ends_its_connection_unread(target, context, port):
    before = memory_of(target.pids[port], "VmHWM")
    peer = as_rank(context, target.secret) if port == "rank" else client_socket(context, target.cluster.token)
    with peer, peer.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hung_up:
        peer.connect(target.endpoints[port])
        peer.send(target.frame() + bytes(30 * MIB))
        assert hung_up.poll(30_000)
        peer.disable_monitor()
    assert memory_of(target.pids[port], "VmHWM") - before < 8 * MIB


def test_the_worker_turns_away_a_process_that_is_not_the_rank(target):
    name, _, key = target.ticket.rpartition(":")
    streams = [
        control.frame(control.Hello("not the key", control.BUILD)),
        control.frame(control.Hello(key, control.BUILD)),
        control.frame(control.Revoke(0)),
        control.LENGTH.pack(len(target.bait)) + target.bait,
        control.LENGTH.pack(1 << 31),
    ]
    for stream in streams:
        with socket.socket(socket.AF_UNIX) as stranger:
            stranger.settimeout(30)
            stranger.connect("\0" + name)
            stranger.sendall(stream)
            answer, descriptors, *_ = socket.recv_fds(stranger, 4096, 10)
            assert b"RankConfig" not in answer and not descriptors
    assert target.refused("worker", "connections") >= 4


def test_the_http_ports_outlast_rubbish(target):
    dashboard = target.cluster.spawn("dashboard", "--port", port := free_port())
    dashboard.wait_for("Dashboard:")
    servers = {
        f"127.0.0.1:{port}": dashboard,
        target.client.cluster().metrics_address: target.cluster.broker,
        target.client.workers()[0].metrics_address: target.cluster.workers[0],
    }
    for address, server in servers.items():
        where = ("127.0.0.1", int(address.rpartition(":")[2]))
        start = f"HTTP/1.1\r\nHost: {address}\r\n".encode()
        login = b"POST /api/v1/session " + start + b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        before = memory_of(server.pid, "VmHWM")
        for opening in (target.bait, b"GET /", b"GET /healthz " + start + b"Cookie: ", login % (100 * MIB)):
            with socket.create_connection(where, timeout=30) as stranger, contextlib.suppress(ConnectionError):
                stranger.sendall(opening + b"x" * (100 * MIB))
        with socket.create_connection(where, timeout=30) as friend:
            friend.sendall(b"GET /healthz " + start + b"\r\n")
            assert b" 200" in friend.recv(12)
        assert memory_of(server.pid, "VmHWM") - before < 32 * MIB
    assert "Traceback" not in dashboard.kill().stderr
