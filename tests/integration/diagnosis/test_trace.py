import json
import os
import signal
import time
import tracemalloc
from collections import Counter

import pytest

from support.processes import peak_memory, wait_until
from tagwire_broker.reports.trace import TraceWriter
from tagwire_common.errors import Error
from tagwire_common.protocol.views import TraceEvent
from tagwire_worker.host import procfs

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
    """Each with its `rank`."""
    events = json.loads(path.read_text())["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    return [event | {"rank": int(names[event["pid"]].removeprefix("rank "))} for event in events]


def arrows_in(events):
    starts, ends = ({event["bind_id"]: event for event in events if end in event} for end in ("flow_out", "flow_in"))
    assert starts.keys() == ends.keys()
    assert 2 * len(starts) == sum("bind_id" in event for event in events)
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
    assert (start["rank"], end["rank"], round(end["ts"] - start["ts"])) == (0, 1, 9)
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
            for kind in ("send", "request", "blocked", "call"):
                trace.add(0, [TraceEvent(kind, "", now, now, n, 1, number=n, where=f"a.py:{n}") for n in numbers])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 1 << 20 < (tmp_path / "t.json").stat().st_size


@pytest.mark.parametrize(
    ("batches", "unfinished"),
    [
        ([[("blocked", "recv", 0, 50), ("call", "recv", 3, 90)]], []),
        ([[("blocked", "recv", 0, 50), ("call", "isend", 60, 70), ("request", "isend", 60, 80)]], ["recv"]),
        ([[("blocked", "recv", 0, 50), ("blocked", "send", 60, 70)]], ["recv", "send"]),
        ([[("blocked", "recv", 0, 50), ("blocked", "send", 60, 70), ("call", "send", 60, 80)]], ["recv"]),
        ([[("blocked", "bcast", 10, 50), ("blocked", "bcast", 60, 70)]], ["bcast"]),
        ([[("blocked", "bcast", 10, 50), ("blocked", "bcast", 60, 70), ("call", "bcast", 0, 80)]], []),
        ([[("blocked", "recv", 0, 50)], [], [("call", "send", 900, 910)]], []),
    ],
    ids=["ended", "handler", "blocked handler", "handler that ended", "steps", "steps that ended", "gap"],
)
def test_which_calls_are_unfinished(tmp_path, batches, unfinished):
    with TraceWriter(tmp_path / "t.json") as trace:
        for batch in batches:
            trace.add(0, [TraceEvent(*event, thread=7) for event in batch])
    names = [event["name"] for event in events_in(tmp_path / "t.json") if "unfinished" in event["name"]]
    assert names == [f"{name} (unfinished)" for name in unfinished]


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
    calls = Counter((event["rank"], event["name"]) for event in events if event.get("cat") == "call")
    assert all((calls[rank, "recv"], calls[rank, "barrier"]) == (20, 1) for rank in range(4))
    assert not any("unfinished" in name for _, name in calls)
    assert all(start["ts"] <= end["ts"] for start, end in arrows_in(events))
    sends = [event for event in events if event["name"].startswith("to rank") and event["args"].get("tag") == 5]
    assert Counter(event["args"]["bytes"] for event in sends) == {8: 40, 1 << 20: 40}


@pytest.mark.parametrize("transport", ["auto", "zmq"])
def test_no_arrow_points_back_in_time_while_a_receiver_keeps_up_with_a_stream(run_job, tmp_path, transport):
    source = """
        import tagwire
        comm = tagwire.world()
        for size in (8, 20_000, 300_000):
            buffers = [bytearray(size) for _ in range(300)]
            for _ in range(5):
                requests = [comm.irecv_into(buffer, 0) for buffer in buffers] if comm.rank else []
                comm.barrier()
                requests = requests or [comm.isend_buffer(buffer, 1) for buffer in buffers]
                tagwire.wait_all(requests)
    """
    run_job(source, 2, "--trace", str(tmp_path / "t.json"), transport=transport)
    arrows = arrows_in(events_in(tmp_path / "t.json"))
    assert len(arrows) >= 4500
    assert [(start, end) for start, end in arrows if end["ts"] < start["ts"]] == []


def test_a_deadlocked_job_keeps_its_trace(run_job, tmp_path):
    result = run_job(RING + "    comm.recv()", 2, "--trace", str(tmp_path / "t.json"), check=False)
    assert result.status == 123
    events = events_in(tmp_path / "t.json")
    assert len(arrows_in(events)) >= 40
    assert sorted(event["rank"] for event in events if event["name"] == "recv (unfinished)") == [0, 1]


def test_a_failed_job_keeps_its_trace(run_job, tmp_path):
    ending = "    comm.barrier()\n    comm.recv() if comm.rank else 1 / 0"
    assert run_job(RING + ending, 2, "--trace", str(tmp_path / "t.json"), check=False).status == 1
    assert len(arrows_in(events_in(tmp_path / "t.json"))) >= 40


FLOOD = """
    import sys, tagwire
    comm = tagwire.world()
    print("started", flush=True)
    for _ in range(int(sys.argv[1])):
        comm.recv(0) if comm.rank else comm.send(None, 1, sync=True)
"""


def await_standstill(*pids):
    """Until none of the processes has used the processor for a second."""
    readings = []

    def still():
        time.sleep(0.25)
        readings.append([procfs.stat(pid).cpu_seconds for pid in pids])
        return len(readings) > 4 and all(new - old < 0.1 for old, new in zip(readings[-5], readings[-1], strict=True))

    wait_until(still, "the job to be held up")


def test_a_slow_reader_holds_the_job_up_and_costs_the_launcher_no_memory(start_job, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        launcher = start_job(FLOOD, 2, "--trace", tmp_path / "pipe", args=[100_000])
        launcher.wait_for("started")
        await_standstill(launcher.pid)
        held_up, nbytes, peak = peak_memory(launcher.pid), 0, 0
        os.set_blocking(pipe.fileno(), True)
        while data := pipe.read(1 << 20):
            nbytes += len(data)
            peak = peak_memory(launcher.pid) if nbytes < 40 << 20 else peak
    launcher.wait().check()
    assert nbytes > 50 << 20
    assert held_up < 80 << 20
    assert peak - held_up < 16 << 20


def test_a_stopped_broker_costs_the_worker_no_memory_and_a_slow_one_costs_itself_none(make_cluster):
    cluster = make_cluster(1, 2)
    job = cluster.submit(FLOOD, 2, "--trace", "unused.json", args=[10**9])
    cluster.wait_for_output(job, "started", 2)
    daemons = cluster.workers[0].pid, cluster.broker.pid
    before = list(map(peak_memory, daemons))
    with cluster.client() as client:

        def sent():
            return sum(rank.messages_sent for rank in client.metrics(job).ranks)

        for goal in (60_000, 120_000):
            cluster.broker.signal(signal.SIGSTOP)
            time.sleep(2)
            cluster.broker.signal(signal.SIGCONT)
            wait_until(lambda goal=goal: sent() > goal, "the job to go on")
        grown = [peak_memory(pid) - old for pid, old in zip(daemons, before, strict=True)]
        client.cancel(job, force=True)
        client.wait(job, 60)
    assert max(grown) < 40 << 20
