"""The streams behind the page."""

import asyncio
import contextlib
import json
import socket
import threading
from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from support.processes import wait_until
from support.scripts import submit_script
from tagwire_broker.api.models import Sample
from tagwire_broker.diagnosis.report import Diagnosis, Pending, RankReport
from tagwire_common.protocol.views import Envelope
from tagwire_dashboard.cache import AnswerCache
from tagwire_dashboard.live import events as live_events
from tagwire_dashboard.live import feeds, output

samples = st.lists(st.builds(Sample, time=st.sampled_from([1.0, 2.0, 3.0]), seconds=st.just(1.0)))


@contextlib.contextmanager
def events(api, path):
    with api.stream("GET", f"/live{path}") as reply:
        lines = (line.partition(": ")[2] for line in reply.iter_lines() if line)
        yield ((name, json.loads(next(lines))) for name in lines)


@given(samples, samples)
def test_a_change_turns_the_old_samples_into_the_new(old, new):
    change = feeds.change_between(old, new)
    assert old[: change.keep] + change.add == new
    assert feeds.change_between(old, old + new).add == new


def test_a_round_carries_only_the_newest_output(api, client):
    job = client.wait(submit_script(client, "for n in range(100): print(f'{n:04000}')"), timeout=60)
    with events(api, f"/jobs/{job.id}") as stream:
        news = next(data for name, data in stream if name == "log")
    assert news["skipped"]
    assert [int(line["text"]) for line in news["ended"]] == list(range(35, 100))


def test_a_profile_is_sent_apart_from_the_diagnosis_less_often_and_with_one_set_of_lines(api, client, monkeypatch):
    monkeypatch.setattr(feeds, "PROFILE_SECONDS", 600)
    source = """
        import time, tagwire
        while True:
            tagwire.world().barrier()
            time.sleep(0.01)
    """
    job = submit_script(client, source, ranks=2, profile=True)
    wait_until(lambda: (profile := client.why(job).profile) and profile.lines)
    rounds = defaultdict(list)
    with events(api, f"/jobs/{job}") as stream:
        while not rounds["profile"] or len(rounds["tick"]) < 4:
            name, data = next(stream)
            rounds[name].append(data)
    [profile] = rounds["profile"]
    assert profile["lines"] and [rank["lines"] for rank in profile["ranks"]] == [[], []]
    assert {diagnosis["profile"] for diagnosis in rounds["diagnosis"]} == {None}
    assert rounds["mistakes"] == [[]]


def test_full_queues_of_64_ranks_are_cut_to_what_the_page_lists():
    pending = [
        Pending(queue, Envelope("message", 0, 1, tag), "world", "")
        for queue in ("posted", "unexpected")
        for tag in range(100)
    ]
    full = Diagnosis("waiting", "", ranks=[RankReport(rank, "blocked", "", pending=pending) for rank in range(64)])
    assert {len(report.pending) for report in feeds.abridged(full, None).ranks} == {4}
    assert [report.rank for report in feeds.abridged(full, 9).ranks if report.pending == pending] == [9]


def test_browsers_that_ask_together_share_one_call():
    calls = []
    all_asked = threading.Event()

    def question(topic):
        calls.append(topic)
        all_asked.wait(60)
        return topic.upper()

    async def browsers():
        recent = AnswerCache()
        asking = [asyncio.create_task(recent.ask(question, topic)) for topic in "aaab"]
        await asyncio.sleep(0)
        asking.pop(0).cancel()
        all_asked.set()
        return await asyncio.gather(*asking)

    assert asyncio.run(browsers()) == ["A", "A", "B"]
    assert sorted(calls) == ["a", "b"]


def test_output_arrives_once_and_in_order_to_the_end(api, client):
    job = submit_script(client, "import time\nfor n in range(30): print(n, flush=True); time.sleep(0.1)")
    text, state = "", None
    with events(api, f"/jobs/{job}") as stream:
        for name, data in stream:
            text += "".join(line["text"] + "\n" for line in data["ended"]) if name == "log" else ""
            state = data["state"] if name == "job" else state
            if state == "succeeded" and text.endswith("29\n"):
                break
    assert text.split() == [str(n) for n in range(30)]


def test_the_samples_of_a_stream_add_up_to_those_of_the_job(api, client, monkeypatch):
    monkeypatch.setattr(feeds, "MOST_ADDED_SAMPLES", 1)
    job = submit_script(client, "import time, tagwire; tagwire.world(); time.sleep(4)")
    shown = []
    with events(api, f"/jobs/{job}") as stream:
        for name, data in stream:
            if name == "samples":
                shown[data["keep"] :] = data["add"]
            if client.job(job).finished and shown == api.get(f"/jobs/{job}/metrics").json()["samples"]:
                break
    assert len(shown) > 2


def test_a_browser_that_stops_reading_is_owed_nothing(api, client, dashboard, cluster, monkeypatch):
    """Its stream stands still while the job floods, and others are served."""
    rounds = []
    one_round = live_events._round

    async def counted(context, feed):
        rounds.append(feed)
        return await one_round(context, feed)

    monkeypatch.setattr(live_events, "_round", counted)
    monkeypatch.setattr(live_events, "ROUND_SECONDS", 0)
    job = submit_script(client, "import time\nwhile True: print(('x' * 999 + '\\n') * 100, end=''); time.sleep(0.02)")
    request = (
        f"GET /api/v1/live/jobs/{job} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {cluster.token}\r\n\r\n"
    )
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", dashboard.port))
        stalled.sendall(request.encode())
        slow = wait_until(lambda: rounds and rounds[0])

        with events(api, f"/jobs/{job}") as stream:
            logs = (data for name, data in stream if name == "log")
            while slow in rounds[-20:]:
                assert sum(len(line["text"]) for line in next(logs)["ended"]) <= output.TAIL_CHARACTERS
    wait_until(lambda: dashboard._context.streams == 0, "both streams to be let go")


def test_streams_are_limited(api, dashboard, monkeypatch):
    monkeypatch.setattr(live_events, "MAX_STREAMS", 1)
    with events(api, "/cluster") as first:
        assert next(first)[0] == "overview"
        with events(api, "/cluster") as second:
            assert [(name, data["status"]) for name, data in second] == [("problem", 429)]
    wait_until(lambda: dashboard._context.streams == 0)
