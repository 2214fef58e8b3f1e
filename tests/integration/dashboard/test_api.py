"""The JSON API, against a real cluster."""

import html
import re

import httpx
import pytest

from support.processes import free_port, wait_until
from support.scripts import FOREVER, submit_script
from tagwire_dashboard import Dashboard
from tagwire_dashboard.api import LARGEST_SUBMISSION


def test_a_script_runs_with_its_arguments_and_its_output_is_kept(api, client):
    source = "import os, sys; print(sys.argv[1:], os.environ['COLOUR'], flush=True); os.write(1, b'\\xff\\n')"
    submission = {
        "script": {"filename": "my café.py", "source": source},
        "ranks": 2,
        "args": ["two words", "$HOME"],
        "env": {"COLOUR": "ultramarine"},
    }
    reply = api.post("/jobs", json=submission)
    assert reply.status_code == 201
    assert "ultramarine" not in reply.text
    job = client.wait(reply.json()["id"], timeout=60)

    shown = api.get(f"/jobs/{job.id[:6]}").json()
    assert (shown["name"], shown["state"], shown["exit_code"], shown["ranks"]) == ("my café", "succeeded", 0, 2)
    page = api.get(f"/jobs/{job.id}/logs", params={"rank": 1}).json()
    assert "".join(chunk["text"] for chunk in page["chunks"]) == "['two words', '$HOME'] ultramarine\n\ufffd\n"
    assert page["finished"]
    assert api.get(f"/jobs/{job.id}/output").content.count(b"\xff\n") == 2
    assert api.get(f"/jobs/{job.id}/why").json()["verdict"] == "finished"


def test_a_long_output_downloads_whole(api, client):
    job = client.wait(submit_script(client, "for n in range(30_000): print(f'{n:099}')"), timeout=60)
    assert api.get(f"/jobs/{job.id}/output").text == "".join(f"{n:099}\n" for n in range(30_000))


def test_metrics_count_a_known_workload(api, client):
    source = """
        import tagwire
        comm = tagwire.world()
        for _ in range(7):
            comm.send_buffer(bytes(100), 2) if comm.rank == 0 else comm.rank == 2 and comm.recv()
    """
    job = client.wait(submit_script(client, source, ranks=3), timeout=60)
    metrics = api.get(f"/jobs/{job.id}/metrics").json()
    assert metrics["bytes"] == [[0, 0, 700], [0, 0, 0], [0, 0, 0]]
    assert sum(sample["eager_messages"] * sample["seconds"] for sample in metrics["samples"]) == pytest.approx(7, 0.01)


def test_history_is_searched_filtered_and_paged(api, client):
    ids = [submit_script(client, "", ranks=99, name=f"paged {number}") for number in range(5)]
    api.post(f"/jobs/{ids[1]}/cancel").raise_for_status()

    seen, query = [], {"search": "paged", "limit": 2}
    while True:
        page = api.get("/jobs", params=query).json()
        seen += [job["id"] for job in page["items"]]
        if page["next"] is None:
            break
        query["cursor"] = page["next"]
    assert seen == ids[::-1]
    cancelled = api.get("/jobs", params={"search": "paged", "state": "cancelled"}).json()["items"]
    assert [job["id"] for job in cancelled] == [ids[1]]


def test_a_running_job_is_cancelled(api, client):
    job = submit_script(client, FOREVER)
    wait_until(lambda: client.logs(job).chunks)
    api.post(f"/jobs/{job}/cancel").raise_for_status()
    assert client.wait(job, timeout=60).state == "cancelled"


def test_a_running_job_is_signalled_and_killed(api, client):
    source = """
        import signal, time
        for number in (signal.SIGUSR1, signal.SIGTERM):
            signal.signal(number, lambda number, _: print(signal.Signals(number).name))
        print("ready")
        time.sleep(600)
    """
    job = submit_script(client, source)
    wait_until(lambda: client.logs(job).chunks)
    assert "not a signal" in api.post(f"/jobs/{job}/signal", json={"name": "USR9"}).text
    api.post(f"/jobs/{job}/signal", json={"name": "USR1"}).raise_for_status()
    wait_until(lambda: len(client.logs(job).chunks) > 1)
    api.post(f"/jobs/{job}/cancel", params={"force": True}).raise_for_status()
    assert client.wait(job, timeout=20).state == "cancelled"
    assert api.get(f"/jobs/{job}/output").text == "ready\nSIGUSR1\ntagwire: cancelled\n"


def test_a_repeated_submission_makes_one_job(api, client):
    ids = {api.post("/jobs", json={"example": "ring", "ranks": 1, "key": "once"}).json()["id"] for _ in range(2)}
    assert len(ids) == 1

    refusal = api.post("/jobs", json={"example": "ring", "ranks": 2, "key": "once"})
    assert refusal.status_code == 400
    assert re.search(f"the key 'once' belongs to job {ids.pop()}.*use a new key", refusal.json()["detail"])


def test_draining_an_unknown_worker_is_refused(api):
    refusal = api.post("/workers/nobody/drain")
    assert refusal.status_code == 400
    assert "no such worker: 'nobody'" in refusal.json()["detail"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ranks": 0}, "ranks"),
        ({"ranks": "4"}, "ranks"),
        ({"rnaks": 4}, "rnaks"),
        ({"example": "nothing"}, "choose from ring"),
        ({"example": None}, "either"),
        ({"options": {"transport": "pigeon"}}, "pigeon"),
        ({"options": {"timeout": -1}}, "timeout"),
        ({"options": {"on_dedlock": "wait"}}, "on_dedlock"),
        ({"options": {"eager_limit": 1 << 70}}, "range|eager"),
        ({"args": ["a\0b"]}, "NUL|null"),
        ({"example": None, "script": {"filename": "../up.py", "source": ""}}, "no folder"),
        ({"example": None, "script": {"filename": "notes.txt", "source": ""}}, r"end in \.py"),
    ],
)
def test_a_bad_submission_names_the_cause_and_makes_no_job(api, client, change, cause):
    reply = api.post("/jobs", json={"example": "ring", "ranks": 1, "name": "refused"} | change)
    assert reply.status_code == 400
    assert re.search(cause, reply.json()["detail"])
    assert client.jobs(search="refused").items == []


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 400), (b"{", 400), (b'{"name": "\xff"}', 400), (b" " * (LARGEST_SUBMISSION + 1), 413)],
    ids=["empty", "cut short", "not UTF-8", "too large"],
)
def test_a_bad_body_is_refused(api, body, status):
    assert api.post("/jobs", content=body).json()["status"] == status


@pytest.mark.parametrize(
    ("path", "status"),
    [("/jobs/zzzz", 404), ("/jobs?limit=0", 400), ("/jobs?state=asleep", 400), ("/jobs?cursor=x", 400), ("/x", 404)],
)
def test_errors_have_one_shape(api, path, status):
    reply = api.get(path)
    assert reply.status_code == reply.json()["status"] == status
    assert reply.json()["detail"]


@pytest.mark.parametrize(
    ("change", "detail", "field"),
    [
        ({"ranks": 5000}, "ranks must be at most 4096", "ranks"),
        ({"ranks": 1.5}, "ranks must be a whole number", "ranks"),
        ({"rnaks": 4}, "the request has no field named rnaks", "rnaks"),
        ({"args": ["a", 1]}, "each item of args must be text", "args"),
        ({"env": {"A": 1}}, "each item of env must be text", "env"),
        ({"key": ""}, "key must not be empty", "key"),
        ({"name": "n" * 201}, "name must have at most 200 characters", "name"),
        ({"script": {"filename": "a.py"}}, "script needs the field source", "source"),
        ({"options": {"transport": "pigeon"}}, "transport must be auto or zmq, not 'pigeon'", "transport"),
        ({"options": {"timeout": 0}}, "timeout must be a positive number of seconds, not 0", "timeout"),
    ],
)
def test_a_refusal_is_a_sentence_about_one_field(api, change, detail, field):
    reply = api.post("/jobs", json={"example": "ring", "ranks": 1} | change)
    assert reply.json() == {"status": 400, "detail": detail, "field": field}


@pytest.mark.parametrize(
    ("path", "detail"),
    [
        ("/jobs?limit=0", "limit must be at least 1"),
        ("/jobs?limit=few", "limit must be a whole number"),
        ("/jobs?cursor=x", "cursor does not name a page of the list of jobs"),
        ("/jobs/" + "a" * 501, "job must have at most 500 characters"),
        ("/arguments", "/api/v1/arguments does not take GET requests"),
        ("/<b>", "the dashboard has nothing at /api/v1/<b>"),
    ],
)
def test_a_bad_address_gets_a_sentence_and_a_browser_gets_it_as_a_page(api, path, detail):
    assert api.get(path).json()["detail"] == detail
    page = api.get(path, headers={"Accept": "text/html"})
    assert page.is_client_error
    assert page.headers["Content-Type"].startswith("text/html")
    assert f"{html.escape(detail[1:])}.</p>" in page.text


def test_the_schema_types_every_reply(stranger):
    reply = stranger.get("/openapi.json")
    document = reply.json()
    types = document["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/([^\"]+)", reply.text)) <= set(types)
    assert {"id", "name", "state", "cause", "reason", "exit_code", "ranks"} <= set(types["Job"]["properties"])
    for path, methods in document["paths"].items():
        for operation in methods.values():
            success = next(response for status, response in operation["responses"].items() if status.startswith("2"))
            is_download = path.endswith(("/output", "/file", "/archive"))
            assert is_download or success["content"]["application/json"]["schema"].keys() & {"$ref", "items"}


@pytest.mark.parametrize(("query", "count", "metric"), [("", 2, "queue_depth"), ("?role=broker", 1, "jobs")])
def test_prometheus_is_told_of_targets_that_answer(stranger, query, count, metric):
    targets = [target for group in stranger.get(f"/prometheus/targets{query}").json() for target in group["targets"]]
    assert len(set(targets)) == count
    for target in targets:
        assert f"tagwire_{metric}{{" in httpx.get(f"http://{target}/metrics", trust_env=False, timeout=60).text


def test_without_a_broker_it_is_healthy_and_says_what_is_missing():
    broker = f"127.0.0.1:{free_port()}"
    with (
        Dashboard(broker, "secret", port=0) as alone,
        httpx.Client(base_url=alone.url, timeout=60, trust_env=False) as http,
    ):
        assert http.get("/healthz").json() == {"status": "ok"}
        reply = http.get("/api/v1/jobs", headers={"Authorization": "Bearer secret"})
        assert reply.status_code == 503
        assert broker in reply.json()["detail"]
