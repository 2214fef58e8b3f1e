"""Traces as Perfetto's own importer reads them: those of real jobs, and made-up events that jobs seldom produce."""

import contextlib
import json
import random
import sqlite3
import time
from collections import Counter

import pytest

from support.paths import ROOT
from support.perfetto import importer
from tagwire_broker.reports.trace import TraceWriter
from tagwire_common.protocol.views import TraceEvent

START = time.time_ns() // 1000 * 1000

COLLECTIVES = """
    import numpy
    from mpi4py import MPI
    comm = MPI.COMM_WORLD
    ours, theirs = numpy.ones(comm.size), numpy.empty(comm.size)
    for step in range(30):
        comm.Allreduce(ours, theirs)
        comm.Alltoall(ours, theirs)
        comm.bcast(step, root=step % comm.size)
        comm.Iallreduce(ours, theirs).Wait()
        comm.Barrier()
"""
BURSTS = """
    import tagwire
    comm = tagwire.world()
    others = [rank for rank in range(comm.size) if rank != comm.rank]
    for _ in range(3):
        requests = [comm.irecv_into(bytearray(50), peer, tag=tag) for peer in others for tag in range(50)]
        comm.barrier()
        requests += [comm.isend_buffer(bytes(tag), peer, tag=tag) for tag in range(50) for peer in others]
        tagwire.wait_all(requests)
"""
THREADS = """
    import threading
    from mpi4py import MPI
    comm = MPI.COMM_WORLD
    together = threading.Barrier(3)  # Or a thread might get the identity of one that has ended.

    def ring(tag):
        together.wait()
        for size in (1, 100_000) * 20:
            comm.sendrecv(bytes(size), (comm.rank + 1) % comm.size, tag, None, (comm.rank - 1) % comm.size, tag)

    threads = [threading.Thread(target=ring, args=[tag]) for tag in (1, 2)]
    for thread in threads:
        thread.start()
    ring(0)
    for thread in threads:
        thread.join()
"""


@pytest.fixture(scope="module")
def load():
    with importer() as loader:
        yield loader


@pytest.fixture
def traced(load, run_job, tmp_path):
    """`traced(source, n, transport)` runs a job that receives all its messages, and gives its checked `Trace`."""

    def run(source, n, transport="auto"):
        path = tmp_path / "trace.json"
        run_job(source, n, "--trace", path, transport=transport)
        trace = load(path)
        check_arrows(trace, path.read_text().count('"name":"to rank'))
        check_processes(trace, n)
        return trace

    return run


@pytest.fixture
def written(load, tmp_path):
    """`written(batches)` gives the `Trace` of these pairs of a rank and its events."""

    def write(batches):
        with TraceWriter(tmp_path / "trace.json", 'a "job"') as writer:
            for rank, events in batches:
                writer.add(rank, events)
        trace = load(tmp_path / "trace.json")
        assert trace.problems() == {}
        return trace

    return write


def check_arrows(trace, messages):
    assert trace.problems() == {}
    assert trace.value("select count(*) from slice where category = 'message'") == 2 * messages > 0
    ends = "select count(*), count(distinct slice_out), count(distinct slice_in) from flow"
    assert trace.rows(ends) == [(messages, messages, messages)]
    assert trace.rows("select * from arrow where not is_right or received <= sent") == []
    assert trace.value("select max(depth) from slice where category = 'message'") == 0


def check_processes(trace, n):
    """Perfetto adds a process 0 to every trace."""
    assert trace.rows("select name from process where pid order by pid") == [(f"rank {rank}",) for rank in range(n)]
    assert trace.value("select count(*) from event where rank is null") == 0
    assert trace.rows("select tid from thread where tid group by tid having count(*) > 1") == []
    assert trace.rows("select tid from event where tid in (select pid from process)") == []
    tracks = "select distinct rank, track, tid from event where category = 'message' order by rank"
    assert [row[:2] for row in trace.rows(tracks)] == [(rank, "messages") for rank in range(n)]


def slices_of(trace, columns, condition="true"):
    """With the time of each, counted from that of the first, and its length."""
    return trace.rows(f"select {columns}, ts - trace_start(), dur from event where {condition} order by ts, depth")


def event(kind, name, start, end, thread=7, **fields):
    return TraceEvent(kind, name, START + start, START + end, thread, **fields)


def message(kind, at, peer, number):
    return event(kind, kind, at, at, 0, peer=peer, tag=number % 7, nbytes=number, number=number)


@pytest.mark.parametrize(("n", "transport"), [(6, "auto"), (5, "zmq"), (4, "mixed")])
def test_a_loop_of_collectives(traced, n, transport):
    trace = traced(COLLECTIVES, n, transport)
    assert trace.value("select count(*) from arrow where collective like 'bcast'") >= 30 * (n - 1)
    calls = "select rank, count(*) from event where category = 'call' and name = 'Alltoall' group by rank"
    assert trace.rows(calls) == [(rank, 30) for rank in range(n)]


@pytest.mark.parametrize("transport", ["auto", "zmq"])
def test_bursts_of_small_messages(traced, transport):
    trace = traced(BURSTS, 3, transport)
    arrows = Counter(trace.rows("select source, dest, tag, bytes from arrow where tag is not null"))
    assert arrows == {(a, b, tag, tag): 3 for a in range(3) for b in range(3) if a != b for tag in range(50)}


@pytest.mark.parametrize("transport", ["auto", "zmq"])
def test_each_thread_has_a_track_in_its_own_rank(traced, transport):
    trace = traced(THREADS, 3, transport)
    assert trace.value("select count(*) from arrow where tag is not null") == 3 * 3 * 40
    calls = "select rank, track, count(*) from event where name = 'sendrecv' group by tid order by rank"
    assert trace.rows(calls) == [(rank, "calls", 40) for rank in range(3) for _ in range(3)]


def test_messages_that_share_a_time_lie_side_by_side(written):
    def one_pass(peer, at):
        sends = [message("send", at, peer, at + n) for n in range(1, 200)]
        return sends + [message("receive", at, peer, at + n) for n in range(1, 200)]

    trace = written([(rank, one_pass(1 - rank, at)) for at in (1000, 2001, 3002, 4003) for rank in (1, 0)])
    check_arrows(trace, 2 * 4 * 199)
    assert trace.value("select max(received) - min(sent) from arrow") < 4000


def test_requests_overlap_freely(written):
    chance = random.Random(1)
    spans = [(0, 0), *((chance.randrange(300), chance.choice([0, 1, chance.randrange(300)])) for _ in range(1000))]
    spans.sort(key=sum)
    expected = [(n % 2, ("Isend", "Irecv", "Start")[n % 3], f"a.py:{n}", *span) for n, span in enumerate(spans)]
    trace = written(
        (rank, [event("request", name, start, start + length, where=where)])
        for rank, name, where, start, length in expected
    )
    assert sorted(slices_of(trace, "rank, name, place")) == sorted(expected)
    assert trace.rows("select distinct category, depth, track = name from event") == [("request", 0, 1)]


def test_calls_nest_and_may_take_no_time(written):
    calls = [
        ("same start", 1, 0, 10),
        ("innermost", 2, 21, 0),
        ("middle", 1, 20, 10),
        ("same end", 1, 90, 10),
        ("outer", 0, 0, 100),
        ("next", 0, 100, 1),
        ("instant", 0, 102, 0),
        ("last", 0, 103, 1501),
    ]
    events = [event("call", name, start, start + length) for name, _, start, length in calls]
    trace = written([(0, [*events, event("request", "Isend", 25, 200)])])
    assert sorted(slices_of(trace, "name, depth", "track = 'calls'")) == sorted(calls)


def test_an_unfinished_call_holds_the_calls_of_a_signal_handler(written):
    ours = [event("blocked", "Recv", 0, 50, where="a.py:3"), event("call", "Isend", 60, 70, where="a.py:1")]
    trace = written([(0, ours), (1, [event("call", "Send", 400, 500)])])
    expected = [("Recv (unfinished)", "a.py:3", 0, 0, 500), ("Isend", "a.py:1", 1, 60, 10)]
    assert slices_of(trace, "name, place, depth", "rank = 0") == expected


@pytest.mark.parametrize("kind", ["call", "request"])
def test_a_place_may_be_any_text(written, kind):
    places = ['a"}],\\.py:1', "two\nlines\t.py:2", "größe 🧵.py:3", "not utf-8 \udcff.py:4"]
    trace = written([(0, [event(kind, "Isend", 9 * n, 9 * n + 5, where=place) for n, place in enumerate(places)])])
    places[3] = r"not utf-8 \udcff.py:4"
    for (shown, *_), place in zip(slices_of(trace, "place"), places, strict=True):
        assert shown in (place, json.dumps(place, ensure_ascii=False)[1:-1])  # Perfetto keeps some escapes.


def test_no_call_is_lost_among_thousands_of_threads(written):
    trace = written([(rank, [event("call", "Recv", n, n + 5000, n + 1) for n in range(1500)]) for rank in (0, 1)])
    assert sorted(slices_of(trace, "rank, depth")) == [(rank, 0, n, 5000) for rank in (0, 1) for n in range(1500)]


def test_times_are_exact_in_a_long_job_of_long_ago(written):
    day = 24 * 3600 * 10**9
    first, starts = -400 * day, [days * day + 1001 * n for days in (0, 6, 23) for n in range(300)]
    events = [event("call", "Send", first + start, first + start + 999) for start in starts]
    trace = written([(1, events[300:]), (0, events[:300])])
    assert slices_of(trace, "name") == [("Send", start, 999) for start in starts]


def test_a_trace_that_the_first_release_stored(written, make_cluster):
    cluster = make_cluster(0, broker_args=["--keep-days", 1e6], start=False)
    with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db")) as sql:
        sql.executescript((ROOT / "tests/integration/service/stores/version-1.sql").read_text("utf-8"))
    with cluster.start().client() as client:
        [job] = [job for job in client.jobs().items if job.name.startswith("succeeded")]
        batches = list(client.trace(job.id))
    stored = [event for _, events in batches for event in events]
    trace = written(batches)
    calls = sorted((event.name, event.end_ns - event.start_ns) for event in stored if event.kind == "call")
    assert sorted(trace.rows("select name, dur from slice where category = 'call'")) == calls != []
    receives = sum(event.kind == "receive" for event in stored)
    assert trace.value("select count(*) from arrow where is_right") == receives > 0


def test_stored_batches_that_disagree_about_the_time_lose_no_call(written):
    trace = written([(0, [event("call", "send", 0, 100)]), (0, [event("call", "recv", 80, 300)])])
    assert slices_of(trace, "name, depth") == [("send", 0, 0, 100), ("recv", 0, 100, 200)]


def test_a_clock_that_is_behind_costs_only_the_arrow_that_would_point_backwards(written):
    sends = [message("send", 1000, 1, 1), message("send", 2000, 1, 2)]
    trace = written([(0, sends), (1, [message("receive", 500, 0, 1), message("receive", 9000, 0, 2)])])
    assert trace.rows("select number, is_right from arrow") == [(2, 1)]
    assert trace.value("select count(*) from slice") == 4


def test_non_blocking_operations_and_waits_that_return_at_once_are_slices(traced):
    source = """\
        import time, numpy, tagwire
        from mpi4py import MPI
        comm, native = MPI.COMM_WORLD, tagwire.world()
        requests = [comm.Irecv(numpy.ones(1)), comm.Isend(numpy.ones(1), 1 - comm.rank), comm.Ibarrier()]
        comm.Barrier(), time.sleep(0.05)
        requests[1].Wait(), MPI.Request.Waitall(requests)
        native.isend(1, 1 - comm.rank).wait(), native.irecv().wait()
    """
    rows = traced(source, 2).rows("select name, category, place, dur from event where rank = 0 and place is not null")
    calls = [(name, place) for name, category, place, _ in rows if category == "call"]
    assert sorted(calls) == sorted(
        (name, f"program.py:{line}")
        for line, names in {
            4: "Irecv Isend Ibarrier",
            5: "Barrier",
            6: "Wait Waitall",
            7: "isend wait irecv wait",
        }.items()
        for name in names.split()
    )
    requests = {name: lasted for name, category, _, lasted in rows if category == "request"}
    assert requests.keys() == {"Irecv", "Isend", "Ibarrier", "isend", "irecv"}
    assert requests["Irecv"] >= 50_000_000
