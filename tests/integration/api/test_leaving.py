"""What happens to messages when a rank's program ends."""

import sys
from textwrap import dedent

import pytest

from support.processes import Process

PRELUDE = """
import atexit, os, sys, time
import tagwire

def outlive(pid):
    while os.path.exists(f"/proc/{pid}") and open(f"/proc/{pid}/stat").read().split()[2] != "Z":
        time.sleep(0.01)

SIZES = [0, 50_000, 5_000_000]
"""


@pytest.fixture(params=["auto", "zmq", "mixed"])
def run(request, run_job):
    return lambda body: run_job(PRELUDE + dedent(body), 3, transport=request.param).lines


def test_unwaited_sends_are_delivered_at_exit_and_from_atexit_handlers(run):
    lines = run("""
        def send_all():
            if comm.rank:
                for nbytes in SIZES:
                    comm.isend(bytes(nbytes), 0)

        atexit.register(send_all)
        comm = tagwire.world()
        atexit.register(send_all)
        send_all()
        if comm.rank == 0:
            print(all(comm.recv(source).data == bytes(nbytes) for source in (1, 2) for nbytes in SIZES * 3))
    """)
    assert lines == ["True"]


def test_atexit_handlers_and_late_threads_can_communicate(run):
    lines = run("""
        import threading
        atexit.register(lambda: print("handler", comm.allreduce(1)))
        comm = tagwire.world()
        threading.Thread(target=lambda: (threading.main_thread().join(), print("thread", comm.allreduce(2)))).start()
    """)
    assert sorted(lines) == ["handler 3"] * 3 + ["thread 6"] * 3


def test_a_message_is_received_after_its_sender_has_exited(run):
    lines = run("""
        comm = tagwire.world()
        if comm.rank:
            for number in range(500):
                comm.send(number, 0)
            comm.send(os.getpid(), 0, tag=1)
            sys.exit(0)
        for source in (1, 2):
            try:
                outlive(comm.recv(source, 1).data)
            except (FileNotFoundError, ProcessLookupError):
                pass
            print([comm.recv(source).data for _ in range(500)] == list(range(500)))
    """)
    assert lines == ["True", "True"]


def test_messages_that_nobody_receives_do_not_hold_the_job(run):
    lines = run("""
        comm = tagwire.world()
        comm.irecv(tag=9)
        for nbytes in SIZES:
            comm.isend(bytes(nbytes), (comm.rank + 1) % comm.size)
        comm.isend(None, comm.rank, sync=True)
        print("done")
    """)
    assert lines == ["done"] * 3


def test_plain_python_is_a_world_of_one():
    program = """if True:
        import tagwire
        comm = tagwire.world()
        comm.isend(bytes(1 << 20), 0)
        print(comm.rank, comm.size, len(comm.recv().data), comm.allreduce(5), comm.gather("a"), comm.split(0).size)
        print(list(comm.failed), comm.shrink().size, bool(comm.agree(True)))
    """
    assert Process([sys.executable, "-c", program]).wait().lines == ["0 1 1048576 5 ['a'] 1", "[] 1 True"]
