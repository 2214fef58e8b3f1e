"""Programs that really deadlock, each ended with its cause named."""

from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent
from typing import NamedTuple

import pytest

DEADLOCK = 123
NATIVE = "import sys, threading, time, tagwire\ncomm = tagwire.world()\nrank, size = comm.rank, comm.size\n"
MPI4PY = "import numpy as np\nfrom mpi4py import MPI\ncomm = MPI.COMM_WORLD\nrank, size = comm.rank, comm.size\n"


class Case(NamedTuple):
    ranks: int
    body: str
    says: list[str]
    flags: tuple[str, ...] = ()
    transport: str = "auto"
    preamble: str = NATIVE


CASES = {
    "both receive first": Case(
        2,
        "comm.recv(1 - rank, tag=7)",
        [
            "Deadlock: receive cycle: rank 0 waits for tag 7 from rank 1 and rank 1 waits for tag 7 from rank 0",
            "recv from rank 1, tag 7, on world, for ",
            ".py:4  comm.recv(1 - rank, tag=7)",
        ],
    ),
    "a ring across workers": Case(
        6,
        "comm.recv((rank - 1) % size)",
        ["each of ranks 0-5 waits to receive from the next", "recv from the previous rank, any tag"],
        transport="mixed",
    ),
    "a partition is never marked ready": Case(
        2,
        """
        request = comm.Psend_init(np.ones(4), 4, 0, 3) if rank else comm.Precv_init(np.ones(4), 4, 1, 3)
        request.Start()
        rank and request.Pready_range(0, 2)
        request.Wait()
        """,
        ["rank 1 waits for a partitioned send, but has not marked all", "from rank 1, partition 3"],
        preamble=MPI4PY,
    ),
    "everyone waits for anyone": Case(3, "comm.recv()", ["ranks 0-2 all wait to receive"], transport="zmq"),
    "both send large messages first": Case(
        2,
        "comm.send_buffer(bytes(1 << 20), 1 - rank)\ncomm.recv(1 - rank)",
        ["ranks 0 and 1 both send large messages first", "(1 MiB, rendezvous)"],
    ),
    "both send large messages first, over ZeroMQ": Case(
        2, "comm.send(bytes(1 << 20), 1 - rank)", ["both send large messages first"], transport="zmq"
    ),
    "both send synchronously first": Case(2, "comm.send(1, 1 - rank, sync=True)", ["both send synchronous messages"]),
    "it only worked thanks to buffering": Case(
        2,
        "comm.send('hello', 1 - rank)\ncomm.recv(1 - rank)",
        ["both send unbuffered messages first", "only works with buffering"],
        ("--eager-limit", "0"),
    ),
    "the wrong tag": Case(
        2,
        "comm.recv(0, tag=7) if rank else comm.send('x', 1, tag=8)",
        ["rank 1 waits for tag 7 from rank 0, and holds an unreceived tag 8 from rank 0"],
    ),
    "the wrong tag on a large message, whose sender is leaving": Case(
        2,
        "comm.recv(0, tag=7) if rank else comm.isend(bytes(1 << 20), 1, tag=8)",
        ["holds an unreceived tag 8 from rank 0", "exit, with undelivered messages"],
        transport="mixed",
    ),
    "the wrong communicator": Case(
        2,
        "copy = comm.dup()\ncomm.recv(0, tag=7) if rank else copy.send('x', 1, tag=7)",
        ["rank 1 waits for tag 7 from rank 0 on world, and holds an unreceived tag 7 from rank 0 on "],
    ),
    "a skipped barrier": Case(
        4,
        "comm.barrier() if rank else comm.recv(3)",
        ["ranks 1-3 wait in barrier on world, but rank 0 skipped it", "rank 0 is in recv from rank 3"],
    ),
    "a receive before the barrier, whose send comes after it": Case(
        3,
        "rank or comm.recv(1)\ncomm.barrier()\ncomm.send(None, 0)",
        ["ranks 1 and 2 wait in barrier on world, but rank 0 has not reached it and is in recv from rank 1"],
    ),
    "a skipped gather that holds up a barrier": Case(
        4,
        "half = comm.split(rank % 2)\nrank == 3 or half.gather(rank)\ncomm.barrier()",
        ["Deadlock: rank 1 waits in gather with root 0 on ", "but rank 3 skipped it and is in barrier on world"],
    ),
    "a flood ahead of a barrier, over ZeroMQ": Case(
        3,
        "while rank:\n    comm.send_buffer(bytes(32_000), 0)\ncomm.barrier()",
        ["rank 0's receive budget is used up", "so ranks 1 and 2 cannot send it more", "as it waits in barrier"],
        ("--receive-budget", "8MiB"),
        transport="zmq",
    ),
    "an exit before a collective": Case(
        3, "rank and comm.allreduce(1)", ["ranks 1 and 2 wait in allreduce on world, but rank 0 exited"]
    ),
    "different collectives": Case(
        4,
        "comm.barrier()\ncomm.barrier() if rank else comm.allreduce(1)",
        ["disagree on collective 2 on world: ranks 1-3 called barrier but rank 0 called allreduce"],
        transport="mixed",
    ),
    "different roots": Case(
        2,
        "comm.bcast(None, root=1 - rank)",
        ["rank 0 called bcast with root 1 but rank 1 called bcast with root 0"],
    ),
    "one receive too many": Case(
        2,
        "for _ in range(2 + rank):\n    comm.recv(0) if rank else comm.send(1, 1)",
        ["rank 1 waits for a message from rank 0, which has exited", "rank 0 sent 2 messages to rank 1"],
        transport="zmq",
    ),
    "a farm whose workers have gone": Case(3, "rank or comm.recv()", ["every other rank of world has exited"]),
    "two of four, once the others have finished": Case(
        4,
        """
        if rank < 2:
            comm.recv(1 - rank)
        for _ in range(300):
            comm.sendrecv(None, 5 - rank, 5 - rank)
            time.sleep(0.01)
        """,
        ["receive cycle: rank 0 waits for a message from rank 1"],
    ),
    "wait_any with no hope": Case(
        3,
        "tagwire.wait_any([comm.irecv(peer) for peer in range(size) if peer != rank])",
        ["receive cycle", "wait_any for receives from ranks 1 and 2"],
    ),
    "half a million requests": Case(
        2, "tagwire.wait_all([comm.irecv(1 - rank, tag) for tag in range(500_000)])", ["receive cycle"]
    ),
    "any of half a million requests": Case(
        2,
        "tagwire.wait_any([comm.irecv(tag % 2, tag) for tag in range(500_000 if rank else 2)])",
        ["receive cycle", "wait_any for receives from ranks 0 and 1"],
    ),
    "an exit with very many sends held back": Case(
        2,
        "comm.recv(0, tag=1) if rank else [comm.isend(None, 1) for _ in range(200_000)]",
        ["rank 1's receive budget is used up"],
        ("--receive-budget", "1MiB"),
    ),
    "more threads than get a stack": Case(
        2,
        """
        for tag in range(70):
            threading.Thread(target=comm.recv, args=(1 - rank, tag), daemon=True).start()
        comm.recv(1 - rank, 70)
        """,
        ["receive cycle"],
    ),
    "the newest of many communicators": Case(
        2,
        'comms = [comm.Dup() for _ in range(400)]\ncomms[-1].Set_name("last")\ncomms[-1].recv(source=1 - rank)',
        ["receive cycle", "on last"],
        preamble=MPI4PY,
    ),
    "handlers that leave no way out": Case(
        2,
        """
        import ctypes, faulthandler, signal
        faulthandler.enable()
        ctypes.CDLL(None).signal(signal.SIGWINCH, ctypes.CDLL(None).getpid)  # As readline does.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE, signal.SIGCHLD):
            signal.signal(number, lambda *_: sys.exit(1))
        comm.recv(1 - rank)
        """,
        ["receive cycle"],
    ),
    "every thread of a rank": Case(
        2,
        "threading.Thread(target=comm.recv, args=(1 - rank, 1), daemon=True).start()\ncomm.recv(1 - rank, 2)",
        ["receive cycle"],
    ),
    "an exit handler with no Python frame": Case(
        2, "import atexit\natexit.register(comm.recv, 1 - rank)", ["receive cycle"]
    ),
    "a probe": Case(2, "comm.probe(1 - rank, 3)", ["receive cycle", "probe from rank 1, tag 3"]),
    "a world of one": Case(1, "comm.recv()", ["is itself the only rank that could send it"]),
    "a flood ahead of the message that is wanted": Case(
        2,
        """
        if rank:
            comm.recv(0, tag=1)
        for _ in range(1_000_000):
            comm.send_buffer(b"x", 1, tag=0)
        comm.send("done", 1, tag=1)
        """,
        ["rank 1's receive budget is used up", "so rank 0 cannot send it more", "--receive-budget"],
        ("--receive-budget", "1MiB"),
    ),
    "mpi4py: both Send first": Case(
        2,
        "data = np.zeros(1 << 17)\ncomm.Send(data, 1 - rank)\ncomm.Recv(data, 1 - rank)",
        ["both send large messages first", "Send to rank 1, tag 0", ".py:6  comm.Send(data, 1 - rank)"],
        preamble=MPI4PY,
    ),
    "mpi4py: Bcast only on the others": Case(
        3,
        "rank and comm.Bcast(np.zeros(4), root=0)\ncomm.Barrier()",
        ["ranks 1 and 2 called bcast with root 0 but rank 0 called barrier"],
        preamble=MPI4PY,
    ),
    "mpi4py: a forgotten send before Finalize": Case(
        3,
        "rank == 1 and comm.recv(source=0)\nMPI.Finalize()",
        ["Deadlock: rank 1 waits for a message from rank 0, which has called Finalize", "rank 0 sent nothing"],
        preamble=MPI4PY,
    ),
    "mpi4py: any source, when the rest are in Finalize": Case(
        3,
        "rank == 1 and comm.recv()\nMPI.Finalize()",
        ["Deadlock: rank 1 waits for a message", "every other rank of world has exited or called Finalize"],
        preamble=MPI4PY,
    ),
    "mpi4py: a barrier skipped before Finalize": Case(
        3,
        "rank and comm.Barrier()\nMPI.Finalize()",
        ["Deadlock: ranks 1 and 2 wait in barrier on world, but rank 0 skipped it and is in Finalize"],
        preamble=MPI4PY,
    ),
    "mpi4py: Waitall in a split communicator": Case(
        4,
        """
        half = comm.Split(rank % 2)
        half.Set_name("half")
        if rank % 2:
            MPI.Request.Waitall([half.Irecv(np.zeros(1), 1 - half.rank, 4)])
        """,
        ["rank 1 waits for tag 4 from rank 3", "on half"],
        preamble=MPI4PY,
    ),
    "mpi4py: a non-blocking collective that one rank never starts": Case(
        3,
        "comm.Ibarrier().Wait() if rank else comm.recv(source=1)",
        ["ranks 1 and 2 wait in barrier on world, but rank 0 skipped it"],
        preamble=MPI4PY,
    ),
}


@pytest.fixture(scope="module")
def outcomes(request, run_job):
    """The jobs mostly wait, so several run at once."""

    def run(case):
        source = case.preamble + dedent(case.body).lstrip()
        return run_job(source, case.ranks, *case.flags, transport=case.transport, check=False)

    chosen = [item.callspec.params["name"] for item in request.session.items if item.function is test_deadlock]
    with ThreadPoolExecutor(4) as pool:
        futures = {name: pool.submit(run, CASES[name]) for name in chosen}
    return futures


@pytest.mark.timeout(300)
@pytest.mark.parametrize("name", CASES)
def test_deadlock(outcomes, name):
    result = outcomes[name].result()
    assert result.status == DEADLOCK, result.stderr
    for words in CASES[name].says:
        assert words in result.stderr


def test_a_timeout_prints_the_same_view(run_job):
    body = "def think():\n    time.sleep(600)\ncomm.recv(0) if rank else think()"
    result = run_job(NATIVE + body, 3, "--timeout", "6", check=False)
    assert result.status == 124
    assert "ranks 1 and 2 wait for rank 0, which is busy at " in result.stderr
    assert "line 5, in think\n    time.sleep(600)" in result.stderr


@pytest.mark.parametrize("transport", ["auto", "mixed"])
def test_messages_never_received_are_listed(run_job, transport):
    body = """
        if rank == 0:
            for _ in range(250):
                comm.send_buffer(b"abcd", 1, tag=5)
            comm.isend_buffer(bytes(1 << 20), 2, tag=6)
        comm.barrier()
        if rank == 1:
            comm.recv()
    """
    result = run_job(NATIVE + dedent(body), 3, transport=transport)
    assert "250 messages were never received" in result.stderr
    assert "messages with tag 5" in result.stderr
    assert "rank 0 to rank 2: 1 message with tag 6 (1 MiB)" in result.stderr


def test_a_claimed_message_is_not_mistaken_for_a_later_one(run_job):
    body = "[comm.probe(0, 5, claim=True), comm.recv(0, 6)] if rank else [comm.send(1, 1, tag) for tag in (5, 6)]"
    result = run_job(NATIVE + body, 2)
    assert "rank 0 to rank 1: 1 message" in result.stderr
    assert "tag 6" not in result.stderr


def test_two_roots_that_both_finish_are_pointed_out(run_job):
    result = run_job(NATIVE + "comm.bcast(rank, root=rank)\ncomm.sendrecv(None, 1 - rank, 1 - rank)", 2)
    assert "rank 0 to rank 1: 1 message of bcast" in result.stderr
    assert "disagree on the root of collective 1 on world\n  rank 0 (calls bcast with root 0)\n" in result.stderr


@pytest.mark.parametrize("transport", ["auto", "zmq"])
def test_a_message_that_comes_as_its_receiver_leaves_is_listed_with_its_tag(run_job, transport):
    result = run_job(NATIVE + "rank and comm.send_buffer(b'x', 0, tag=42)", 4, transport=transport)
    for sender in (1, 2, 3):
        assert f"rank {sender} to rank 0: 1 message with tag 42 (1 B)" in result.stderr


def test_a_tidy_job_says_nothing(run_job):
    body = """
        comm.sendrecv(bytes(1 << 20), (rank + 1) % size, (rank - 1) % size)
        comm.allreduce(1)
        comm.irecv().cancel()
    """
    assert run_job(NATIVE + dedent(body), 3).stderr == ""
