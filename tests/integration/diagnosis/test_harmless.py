"""Healthy programs that are awkward to inspect. Each is asked why several times, and must not notice."""

from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent
from typing import NamedTuple

import pytest

from support.cluster import Cluster
from support.processes import wait_until
from support.scripts import output_of, submit_script

PREAMBLE = """\
import gc, os, signal, sys, threading, time, tagwire
comm = tagwire.world()
GATE = {gate!r}
noticed = []
def linger():
    while not os.path.exists(GATE):
        time.sleep(0.02)
def linger_in(file, **names):
    exec(compile("\\nlinger()", file, "exec"), dict(names, linger=linger))
def note(*_):
    noticed.append(threading.get_ident())
    raise RuntimeError("the program's code was run")
"""
ENDING = "\nassert not noticed, noticed\n"


class Case(NamedTuple):
    body: str
    """Rank 0's, while rank 1 waits for it."""
    shows: str = "linger"
    answers: bool = True
    rounds: int = 3


CASES = {
    "busy threads": Case(
        """
        import ast, copy
        tree = ast.parse("def f(x): return [g(y) + {1: (y, x)} for y in x if y]")
        def churn():
            while not os.path.exists(GATE):
                for _ in range(50):
                    ast.unparse(copy.deepcopy(tree))
        threads = [threading.Thread(target=churn) for _ in range(48)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        """,
        "churn",
        answers=False,
        rounds=12,
    ),
    "threads that come and go": Case(
        """
        def churn():
            while not os.path.exists(GATE):
                threads = [threading.Thread(target=time.sleep, args=(0.001,)) for _ in range(20)]
                [thread.start() for thread in threads]
                [thread.join() for thread in threads]
        churn()
        """,
        "churn",
    ),
    "communicators that come and go": Case(
        """
        from mpi4py import MPI
        def churn():
            kept = [MPI.COMM_SELF.Dup() for _ in range(20_000)]
            while not os.path.exists(GATE):
                MPI.COMM_SELF.Dup().Free()
        churn()
        """,
        "churn",
    ),
    "a communicator whose name is not UTF-8": Case(
        """
        from mpi4py import MPI
        named = MPI.COMM_SELF.Dup()
        named.Set_name(os.fsdecode(b"caf\\xe9"))
        request = named.irecv()
        linger()
        """,
        r"on caf\\udce9",
    ),
    "threads with odd names": Case(
        """
        class Text(str):
            __str__ = __getitem__ = __len__ = __bool__ = encode = note
        class Nameless(threading.Thread):
            name = None
        class Guarded(threading.Thread):
            name = property(note)
        threads = [kind(target=linger) for kind in (Nameless, Guarded, *[threading.Thread] * 3)]
        [thread.start() for thread in threads]
        threads[2]._name, threads[3]._name, threads[4]._name = 7, "\\udc80" * 10**6, Text("subclassed")
        linger()
        """,
        "subclassed",
    ),
    "a handler with a repr": Case(
        """
        class Handler:
            __call__ = __repr__ = __eq__ = note
            __hash__ = None
        import _signal
        _signal.signal(signal.SIGWINCH, Handler())
        linger()
        """
    ),
    "source that a loader would give": Case(
        """
        import linecache
        class Loader:
            get_source = note
        linecache.lazycache("/nowhere/lazy.py", {"__name__": "lazy", "__loader__": Loader()})
        linger_in("/nowhere/lazy.py", __name__="lazy", __loader__=Loader())
        """,
        "lazy.py",
    ),
    "a FIFO as source": Case("os.mkfifo('pipe.py')\nlinger_in('pipe.py')", "pipe.py"),
    "an endless file as source": Case("linger_in('/dev/zero')", "/dev/zero"),
    "a huge file as source": Case("open('huge.py', 'w').truncate(1 << 36)\nlinger_in('huge.py')", "huge.py"),
    "a file name that no file could have": Case("linger_in('odd\\ud800' + 'x' * 10**6)", r"odd\\ud800xxx"),
    "a very deep stack": Case(
        """
        sys.setrecursionlimit(10**6)
        def descend(depth):
            descend(depth - 1) if depth else linger()
        descend(100_000)
        """
    ),
    "garbage that is about to be collected": Case(
        """
        class Cyclic:
            def __del__(self):
                if threading.get_ident() != threading.main_thread().ident:
                    note()
        requests = [comm.irecv(0, tag) for tag in range(200)]
        gc.collect()
        garbage = Cyclic()
        garbage.itself = garbage
        del garbage
        kept = []
        while gc.get_count()[0] < gc.get_threshold()[0] - 15:
            kept.append(set())
        linger()
        """
    ),
}


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("roomy"), workers=1, slots=8) as cluster, cluster.client() as client:
        yield client


def watch(client, case, gate):
    body = "".join(f"    {line}\n" for line in dedent(case.body).splitlines())
    job = submit_script(client, f"{PREAMBLE.format(gate=str(gate))}if comm.rank == 0:\n{body}comm.barrier(){ENDING}", 2)
    reports = []

    def seen_enough():
        report = client.why(job)
        assert report.verdict not in ("deadlock", "finished"), output_of(client, job)
        # Only the rank's own answer has lines of source.
        answered = any(frame.code for stack in report.stacks for frame in stack.frames)
        if case.shows in repr(report) and (answered or not case.answers) and report not in reports:
            reports.append(report)
        return len(reports) == case.rounds

    try:
        wait_until(seen_enough, lambda: f"{case.shows!r} in {client.why(job)}", 120)
    finally:
        gate.touch()
    return client.wait(job, timeout=60), output_of(client, job)


@pytest.fixture(scope="module")
def outcomes(request, roomy, tmp_path_factory):
    chosen = [item.callspec.params["name"] for item in request.session.items if item.function is test_unharmed]
    gates = {name: tmp_path_factory.mktemp("gate") / "open" for name in chosen}
    with ThreadPoolExecutor(4) as pool:
        futures = {name: pool.submit(watch, roomy, CASES[name], gates[name]) for name in chosen}
    return futures


@pytest.mark.timeout(400)
@pytest.mark.parametrize("name", CASES)
def test_unharmed(outcomes, name):
    job, output = outcomes[name].result()
    assert (job.state, output) == ("succeeded", b""), job.traceback
