"""A broker and workers as real processes, with a home and ports of their own."""

import contextlib
import sqlite3
from pathlib import Path

from support.jobs import write_program
from support.processes import TAGWIRE, Process, free_port, tagwire
from support.scripts import await_output
from tagwire_broker import Client


class Cluster:
    """Entering it starts the daemons and waits for the workers. Without that, start them one by one."""

    def __init__(self, folder, workers=2, slots=2, broker_args=(), worker_args=()):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.endpoint = f"tcp://{self.address}"
        self.env = {"TAGWIRE_HOME": str(self.home), "TAGWIRE_BROKER": self.address}
        self.broker = None
        self.workers = []
        self._wanted = workers
        self._slots = slots
        self._broker_args = broker_args
        self._worker_args = worker_args
        self._processes = []

    @property
    def token(self):
        return (self.home / "token").read_text().strip()

    def start(self):
        self.start_broker()
        for worker in [self.start_worker(wait=False) for _ in range(self._wanted)]:
            worker.wait_for("connected to the broker")
        return self

    def start_broker(self, *args):
        """Also brings it back, on the same port and store, after `cluster.broker.kill()`."""
        self.broker = self.spawn("broker", "--port", self.port, "--metrics-port", 0, *self._broker_args, *args)
        self.broker.wait_for(self.address)
        return self.broker

    def start_worker(self, *args, wait=True, **options):
        name = f"worker-{len(self.workers)}"
        worker = self.spawn("worker", "--slots", self._slots, "--name", name, *self._worker_args, *args, **options)
        self.workers.append(worker)
        if wait:
            worker.wait_for("connected to the broker")
        return worker

    def spawn(self, *args, env=None, **options):
        """A tagwire command in the background. It is killed with the cluster."""
        self._processes.append(Process([TAGWIRE, *args], env=self.env | (env or {}), **options))
        return self._processes[-1]

    def cli(self, *args, check=True, env=None, **options):
        return tagwire(*args, check=check, env=self.env | (env or {}), **options)

    def json(self, *args):
        return self.cli(*args, "--json").json()

    def client(self, **options):
        return Client(self.address, self.token, **{"timeout": 30} | options)

    def submit(self, source, n=2, *flags, args=()):
        program = write_program(self.folder, source)
        return self.cli("submit", "--detach", "-n", n, *flags, program, *args).stdout.strip()

    def wait_for_output(self, job, text, count=1):
        with self.client() as client:
            await_output(client, job, text, count)

    def close(self):
        for process in reversed(self._processes):
            result = process.kill()
            print(f"--- {' '.join(process.argv[1:])}\n{result.stderr[-4000:]}")  # pytest shows it on failure.

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()


@contextlib.contextmanager
def locked_store(cluster):
    with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db", isolation_level=None, timeout=30)) as sql:
        sql.execute("BEGIN IMMEDIATE")
        yield
