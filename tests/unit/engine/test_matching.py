"""Both queues against a plain list that is scanned from its oldest entry."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from tagwire._engine.matching import EVERY_BIT, Entry, PostedQueue, UnexpectedQueue

contexts = st.sampled_from([0, 1, 2])
sources = st.integers(0, 2)
tags = st.integers(0, 7) | st.sampled_from([2**62, EVERY_BIT])
masks = st.sampled_from([EVERY_BIT, EVERY_BIT, 0]) | st.integers(1, 31)
messages = st.tuples(contexts, sources, tags)
receives = st.tuples(contexts, st.just(-1) | sources, tags, masks)
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def fits(receive, message):
    same_tag = (receive.tag ^ message.tag) & receive.mask == 0
    return receive.context == message.context and receive.peer in (-1, message.peer) and same_tag


def steps(**kinds):
    return st.lists(st.one_of(st.tuples(st.just(kind), value) for kind, value in kinds.items()), min_size=30)


@seeded
@given(
    st.lists(messages, min_size=12, max_size=40),
    steps(arrive=messages, take=receives, peek=receives, undo=messages),
    st.sampled_from([1, 60, EVERY_BIT]),
)
def test_a_receive_finds_the_oldest_message_that_fits(backlog, script, most_nodes):
    queue, model = UnexpectedQueue(most_nodes), []
    for kind, fields in [*(("arrive", message) for message in backlog), *script]:
        entry = Entry(*fields)
        if kind == "arrive":
            queue.add(entry)
            model.append(entry)
        elif kind == "undo":
            queue.put_back(entry)
            model.insert(0, entry)
        else:
            found = queue.find(entry)
            assert found is next((message for message in model if fits(entry, message)), None)
            if found and kind == "take":
                queue.remove(found)
                model.remove(found)
        assert queue.entries() == model
        assert len(queue.indexes) <= 1 or queue.node_count <= most_nodes + len(model)


@seeded
@given(st.lists(receives, min_size=12, max_size=40), steps(post=receives, arrive=messages, cancel=st.integers(0, 99)))
def test_an_arrival_finds_the_oldest_receive_that_fits(backlog, script):
    queue, model = PostedQueue(), []
    for kind, fields in [*(("post", receive) for receive in backlog), *script]:
        gone = None
        if kind == "post":
            model.append(Entry(*fields))
            queue.add(model[-1])
        elif kind == "arrive":
            gone = queue.find(*fields)
            assert gone is next((receive for receive in model if fits(receive, Entry(*fields))), None)
        elif model:
            gone = model[fields % len(model)]
        if gone:
            queue.remove(gone)
            model.remove(gone)
        assert queue.entries() == model


def deep_queue(depth):
    queue = UnexpectedQueue()
    for tag in range(depth):
        queue.add(Entry(0, 0, tag))
    return queue


def test_indexes_are_bounded_and_go_with_the_last_message():
    queue = deep_queue(100)
    assert [queue.find(Entry(0, 0, 99, mask)).tag for mask in range(64, 128)] == [99 & mask for mask in range(64, 128)]
    assert len(queue.indexes) <= 16
    for _ in range(600):  # A pattern that goes on being used displaces those that are not.
        assert queue.find(Entry(0, -1, 99)).tag == 99
    assert ~EVERY_BIT in queue.indexes
    for entry in queue.entries():
        queue.remove(entry)
    assert not queue.indexes and not queue.node_count


def test_no_search_builds_more_than_a_small_part_of_an_index():
    queue, sizes = deep_queue(10_000), [0]
    for _ in range(200):
        assert queue.find(Entry(0, -1, 9_999)).tag == 9_999
        sizes.append(queue.node_count)
    assert sizes[1] < 10
    assert max(after - before for before, after in pairwise(sizes)) < 700
    assert sizes[-1] > 9_990
