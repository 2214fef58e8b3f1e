"""The page and the API say when output is missing, and when the job store fails."""

import contextlib
import re
import sqlite3

import httpx
import pytest
from msgspec import structs
from playwright.sync_api import expect

from support.processes import wait_until
from support.scripts import FOREVER, GATED, await_output, submit_script
from tagwire_broker import Client
from tagwire_broker.api.errors import StoreError
from tagwire_dashboard import Dashboard

COUNTING = "for n in range(20_000): print(n)"
COUNTED = "".join(f"{n}\n" for n in range(20_000))


@pytest.fixture
def serve(tab):
    """`serve(cluster)` gives a client of that cluster, a dashboard for it, and the dashboard's API."""
    with contextlib.ExitStack() as stack:

        def start(cluster):
            dashboard = stack.enter_context(Dashboard(cluster.address, cluster.token, port=0))
            headers = {"Authorization": f"Bearer {cluster.token}"}
            api = httpx.Client(base_url=f"{dashboard.url}/api/v1", headers=headers, timeout=60, trust_env=False)
            stack.callback(tab.page.close)  # Or it would log that the dashboard has gone.
            return stack.enter_context(cluster.client()), dashboard, stack.enter_context(api)

        yield start


def store_of(cluster):
    return contextlib.closing(sqlite3.connect(cluster.home / "jobs.db", isolation_level=None, timeout=60))


def test_dropped_output_is_counted_everywhere(tab, make_cluster, serve):
    client, dashboard, api = serve(make_cluster(workers=1, broker_args=["--log-limit", "4K"]))
    job = client.wait(submit_script(client, COUNTING), timeout=60).id
    # A broker that has just started, or whose job has just ended, waits for readers before it drops anything.
    wait_until(lambda: len(COUNTED) - client.job(job).dropped_bytes <= 4096, "the log to be trimmed")
    dropped = client.job(job).dropped_bytes

    page, output = tab.open(dashboard, f"/jobs/{job}"), tab.region("Output")
    expect(tab.region("Diagnosis")).to_contain_text("Its output is not whole")
    expect(output.locator(".notice")).to_contain_text(f"{dropped:,} bytes of output were dropped")
    expect(output.locator(".gap")).to_contain_text("--log-limit")
    page.get_by_label("Filter the output").fill("10000")
    expect(output).to_contain_text("All the output that was kept has been searched")

    exact = api.get(f"/jobs/{job}/output", params={"rank": 0, "stream": "stdout"})
    assert exact.headers["Tagwire-Dropped-Bytes"] == str(dropped)
    assert (len(exact.content) + dropped, b"tagwire" in exact.content) == (len(COUNTED), False)
    assert f"\n[tagwire: {dropped} bytes" in api.get(f"/jobs/{job}/output").text
    logs = api.get(f"/jobs/{job}/logs").json()
    assert (logs["dropped_bytes"], sum(chunk["gap"] for chunk in logs["chunks"])) == (dropped, 1)

    with pytest.MonkeyPatch.context() as patch:  # As if it were dropped after the headers had gone out.
        before = structs.replace(client.job(job), dropped_bytes=0)
        patch.setattr(Client, "job", lambda *_: before)
        with pytest.raises(httpx.RemoteProtocolError):
            api.get(f"/jobs/{job}/output", params={"rank": 0, "stream": "stdout"})


def test_output_that_may_have_died_with_a_worker_is_named(tab, make_cluster, serve):
    cluster = make_cluster(workers=1, broker_args=["--failure-timeout", 4])
    client, dashboard, api = serve(cluster)
    job = submit_script(client, FOREVER, ranks=2)
    await_output(client, job, "started", 2)
    tab.open(dashboard, f"/jobs/{job}")
    cluster.workers[0].kill()

    missing = "the last output of ranks 0-1 may be missing"
    expect(tab.region("Output").locator(".notice")).to_contain_text(missing)
    expect(tab.region("Diagnosis")).to_contain_text(re.compile(f"^Failed.*{missing}"))
    download = api.get(f"/jobs/{job}/output", params={"rank": 1})
    assert download.headers["Tagwire-Incomplete-Ranks"] == "0,1"
    assert re.fullmatch(f"started\ntagwire: .*{missing}\n", download.text)
    assert api.get(f"/jobs/{job}/logs").json()["incomplete_ranks"] == [0, 1]


def test_a_store_that_cannot_be_written_gets_a_banner_until_it_can(tab, make_cluster, serve, tmp_path):
    cluster = make_cluster(workers=1)
    client, dashboard, api = serve(cluster)
    job = submit_script(client, GATED, args=[tmp_path / "go"])
    await_output(client, job, "ready")
    page = tab.open(dashboard, f"/jobs/{job}")
    with store_of(cluster) as sql:
        sql.execute("BEGIN IMMEDIATE")
        (tmp_path / "go").touch()
        expect(page.locator("#outage")).to_contain_text(re.compile("No job can start.*cannot write.*locked"))
        refusal = api.post("/jobs", json={"example": "ring", "ranks": 1})
        assert (refusal.status_code, "locked" in refusal.text) == (507, True)
        expect(page.locator(".heading .badge")).to_have_text("running")
    expect(page.locator("#outage")).to_be_hidden()
    expect(page.locator(".heading .badge")).to_have_text("succeeded")
    expect(tab.region("Output").locator(".line").last).to_have_text("through")


def test_output_that_cannot_be_read_hides_neither_its_job_nor_the_cause(tab, dashboard, client, monkeypatch):
    def unreadable(*_, **__):
        raise StoreError("the broker cannot read its job store: database disk image is malformed")

    job = client.wait(submit_script(client, "print('there')"), timeout=60)
    monkeypatch.setattr(Client, "logs", unreadable)
    page = tab.open(dashboard, f"/jobs/{job.id}")
    expect(page.locator("#outage")).to_contain_text(re.compile("^The broker answers with an error.*malformed"))
    expect(tab.region("Diagnosis")).to_contain_text("Succeeded")
    expect(tab.region("Output")).to_contain_text("The output has not been read")
    monkeypatch.undo()
    expect(tab.region("Output").locator(".line")).to_have_text(["there"])


def test_damaged_records_are_shown_as_such_beside_the_sound_ones(tab, make_cluster, serve):
    cluster = make_cluster(workers=1)
    client, dashboard, api = serve(cluster)
    ruined, dented, _ = (
        client.wait(submit_script(client, "print('kept')", name=name), timeout=60).id
        for name in ("ruined", "dented", "sound")
    )
    with store_of(cluster) as sql:
        sql.execute("UPDATE documents SET body = '{' WHERE job IN (?, ?)", (ruined, dented))
        sql.execute("UPDATE jobs SET summary = '{' WHERE id = ?", (ruined,))

    page = tab.open(dashboard, "/jobs")
    expect(page.locator(".jobs .badge")).to_have_text(["succeeded", "succeeded", "damaged"])
    page.get_by_role("link", name="(damaged)").click()
    expect(tab.region("Diagnosis")).to_have_text("DamagedIts record in the job store is damaged")
    with page.expect_download() as started:
        page.get_by_role("link", name="Download").click()
    assert started.value.path().read_text() == "kept\ntagwire: its record in the job store is damaged\n"
    assert api.get(f"/jobs/{ruined}").json()["cause"] == "damaged"

    tab.open(dashboard, f"/jobs/{dented}")
    expect(tab.region("Diagnosis")).to_contain_text(re.compile("^Succeeded.*record in the job store is damaged"))
    expect(tab.region("Output").locator(".line")).to_have_text(["kept"])
    for panel in ("Ranks", "Queue inspector"):
        expect(tab.region(panel)).to_contain_text("not known")
