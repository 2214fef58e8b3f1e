"""The short cut for small values against `pickle` itself."""

import enum
import pickle
from collections import OrderedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwire._datatypes.pickles import pack, unpack
from tagwire._datatypes.plain_pickles import plain_pickle

EDGES = [sign * 2**bits + step for bits in range(66) for sign in (1, -1) for step in (-1, 0, 1)]
ASCII = st.text(st.characters(codec="ascii"), max_size=70)
SCALARS = st.none() | st.booleans() | st.sampled_from(EDGES) | st.floats() | ASCII | st.text() | st.binary(max_size=70)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(SCALARS, inner), max_leaves=20
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_it_writes_what_pickle_writes_or_declines(value):
    for each in (value, [value, value]):
        assert plain_pickle(each) in (None, pickle.dumps(each, 5))


def test_common_messages_take_it():
    integers = [number for number in EDGES if -(2**63) <= number < 2**63]
    for value in (*integers, None, -0.0, "", b"", (), [], {}, (1, "a"), {"step": 3, "shape": (3, 4), "seen": [True]}):
        assert plain_pickle(value) == pickle.dumps(value, 5)


def test_the_longest_value_that_it_takes():
    texts = [f"{number:064}" for number in range(32)]
    assert plain_pickle(texts[:31]) == pickle.dumps(texts[:31], 5)
    assert plain_pickle(texts) is None


@pytest.mark.parametrize("value", [enum.IntEnum("Level", "LOW").LOW, OrderedDict(a=1), bytearray(1), 2**63, "é"])
def test_it_declines_look_alikes(value):
    assert plain_pickle(value) is plain_pickle([value]) is None


def test_shared_and_circular_parts_keep_their_identity():
    shared, circle = [1], ([],)
    circle[0].append(circle)
    shared.append(shared)
    first, second = unpack(pack((shared, shared)))
    assert first is second is first[1]
    loaded = unpack(pack(circle))
    assert loaded[0][0] is loaded


def outcome(load, data):
    try:
        return pickle.dumps(load(data), 5)
    except Exception as error:
        return type(error)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(VALUES, st.randoms(use_true_random=True))
def test_it_reads_what_pickle_reads_even_if_that_is_damaged(value, random):
    whole = pickle.dumps([value, value], 5)
    assert outcome(unpack, whole) == outcome(pickle.loads, whole)
    harmless = b"()].abeshtuCGJKMN}\x00\x01\x85\x86\x87\x88\x8a\x8c\x94"  # None of them imports or allocates much.
    for data in [pickle.dumps(each, 5) for each in (None, (1, "a"), {"k": [2.5, (), -70000, 2**40], 3: (1, 2, 3, 4)})]:
        at = random.randrange(2, len(data))
        for damaged in (data[:at], data[:at] + bytes([random.choice(harmless)]) + data[at + 1 :]):
            assert outcome(unpack, damaged) == outcome(pickle.loads, damaged)
