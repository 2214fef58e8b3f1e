"""The page in Chromium, against a real cluster."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import Tab
from support.processes import free_port, wait_until
from support.scripts import FOREVER, submit_script
from tagwire_broker import Client
from tagwire_broker.api.models import JobMetrics
from tagwire_dashboard import Dashboard

HUGE_TAG = 2**63 - 1
NEAR_MISS = f"""
    import tagwire
    comm = tagwire.world()
    if comm.rank == 0:
        comm.send_buffer(bytes(300), 1, tag={HUGE_TAG})
    print("ready", comm.rank, flush=True)
    comm.recv((comm.rank - 1) % comm.size, tag=7)
"""
INKED_PIXELS = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
    .filter((value, index, all) => index % 4 === 2 && value - all[index - 2] > 100).length"""


def test_login_by_pasting_the_token_keeps_the_address(tab, dashboard, cluster):
    page = tab.page
    page.goto(f"{dashboard.url}/submit")
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_text("That is not this cluster's token")).to_be_visible()
    tab.excuse_failed_requests()

    page.keyboard.type(f"{cluster.token}\n")
    expect(page.get_by_role("button", name="Submit job")).to_be_visible()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_the_cluster_view_follows_a_job_from_queue_to_cancel(tab, dashboard, client):
    page = tab.open(dashboard)
    assert page.url == f"{dashboard.url}/"
    expect(tab.region("Workers")).to_contain_text("worker-1")
    running = submit_script(client, FOREVER, ranks=3, name="holder")
    submit_script(client, FOREVER, ranks=2, name="next in line")
    expect(page.locator(".stats")).to_contain_text("1 / 43 in use")
    expect(page.locator(".slots .used")).to_have_count(3)
    expect(page.get_by_role("row", name="next in line")).to_contain_text(re.compile("queued.*needs 2 slots, 1 free"))

    page.get_by_role("link", name="holder").click()
    assert page.url.endswith(f"/jobs/{running}")
    expect(tab.region("Output").locator(".line")).to_have_text(["started"] * 3)
    page.get_by_role("button", name="Cancel job").click()
    page.get_by_role("button", name="Yes, cancel").click()
    expect(tab.region("Diagnosis")).to_contain_text("Cancelled")

    page.go_back()
    expect(page.get_by_role("row", name="next in line")).to_contain_text("running")


def test_an_example_is_submitted_by_keyboard_and_its_charts_outlast_it(tab, dashboard, client):
    page = tab.open(dashboard, "/submit")
    page.get_by_role("radio", name=re.compile("^Ring")).focus()
    page.keyboard.press("ArrowDown")
    expect(tab.region("Source")).to_contain_text("Waves on a pond")
    for _ in range(3):
        page.keyboard.press("Tab")
    page.keyboard.type("--seconds 3\n")
    expect(tab.region("Diagnosis")).to_contain_text("Succeeded")

    page.reload()
    expect(tab.region("Output")).to_contain_text("steps on a pond of 192 x 512")
    expect(tab.region("Match latency")).to_contain_text(re.compile(r"p50 [\d.]+ [nµm]?s\s*p99 [\d.]+ [nµm]?s"))
    expect(tab.region("Timer events")).to_contain_text(re.compile(r"armed [\d.]+k?/s"))
    traffic = tab.region("Traffic")
    traffic.get_by_role("button", name="Bytes").click()
    expect(traffic).to_contain_text(re.compile(r"eager [\d.]+ [KM]iB/s.*rendezvous [\d.]+ [KM]iB/s"))
    for region in (traffic, tab.region("Rank to rank")):
        wait_until(lambda region=region: region.locator("canvas").evaluate(INKED_PIXELS) > 50, "blue ink")


def test_an_uploaded_script_that_fails_shows_its_traceback(tab, dashboard, client):
    page = tab.open(dashboard, "/submit")
    page.get_by_role("radio", name="Your own script").check()
    chooser = page.get_by_label("Script", exact=True)
    chooser.set_input_files({"name": "old.py", "mimeType": "text/x-python", "buffer": b"# caf\xe9"})
    expect(page.get_by_text("The script is not UTF-8 text")).to_be_visible()

    source = b"\xef\xbb\xbfimport sys\r\nraise ValueError(sys.argv[1:])\r\n"
    chooser.set_input_files({"name": "mine.py", "mimeType": "text/x-python", "buffer": source})
    expect(tab.region("Source")).to_contain_text("raise ValueError")
    page.get_by_label("Arguments").fill("""plain "two words" --say='it is'""")
    page.get_by_role("button", name="Submit job").click()
    expect(tab.region("Diagnosis")).to_contain_text("ValueError: ['plain', 'two words', '--say=it is']")


def test_a_deadlock_is_explained_and_drawn(tab, dashboard, client):
    job = submit_script(client, NEAR_MISS, ranks=4, on_deadlock="wait")
    page = tab.open(dashboard, f"/jobs/{job}")
    expect(tab.region("Diagnosis")).to_contain_text(re.compile(f"Deadlock.*tag 7.*tag {HUGE_TAG}"))
    expect(tab.region("Wait-for graph").locator(".arrow[data-tone=bad]")).to_have_count(4)
    expect(tab.region("Ranks")).to_contain_text("script.py:7")
    expect(tab.region("Queue inspector")).to_contain_text("4 posted · 1 unexpected · 0 send")

    page.get_by_role("button", name="Rank 0,").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    assert page.url.endswith("?rank=1")
    expect(tab.region("Output").locator(".line")).to_have_text(["ready 1"])
    rows = tab.region("Queue inspector").locator("tbody tr")
    expect(rows).to_contain_text([re.compile("posted.*from 0.*7"), re.compile(f"unexpected.*{HUGE_TAG}.*300 B")])

    tab.region("Rank to rank").locator("canvas").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(tab.region("Rank to rank")).to_contain_text("0 to 1: 1 message, 300 B")


def test_a_deadlock_among_some_ranks_says_why_the_job_goes_on(tab, dashboard, client):
    source = """
        import time, tagwire
        comm = tagwire.world()
        comm.recv(1 - comm.rank) if comm.rank < 2 else time.sleep(600)
    """
    tab.open(dashboard, f"/jobs/{submit_script(client, source, ranks=3)}")
    expect(tab.region("Diagnosis")).to_contain_text(re.compile("Deadlock.*goes on for now, with 1 rank still running"))


def test_a_cell_picked_before_the_first_sample_stays_picked(tab, dashboard, client, monkeypatch):
    monkeypatch.setattr(Client, "metrics", lambda *_: JobMetrics())
    job = submit_script(client, NEAR_MISS, ranks=2, on_deadlock="wait")
    page = tab.open(dashboard, f"/jobs/{job}")
    heat_map = tab.region("Rank to rank")
    expect(heat_map).to_contain_text("Nothing was sent")
    heat_map.locator("canvas").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(heat_map).to_contain_text("0 to 1: 0 messages, 0 B")

    monkeypatch.undo()
    expect(heat_map).to_contain_text("0 to 1: 1 message, 300 B")


def test_the_heat_map_owns_up_to_empty_messages(tab, dashboard, client):
    job = client.wait(submit_script(client, "import tagwire; tagwire.world().barrier()", ranks=2), timeout=60)
    tab.open(dashboard, f"/jobs/{job.id}")
    expect(tab.region("Rank to rank")).to_contain_text("Only empty messages were sent")


def test_totals_show_the_rank_that_the_others_wait_for(tab, dashboard, client):
    source = """
        import time, tagwire
        comm = tagwire.world()
        comm.barrier()
        if comm.rank == 0:
            time.sleep(2)
            comm.send_buffer(bytes(3 << 20), 1)
        else:
            comm.recv()
    """
    job = client.wait(submit_script(client, source, ranks=2), timeout=60)
    tab.open(dashboard, f"/jobs/{job.id}")
    ranks = tab.region("Ranks")
    ranks.get_by_role("button", name="Totals").click()
    expect(ranks.locator("tbody td:nth-child(5)").first).to_have_text("3 MiB")
    expect(ranks.locator("tbody td:nth-child(6)").last).to_have_text("3 MiB")
    slow, waiting = (int(text.rstrip("%")) for text in ranks.locator(".share").all_text_contents())
    assert slow < waiting


def test_among_64_ranks_the_one_to_blame_stands_out(tab, make_cluster):
    source = """
        import tagwire
        comm = tagwire.world()
        comm.recv(40) if comm.rank == 17 else comm.barrier()
    """
    cluster = make_cluster(workers=2, slots=32)
    with Client(cluster.address, cluster.token) as client, Dashboard(cluster.address, cluster.token, port=0) as serving:
        job = client.wait(submit_script(client, source, ranks=64), timeout=100)
        page = tab.open(serving, f"/jobs/{job.id}")
        expect(tab.region("Diagnosis")).to_contain_text(re.compile("Deadlock.*barrier.*rank 17"))
        expect(tab.region("Wait-for graph").locator(".notable text")).to_have_text(["17"])
        expect(tab.region("Ranks").locator(".tiles button")).to_have_count(64)
        assert page.evaluate("document.documentElement.scrollWidth") == 1440
        page.close()


def test_a_page_over_the_limit_says_so_and_waits_its_turn(tab, dashboard, monkeypatch):
    monkeypatch.setattr("tagwire_dashboard.live.events.MAX_STREAMS", 0)
    page = tab.open(dashboard)
    expect(page.get_by_text("Too many pages")).to_be_visible()
    monkeypatch.undo()
    expect(tab.region("Workers")).to_contain_text("worker-0")


def test_the_report_of_a_job_that_deadlocked_remains(tab, dashboard, client):
    job = client.wait(submit_script(client, NEAR_MISS, ranks=3), timeout=60)
    page = tab.open(dashboard, f"/jobs/{job.id}")
    expect(tab.region("Diagnosis")).to_contain_text(re.compile("Deadlock.*tag 7"))
    expect(tab.region("Wait-for graph").locator(".arrow")).to_have_count(3)
    expect(page.get_by_role("button", name="Cancel job")).to_be_hidden()


def test_markup_in_a_name_a_log_line_or_a_search_stays_text(tab, dashboard, client):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    job = client.wait(submit_script(client, f"print({markup!r}); raise OSError({markup!r})", name=markup), timeout=60)
    page = tab.open(dashboard, f"/jobs/{job.id}")
    for place in (page.get_by_role("heading", level=1), tab.region("Output"), tab.region("Diagnosis")):
        expect(place).to_contain_text(markup)
    expect(page.locator("main img")).to_have_count(0)

    page.get_by_role("link", name="Jobs").click()
    page.get_by_label("Search jobs").fill("<b>bold</b>")
    expect(page.locator(".jobs .name")).to_have_text([markup])
    expect(page.locator("main img")).to_have_count(0)


def test_history_is_searched_and_paged_in_the_address(tab, dashboard, client):
    for number in range(30):
        client.cancel(submit_script(client, "", ranks=99, name=f"sweep-{number}"))
    page = tab.open(dashboard, "/jobs")
    expect(page.locator(".jobs .name")).to_have_count(25)
    page.keyboard.press("/")
    page.keyboard.type("sweep")
    expect(page).to_have_url(re.compile("search=sweep$"))
    page.get_by_role("link", name="Older").click()
    page.reload()
    expect(page.locator(".jobs .name")).to_have_text([f"sweep-{number}" for number in range(4, -1, -1)])

    page.get_by_role("button", name="Running").click()
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.goto(f"{dashboard.url}/jobs/zzzz")
    expect(page.get_by_role("link", name="Search the history")).to_be_visible()


def test_a_flood_of_output_keeps_the_page_small(tab, dashboard, client):
    job = submit_script(client, "for n in range(300_000): print('line', n)")
    tab.open(dashboard, f"/jobs/{job}")
    lines = tab.region("Output").locator(".line")
    expect(lines.last).to_have_text("line 299999")
    assert lines.count() <= 1000
    expect(tab.region("Output")).to_contain_text("the download has them all")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_fits_a_phone(browser, dashboard, client, scheme):
    job = client.wait(submit_script(client, NEAR_MISS, ranks=2, name="a-very-long-name" * 10), timeout=60)
    views = {"/": "worker-0", "/jobs": "newest first", "/submit": "Your own script", f"/jobs/{job.id}": "ready 1"}
    with Tab(browser, viewport={"width": 360, "height": 740}, color_scheme=scheme) as phone:
        for path, text in views.items():
            page = phone.open(dashboard, path)
            expect(page.get_by_text(text)).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") == 360, path

        background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] > 128"
        assert page.evaluate(background) == (scheme == "light")
        page.get_by_role("button", name="Switch between light and dark").click()
        page.reload()
        assert page.evaluate(background) == (scheme == "dark")
    assert phone.errors == []


def test_an_empty_cluster_says_what_to_do_and_the_page_recovers_from_outages(tab, make_cluster):
    cluster, port = make_cluster(workers=0), free_port()
    with Dashboard(cluster.address, cluster.token, port=port) as dashboard:
        page = tab.open(dashboard)
        expect(tab.region("Workers")).to_contain_text("Run tagwire worker")
        expect(tab.region("Jobs")).to_contain_text("tagwire submit")

        cluster.broker.kill()
        expect(page.get_by_text("The broker is out of reach")).to_be_visible()
        cluster.start_broker()
        expect(page.get_by_role("status")).to_have_text("Live")
    expect(page.get_by_text("Connection lost")).to_be_visible()

    cluster.start_worker()
    with Dashboard(cluster.address, cluster.token, port=port):
        expect(tab.region("Workers")).to_contain_text("worker-0")
        expect(page.locator("#outage")).to_be_hidden()
        page.close()
    tab.excuse_failed_requests()


def test_run_serves_its_one_job_until_it_ends(tab, start_job, tmp_path):
    source = """
        import os, sys, time
        print("waiting", flush=True)
        while not os.path.exists(sys.argv[1]):
            time.sleep(0.05)
        print("last words")
    """
    launcher = start_job(source, 2, "--dashboard", args=[tmp_path / "go"])
    launcher.wait_for("?token=")
    page = tab.page
    page.goto(re.search(r"http://\S+", launcher.stderr + launcher.stdout)[0])
    expect(tab.region("Output").locator(".line")).to_have_text(["waiting"] * 2)
    expect(page.get_by_role("link", name="Submit")).to_be_hidden()
    expect(page.get_by_role("button", name=re.compile("Run again|Collect files"))).to_have_count(0)

    (tmp_path / "go").touch()
    launcher.wait().check()
    expect(page.get_by_text("The run is over")).to_be_visible()
    expect(tab.region("Diagnosis")).to_contain_text("Succeeded")
    expect(tab.region("Output")).to_contain_text("last words")
