"""Programs that only look deadlocked. Each is watched while it seems stuck, then let go, and must succeed."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent
from typing import NamedTuple

import pytest

from support.cluster import Cluster
from support.processes import wait_until
from support.scripts import submit_script
from tagwire_broker import Client

ROUNDS = 4
"""Fresh diagnoses that must all say `waiting`. A proof needs two."""

PREAMBLE = """\
import asyncio, ctypes, os, signal, subprocess, threading, time, tagwire
comm = tagwire.world()
rank, size, GATE = comm.rank, comm.size, {gate!r}
def linger():
    while not os.path.exists(GATE):
        time.sleep(0.02)
def give_up(*_):
    raise TimeoutError
def swap_after(stall, *handled):
    if rank == 0:
        try:
            for number in handled:
                signal.signal(number, give_up)
            stall()
        except TimeoutError:
            comm.send(None, 1)
    else:
        comm.recv(0)
"""


class Case(NamedTuple):
    ranks: int
    body: str
    says: str
    stack_of: int | None = None
    release: int | None = None
    """A signal for rank 0, besides the gate."""
    on_failure: str = "abort"
    receive_budget: int = 256 << 20


CASES = {
    "a slow rank": Case(
        3, "rank or linger()\ncomm.barrier()", "ranks 1 and 2 wait for rank 0, which is busy at ", stack_of=0
    ),
    "a chain behind a slow rank": Case(
        4,
        "comm.recv(rank - 1) if rank else linger()\nrank < 3 and comm.send(None, rank + 1)",
        "ranks 1-3 wait for rank 0",
        stack_of=0,
    ),
    "a cycle that a wildcard opens": Case(
        3,
        "[comm.recv, lambda: comm.recv(0), linger][rank]()\nrank != 1 and comm.send(None, 1 - rank // 2)",
        "ranks 0 and 1 wait for rank 2",
        stack_of=2,
    ),
    "a cycle that wait_any opens": Case(
        3,
        """
        if rank == 0:
            requests = [comm.irecv(1), comm.irecv(2)]
            tagwire.wait_any(requests)
            comm.send(None, 1)
            tagwire.wait_all(requests)
        else:
            comm.recv(0) if rank == 1 else linger()
            comm.send(None, 0)
        """,
        "ranks 0 and 1 wait for rank 2",
    ),
    "another live thread": Case(
        2,
        """
        if rank == 0:
            threading.Thread(target=lambda: (linger(), comm.send(None, 1)), name="courier").start()
        comm.recv(1 - rank)
        rank and comm.send(None, 0)
        """,
        "not a proven deadlock, as rank 0 has another live thread (courier)",
        stack_of=0,
    ),
    "a long timeout": Case(
        2,
        "signal.signal(signal.SIGTERM, give_up)\nswap_after(lambda: comm.recv(1, timeout=600))",
        "rank 0 waits with a timeout",
        release=signal.SIGTERM,
    ),
    "an alarm": Case(
        2,
        "swap_after(lambda: (signal.alarm(600), comm.recv(1)), signal.SIGALRM)",
        "rank 0 has an alarm armed",
        release=signal.SIGALRM,
    ),
    "a timer of processor time": Case(
        2,
        "swap_after(lambda: (signal.setitimer(signal.ITIMER_PROF, 600), comm.recv(1)), signal.SIGPROF)",
        "rank 0 has an alarm armed",
        release=signal.SIGPROF,
    ),
    "a handler for a scheduler's warning": Case(
        2, "swap_after(lambda: comm.recv(1), signal.SIGUSR1)", "rank 0 handles SIGUSR1", release=signal.SIGUSR1
    ),
    "a handler for a signal without a name": Case(
        2, "swap_after(lambda: comm.recv(1), 40)", "rank 0 handles signal 40", release=40
    ),
    "a handler that C code installed": Case(
        2,
        """
        if rank == 0:  # The C function has Python run its handler for SIGINT.
            ctypes.CDLL(None).signal(signal.SIGXCPU, ctypes.pythonapi.PyErr_SetInterrupt)
            signal.signal(signal.SIGINT, give_up)
        swap_after(lambda: comm.recv(1))
        """,
        "rank 0 handles SIGXCPU",
        release=signal.SIGXCPU,
    ),
    "a native thread that has called before": Case(
        2,
        """
        def start_natively(function):
            callback, thread = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(function), ctypes.c_ulong()
            ctypes.CDLL(None).pthread_create(ctypes.byref(thread), None, callback, None)
            ctypes.CDLL(None).pthread_join(thread, None)
        rank or start_natively(lambda _: comm.rank)
        signal.signal(signal.SIGTERM, give_up)
        swap_after(lambda: comm.recv(1))
        """,
        "rank 0 has a native thread",
        release=signal.SIGTERM,
    ),
    "an exit handler written in C, beside a thread that listens": Case(
        2,
        """
        import atexit
        threading.Thread(target=lambda: comm.recv(tag=99), daemon=True).start()
        comm.barrier()
        rank or atexit.register(os.system, f"until [ -e {GATE} ]; do sleep 0.05; done")
        """,
        "rank 0 has another live thread (MainThread)",
    ),
    "a thread that runs only C": Case(
        2,
        """
        import _thread, functools, operator
        pause = functools.partial(os.system, f"until [ -e {GATE} ]; do sleep 0.05; done")
        rank or _thread.start_new_thread(list, (map(operator.call, [pause, lambda: comm.send(None, 1)]),))
        comm.recv(1 - rank)
        rank and comm.send(None, 0)
        """,
        "rank 0 has another live thread (thread ",
    ),
    "polling": Case(
        2,
        """
        def poll():
            request = comm.irecv(1)
            while not request.test() and not os.path.exists(GATE):
                time.sleep(0.005)
            give_up()
        swap_after(poll)
        """,
        "rank 0 is polling",
    ),
    "iprobe": Case(
        2,
        """
        def poll():
            while not comm.iprobe(1, 0) and not os.path.exists(GATE):
                time.sleep(0.005)
            give_up()
        swap_after(poll)
        """,
        "not a proven deadlock, as rank 0 is polling",
    ),
    "await": Case(
        2,
        """
        async def main():
            listening = asyncio.ensure_future(comm.irecv(1))
            while not os.path.exists(GATE):
                await asyncio.sleep(0.02)
            listening.cancel()
            give_up()
        swap_after(lambda: asyncio.run(main()))
        """,
        "rank 0 awaits in an event loop",
    ),
    "a drain that waits for a slow receiver": Case(
        2,
        "(linger(), comm.recv(0)) if rank else comm.isend(bytes(1 << 20), 1)",
        "rank 0 waits for rank 1, which is busy",
    ),
    "a stopped rank": Case(
        2,
        "comm.barrier()\nrank or os.kill(os.getpid(), signal.SIGSTOP)\ncomm.barrier()",
        "rank 1 waits for rank 0, which is stopped",
        release=signal.SIGCONT,
    ),
    "a rank stuck in C": Case(
        2,
        """
        def hold_the_gil():
            ctypes.PyDLL(None).system(f"until [ -e {GATE} ]; do sleep 0.05; done".encode())
        rank or hold_the_gil()
        comm.barrier()
        """,
        "rank 1 waits for rank 0, which is in native code that holds the GIL at ",
        stack_of=0,
    ),
    "a sleep in C, which asking must not cut short": Case(
        2,
        """
        def hold_the_gil():
            while not os.path.exists(GATE):
                assert ctypes.PyDLL(None).usleep(1_500_000) == 0
        rank or hold_the_gil()
        comm.barrier()
        """,
        "rank 1 waits for rank 0",
    ),
    "a child process that will signal": Case(
        2,
        """
        def wait_for_child():
            signal.signal(signal.SIGCHLD, give_up)
            child = subprocess.Popen(f"until [ -e {GATE} ]; do sleep 0.05; done", shell=True)
            comm.recv(1)
        swap_after(wait_for_child)
        """,
        "rank 0 handles a signal that its child process may send",
    ),
    "a cycle that a third rank revokes": Case(
        3,
        """
        try:
            comm.recv(1 - rank) if rank < 2 else (linger(), comm.revoke())
        except tagwire.Revoked:
            pass
        """,
        "rank 2 could still revoke the communicator",
        on_failure="continue",
    ),
    "a flood whose receiver is only slow": Case(
        2,
        """
        rank and linger()
        for _ in range(400):
            comm.recv(0) if rank else comm.send_buffer(bytes(60_000), 1)
        """,
        "rank 0 waits for rank 1, which is busy",
        receive_budget=1 << 20,
    ),
    "a reply from an exit handler": Case(
        2,
        "import atexit\ncomm.recv(0) if rank else atexit.register(lambda: (linger(), comm.send(None, 1)))",
        "rank 1 waits for rank 0, which is busy",
    ),
    "a message that is slow to pickle": Case(
        2,
        """
        class Slow:
            def __reduce__(self):
                linger()
                return int, ()
        comm.allgather(0 if rank else Slow())
        """,
        "rank 1 waits for rank 0, which is busy",
    ),
    "mpi4py: a slow operation in a reduction that goes on in the background": Case(
        2,
        """
        from mpi4py import MPI
        world, began = MPI.COMM_WORLD, threading.Event()
        slow = MPI.Op.Create(lambda *_: rank or began.set() or linger(), commute=True)
        world.Barrier()
        if rank == 0:
            request = world.Iallreduce(MPI.IN_PLACE, [bytearray(8), MPI.INT], slow)
            world.send(None, 1)
            began.wait()
            MPI.Request.Waitany([request, world.irecv(source=1)])
            world.send(None, 1)
        else:
            world.recv(source=0)
            world.Iallreduce(MPI.IN_PLACE, [bytearray(8), MPI.INT], slow).Wait()
            world.recv(source=0)
        """,
        "rank 1 waits for rank 0",
    ),
    "mpi4py: a request that a timer completes": Case(
        2,
        """
        from mpi4py import MPI
        request = MPI.Grequest.Start()
        threading.Timer(0, lambda: (linger(), request.Complete())).start()
        request.Wait()
        """,
        "in Wait for something that may end by itself",
    ),
    "mpi4py: a generalized request with no visible way to complete": Case(
        2,
        """
        from mpi4py import MPI
        if rank == 0:
            request = MPI.Grequest.Start()
            signal.signal(signal.SIGTERM, lambda *_: request.Complete())
            request.Wait()
        comm.barrier()
        """,
        "rank 1 waits for rank 0, which is in Wait for something that may end by itself",
        release=signal.SIGTERM,
    ),
    "mpi4py: a pool whose task is slow": Case(
        3,
        """
        from mpi4py.futures import MPICommExecutor
        with MPICommExecutor() as pool:
            pool and pool.submit(linger).result()
        """,
        "which is busy",
    ),
    "mpi4py: a blocked rank that will forward a broadcast": Case(
        4,
        """
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        rank or linger()
        request = world.Ibcast(bytearray(8), root=0)
        if rank == 2:
            world.recv(source=3)
        request.Wait()
        if rank == 3:
            world.send(None, 2)
        """,
        "for rank 0, which is busy",
    ),
}


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    with (
        Cluster(tmp_path_factory.mktemp("roomy"), workers=2, slots=16) as cluster,
        Client(cluster.endpoint, cluster.token, timeout=30) as client,
    ):
        yield client


def watch(client, case, gate, transport):
    source = PREAMBLE.format(gate=str(gate)) + dedent(case.body)
    options = {"transport": transport, "on_failure": case.on_failure, "receive_budget": case.receive_budget}
    job = submit_script(client, source, case.ranks, **options)
    reports = []

    def seen_enough():
        report = client.why(job)
        assert report.verdict not in ("deadlock", "finished"), report.summary
        if case.says in report.summary and report not in reports:
            reports.append(report)
        return len(reports) == ROUNDS

    try:
        wait_until(seen_enough, f"a diagnosis that says {case.says!r}")
    except BaseException as error:
        error.add_note(f"the last one said: {client.why(job).summary}")
        client.cancel(job)
        raise
    gate.touch()
    if case.release:
        os.kill(client.job(job).placement[0].pid, case.release)
    return reports, client.wait(job, timeout=60)


@pytest.fixture(scope="module")
def outcomes(request, roomy, tmp_path_factory, transport):
    chosen = {item.callspec.params["name"] for item in request.session.items if item.function is test_lookalike}
    gates = {name: tmp_path_factory.mktemp("gate") / "open" for name in chosen}
    with ThreadPoolExecutor(8) as pool:
        futures = {name: pool.submit(watch, roomy, CASES[name], gates[name], transport) for name in chosen}
    return futures


@pytest.mark.timeout(300)
@pytest.mark.parametrize("name", CASES)
def test_lookalike(outcomes, name):
    reports, job = outcomes[name].result()
    assert job.state == "succeeded", job.reason
    assert {report.verdict for report in reports} == {"waiting"}
    assert ("receive_budget" in {finding.cause for finding in reports[-1].findings}) == ("flood" in name)
    if (rank := CASES[name].stack_of) is not None:
        functions = {frame.function for stack in reports[-1].stacks if stack.rank == rank for frame in stack.frames}
        assert functions & {"linger", "hold_the_gil"}
