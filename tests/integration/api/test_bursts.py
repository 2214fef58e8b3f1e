"""Small messages in quick succession share ZeroMQ frames. None may be left behind, repeated or overtaken."""

import random
import tempfile
import time
from pathlib import Path

from support.harness import hold_the_gil_until, on_ranks, pattern


@on_ranks(3)
def test_the_end_of_a_burst_arrives_while_its_sender_holds_the_gil(comm):
    with tempfile.TemporaryDirectory() as own:
        folder = Path(comm.bcast(own))
        for count in (9, 20, 100):
            comm.barrier()
            if comm.rank == 0:
                for number in range(count):
                    comm.send(number, 2)
                hold_the_gil_until(folder / str(count))
            elif comm.rank == 2:
                assert [comm.recv(0).data for _ in range(count)] == list(range(count))
                (folder / str(count)).touch()
        comm.barrier()


@on_ranks(3)
def test_bursts_keep_their_order_through_pauses_other_peers_and_large_messages(comm):
    luck = random.Random(1)
    large = [pattern(nbytes) for nbytes in (5_000, 65_000, 200_000)]
    for _ in range(300):
        dest, pause = luck.choice((1, 2)), luck.random() * 0.0004
        burst = [*range(luck.randrange(400)), *luck.sample(large, luck.randrange(2))]
        if comm.rank == 0:
            for value in burst:
                comm.send(value, dest)
            until = time.monotonic() + pause
            while time.monotonic() < until:
                pass
        elif comm.rank == dest:
            assert [comm.recv(0).data for _ in burst] == burst


def test_sends_that_find_no_socket_reach_no_rank(run_job):
    program = """
        import contextlib, os, resource, tagwire
        comm = tagwire.world()
        if comm.rank == 0:
            comm.send("connected", 2, sync=True)
            resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
            hoard, failures = [], 0
            with contextlib.suppress(OSError):
                while True:
                    hoard.append(os.dup(0))
            for _ in range(100):
                try:
                    comm.send("for rank 1", 1)
                except OSError:
                    failures += 1
            while hoard:
                os.close(hoard.pop())
            comm.send(f"for rank 2, after {failures} failures", 2)
            comm.send("end", 1, tag=1)
        elif comm.rank == 1:
            assert comm.recv(0).data == "end"  # None of the sends that raised comes later.
        else:
            comm.recv(0)
            print(comm.recv(0).data)
    """
    assert run_job(program, 3, transport="zmq").lines == ["for rank 2, after 100 failures"]
