"""What a job's page says about why the job is stuck, wrong or slow."""

import contextlib
import re
import sqlite3
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.browser import Tab
from support.scripts import submit_script
from support.spawning import family
from tagwire_broker import JobOptions
from tagwire_dashboard import Dashboard

OLD_STORE = Path(__file__).parents[2] / "integration/service/stores/version-3.sql"
TIME = "Where the time went"
SELECTION = "getSelection().toString()"

HANG = """
    import os, sys, time, tagwire
    comm = tagwire.world()
    if comm.rank == 1:
        try:
            raise ValueError("<img src=x onerror=alert(1)>")
        except ValueError:
            pass
    while comm.rank == 0 and not comm.iprobe(1) and not os.path.exists(sys.argv[1]):
        time.sleep(0.01)
    comm.barrier()
"""
WRONG = """
    import os, sys, time, numpy as np, tagwire
    comm = tagwire.world()
    while True:
        if comm.rank == 0:
            comm.send_buffer(np.ones(2, "f4"), 1)  # <img src=x onerror=alert(1)>
        else:
            comm.recv_into(np.ones(1, "f8"), 0)
        if comm.bcast(os.path.exists(sys.argv[1])):
            break
        time.sleep(0.05)
"""
SLOW = """
    import os, sys, time, tagwire
    comm, until = tagwire.world(), time.monotonic() + 3
    while True:
        if comm.rank == int(sys.argv[2]):
            time.sleep(0.2)  # <img src=x onerror=alert(1)>
        comm.sendrecv(bytes(1024), (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size)
        if comm.allreduce(int(os.path.exists(sys.argv[1]) and time.monotonic() > until)):
            break
"""


def test_an_unproven_hang_is_told_from_a_deadlock_until_it_is_over(tab, dashboard, client, tmp_path):
    job = submit_script(client, HANG, ranks=2, args=[tmp_path / "go"], warn_after=1)
    page, banner = tab.open(dashboard, f"/jobs/{job}"), tab.region("Diagnosis")
    expect(banner.locator(".cause strong")).to_have_text("Seems stuck")
    expect(banner.locator(".caught")).to_contain_text(re.compile(r"Rank 1 caught .*ValueError: <img src=x"))
    expect(banner.get_by_text(re.compile("Not a proven deadlock, as rank 0 is polling.*left running"))).to_be_visible()
    expect(tab.region("Ranks").locator("tbody .badge")).to_have_text(["polling", "blocked"])
    expect(tab.region("Wait-for graph").locator(".legend li")).to_have_text(["blocked", "polling"])

    for path in ("/", "/jobs"):
        tab.open(dashboard, path)
        expect(page.locator(f"tr[data-key='{job}'] .badge")).to_have_text("seems stuck")
    tab.open(dashboard, f"/jobs/{job}")
    (tmp_path / "go").touch()
    expect(banner).to_have_text("SucceededEvery rank exited with status 0")
    expect(tab.region("Mistakes")).to_be_hidden()


def test_a_hang_is_a_mere_wait_before_its_warning_and_is_explained_after_a_timeout(tab, dashboard, client, tmp_path):
    job = submit_script(client, HANG, ranks=2, args=[tmp_path / "never"], warn_after=0, timeout=12)
    tab.open(dashboard, f"/jobs/{job}")
    banner = tab.region("Diagnosis")
    expect(banner.locator(".cause strong")).to_have_text("Waiting")
    expect(banner.locator(".cause")).to_contain_text(["Timed out", "When it ended: rank", "caught an exception"])


def test_a_deadlock_shows_the_exception_that_was_caught_before_it(tab, dashboard, client):
    source = """
        import tagwire
        comm = tagwire.world()
        try:
            comm.rank and comm.send(1 / 0, 0)
        except ZeroDivisionError:
            pass
        comm.recv(1 - comm.rank)
    """
    tab.open(dashboard, f"/jobs/{submit_script(client, source, ranks=2)}")
    expect(tab.region("Diagnosis").locator(".cause strong")).to_have_text("Deadlock")
    expect(tab.region("Diagnosis").locator(".caught")).to_contain_text("ZeroDivisionError")


def test_a_rank_in_breakpoint_comes_with_the_command_that_attaches(tab, dashboard, client):
    source = """
        import tagwire
        comm = tagwire.world()
        if comm.rank == 1:
            breakpoint()
        comm.barrier()
    """
    job = submit_script(client, source, ranks=2)
    page, command = tab.open(dashboard, f"/jobs/{job}"), f"tagwire debug {job} --rank 1"
    expect(tab.region("Diagnosis").locator(".command")).to_have_text(command)
    expect(tab.region("Wait-for graph").locator(".legend li")).to_have_text(["blocked", "debugging"])
    tab.region("Ranks").get_by_role("row").filter(has_text="debugging").locator(".command").click()
    waited = tab.region("Ranks").get_by_role("row").filter(has_text="blocked").locator(".number")
    expect(waited).not_to_have_text(waited.text_content())
    assert page.evaluate(SELECTION) == command

    client.cancel(job, force=True)
    expect(page.locator(".command")).to_have_count(0)


@pytest.mark.parametrize("check", [True, False])
def test_mistakes_have_a_panel_of_their_own_live_and_afterwards(tab, dashboard, client, tmp_path, check):
    job = submit_script(client, WRONG, ranks=2, args=[tmp_path / "go"], check=check)
    page, mistakes, banner = tab.open(dashboard, f"/jobs/{job}"), tab.region("Mistakes"), tab.region("Diagnosis")
    expect(mistakes).to_contain_text("1 mistake so far")
    expect(mistakes.locator("dt")).to_have_text(["Rank 0 (sends float32)", "Rank 1 (receives float64)"])
    sender = re.compile("script.py:6 .*<img src=x") if check else "not recorded"
    expect(mistakes.locator("dd")).to_contain_text([sender, "script.py:8"])
    mistakes.locator("dd").last.select_text()
    expect(mistakes.locator(".times")).not_to_have_text(mistakes.locator(".times").text_content())
    assert "recv_into" in page.evaluate(SELECTION)
    expect(banner).not_to_contain_text("float32")

    (tmp_path / "go").touch()
    expect(banner).to_have_text("Failed--check found 1 mistake" if check else re.compile("^Succeeded.*status 0$"))
    expect(mistakes.locator("h3")).to_contain_text(["float32 is received as float64"])
    expect(mistakes).not_to_contain_text("so far")
    if check:
        tab.open(dashboard, "/jobs?search=check")
        expect(page.locator(f"tr[data-key='{job}']")).to_contain_text(re.compile("failed.*--check found 1 mistake"))


def test_a_checked_job_without_mistakes_says_so(tab, dashboard, client):
    job = client.wait(submit_script(client, "import tagwire; tagwire.world().barrier()", ranks=2, check=True), 60)
    tab.open(dashboard, f"/jobs/{job.id}")
    expect(tab.region("Mistakes").locator(".clean")).to_have_text("The check found no mistakes")


def test_a_profile_names_the_slow_line_and_holds_still_for_the_reader(tab, dashboard, client, tmp_path):
    job = submit_script(client, SLOW, ranks=3, args=[tmp_path / "go", 1], profile=True)
    page, profile = tab.open(dashboard, f"/jobs/{job}"), tab.region(TIME)
    summary, lines = profile.locator(".cause"), profile.get_by_role("group", name="Time by line")
    expect(summary).to_contain_text("Rank 1 holds up the rest by computing at script.py:6")
    expect(lines.locator("[data-tone=bad]")).to_contain_text("<img src=x")
    expect(lines.get_by_role("row").filter(has_text="sendrecv")).to_contain_text(re.compile(r"\d KiB"))

    button = profile.get_by_role("button", name="Time of rank 2")
    button.focus()
    expect(summary).not_to_have_text(summary.text_content())
    expect(button).to_be_focused()
    page.keyboard.press("Enter")
    expect(lines).to_contain_text("By line, for rank 2")
    expect(lines).not_to_contain_text("time.sleep")

    summary.select_text()
    selected = page.evaluate(SELECTION)
    (tmp_path / "go").touch()
    expect(tab.region("Diagnosis")).to_contain_text("Succeeded")
    assert page.evaluate(SELECTION) == selected != ""
    page.evaluate("getSelection().removeAllRanges()")
    expect(profile).not_to_contain_text("so far")


def test_a_large_job_without_a_profile_has_a_column_for_each_rank_and_a_hint(tab, make_cluster, tmp_path):
    cluster = make_cluster(workers=2, slots=12)
    with cluster.client() as client, Dashboard(cluster.address, cluster.token, port=0) as serving:
        job = client.wait(submit_script(client, SLOW, ranks=24, args=[tmp_path, 17]), timeout=100)
        page, profile = tab.open(serving, f"/jobs/{job.id}"), tab.region(TIME)
        expect(profile.get_by_text("To see the time by line")).to_be_visible()
        expect(profile.get_by_role("button")).to_have_count(16)
        expect(profile.get_by_role("button").first).to_have_text("17")
        columns = profile.get_by_role("img", name="all 24 ranks")
        columns.click(position={"x": columns.bounding_box()["width"] * 5.5 / 24, "y": 50})
        expect(profile.get_by_role("button", pressed=True)).to_have_text("5")
        page.close()


def test_the_panels_fit_a_phone(browser, dashboard, client, tmp_path):
    job = client.wait(submit_script(client, WRONG, ranks=2, args=[tmp_path], check=True, profile=True), timeout=60)
    with Tab(browser, viewport={"width": 360, "height": 740}) as phone:
        page = phone.open(dashboard, f"/jobs/{job.id}")
        for name in ("Mistakes that were found", "Time by rank", "Time by line"):
            expect(part := page.get_by_role("group", name=name)).to_be_visible()
            assert part.evaluate("part => part.scrollWidth <= part.clientWidth"), name
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert phone.errors == []


def test_a_report_that_was_stored_without_a_profile_still_shows(tab, make_cluster):
    cluster = make_cluster(1, broker_args=["--keep-days", 1e6], start=False)
    with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db")) as sql:
        sql.executescript(OLD_STORE.read_text("utf-8"))
    with cluster.start().client() as client, Dashboard(cluster.address, cluster.token, port=0) as serving:
        job = next(job for job in client.jobs().items if job.name == "deadlocked")
        page = tab.open(serving, f"/jobs/{job.id}")
        expect(tab.region("Diagnosis").locator(".cause strong")).to_have_text("Deadlock")
        expect(tab.region("Wait-for graph").locator(".arrow").first).to_be_attached()
        expect(tab.region(TIME)).to_be_hidden()
        expect(tab.region("Mistakes")).to_be_hidden()
        page.close()


def test_an_example_brings_its_options_and_a_rerun_keeps_them(tab, dashboard, client):
    page = tab.open(dashboard, "/submit?example=slow_ring")
    expect(page.get_by_role("combobox", name="Profile")).to_have_value("true")
    page.get_by_role("radio", name="Wrong results").check()
    page.get_by_label("Hang warning").fill("2.5")
    page.reload()
    page.get_by_role("button", name="Submit job").click()
    expect(tab.region("Mistakes")).to_contain_text("2 mistakes")
    first = page.url
    page.get_by_role("button", name="Run again").click()
    expect(page.get_by_role("dialog", name="Run again")).to_contain_text("it is checked for mistakes")
    page.get_by_role("button", name="Start job").click()
    expect(page).not_to_have_url(first)
    for url in (first, page.url):
        assert client.job(url.rpartition("/")[2]).options == JobOptions(check=True, warn_after=2.5)


def test_spawned_ranks_appear_on_the_page_of_a_running_job(tab, dashboard, client, tmp_path):
    parents = f"""
        while not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.01)
        children = spawn(3)
        children.bcast(bytes(2000), MPI.ROOT)
        children.recv(source=0, tag=1)
    """
    source = family(parents, "parent.bcast(None); print('child', world.rank); parent.recv(source=0, tag=2)")
    job = submit_script(client, source, ranks=1, on_deadlock="wait")
    page, ranks = tab.open(dashboard, f"/jobs/{job}"), tab.region("Ranks")
    expect(ranks.locator(".tiles button")).to_have_count(1)
    (tmp_path / "go").touch()
    expect(tab.region("Diagnosis")).to_contain_text(re.compile(r"Ranks 1-3 are ranks 0-2 of \S+, spawned by rank 0"))
    expect(page.get_by_text("1 and 3 spawned, on 2 workers")).to_be_visible()
    ranks.get_by_role("button", name=re.compile(r"Rank 3 \(rank 2 of \S+, spawned by rank 0\)")).click()
    expect(page.get_by_label("Rank to inspect")).to_have_value("3")
    expect(tab.region("Queue inspector")).to_contain_text("the intercomm of spawned ranks 1-3")
    expect(tab.region("Output")).to_contain_text("child 2")
    client.cancel(job)
