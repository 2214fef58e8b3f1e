"""Sending and receiving objects and buffers."""

import array
import pickle
import random
import threading

import numpy as np
import pytest

import tagwire
from support.harness import LARGE, SIZES, Unloadable, on_ranks, pattern


@on_ranks(2)
def test_a_message_tells_its_source_tag_and_size(comm):
    assert (tagwire.world().rank, tagwire.world().size) == (comm.rank, 2)
    if comm.rank == 1:
        comm.send_buffer(b"hello", 0, 2**63 - 1)
        comm.send({"a": [1, None]}, dest=0)
    else:
        message = comm.recv()
        assert (bytes(message.data), message.source, message.tag, message.nbytes) == (b"hello", 1, 2**63 - 1, 5)
        message = comm.recv(source=1)
        assert (message.data, message.tag) == ({"a": [1, None]}, 0)


@on_ranks(2)
def test_buffers_of_every_size_arrive_whether_expected_or_not(comm):
    for nbytes in SIZES:
        for is_expected in (True, False):
            into = bytearray(nbytes + 3)
            if comm.rank == 0:
                comm.recv(1, 9)
                comm.send_buffer(pattern(nbytes), 1)
                continue
            request = comm.irecv_into(into, 0) if is_expected else None
            comm.send(None, 0, 9)
            if request is None:
                comm.probe(0, 0)
            message = request.wait() if request else comm.recv_into(into, 0)
            assert message.nbytes == nbytes
            assert into == pattern(nbytes) + bytes(3)


@on_ranks(2)
def test_bursts_of_mixed_sizes_arrive_whole_as_the_ring_fills_and_drains(comm):
    chance = random.Random(1)
    for _ in range(200):
        count = chance.choice([1, 2, 5, 60])
        burst = [chance.randbytes(chance.randrange(1 << chance.randrange(4, 17))) for _ in range(count)]
        if comm.rank == 0:
            for payload in burst:
                comm.send_buffer(payload, 1)
        else:
            assert [bytes(comm.recv(0).data) for _ in burst] == burst
        if chance.random() < 0.5:
            comm.barrier()


@on_ranks(2)
def test_objects_of_every_size_need_no_buffer(comm):
    objects = [None, "", 2**200, list(range(50_000)), *map(pattern, SIZES), bytearray(LARGE), "é" * LARGE]
    for obj in objects:
        data = comm.sendrecv(obj, 1 - comm.rank, 1 - comm.rank).data
        assert (type(data), data) == (type(obj), obj)


@on_ranks(2)
def test_arrays_inside_objects_arrive_writable_and_aligned(comm):
    grid = np.arange(600_000.0).reshape(600, 1000)
    arrays = [
        grid,
        grid.T,
        grid[::2, 1::3],
        grid[:2, :2].copy(),
        np.zeros(0),
        np.array(5),
        np.arange(70_001, dtype="i1"),
    ]
    arrays += [np.array(["a", None], object), np.arange(50_000).astype("M8[s]"), np.zeros(9000, "i1,f8")]
    got = comm.sendrecv({"arrays": arrays}, 1 - comm.rank, 1 - comm.rank).data["arrays"]
    for mine, theirs in zip(arrays, got, strict=True):
        np.testing.assert_array_equal(theirs, mine, strict=True)
        assert theirs.flags.writeable and theirs.flags.aligned


@on_ranks(2)
def test_strided_arrays_travel_in_c_order(comm):
    for rows in (4, 600):
        grid = np.arange(rows * 300.0).reshape(rows, 300)
        for view in (grid[:, 7], grid[::-1, ::2], grid.T):
            if comm.rank == 0:
                comm.send_buffer(view, 1)
                continue
            room = np.full((*view.shape, 2), -1.0)
            comm.recv_into(room[..., 0], 0)
            assert (room[..., 0] == view).all() and (room[..., 1] == -1).all()


@on_ranks(2)
def test_a_list_of_buffers_is_one_message(comm):
    for nbytes in (10, 30_000, LARGE):
        pieces = [pattern(nbytes), b"", array.array("i", [1, 2]), np.arange(6)[::2], memoryview(pattern(nbytes, 1))]
        if comm.rank == 0:
            comm.send_buffer(pieces, 1)
        else:
            assert bytes(comm.recv(0).data) == b"".join(memoryview(piece).tobytes() for piece in pieces)


@on_ranks(2)
def test_thousands_of_pieces_are_one_message(comm):
    pieces = [pattern(700, seed) for seed in range(3000)]
    if comm.rank == 0:
        comm.send_buffer(pieces, 1)
    else:
        assert bytes(comm.recv(0).data) == b"".join(pieces)


@on_ranks(2)
def test_objects_and_buffers_share_one_match_space(comm):
    for obj in ("small", {"weights": np.arange(100_000)}):
        if comm.rank == 0:
            comm.send(obj, 1)
            comm.send_buffer(pickle.dumps("stays bytes"), 1)
        else:
            into = bytearray(comm.probe(0, 0).nbytes)
            comm.recv_into(into, 0)
            np.testing.assert_equal(pickle.loads(into), obj)
            assert comm.recv(0).data == pickle.dumps("stays bytes")


@on_ranks(2)
def test_a_rank_can_send_to_itself(comm):
    for nbytes in SIZES:
        request = comm.isend_buffer(pattern(nbytes), comm.rank, 3)
        assert comm.recv(comm.rank, 3).data == pattern(nbytes)
        request.wait()
        assert comm.sendrecv(pattern(nbytes), comm.rank, comm.rank).data == pattern(nbytes)
    comm.send("note", comm.rank)
    assert comm.recv().source == comm.rank


@on_ranks(2)
def test_a_buffer_is_free_once_its_send_is_complete(comm):
    for nbytes in SIZES:
        if comm.rank == 0:
            buffer = bytearray(pattern(nbytes))
            comm.send_buffer(buffer, 1)
            buffer[:] = bytes(nbytes)
        else:
            assert comm.recv(0).data == pattern(nbytes)


@on_ranks(2)
def test_isend_sends_an_object_as_it_was_at_the_call(comm):
    if comm.rank == 0:
        weights = np.ones(LARGE)
        request = comm.isend([weights], 1)
        weights[:] = 2
        comm.barrier()
        request.wait()
    else:
        comm.barrier()
        assert (comm.recv(0).data[0] == 1).all()


@on_ranks(2)
def test_a_sync_send_completes_only_once_matched(comm):
    for nbytes in (0, 30_000, LARGE):
        if comm.rank == 0:
            request = comm.isend_buffer(pattern(nbytes), 1, 1, sync=True)
            comm.recv(1, 2)
            assert not request.test()
            comm.send(None, 1, 3)
            request.wait()
        else:
            comm.probe(0, 1)
            comm.send(None, 0, 2)
            comm.recv(0, 3)
            assert comm.recv(0, 1).data == pattern(nbytes)


@on_ranks(2)
def test_a_small_send_does_not_wait_for_its_receive(comm):
    comm.send_buffer(pattern(60_000), 1 - comm.rank)
    assert comm.recv().data == pattern(60_000)


@on_ranks(2)
def test_a_long_message_is_truncated_and_harms_nothing(comm):
    for nbytes, capacity in [(10, 4), (1, 0), (50_000, 20_000), (LARGE, 100), (LARGE, 0), (3 * LARGE, 2 * LARGE)]:
        if comm.rank == 0:
            comm.send_buffer(pattern(nbytes), 1, sync=nbytes == 10)
            comm.send("next", 1)
            continue
        room = bytearray(capacity + 1)
        with pytest.raises(tagwire.Truncated, match=rf"\b{nbytes}\b.*\b{capacity}\b") as caught:
            comm.recv_into(memoryview(room)[:capacity], 0)
        assert (caught.value.nbytes, caught.value.capacity) == (nbytes, capacity)
        assert room == pattern(nbytes)[:capacity] + b"\0"
        assert comm.recv(0).data == "next"


@on_ranks(2)
def test_bad_arguments_raise_at_the_call_and_send_nothing(comm):
    peer = 1 - comm.rank
    for send in (comm.send, comm.isend, comm.send_buffer, comm.isend_buffer):
        for dest, tag in [(2, 0), (-1, 0), (2**70, 0), (peer, -1), (peer, 2**63), (peer, 2**70)]:
            with pytest.raises(ValueError, match=r"rank|tag"):
                send(b"x", dest, tag)
        for dest, tag in [("1", 0), (1.0, 0), (None, 0), (peer, "a"), (peer, 1.5)]:
            with pytest.raises(TypeError):
                send(b"x", dest, tag)
    for receive in (comm.recv, comm.irecv, comm.probe, comm.iprobe):
        for source, tag in [(2, 0), (-7, 0), (peer, -7), (peer, 2**63)]:
            with pytest.raises(ValueError, match=r"rank|tag"):
                receive(source, tag)
    for not_bytes in ("text", 5, None, [b"a", 5], np.array([None])):
        with pytest.raises(TypeError):
            comm.send_buffer(not_bytes, peer)
    for not_writable in (b"fixed", "text", None):
        with pytest.raises(TypeError):
            comm.recv_into(not_writable, peer)
    assert comm.sendrecv("first", np.int64(peer), np.int64(peer), np.int32(0)).data == "first"


@on_ranks(2)
def test_an_object_that_cannot_be_pickled_sends_nothing(comm):
    peer = 1 - comm.rank
    for send in (comm.send, comm.isend, lambda obj, dest: comm.sendrecv(obj, dest, dest)):
        with pytest.raises(TypeError, match="pickle"):
            send([np.zeros(LARGE), threading.Lock()], peer)
    assert comm.sendrecv("first", peer, peer).data == "first"


@on_ranks(2)
def test_a_pickle_that_fails_to_load_raises_in_that_receive_alone(comm):
    if comm.rank == 0:
        for obj in (Unloadable(), Unloadable(), "fine"):
            comm.send(obj, 1)
        return
    with pytest.raises(ZeroDivisionError):
        comm.recv(0)
    request = comm.irecv(0)
    assert comm.recv(0).data == "fine"
    with pytest.raises(ZeroDivisionError):
        request.wait()


@on_ranks(4)
def test_large_sendrecv_around_a_ring_does_not_deadlock(comm):
    left = (comm.rank - 1) % comm.size
    message = comm.sendrecv(np.full(LARGE, comm.rank), (comm.rank + 1) % comm.size, left, tag=4)
    assert (message.source, message.tag) == (left, 4) and (message.data == left).all()


@on_ranks(2, "--eager-limit", "0")
def test_everything_can_go_by_rendezvous(comm):
    for nbytes in SIZES:
        assert comm.sendrecv(pattern(nbytes), 1 - comm.rank, 1 - comm.rank).data == pattern(nbytes)
    assert comm.allreduce(1) == 2


def test_errors_have_one_base():
    for error in (tagwire.Timeout, tagwire.Truncated, tagwire.PeerFailed, tagwire.Revoked):
        assert issubclass(error, tagwire.Error)
    assert issubclass(tagwire.Timeout, TimeoutError)
