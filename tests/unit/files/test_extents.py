"""Views, transfers and plans of aggregation, against a list of every byte's offset."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwire._datatypes import blocks
from tagwire._datatypes.layouts import TypeState, single
from tagwire._native import extents
from tagwire._native.buffers import Buffer, buffer_of
from tagwire._native.disk import Descriptor
from tagwire._native.tables import Table
from tagwire._ops.files import plans, views

BYTE = single("u", 1, 1)
LENGTHS = st.integers(1, 4) | st.integers(1, 70)
GAPS = st.integers(0, 3) | st.sampled_from([100, 3000, 9000])


def tiles(offsets, starts):
    return [start + offset for start in starts for offset in offsets]


@st.composite
def filetypes(draw, depth=2):
    """An ascending layout, and the offsets of its bytes."""
    if depth == 0:
        return BYTE, [0]
    inner, offsets = draw(filetypes(depth - 1))
    if draw(st.booleans()):
        length, count = draw(LENGTHS) if depth == 1 else 1, draw(LENGTHS)
        stride = length * inner.extent + draw(GAPS)
        layout = blocks.vector(inner, count, length, stride)
        starts = tiles(range(0, length * inner.extent, inner.extent), range(0, count * stride, stride))
    else:
        starts = [draw(GAPS)]
        for gap in draw(st.lists(GAPS, max_size=8)):
            starts.append(starts[-1] + inner.extent + gap)
        layout = blocks.indexed(inner, 1, starts, 1)
    offsets = tiles(offsets, starts)
    return blocks.resized(layout, 0, offsets[-1] + 1 + draw(GAPS)), offsets


def committed(layout):
    datatype = TypeState(layout, "NAMED", (), {})
    datatype.commit()
    return datatype


@st.composite
def accesses(draw):
    """A view's extents, a position in them, and the offsets of some bytes from there on."""
    (layout, offsets), displacement = draw(filetypes()), draw(GAPS)
    view = views.create(displacement, committed(BYTE), committed(layout), "native", False)
    position, length = draw(st.integers(0, 2 * layout.size)), draw(st.integers(1, min(3000, 40 * layout.size)))
    tile, into = zip(*(divmod(each, layout.size) for each in range(position, position + length)), strict=True)
    return (
        view.extents,
        position,
        [displacement + t * layout.extent + offsets[i] for t, i in zip(tile, into, strict=True)],
    )


def offsets_in(part):
    return [part.offset_of(position) for position in range(part.nbytes)]


@settings(deadline=None)
@given(accesses())
def test_offsets_positions_and_parts(access):
    view, position, offsets = access
    assert view.is_ordered
    assert offsets_in(extents.decoded(view.part(position, len(offsets)).encoded())) == offsets
    for index in (0, len(offsets) // 2, len(offsets) - 1):
        assert view.offset_of(position + index) == offsets[index]
        assert [view.position_of(offsets[index] + after) - position for after in (0, 1)] == [index, index + 1]


@settings(deadline=None)
@given(st.lists(accesses(), min_size=1, max_size=3))
def test_coverage_is_the_union(several):
    union = sorted({offset for _, _, offsets in several for offset in offsets})
    coverage = extents.Coverage(union[0], union[-1] + 1 - union[0])
    for view, position, offsets in several:
        coverage.add(view.part(position, len(offsets)))
    assert offsets_in(coverage.extents()) == union


@settings(deadline=None)
@given(accesses(), st.booleans(), st.sampled_from([1, 2]), st.floats(0, 1), st.randoms(use_true_random=True))
def test_transfers_reach_just_their_bytes(access, may_map, step, kept, rng):
    view, position, offsets = access
    number = os.memfd_create("file")
    descriptor, expected = Descriptor(number), bytearray(b"." * (offsets[-1] // 2)).ljust(offsets[-1] + 1, b"\0")
    descriptor.may_map = may_map
    os.write(number, expected[: offsets[-1] // 2])
    data = memoryview(rng.randbytes(step * len(offsets)))[::step]
    for offset, byte in zip(offsets, data, strict=True):
        expected[offset] = byte
    assert descriptor.transfer(view, position, buffer_of(data, False), True) == len(offsets)
    assert os.pread(number, len(expected) + 1, 0) == expected

    os.ftruncate(number, size := int(kept * len(expected)))
    room, there = memoryview(bytearray(b"?" * step * len(offsets)))[::step], sum(offset < size for offset in offsets)
    assert descriptor.transfer(view, position, buffer_of(room, True), False) == there
    assert bytes(room) == bytes(data[:there]).ljust(len(offsets), b"?")


def test_extents_outside_their_memory_are_refused():
    part = extents.contiguous(10, 5)
    assert part.over(Buffer(5), 10).nbytes == 5
    for nbytes, offset in [(4, 10), (5, 11)]:
        with pytest.raises(IndexError):
            part.over(Buffer(nbytes), offset)
        with pytest.raises(IndexError):
            extents.Coverage(offset, nbytes).add(part)
    with pytest.raises(ValueError, match="not a list of extents"):
        extents.decoded(buffer_of(b"\xff" * 48, False))


@given(
    st.sampled_from([0, 5, 1 << 33, (1 << 63) - (1 << 21)]),
    st.lists(st.tuples(st.integers(0, 1000), st.integers(1001, 1 << 20)), min_size=2, max_size=9),
    st.integers(1000, 1 << 22),
    st.integers(1, 12),
)
def test_windows_cover_the_range_once_and_are_bounded(origin, ranges, window, aggregators):
    offers = Table(len(ranges), 5)
    for rank, (low, high) in enumerate(ranges):
        for column, word in enumerate([origin + low, origin + high, high - low, window, aggregators]):
            offers.put(rank, column, word)
    plan = plans.plan(offers)
    assert plan.pays
    assert len({plan.rank_of(each) for each in range(plan.aggregators)}) == plan.aggregators <= aggregators
    found = [plan.range_of(each, turn) for each in range(plan.aggregators) for turn in range(plan.rounds)]
    lows, highs = zip(*[each for each in found if each[1]], strict=True)
    assert (lows[0] - origin, highs[-1] - origin) == (min(ranges)[0], max(high for _, high in ranges))
    assert lows[1:] == highs[:-1] and all(0 < high - low <= window for low, high in zip(lows, highs, strict=True))
