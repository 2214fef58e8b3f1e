import contextlib
import os
import signal

import pytest

from support.cluster import Cluster
from support.jobs import Jobs
from support.processes import no_leaks


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """Keeps the tests away from the developer's cluster, and from any scheduler that they are run under."""
    with pytest.MonkeyPatch.context() as patch, no_leaks():
        for name in list(os.environ):
            if name.startswith(("TAGWIRE_", "SLURM_", "JOB_COMPLETION_INDEX")):
                patch.delenv(name)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Or each of thousands of processes compiles tagwire.
        patch.setenv("TAGWIRE_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A script's background job ignores SIGINT, and so would every process that the tests start and interrupt."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _no_process_left():
    with no_leaks():
        yield


@pytest.fixture(scope="session")
def _jobs(tmp_path_factory):
    return Jobs(tmp_path_factory.mktemp("jobs"))


@pytest.fixture(scope="session")
def run_job(_jobs):
    """`run_job(source, n, *flags, args=, transport=, stdin=, env=, cwd=, timeout=, check=)` gives a `Result`."""
    return _jobs.run


@pytest.fixture
def start_job(_jobs):
    """Like `run_job`, but gives the running launcher's `Process`."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(_jobs.start(*args, **options))


@pytest.fixture(scope="module", params=["auto", "zmq"])
def transport(request):
    return request.param


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A broker and two workers of two slots, shared by a module's tests."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(scope="module")
def client(cluster):
    with cluster.client() as connected:
        yield connected


@pytest.fixture
def make_cluster(tmp_path_factory):
    """`make_cluster(workers, slots, broker_args, worker_args)` gives a test a cluster of its own."""
    with contextlib.ExitStack() as stack:

        def make(*args, start=True, **options):
            made = Cluster(tmp_path_factory.mktemp("cluster"), *args, **options)
            stack.callback(made.close)
            return made.start() if start else made

        yield make
