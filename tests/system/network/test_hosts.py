"""One job across two workers, each in a network namespace of its own."""

import contextlib
import socket

import pytest

from support.scripts import output_of, submit_script
from system.network import network
from system.network.testbed import Testbed

pytestmark = pytest.mark.skipif(bool(network.why_unavailable()), reason=network.why_unavailable())

MARKER = b"plain for all to read"
PROGRAM = f"""
    import os, tagwire
    comm = tagwire.world()
    pieces = comm.alltoall([(comm.rank, {MARKER!r} * 200)] * comm.size)
    assert pieces == [(rank, {MARKER!r} * 200) for rank in range(comm.size)]
    print(os.readlink("/proc/self/ns/net"))
"""
_EVERY_PROTOCOL = 3


def captured(tap):
    packets = []
    with contextlib.suppress(BlockingIOError):
        while True:
            packets.append(tap.recv(1 << 16, socket.MSG_DONTWAIT))
    return b"".join(packets)


@pytest.mark.parametrize(("flags", "readable"), [([], False), (["--no-encrypt"], True)])
def test_shared_memory_within_each_and_encrypted_zeromq_between(tmp_path, flags, readable):
    with Testbed(tmp_path) as testbed, contextlib.ExitStack() as stack:
        testbed.start_workers({0: 2, 1: 2}, *flags)
        client, hosts = testbed.client, testbed.network.hosts
        assert [worker.host for worker in client.workers()] == [host.address for host in hosts]
        with hosts[0].entered():
            wire, loopback = (stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW)) for _ in range(2))
            for tap, interface in ((wire, "eth0"), (loopback, "lo")):
                tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
                tap.bind((interface, _EVERY_PROTOCOL))
        job = submit_script(client, PROGRAM, 4)
        assert len(set(output_of(client, job).splitlines())) == 2
        assert client.job(job).state == "succeeded"
        totals = {name: count for name, count in client.metrics(job).totals.items() if name.startswith("bytes.sent")}
        for transport in ("shm", "zmq"):
            assert sum(count for name, count in totals.items() if name.endswith(transport)) > 8000
        traffic = captured(wire)
        assert len(traffic) > 16_000
        assert (MARKER in traffic) == readable
        assert captured(loopback) == b""
