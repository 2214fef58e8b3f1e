"""From chunks to the lines on the page."""

import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagwire_broker.api.models import LogChunk
from tagwire_dashboard.live.lines import LONGEST_LINE, MOST_LINES, Lines

WORDS = ["a", "B", "é", "ß", "\n", "\r", "\x1b[31m", "." * 1500, "." * 4500]


def chunk(data, rank=0, stream="stdout", gap=False):
    return LogChunk(rank, stream, data, 0.0, gap)


def shown(text, chunks):
    lines = Lines(text)
    lines.add(chunks)
    return [line.text for line in lines.take_ended() + lines.unfinished()]


@given(st.lists(st.sampled_from(WORDS), max_size=30), st.sampled_from(["ab", "É", "ss", "a.", ".b"]), st.data())
def test_the_matches_do_not_depend_on_where_the_pieces_were_cut(words, text, data):
    written = "".join(words).encode()
    cuts = sorted(data.draw(st.lists(st.integers(0, len(written)))))
    found = shown(text, [chunk(written[start:end]) for start, end in pairwise([0, *cuts, len(written)])])
    plain = "".join(words).replace("\x1b[31m", "")
    assert len(found) == sum(text.casefold() in line.casefold() for line in plain.split("\n"))
    assert all(text.casefold() in line.casefold() and len(line) <= LONGEST_LINE for line in found)


def test_pieces_are_joined_only_within_one_rank_and_stream():
    chunks = [chunk(b"check"), chunk(b"1\n", rank=1), chunk(b"2\n", stream="stderr"), chunk(b"sum\n\nrest")]
    assert shown("", chunks) == ["1", "2", "checksum", "", "rest"]
    assert shown("check1", chunks) == []


def test_a_gap_ends_a_line_and_is_never_a_match():
    chunks = [chunk(b"dro"), chunk(b"[tagwire: dropped]\n", stream="stderr", gap=True), chunk(b"pped\n")]
    assert shown("", chunks) == ["dro", "[tagwire: dropped]", "pped"]
    assert shown("dropped", chunks) == []


@pytest.mark.parametrize(("text", "state"), [("", "100%"), ("50", "50%")])
def test_a_progress_bar_shows_its_last_state_that_matches(text, state):
    assert shown(text, [chunk(b"0%\r50%"), chunk(b"\r\x1b[32m100%\x1b[0m\r\n")]) == [state]


@pytest.mark.parametrize(("data", "count"), [(b"needle " * 10 + b"\n", MOST_LINES), (b"x" * 71, 1), (b"1%\r" * 24, 1)])
def test_memory_does_not_grow_with_the_log(data, count):
    piece = chunk(data * 1000)
    tracemalloc.start()
    try:
        found = shown("needle", [chunk(b"a needle"), *[piece] * 150])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(found) == count
    assert peak < 3 << 20


UP = "\x1b[A"
BARS = {
    "third row": ("".join(f"\n\n\r{n}%{UP}{UP}" for n in range(5)), ["4%"]),
    "nested": ("".join(f"\router {n}\n\rinner {n}{UP}" for n in range(5)), ["outer 4", "inner 4"]),
    "erased": ("a 0\nb 0" + "".join(f"\r\x1b[2K\x1b[1A\x1b[2Ka {n}\nb {n}" for n in range(5)) + "\n", ["a 4", "b 4"]),
    "block": ("title\n" + "\x1b[2F".join(f"a {n}\nb {n}\n" for n in range(5)), ["title", "a 4", "b 4"]),
    "backspaces": ("step 0" + "".join(f"\b{n}" for n in range(5)), ["step 4"]),
    "above the top": ("a\x1b[999999Ab\n", ["b"]),
}


@pytest.mark.parametrize(("written", "rows"), BARS.values(), ids=BARS)
@given(data=st.data())
def test_a_bar_that_moves_the_cursor_keeps_to_its_rows_wherever_the_rounds_fall(written, rows, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(written)))))
    lines, page = Lines(), []
    for start, end in pairwise([0, *cuts, len(written)]):
        lines.add([chunk(written[start:end].encode()), chunk(b"other\n", rank=1)])
        for rank, _ in lines.take_reopened():
            del page[max(index for index, line in enumerate(page) if line.rank == rank)]
        page += lines.take_ended()
    assert [line.text for line in page + lines.unfinished() if line.rank == 0] == rows
    assert len(page) == lines.count
    assert sum(line.rank == 1 for line in page) == len(cuts) + 1
