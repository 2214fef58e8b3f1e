"""Eager messages that the receiver copies from the sender's memory."""

import pytest

PREAMBLE = """
    import os, signal, time
    import numpy as np
    from mpi4py import MPI
    comm = MPI.COMM_WORLD
    pids = comm.allgather(os.getpid())
"""


def test_a_send_ends_and_its_buffer_is_free_while_the_receiver_is_stopped(run_job):
    program = """
    data = np.zeros(48 << 10, "B")
    if comm.rank == 0:
        os.kill(pids[1], signal.SIGSTOP)
        for value in range(1, 9):
            data[:] = value
            comm.Send(data, 1)
        data[:] = 0
        os.kill(pids[1], signal.SIGCONT)
    else:
        for _ in range(8):
            comm.Recv(data, 0)
            print(*set(data.tolist()))
    """
    assert run_job(PREAMBLE + program).lines == list("12345678")


@pytest.mark.parametrize("settings", [{"LOAN_NS": "0"}, {"LOAN_NS": "100000"}, {"SINGLE_COPY": "0"}], ids=str)
def test_a_fetch_that_races_with_a_recall_gets_the_message(run_job, settings):
    program = """
    random = np.random.default_rng(1)
    for value, length, pause in zip(range(3000), random.integers(1, 12_000, 3000), random.random(3000) * 30e-6):
        data = np.full(length, value if comm.rank == 0 else -1)
        if comm.rank == 0:
            comm.Send(data, 1)
            data[:] = -2
        else:
            until = time.perf_counter() + pause
            comm.Iprobe(0)
            while time.perf_counter() < until:
                pass
            comm.Recv(data, 0)
            assert (data == value).all(), value
    print("right")
    """
    environment = {f"TAGWIRE_{name}": value for name, value in {"SINGLE_COPY_FROM": "1", **settings}.items()}
    assert run_job(PREAMBLE + program, env=environment).lines == ["right"] * 2
