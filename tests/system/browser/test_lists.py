"""The lists of jobs and of workers, as the cluster changes under them."""

import re

import pytest
from playwright.sync_api import expect

from support.scripts import FOREVER, GATED, await_output, submit_script
from tagwire_broker import Bundle, JobSpec
from tagwire_dashboard import Dashboard


def queue(client, name):
    return submit_script(client, "", ranks=99, name=name)


@pytest.mark.parametrize("path", ["/", "/jobs"])
@pytest.mark.parametrize("arrivals", [1, 26])
def test_enter_opens_the_focused_job_whatever_has_arrived(tab, dashboard, client, path, arrivals):
    prefix = f"{path} {arrivals}"
    wanted = queue(client, f"{prefix} wanted")
    page = tab.open(dashboard, path)
    page.get_by_role("link", name=f"{prefix} wanted").focus()
    for number in range(arrivals):
        queue(client, f"{prefix} later {number}")
    expect(page.locator(".jobs .name").first).to_have_text(f"{prefix} later {arrivals - 1}")
    expect(page.locator("tr:focus-within")).to_contain_text("queued" if arrivals == 1 else "No longer in this list")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{dashboard.url}/jobs/{wanted}")


def test_the_focus_follows_a_job_that_moves_up_or_down(tab, dashboard, client):
    holder = submit_script(client, FOREVER, ranks=4, name="holder")
    submit_script(client, FOREVER, name="mover")
    queue(client, "stayer")
    page = tab.open(dashboard)
    names, mover = page.locator(".jobs .name"), page.get_by_role("link", name="mover")
    mover.focus()
    client.cancel(holder, force=True)
    expect(names.first).to_have_text("mover")
    expect(mover).to_be_focused()
    client.cancel(mover.get_attribute("href").removeprefix("/jobs/"), force=True)
    expect(names.first).to_have_text("stayer")
    expect(mover).to_be_focused()


def test_a_long_job_that_fails_is_the_latest(tab, dashboard, client, api, tmp_path):
    long = submit_script(client, GATED + "    sys.exit(3)", name="long", args=[tmp_path / "go"])
    for number in range(11):
        client.cancel(queue(client, f"short {number}"))
    page = tab.open(dashboard)
    (tmp_path / "go").touch()
    expect(page.locator(".jobs tbody tr").first).to_have_text(re.compile("^long.*failed"))
    latest = api.get("/jobs", params={"order": "finished", "limit": 2}).json()["items"]
    assert [job["name"] for job in latest] == ["long", "short 10"]
    assert latest[0]["id"] == long


def test_the_search_finds_what_the_rows_show(tab, dashboard, client):
    submit_script(client, "import tagwire; tagwire.world().recv(0)", name="stuck", on_deadlock="wait")
    queue(client, "too large")
    page = tab.open(dashboard, "/jobs")
    for words, name in (("deadlocked", "stuck"), ("needs 99 slots", "too large")):
        page.get_by_label("Search jobs").fill(words)
        expect(page.locator(".jobs .name")).to_have_text([name])
        expect(page.locator(".jobs tbody tr")).to_contain_text(words)


@pytest.mark.parametrize("path", ["/", "/jobs"])
def test_a_row_shows_only_the_first_line_of_a_reason(tab, dashboard, client, path):
    spec = JobSpec(ranks=1, command=["a.py"], requirements="r.txt")
    job = client.wait(client.submit(spec, Bundle.of_files({"a.py": "", "r.txt": "!!!"})), timeout=60)
    first, _ = job.reason.split("\n", 1)
    reason = tab.open(dashboard, path).locator(f"tr[data-key='{job.id}'] td.prose span")
    expect(reason).to_have_text(f"{first.removesuffix(':')} …")
    expect(reason).to_have_attribute("title", job.reason)


@pytest.mark.parametrize("when", ["idle", "busy", "given up"])
def test_a_worker_that_is_killed_and_restarted_is_listed_once(tab, make_cluster, when):
    cluster = make_cluster(workers=1, broker_args=["--failure-timeout", 4 if when == "given up" else 600])
    with cluster.client() as client, Dashboard(cluster.address, cluster.token, port=0) as dashboard:
        if when == "busy":
            await_output(client, submit_script(client, FOREVER), "started")
        page = tab.open(dashboard)
        expect(page.locator(".worker .badge")).to_have_text("up")
        cluster.workers[0].kill()
        if when == "given up":
            expect(page.locator(".worker .badge")).to_have_text("lost")
        cluster.start_worker("--name", "worker-0", "--slots", 3)
        expect(tab.region("Workers")).to_contain_text("3 of 3 slots free")
        assert page.locator(".worker .badge").all_text_contents() == ["up"]
        # The totals are asked for before the list, so they can be one round behind it.
        expect(page.locator(".stats")).to_have_text(re.compile("1all healthy.*3 / 30 in use"))
        page.close()


def test_the_focused_worker_is_drained_and_finishes_its_job(tab, make_cluster, tmp_path):
    cluster, name = make_cluster(workers=0), "rack/2 <b>?"
    worker = cluster.start_worker("--name", name)
    with cluster.client() as client, Dashboard(cluster.address, cluster.token, port=0) as dashboard:
        job = submit_script(client, GATED, args=[tmp_path / "go"])
        await_output(client, job, "ready")
        page = tab.open(dashboard)
        page.get_by_role("button", name=f"Drain {name}").focus()
        cluster.start_worker("--name", "a newcomer")
        expect(page.locator(".worker h3")).to_have_text(["a newcomer", name])
        page.keyboard.press("Enter")
        page.get_by_role("dialog", name=f"Drain {name}?").get_by_role("button", name="Yes, drain").click()
        expect(page.locator(".worker .badge")).to_have_text(["up", "draining"])
        expect(page.locator(".worker").last).to_contain_text("2 slots closed · 1 job")
        expect(page.locator(".stats")).to_contain_text("2 in use or closed")

        (tmp_path / "go").touch()
        assert client.wait(job, timeout=60).state == "succeeded"
        worker.wait().check()
        expect(page.locator(".worker h3")).to_have_text(["a newcomer"])
        page.close()
