"""Hosts in network namespaces of our own, and the faults between them.

The namespaces have no names and no way out, and they end with the last process in them, so the machine's own network
is never touched and nothing is left behind.
"""

import contextlib
import ctypes
import functools
import json
import os
import shutil
import subprocess
import threading

BROKER_PORT = 7700
LINKS = ("rank", "control")

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)
_NFT_MATCHES = {
    # nft 1.0.6 wrongly merges two adjacent `!=` into one comparison; it leaves ranges alone.
    "rank": [f"tcp sport != {BROKER_PORT}-{BROKER_PORT + 1} tcp dport != {BROKER_PORT}-{BROKER_PORT + 1}"],
    "control": [f"tcp sport {BROKER_PORT}", f"tcp dport {BROKER_PORT}"],
}
_SS_MATCHES = {
    "rank": f"( sport != :{BROKER_PORT} and dport != :{BROKER_PORT} )",
    "control": f"( sport = :{BROKER_PORT} or dport = :{BROKER_PORT} )",
}


def _check(status):
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _current_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def _then_back():
    former = _current_namespace()
    try:
        yield
    finally:
        _check(_libc.setns(former, _CLONE_NEWNET))
        os.close(former)


@functools.cache
def why_unavailable():
    """Empty if this machine can make the namespaces."""
    if os.geteuid():
        return "network namespaces need root"
    if missing := [tool for tool in ("ip", "ss", "nft") if not shutil.which(tool)]:
        return f"{', '.join(missing)} not found; install iproute2 and nftables"
    try:
        Host("").close()
    except OSError as error:
        return f"cannot make a network namespace: {error}"
    return ""


class Host:
    def __init__(self, address):
        self.address = address
        with _then_back():
            _check(_libc.unshare(_CLONE_NEWNET))
            self._namespace = _current_namespace()
        self.path = f"/proc/{os.getpid()}/fd/{self._namespace}"

    @contextlib.contextmanager
    def entered(self):
        """The sockets, threads and processes that this thread makes meanwhile are on this host."""
        with _then_back():
            _check(_libc.setns(self._namespace, _CLONE_NEWNET))
            yield

    def run(self, *argv, script=None):
        with self.entered():
            done = subprocess.run(argv, input=script, text=True, capture_output=True, timeout=30)
        assert done.returncode == 0, f"{argv} failed: {done.stderr}"
        return done.stdout

    def close(self):
        os.close(self._namespace)


class Network:
    """A head and some hosts on one switch. A link is "control" (to the broker's port) or "rank" (any other)."""

    def __init__(self, hosts):
        self.head = Host("10.0.0.1")
        self.hosts = [Host(f"10.0.0.{10 + number}") for number in range(hosts)]
        self.dropped = self.resets = 0
        self._tables = 0
        # Without segmentation offload, a dropped packet is one packet, as on a real wire.
        up = "link set lo up\naddr add {}/24 dev eth0\nlink set eth0 up gso_max_segs 1\n"
        wiring = "link add eth0 type bridge\n" + up.format(self.head.address)
        for number, host in enumerate(self.hosts):
            wiring += f"link add port{number} type veth peer name eth0 netns {host.path}\n"
            wiring += f"link set port{number} master eth0 up\n"
        self.head.run("ip", "-batch", "-", script=wiring)
        for host in self.hosts:
            host.run("ip", "-batch", "-", script=up.format(host.address))

    def loss(self, percent, links=LINKS):
        return self._dropping([f"numgen random mod 100 < {percent}"], links)

    def partition(self, host, links=LINKS):
        return self._dropping([f"ip saddr {host.address}", f"ip daddr {host.address}"], links)

    def reset(self, host, links=LINKS):
        """Tears down the host's connections to other hosts, and returns how many there were."""
        wanted = f"( {' or '.join(_SS_MATCHES[link] for link in links)} ) and not dst {host.address}"
        count = len(host.run("ss", "-KHtn", "state", "established", wanted).splitlines())
        self.resets += count
        return count

    @contextlib.contextmanager
    def resetting(self, random, seconds_apart, links=LINKS):
        def reset_now_and_then():
            while not over.wait(random.uniform(0, 2 * seconds_apart)):
                self.reset(random.choice(self.hosts), links)

        over = threading.Event()
        thread = threading.Thread(target=reset_now_and_then)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()

    def close(self):
        for host in (self.head, *self.hosts):
            host.close()

    @contextlib.contextmanager
    def _dropping(self, conditions, links):
        """Packets are dropped as they arrive, so their sender learns nothing."""
        self._tables += 1
        table = f"ip faults{self._tables}"
        script = f"add table {table}\nadd chain {table} input {{ type filter hook input priority 0; }}\n"
        for match in (match for link in links for match in _NFT_MATCHES[link]):
            script += "".join(f"add rule {table} input iifname eth0 {match} {c} counter drop\n" for c in conditions)
        for host in (self.head, *self.hosts):
            host.run("nft", "-f", "-", script=script)
        try:
            yield
        finally:
            for host in (self.head, *self.hosts):
                listing = json.loads(host.run("nft", "--json", f"list table {table}"))["nftables"]
                host.run("nft", f"delete table {table}")
                parts = (part for entry in listing if "rule" in entry for part in entry["rule"]["expr"])
                self.dropped += sum(part["counter"]["packets"] for part in parts if "counter" in part)
