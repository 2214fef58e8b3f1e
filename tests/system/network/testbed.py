"""A cluster with each worker on a host of its own."""

import contextlib

from support.cluster import Cluster
from support.traffic import Traffic
from system.network.network import BROKER_PORT, Network
from tagwire_broker import Client


class Testbed:
    """While it is entered, the calling thread is on the head, beside the broker."""

    __test__ = False

    def __init__(self, folder, hosts=2, failure_timeout=None):
        self._folder = folder
        self._hosts = hosts
        self._broker_args = ["--host", "0.0.0.0", *(["--failure-timeout", failure_timeout] if failure_timeout else [])]
        self.workers = {}
        self.daemons = []
        """Those that have been killed too."""

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.network = stack.enter_context(contextlib.closing(Network(self._hosts)))
            stack.enter_context(self.network.head.entered())
            self.cluster = stack.enter_context(contextlib.closing(Cluster(self._folder)))
            self.cluster.env["TAGWIRE_BROKER"] = self.address = f"{self.network.head.address}:{BROKER_PORT}"
            self.cluster.env |= {"TAGWIRE_TOKEN": None, "TAGWIRE_TOKEN_FILE": None}
            self.start_broker()
            self.client = stack.enter_context(Client(self.address, self.cluster.token, timeout=30))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start_broker(self):
        self.broker = self.cluster.spawn("broker", "--port", BROKER_PORT, "--metrics-port", 0, *self._broker_args)
        self.daemons.append(self.broker)
        self.broker.wait_for("Broker listening")

    def start_workers(self, slots, *args):
        """`slots` maps hosts' numbers to their workers' slots."""
        for number, count in slots.items():
            with self.network.hosts[number].entered():
                self.workers[number] = self.cluster.spawn("worker", "--name", f"host-{number}", "--slots", count, *args)
        for number in slots:
            self.daemons.append(self.workers[number])
            self.workers[number].wait_for("connected to the broker")

    def traffic(self, ranks, *args, **options):
        return Traffic(self.client, self._folder, ranks, *args, **options)
