import json
import time
import tracemalloc
from collections import Counter

import pytest

from tagwire.errors import Error
from tagwire.runtime.views import TraceEvent
from tagwire_broker.trace import TraceWriter

RING = """
    import tagwire
    comm = tagwire.world()
    for size in (8, 1 << 20) * 10:
        request = comm.isend_buffer(bytes(size), (comm.rank + 1) % comm.size, tag=5)
        comm.recv((comm.rank - 1) % comm.size)
        request.wait()
    comm.barrier()
"""


def events_in(path):
    return json.loads(path.read_text())["traceEvents"]


def arrows_in(events):
    starts, ends = ({event["id"]: event for event in events if event["ph"] == phase} for phase in "sf")
    assert starts.keys() == ends.keys()
    assert 2 * len(starts) == sum(event["ph"] in "sf" for event in events)
    return [(starts[name], ends[name]) for name in starts]


def test_an_arrow_joins_its_ends_whichever_comes_first(tmp_path):
    now = time.time_ns()
    with TraceWriter(tmp_path / "t.json", 'a "job"') as trace:
        trace.add(1, [TraceEvent("receive", "recv", now + 9000, now + 9000, 77, 0, 5, 8, 1)])
        trace.add(1, [])
        trace.add(0, [TraceEvent("call", "send", now, now + 1501, 42)])
        trace.add(0, [TraceEvent("send", "", now, now, 42, 1, 5, 8, 1)])
    events = events_in(tmp_path / "t.json")
    ((start, end),) = arrows_in(events)
    assert (start["pid"], end["pid"], round(end["ts"] - start["ts"])) == (0, 1, 9)
    assert [event["dur"] for event in events if event.get("cat") == "call"] == [1.501]


def test_a_job_without_calls_gives_a_valid_file(tmp_path):
    TraceWriter(tmp_path / "t.json").close()
    assert events_in(tmp_path / "t.json") == []


def test_memory_does_not_grow_with_the_trace(tmp_path):
    now = time.time_ns()
    with TraceWriter(tmp_path / "t.json") as trace:
        tracemalloc.start()
        for batch in range(200):
            numbers = range(100 * batch, 100 * batch + 100)
            trace.add(0, [TraceEvent("send", "", now, now, n, 1, number=n) for n in numbers])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 1 << 20 < (tmp_path / "t.json").stat().st_size


def test_a_full_disk_is_reported_at_the_end():
    trace = TraceWriter("/dev/full")
    trace.add(0, [TraceEvent("call", "recv", 0, 1, 1)] * 1000)
    with pytest.raises(Error, match="cannot write the trace to /dev/full: No space left on device"):
        trace.close()


def test_a_bad_path_stops_the_job_from_starting(run_job, tmp_path):
    result = run_job("print('started')", 1, "--trace", str(tmp_path / "missing" / "t.json"), check=False)
    assert (result.status, result.stdout) == (125, "")
    assert "cannot write the trace to" in result.stderr


@pytest.mark.parametrize("transport", ["auto", "zmq", "mixed"])
def test_a_job_has_every_call_and_an_arrow_for_every_message(run_job, tmp_path, transport):
    run_job(RING, 4, "--trace", str(tmp_path / "t.json"), transport=transport)
    events = events_in(tmp_path / "t.json")
    calls = Counter((event["pid"], event["name"]) for event in events if event.get("cat") == "call")
    assert all((calls[rank, "recv"], calls[rank, "barrier"]) == (20, 1) for rank in range(4))
    assert not any("unfinished" in name for _, name in calls)
    assert all(start["ts"] <= end["ts"] for start, end in arrows_in(events))
    sends = [event for event in events if event["name"].startswith("to rank") and event["args"].get("tag") == 5]
    assert Counter(event["args"]["bytes"] for event in sends) == {8: 40, 1 << 20: 40}


def test_a_deadlocked_job_keeps_its_trace(run_job, tmp_path):
    result = run_job(RING + "    comm.recv()", 2, "--trace", str(tmp_path / "t.json"), check=False)
    assert result.status == 123
    events = events_in(tmp_path / "t.json")
    assert len(arrows_in(events)) >= 40
    assert sorted(event["pid"] for event in events if event["name"] == "recv (unfinished)") == [0, 1]


def test_a_failed_job_keeps_its_trace(run_job, tmp_path):
    ending = "    import time\n    comm.recv() if comm.rank else (time.sleep(1), 1 / 0)"
    assert run_job(RING + ending, 2, "--trace", str(tmp_path / "t.json"), check=False).status == 1
    assert len(arrows_in(events_in(tmp_path / "t.json"))) >= 40
