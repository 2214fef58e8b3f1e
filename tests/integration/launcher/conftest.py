import contextlib
import itertools

import pytest

from support.cluster import Cluster
from support.jobs import write_program
from support.processes import TAGWIRE, Process


class Launched:
    """A job's launching commands: one, or with `join` one for each rank."""

    def __init__(self, processes):
        self.processes = processes

    @property
    def output(self):
        return "".join(process.stdout + process.stderr for process in self.processes)

    def wait_for(self, text):
        """From every rank of the two."""
        for process in self.processes:
            process.wait_for(text, 2 // len(self.processes))

    def wait(self, timeout=60):
        return [process.wait(timeout).status for process in self.processes]


_keys = itertools.count()


@pytest.fixture(params=["run", "mpiexec", "submit", "join"])
def launch(request, tmp_path, split_cluster):
    """`launch(source, *flags, args=)` starts two ranks in each of the four ways. `launch.way` says which."""
    way = request.param
    cluster = split_cluster if way in ("submit", "join") else None

    def start(source, *flags, args=(), env=None, **options):
        program = [*flags, write_program(tmp_path, source), *args]
        key = f"job-{next(_keys)}"
        commands = {
            "run": [[TAGWIRE, "run", "-n", 2]],
            "mpiexec": [[f"{TAGWIRE}-mpiexec", "-n", 2]],
            "submit": [[TAGWIRE, "submit", "-n", 2]],
            "join": [[TAGWIRE, "join", "--job-key", key, "--tasks", 2, "--index", index] for index in range(2)],
        }[way]
        env = (cluster.env if cluster else {}) | (env or {})
        return Launched([stack.enter_context(Process([*each, *program], env=env, **options)) for each in commands])

    start.way, start.cluster = way, cluster
    with contextlib.ExitStack() as stack:
        yield start


@pytest.fixture(scope="module")
def split_cluster(tmp_path_factory):
    """Two workers of one slot, so that a job of two ranks spans them."""
    with Cluster(tmp_path_factory.mktemp("cluster"), workers=2, slots=1) as running:
        yield running
