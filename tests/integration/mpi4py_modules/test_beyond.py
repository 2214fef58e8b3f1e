"""What the real mpi4py cannot be compared with: where tagwire does more, does less, or ends the job."""

import os
from textwrap import dedent

import pytest

PRELUDE = """
import os, signal, threading, time, warnings
import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank = comm.rank

def error_class(call, *args):
    try:
        call(*args)
    except MPI.Exception as error:
        return error.Get_error_class()
    return MPI.SUCCESS

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def learn_of(count):
    while comm.Get_failed().size < count:
        time.sleep(0.005)
"""


@pytest.fixture
def run(run_job):
    """Runs a program, and returns the ranks that reached its end."""

    def run(body, size, *flags, **options):
        return sorted(map(int, run_job(f"{PRELUDE}{dedent(body)}\nprint(rank)", size, *flags, **options).lines))

    return run


def test_irecv_takes_an_object_of_any_size(run):
    body = """
    requests = [comm.irecv(source=1 - rank), comm.irecv(bytearray(8), 1 - rank), comm.irecv(8, 1 - rank)]
    for _ in requests:
        comm.send(list(range(300_000)), 1 - rank)
    assert MPI.Request.waitall(requests) == [list(range(300_000))] * 3
    """
    assert run(body, 2) == [0, 1]


def test_an_object_over_2_gib_passes_through_a_collective(run):
    body = """
    large = None
    if rank == 0:
        large = np.zeros((1 << 31) + 5, "B")
        large[[0, -1]] = 3, 7
    large = comm.bcast({"array": large})["array"]
    assert (len(large), large[0], large[-1]) == ((1 << 31) + 5, 3, 7)
    """
    assert run(body, 2) == [0, 1]


def test_threads_use_one_communicator_at_once(run):
    body = """
    def talk(tag, own, totals):
        for step in range(200):
            into = np.zeros(2, "i")
            request = comm.Irecv([into, MPI.INT], 1 - rank, tag)
            comm.Send(np.array([tag, step], "i"), 1 - rank, tag)
            request.Wait()
            totals[tag] += own.allreduce(int(into.sum()))

    totals = [0] * 4
    threads = [threading.Thread(target=talk, args=(tag, comm.Dup(), totals)) for tag in range(4)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert totals == [2 * (200 * tag + sum(range(200))) for tag in range(4)]
    """
    assert run(body, 2) == [0, 1]


def test_a_count_beyond_the_buffer_touches_no_other_memory(run):
    body = """
    small = np.zeros(2, "i")
    assert error_class(comm.Send, [small, 1 << 20, MPI.INT], 0) == MPI.ERR_BUFFER
    assert error_class(comm.Bcast, [small, 3, MPI.INT]) == MPI.ERR_BUFFER
    assert error_class(comm.Sendrecv, np.ones(3, "i"), 0, 0, [small, 100, MPI.INT]) == MPI.ERR_TRUNCATE
    """
    assert run(body, 1) == [0]


@pytest.mark.parametrize(
    ("failure", "status", "text"),
    [
        ("1 / 0", 1, "ZeroDivisionError"),
        ("comm.Abort(9)", 9, "error code 9"),
        ("comm.Set_errhandler(MPI.ERRORS_ARE_FATAL); error_class(comm.send, 0, 5)", 6, "has no rank 5"),
    ],
)
def test_one_ranks_failure_ends_the_job(run_job, failure, status, text):
    result = run_job(f"{PRELUDE}\nif rank:\n    {failure}\ncomm.recv()", 2, check=False)
    assert result.status == status and text in result.stderr


def test_options_come_from_the_environment_and_a_bad_one_warns(run_job):
    program = """
    import mpi4py
    from mpi4py import MPI
    comm = MPI.COMM_WORLD
    comm.Set_errhandler(MPI.ERRORS_ABORT)
    print(comm.Dup().Get_errhandler() == MPI.ERRORS_ABORT, mpi4py.rc.irecv_bufsz, MPI.Query_thread())
    """
    options = {"ERRORS": "default", "IRECV_BUFSZ": "1", "THREAD_LEVEL": "several"}
    result = run_job(program, 1, env=os.environ | {f"MPI4PY_RC_{name}": value for name, value in options.items()})
    assert result.lines == ["True 1 3"] and "thread_level: unexpected value 'several'" in result.stderr


def test_a_destructor_that_runs_after_the_rank_has_left_is_told_that_mpi_has_ended(run_job):
    program = """
    import sys
    from mpi4py import MPI

    class Owner:
        def __del__(self, comm=MPI.COMM_WORLD.Dup(), is_finalized=MPI.Is_finalized):
            comm.Free()
            print(is_finalized())

    sys.last_value = Owner()  # Only the interpreter's own teardown lets go of this.
    """
    assert run_job(program, 2).lines == ["True", "True"]


def test_a_handle_copied_before_init_works_after_it(run_job):
    program = """
    import mpi4py
    mpi4py.rc.initialize = False
    from mpi4py import MPI
    comm, into = MPI.Intracomm(MPI.COMM_WORLD), bytearray(2)
    MPI.Init()
    MPI.Intracomm(comm).Send(b"hi", 0)
    comm.Recv(into)
    print(into.decode())
    """
    assert run_job(program, 1).lines == ["hi"]


@pytest.mark.parametrize("route", ["auto", "mixed"])
def test_survivors_carry_on_under_ulfms_names(run, route):
    body = """
    data, total = np.ones(1), np.zeros(1)
    comm.Barrier()
    comm.Agree(1)
    if rank == 1:
        die()
    learn_of(1)
    assert comm.Get_failed().Translate_ranks() == [1]
    calls = [(comm.Recv, data, 1), (comm.Ssend, data, 1), (comm.recv, None, 1), (comm.Probe, 1), (comm.Barrier,)]
    calls += [(comm.Allreduce, data, total), (comm.bcast, 0), (lambda: comm.Irecv(data, 1).Wait(),), (comm.Agree, 1)]
    assert [error_class(*call) for call in calls] == [MPI.ERR_PROC_FAILED] * len(calls)
    assert (comm.Ack_failed(0), comm.Ack_failed(), comm.Agree(0b110 | rank)) == (0, 1, 0b110)
    if rank == 0:
        comm.Revoke()
    assert error_class(comm.recv) == MPI.ERR_REVOKED and comm.Is_revoked()
    shrunk, request = comm.Ishrink()
    request.Wait()
    assert shrunk.allgather(rank) == comm.Shrink().allgather(rank) == [0, 2, 3] and not shrunk.Is_revoked()
    """
    assert run(body, 4, "--on-failure", "continue", transport=route) == [0, 2, 3]


@pytest.mark.parametrize("start", ["comm.Irecv(into)", "comm.Irecv([into, 1, gaps], tag=3)", "persistent()"])
def test_a_wildcard_request_outlives_a_death(run, start):
    body = f"""
    def persistent():
        request = comm.Recv_init(into)
        request.Start()
        return request

    into, gaps = np.zeros(3), MPI.DOUBLE.Create_vector(2, 1, 2).Commit()
    request = {start} if rank == 0 else None
    comm.Agree(1)
    if rank == 1:
        die()
    if rank == 0:
        assert error_class(request.Wait) == MPI.ERR_PROC_FAILED_PENDING and request
        comm.Ack_failed()
        comm.send("go on", 2)
        request.Wait()
        assert into[0] == 5
    else:
        comm.recv(source=0)
        comm.Send(np.array([5.0]), 0, 3)
    """
    assert run(body, 3, "--on-failure", "continue") == [0, 2]


def test_finalize_waits_for_each_rank_to_call_it_or_to_exit(run, tmp_path):
    body = f"""
        folder = {str(tmp_path)!r}
        time.sleep(0.2 * rank)
        open(f"{{folder}}/{{rank}}", "w").close()
        if rank != 2:
            MPI.Finalize()
            assert len(os.listdir(folder)) == 4
    """
    assert run(body, 4) == [0, 1, 2, 3]


def test_finalize_does_not_wait_for_a_rank_that_exits_with_a_message_unreceived(run):
    assert run("MPI.Finalize() if rank else comm.Isend(np.zeros(1 << 20), 1)", 2) == [0, 1]


def test_finalize_in_a_forked_child_waits_for_nobody(run):
    body = """
        if os.fork() == 0:
            MPI.Finalize()
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        MPI.Finalize()
    """
    assert run(body, 2) == [0, 1]


def test_finalize_in_a_finally_does_not_hide_the_error(run_job):
    body = """
        try:
            comm.recv() if rank else 1 / 0
        finally:
            MPI.Finalize()
    """
    result = run_job(PRELUDE + dedent(body), 2, check=False)
    assert result.status == 1 and "ZeroDivisionError" in result.stderr


def test_an_interrupt_during_the_copy_of_a_recv_loses_no_message(run):
    body = """
        data = np.full(32 << 20, rank + 1, "u1")
        if rank == 0:
            request = comm.Isend(data, 1)
            while not request.Test():  # A blocked sender would share the copy, and the receive would then wait.
                time.sleep(0.005)
        else:
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            comm.Probe(0)
            returned = False
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.001)
                comm.Recv(data, 0)
                returned = True
                time.sleep(10)
            except KeyboardInterrupt:
                if not returned:
                    data[:] = 0
                    comm.Recv(data, 0)
        assert (data == 1).all()
    """
    assert run(body, 2) == [0, 1]
