"""Which receive gets which message."""

import random

import pytest

import tagwire
from support.harness import LARGE, SIZES, on_ranks, pattern
from tagwire import ANY_SOURCE, ANY_TAG

READY = 1 << 40


def deliver(comm, *tags):
    """Rank 0 sends its position under each tag. Returns whether this rank is the receiver, once all are here."""
    if comm.rank == 0:
        for position, tag in enumerate([*tags, READY]):
            comm.send(position, 1, tag)
        return False
    comm.recv(0, READY)
    return True


@on_ranks(2)
def test_a_receive_takes_the_oldest_message_that_fits(comm):
    if deliver(comm, 5, 6, 5, 7, 6):
        patterns = [(0, 6), (ANY_SOURCE, ANY_TAG), (ANY_SOURCE, 7), (0, ANY_TAG), (0, 6)]
        assert [comm.recv(*wanted).data for wanted in patterns] == [1, 0, 3, 2, 4]


@on_ranks(2)
def test_an_arrival_takes_the_oldest_receive_that_fits(comm):
    if comm.rank == 1:
        requests = [comm.irecv(0, 6), comm.irecv(), comm.irecv(0, 4, mask=4), comm.irecv(0, 5), comm.irecv(tag=5)]
    comm.barrier()
    if comm.rank == 0:
        for position, tag in enumerate([5, 5, 5, 6, 5]):
            comm.send(position, 1, tag)
    else:
        assert [message.data for message in tagwire.wait_all(requests)] == [3, 0, 1, 2, 4]


@on_ranks(2)
def test_a_mask_chooses_the_bits_that_must_agree(comm):
    if deliver(comm, 0x1A, 0x2B, 0x2A, 1 << 62 | 0x1C, 0x30):
        message = comm.recv(0, 0x2F, mask=0xF0)
        assert (message.data, message.tag) == (1, 0x2B)
        assert comm.probe(ANY_SOURCE, 1 << 62, mask=1 << 62).tag == 1 << 62 | 0x1C
        assert comm.iprobe(0, 0x40, mask=0xF0) is None
        assert [comm.recv(tag=0xA, mask=0xF).data for _ in range(2)] == [0, 2]
        assert [comm.recv(tag=12345, mask=0).data for _ in range(2)] == [3, 4]


@on_ranks(2)
def test_many_different_masks_match_like_a_list(comm):
    rng = random.Random(3)
    tags = [rng.randrange(1024) for _ in range(2000)]
    if deliver(comm, *tags):
        left = dict(enumerate(tags))
        while left:
            wanted, mask = rng.choice(list(left.values())), rng.randrange(1024)
            oldest = next(position for position, tag in left.items() if (tag ^ wanted) & mask == 0)
            assert comm.recv(rng.choice([0, ANY_SOURCE]), wanted, mask=mask).data == oldest
            del left[oldest]


@on_ranks(2)
def test_a_deep_queue_is_taken_in_any_order(comm):
    if deliver(comm, *range(20_000)):
        for tag in random.Random(1).sample(range(20_000), 20_000):
            assert comm.recv(ANY_SOURCE if tag % 2 else 0, tag).data == tag


@on_ranks(4)
def test_messages_of_mixed_sizes_never_overtake(comm):
    def sizes(rank):
        return random.Random(rank).choices(SIZES[:-1], k=120)

    peers = [rank for rank in range(comm.size) if rank != comm.rank]
    sends = [
        comm.isend_buffer(pattern(nbytes, tag), peer, tag, sync=tag % 7 == 0)
        for tag, nbytes in enumerate(sizes(comm.rank))
        for peer in peers
    ]
    expected = {peer: enumerate(sizes(peer)) for peer in peers}
    for _ in sends:
        message = comm.recv()
        tag, nbytes = next(expected[message.source])
        assert (message.tag, message.data) == (tag, pattern(nbytes, tag))
    tagwire.wait_all(sends)


@on_ranks(4)
def test_a_receive_from_one_source_passes_over_the_others(comm):
    if comm.rank:
        comm.send(comm.rank, 0)
    else:
        assert [comm.recv(source).data for source in (3, 1, 2)] == [3, 1, 2]


@on_ranks(4)
def test_wildcards_never_see_a_collective(comm):
    wildcard = comm.irecv()
    assert comm.allgather(comm.allreduce(comm.bcast(1))) == [4] * 4
    assert not wildcard.test() and comm.iprobe(ANY_SOURCE, ANY_TAG) is None
    comm.barrier()
    comm.send("mine", (comm.rank + 1) % comm.size)
    assert wildcard.wait().data == "mine"


@on_ranks(2)
def test_communicators_do_not_share_messages(comm):
    others = [comm.dup(), comm.dup(), comm.split(0), comm]
    if comm.rank == 0:
        for position, other in enumerate(others):
            other.send(position, 1)
    else:
        assert [other.recv().data for other in reversed(others)] == [3, 2, 1, 0]


@on_ranks(2)
def test_a_message_can_precede_its_communicator(comm):
    if comm.rank == 0:
        comm.dup().send("early", 1)
        comm.send(None, 1)
    else:
        comm.recv(0)
        assert comm.dup().recv().data == "early"


@on_ranks(2)
def test_a_probe_describes_a_message_and_leaves_it(comm):
    for nbytes in SIZES:
        if comm.rank == 0:
            comm.send_buffer(pattern(nbytes), 1, 8)
            continue
        while (seen := comm.iprobe(ANY_SOURCE, ANY_TAG)) is None:
            pass
        for probe in (seen, comm.probe(0, 8)):
            assert (probe.source, probe.tag, probe.nbytes) == (0, 8, nbytes)
        assert comm.recv().data == pattern(nbytes)


@on_ranks(2)
def test_a_claimed_message_goes_to_its_claimant_alone(comm):
    if comm.rank == 0:
        tagwire.wait_all([comm.isend("a", 1), comm.isend_buffer(pattern(LARGE), 1), comm.isend("c", 1)])
        return
    first = comm.probe(0, 0, claim=True)
    while (second := comm.iprobe(0, 0, claim=True)) is None:
        pass
    assert comm.recv(0).data == "c"
    into = bytearray(second.nbytes)
    assert second.recv_into(into).source == 0 and into == pattern(LARGE)
    assert first.recv().data == "a"
    with pytest.raises((ValueError, tagwire.Error)):
        first.recv()


@on_ranks(2)
def test_a_receive_that_times_out_is_withdrawn(comm):
    into = bytearray(4)
    for timeout in (0, 0.02):
        with pytest.raises(tagwire.Timeout):
            comm.recv(timeout=timeout)
        with pytest.raises(tagwire.Timeout):
            comm.recv_into(into, timeout=timeout)
        with pytest.raises(tagwire.Timeout):
            comm.probe(ANY_SOURCE, ANY_TAG, claim=True, timeout=timeout)
    comm.barrier()
    comm.send_buffer(b"late", 1 - comm.rank)
    comm.probe(ANY_SOURCE, 0, timeout=60)
    assert comm.recv(timeout=0).data == b"late" and into == bytes(4)


@on_ranks(2)
def test_timeouts_that_race_with_arrivals_lose_nothing(comm):
    sizes = random.Random(2).choices(SIZES, k=150)
    for tag, nbytes in enumerate(sizes):
        if comm.rank == 0:
            comm.send_buffer(pattern(nbytes), 1, tag)
            continue
        message = None
        while message is None:
            try:
                message = comm.recv(0, timeout=1e-5)
            except tagwire.Timeout:
                continue
        assert (message.tag, message.data) == (tag, pattern(nbytes))
