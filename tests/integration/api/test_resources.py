"""What a rank holds on to, and when it lets go: the program's buffers, credit, spare memory and its trace."""

import threading
import time
import weakref

import numpy as np
import pytest

import tagwire
from support.harness import MPI, on_ranks

MIB = 1 << 20


def resident():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096


@on_ranks(2)
def test_a_buffers_finalizer_can_wait_for_a_thread_that_calls_and_can_call_itself(comm):
    if comm.rank == 1:
        for _ in range(2):
            comm.recv(0, tag=1)
            comm.recv(0, tag=0)
            assert comm.recv(0, tag=2).data == "released"
        return
    for as_list in (False, True):
        entered, called = threading.Event(), threading.Event()

        def released(entered=entered, called=called):
            entered.set()
            assert called.wait(60)
            comm.send("released", 1, tag=2)

        array = np.ones(200_000)
        weakref.finalize(array, released)
        request = comm.isend_buffer([array, b"end"] if as_list else array, 1)
        del array
        comm.isend(None, 1, tag=1)
        assert entered.wait(60)
        comm.iprobe()
        called.set()
        request.wait()


@on_ranks(2)
def test_a_buffer_can_be_resized_as_soon_as_its_call_is_over(comm):
    other = 1 - comm.rank
    for nbytes in (10, 100_000, 3 * MIB) * 10:
        outgoing, incoming = bytearray(nbytes), bytearray(nbytes)
        send = comm.isend_buffer(outgoing, other)
        comm.recv_into(incoming, other)
        incoming.clear()
        send.wait()
        outgoing.clear()


@on_ranks(3, "--receive-budget", str(4 * MIB))
def test_a_small_send_that_lacked_credit_goes_on_when_the_budget_is_free(comm):
    block = bytes(30_000)
    for count in (15, 16, 17, 18, 40):
        if comm.rank == 0:
            requests = [comm.isend_buffer(block, 2, tag=1) for _ in range(count)]
            requests += [comm.isend(bytes(20_000) + bytes([number]), 2, tag=2) for number in range(3)]
            comm.barrier()
            tagwire.wait_all(requests)
            comm.send("go", 2, tag=3)
            continue
        comm.barrier()
        if comm.rank == 2:
            assert [comm.recv(0, 1).data for _ in range(count)] == [block] * count
            comm.recv(0, 3)
            assert [comm.recv(0, 2).data[-1] for _ in range(3)] == [0, 1, 2]


@on_ranks(2)
def test_several_flushes_of_the_send_buffer_all_finish(comm):
    mpi = MPI.COMM_WORLD.Dup()
    if comm.rank == 0:
        mpi.Attach_buffer(MPI.BUFFER_AUTOMATIC)
        mpi.Bsend(np.ones(100_000), 1)
        flushes = [mpi.Iflush_buffer() for _ in range(3)]
        comm.barrier()
        MPI.Request.Waitall(flushes)
    else:
        comm.barrier()
        mpi.Recv(np.empty(100_000), 0)


@pytest.mark.parametrize("call", ["recv", "bcast", "gather"])
def test_a_small_array_does_not_keep_its_message_alive(run_job, transport, call):
    program = f"""
        import numpy as np, tagwire
        comm = tagwire.world()
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20

        def pass_on(result):
            if {call!r} == "recv":
                return comm.recv().data if comm.rank else comm.send(result, 1)
            return comm.bcast(result) if {call!r} == "bcast" else (comm.gather(result, 1) or [None])[0]

        result, kept = dict(field=np.ones(1 << 20), histogram=np.ones(600)), []
        before = resident()
        for _ in range(50):
            received = pass_on(result)
            kept.append(received and received["histogram"])
        assert resident() - before < 150, resident() - before
        assert comm.rank == 0 or all(each.sum() == 600 and each.flags.writeable for each in kept)
    """
    run_job(program, 2, transport=transport)


@on_ranks(2)
def test_spare_buffers_are_given_back_whatever_the_rank_does_next(comm):
    other = 1 - comm.rank
    for meanwhile in (lambda: None, comm.iprobe, lambda: comm.sendrecv(0, comm.rank, comm.rank)):
        field = np.ones(100 * MIB, "u1")
        before = resident()
        assert comm.sendrecv(field, other, other).data.all()
        deadline = time.monotonic() + 60
        while resident() - before > 50 * MIB:
            assert time.monotonic() < deadline
            meanwhile()
            time.sleep(0.001)
        comm.barrier()


def test_a_trace_does_not_pile_up_in_a_rank_that_only_receives_and_never_blocks(run_job):
    program = """
        import tagwire
        comm = tagwire.world()
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20
        before = resident()
        for number in range(200_000):
            if comm.rank == 0:
                comm.isend(number, 1, sync=number % 500 == 0).wait()
            else:
                request = comm.irecv(0)
                while not request.test():
                    pass
        assert resident() - before < 25, resident() - before
    """
    run_job(program, 2, "--trace", "/dev/null", timeout=110)
