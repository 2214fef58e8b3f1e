"""Waiting, testing and cancelling, from threads and from asyncio."""

import asyncio
import gc
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import tagwire
from support.harness import LARGE, SIZES, on_ranks, pattern


@on_ranks(2)
def test_a_wait_that_times_out_leaves_the_request_live(comm):
    request = comm.irecv(1 - comm.rank)
    for wait in (request.wait, lambda t: tagwire.wait_all([request], t), lambda t: tagwire.wait_any([request], t)):
        with pytest.raises(tagwire.Timeout):
            wait(0.01)
    assert request.test() is False
    comm.barrier()
    assert comm.isend("late", 1 - comm.rank).wait() is None
    while not request.test():
        pass
    assert request.wait().data == request.wait(0).data == "late"


@on_ranks(2)
def test_wait_all_gives_results_in_order_and_wait_any_the_one_that_is_done(comm):
    assert tagwire.wait_all([]) == []
    if comm.rank == 0:
        comm.send("b", 1, 1)
        comm.recv(1)
        comm.send("c", 1, 2)
        comm.send("a", 1, 0)
        return
    requests = [comm.irecv(0, tag) for tag in range(3)]
    index, message = tagwire.wait_any(requests)
    assert (index, message.data) == (1, "b")
    *messages, sent = tagwire.wait_all(iter([*requests, comm.isend(None, 0)]))
    assert [message.data for message in messages] == ["a", "b", "c"] and sent is None


@on_ranks(2)
def test_a_request_raises_its_own_error(comm):
    short, fine = comm.irecv_into(bytearray(1)), comm.irecv()
    comm.send_buffer(b"long", 1 - comm.rank)
    comm.send("fine", 1 - comm.rank)
    assert fine.wait().data == "fine"
    for wait in (short.wait, lambda: tagwire.wait_all([fine, short]), lambda: tagwire.wait_any([short])):
        with pytest.raises(tagwire.Truncated):
            wait()


@on_ranks(2)
def test_a_cancelled_receive_takes_no_message(comm):
    into = bytearray(1)
    cancelled, kept = comm.irecv_into(into), comm.irecv()
    assert cancelled.cancel() is True
    comm.barrier()
    comm.send_buffer(b"x", 1 - comm.rank)
    assert kept.wait().data == b"x" and into == b"\0"
    assert kept.cancel() is False


@on_ranks(2)
def test_a_send_cannot_be_cancelled_once_its_envelope_has_left(comm):
    for nbytes in (1, LARGE):
        request = comm.isend_buffer(pattern(nbytes), 1 - comm.rank)
        comm.probe(1 - comm.rank, 0)
        comm.barrier()
        assert request.cancel() is False
        assert comm.recv().data == pattern(nbytes)
        request.wait()


@on_ranks(2)
def test_a_request_that_nobody_holds_is_still_delivered(comm):
    for nbytes in SIZES:
        comm.isend_buffer(bytearray(pattern(nbytes)), 1 - comm.rank)
    gc.collect()
    comm.barrier()
    assert [comm.recv().data for _ in SIZES] == [pattern(nbytes) for nbytes in SIZES]


@on_ranks(2)
def test_transfers_advance_while_both_ranks_compute(comm):
    flag = np.zeros(1, "u1")
    # No call to tagwire from here until the flag arrives, which needs progress on both ranks.
    if comm.rank == 0:
        requests = [comm.irecv_into(flag, 1), comm.isend_buffer(pattern(8 * LARGE), 1)]
        while not flag[0]:
            pass
        tagwire.wait_all(requests)
    else:
        assert comm.recv(0).data == pattern(8 * LARGE)
        comm.send_buffer(b"\1", 0, sync=True)


@on_ranks(4)
def test_threads_converse_at_once(comm):
    right, left = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size

    def converse(tag):
        for step in range(60):
            nbytes = SIZES[step % 7]
            assert comm.sendrecv((step, pattern(nbytes, tag)), right, left, tag).data == (step, pattern(nbytes, tag))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(converse, range(6)))


@on_ranks(2)
def test_threads_that_share_a_pattern_get_each_message_once(comm):
    def consume(claims):
        taken = []
        while (data := (comm.probe(0, 0, claim=True).recv() if claims else comm.recv()).data) is not None:
            taken.append(data)
        assert taken == sorted(taken)
        return taken

    if comm.rank == 0:
        for data in [*range(3000), *[None] * 4]:
            comm.send(data, 1)
    else:
        with ThreadPoolExecutor(4) as threads:
            shares = threads.map(consume, [False, True] * 2)
        assert sorted(data for share in shares for data in share) == list(range(3000))


@on_ranks(2)
def test_a_thread_wakes_another_with_a_message_or_a_cancel(comm):
    with ThreadPoolExecutor(2) as threads:
        blocked = threads.submit(comm.recv, comm.rank, 1)
        request = comm.irecv(tag=2)
        waiting = threads.submit(request.wait)
        comm.barrier()
        comm.send("wake", comm.rank, 1)
        assert blocked.result().data == "wake"
        assert request.cancel()
        assert waiting.exception(60) is not None or waiting.result() is None


@on_ranks(4)
def test_threads_run_collectives_on_their_own_communicators(comm):
    def count(own, scale):
        return [own.allreduce(step * scale) for step in range(40)]

    with ThreadPoolExecutor(3) as threads:
        totals = list(threads.map(count, [comm.dup() for _ in range(3)], range(3)))
    assert totals == [[4 * step * scale for step in range(40)] for scale in range(3)]


@on_ranks(4)
def test_requests_can_be_awaited_together(comm):
    async def exchange(peer):
        for nbytes in SIZES:
            _, message = await asyncio.gather(comm.isend(pattern(nbytes, peer), peer), comm.irecv(peer))
            assert message.data == pattern(nbytes, comm.rank)

    async def main():
        await asyncio.gather(*map(exchange, range(comm.size)))

    asyncio.run(main())


@on_ranks(2)
def test_awaiting_neither_blocks_the_loop_nor_polls(comm):
    async def main():
        loop, turns = asyncio.get_running_loop(), []
        select = loop._selector.select
        loop._selector.select = lambda timeout: turns.append(timeout) or select(timeout)
        sent = asyncio.Event()
        loop.call_later(0.3, lambda: (comm.send("from a timer", 1 - comm.rank), sent.set()))
        assert (await comm.irecv()).data == "from a timer"
        assert len(turns) < 10
        await sent.wait()

    asyncio.run(main())


@on_ranks(2)
def test_a_cancelled_await_leaves_the_request_live(comm):
    async def give_up():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(request, 0.01)

    async def finish():
        assert (await request).data == "kept"
        with pytest.raises(tagwire.Truncated):
            await comm.irecv_into(bytearray(1))

    request = comm.irecv()
    asyncio.run(give_up())
    comm.barrier()
    comm.send("kept", 1 - comm.rank)
    comm.send("too long", 1 - comm.rank)
    asyncio.run(finish())


class Interrupted(Exception):
    pass


@contextmanager
def alarms(handler, seconds):
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@on_ranks(2)
def test_an_interrupted_receive_loses_no_message(comm):
    def interrupt(*_):
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise Interrupted

    into, request = bytearray(4), comm.irecv(tag=1)
    for blocked in (comm.recv, lambda: comm.recv_into(into), lambda: comm.probe(0, 0, claim=True), request.wait):
        with pytest.raises(Interrupted), alarms(interrupt, 0.05):
            blocked()
    comm.barrier()
    for tag in (0, 1):
        comm.send_buffer(b"kept", 1 - comm.rank, tag)
    assert comm.recv().data == request.wait().data == b"kept" and into == bytes(4)


@on_ranks(2)
def test_signals_that_do_not_raise_disturb_nothing(comm):
    with alarms(lambda *_: None, 0.001):
        for nbytes in SIZES * 5:
            assert comm.sendrecv(pattern(nbytes), 1 - comm.rank, 1 - comm.rank, 1).data == pattern(nbytes)
        start = time.monotonic()
        with pytest.raises(tagwire.Timeout):
            comm.recv(tag=0, timeout=0.1)
        assert time.monotonic() - start >= 0.1
