"""Rare meetings of features: interrupts, finalizers, credit and deaths at awkward moments."""

import gc
import operator
import signal
import time
from functools import partial

import numpy as np
import pytest

import tagwire
from support.harness import on_ranks, pattern


class Alarm(BaseException):
    pass


def ring(*_):
    raise Alarm


@on_ranks(2)
def test_an_interrupt_during_a_long_copy_loses_no_message(comm):
    sent, buffer = pattern(32 << 20), np.empty(32 << 20, "u1")
    previous = signal.signal(signal.SIGALRM, ring)
    for claim, receive in [
        (False, lambda probe: partial(comm.recv_into, buffer, 0, 1)),
        (True, lambda probe: partial(probe.recv_into, buffer)),
        (True, lambda probe: probe.recv),
    ]:
        if comm.rank == 0:
            request = comm.isend_buffer(sent, 1, 1)
            while not request.test():  # A blocked sender would share the copy, and the receive would then wait.
                time.sleep(0.005)
        else:
            probe, results = comm.probe(0, 1, claim=claim), []
            calls = [partial(signal.setitimer, signal.ITIMER_REAL, 0.001), receive(probe)]
            with pytest.raises(Alarm):
                results.extend(map(operator.call, calls))  # No handler can run between these, or before a store.
                time.sleep(10)
            message = results[1] if results[1:] else comm.recv(0, 1, timeout=5)
            assert bytes(message.data) == sent
        comm.barrier()
    signal.signal(signal.SIGALRM, previous)


@on_ranks(2)
def test_the_finalizers_of_garbage_can_send(comm):
    other, count = 1 - comm.rank, 3000

    class Handle:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            comm.isend(None, other, 0)

    requests = []
    for tag in range(1, count + 1):
        Handle()
        requests.append(comm.irecv(other, tag))
    assert gc.isenabled()
    gc.collect()
    for _ in range(count):
        comm.recv(other, 0, timeout=10)
    assert all(request.cancel() for request in requests)


@on_ranks(2)
def test_a_finalizer_that_calls_in_at_any_allocation_takes_no_packet_twice(comm):
    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            comm.iprobe(tag=9)

    thresholds = gc.get_threshold()
    for step in range(500):
        gc.set_threshold(1 + step % 41)
        gc.collect(0)
        Garbage()
        assert comm.alltoall([step, step]) == [step, step]
        gc.collect(0)
        Garbage()
        assert comm.gather(step) in (None, [step, step])
    gc.set_threshold(*thresholds)
    gc.collect()


@on_ranks(2)
def test_a_paused_collector_stays_paused(comm):
    gc.disable()
    try:
        comm.allgather(comm.rank)
        assert not gc.isenabled()
    finally:
        gc.enable()


@on_ranks(2, "--receive-budget", str(16 << 20))
def test_large_sends_that_wait_leave_credit_for_small_ones(comm):
    block, count = bytes(128 << 10), 40
    if comm.rank == 0:
        requests = [comm.isend_buffer(block, 1, 1) for _ in range(count)]
        assert comm.isend("header", 1, 0).test()
        comm.barrier()
        tagwire.wait_all(requests)
    else:
        comm.barrier()
        assert comm.recv(0, 0).data == "header"
        assert [comm.recv(0, 1).nbytes for _ in range(count)] == [len(block)] * count


@pytest.mark.parametrize("route", ["auto", "zmq"])
def test_a_death_ends_a_collective_on_a_communicator_that_a_survivor_never_made(run_job, route):
    program = """
import os, signal, time
import tagwire

comm = tagwire.world()
if comm.rank == 2:
    stat = f"/proc/{comm.recv(0).data}/stat"
    while open(stat).read().rpartition(")")[2].split()[0] != "S":  # Rank 0 has blocked in its broadcast.
        time.sleep(0.005)
    os.kill(os.getpid(), signal.SIGKILL)
while comm.rank == 1 and not comm.failed:
    time.sleep(0.005)
try:
    copy = comm.dup()
    comm.send(os.getpid(), 2)
    copy.bcast(bytes(4 << 20))
except tagwire.PeerFailed as error:
    print(error.rank, comm.shrink().size)
"""
    assert run_job(program, 3, "--on-failure", "continue", transport=route, timeout=20).lines == ["2 2", "2 2"]


def test_revoke_releases_the_sender_of_a_claimed_message(run_job, transport):
    program = """
        import pytest, tagwire
        world = tagwire.world()
        comm = world.dup()
        if comm.rank == 0:
            with pytest.raises(tagwire.Revoked):
                comm.send_buffer(bytes(4 << 20), 1)
            world.send(None, 1)
        else:
            claimed = comm.probe(0, claim=True)
            comm.revoke()
            world.recv(0)
            with pytest.raises(tagwire.Revoked):
                claimed.recv()
        print("done")
    """
    assert run_job(program, 2, transport=transport).lines == ["done"] * 2


def test_a_forked_child_cannot_wait_for_a_request_of_its_parent(run_job):
    program = """
        import os, tagwire
        request = tagwire.world().irecv()
        if not os.fork():
            tagwire.world()
            try:
                request.wait()
            except tagwire.Error as error:
                print(error)
            os._exit(0)
        os.wait()
    """
    assert run_job(program, 1).lines == ["a forked child cannot use its parent's communicators"]
