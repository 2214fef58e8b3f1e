"""A cluster with each worker on a host of its own, and a job of checked traffic to run on it."""

import contextlib
import json
import tempfile
from pathlib import Path

from faults.network import BROKER_PORT, Network
from support.cluster import Cluster
from support.processes import wait_until
from tagwire_broker import Bundle, Client, JobOptions, JobSpec

PROGRAMS = Path(__file__).with_name("programs")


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


def memory_of(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def submit_program(client, name, ranks, *args, **options):
    spec = JobSpec(ranks=ranks, command=[name, *map(str, args)], options=JobOptions(**options))
    return client.submit(spec, Bundle.of_files({name: (PROGRAMS / name).read_bytes()})).id


class Traffic:
    """A job of programs/traffic.py. It is watched and stopped through files, which needs no broker or network."""

    def __init__(self, client, folder, ranks, *args, **options):
        self._client = client
        self._folder = Path(tempfile.mkdtemp(dir=folder, prefix="traffic-"))
        self.ranks = ranks
        self.id = submit_program(client, "traffic.py", ranks, self._folder, *args, **options)
        self.advance()
        self.pids = [self.state(rank)["pid"] for rank in range(ranks)]

    def state(self, rank):
        try:
            return json.loads((self._folder / str(rank)).read_text())
        except FileNotFoundError:
            return {"rounds": 0}

    def advance(self, rounds=2, ranks=None, timeout=60):
        """Waits until the ranks have done that many more rounds."""
        goals = {rank: self.state(rank)["rounds"] + rounds for rank in ranks or range(self.ranks)}
        wait_until(
            lambda: all(self.state(rank)["rounds"] >= goal for rank, goal in goals.items()), self._story, timeout
        )

    def finish(self, lost=()):
        """Stops the job, and checks that it succeeded and that every line of its output came once and in order."""
        (self._folder / "stop").touch()
        job = self._client.wait(self.id, 60)
        assert (job.state, sorted(job.lost_ranks)) == ("succeeded", sorted(lost)), self._story()
        for rank in set(range(self.ranks)) - set(lost):
            expected = [f"round {number + 1}" for number in range(self.state(rank)["rounds"])]
            assert self._output(rank).splitlines() == expected, f"the output of rank {rank} of job {self.id} differs"
        return job

    def total(self, field):
        return sum(self.state(rank)[field] for rank in range(self.ranks))

    def _output(self, rank):
        return b"".join(chunk.data for chunk in self._client.follow(self.id, rank)).decode()

    def _story(self):
        states = [self.state(rank) for rank in range(self.ranks)]
        last_lines = b"".join(chunk.data for chunk in self._client.logs(self.id, tail=20).chunks).decode()
        return f"traffic: {states}\n{self._client.job(self.id)}\n{self._client.why(self.id).summary}\n{last_lines}"
