"""Back, reload, the history's pages, and the focus."""

import re
import time

from playwright.sync_api import expect

from support.browser import Tab
from support.scripts import submit_script
from tagwire_broker import JobSpec


def scroll_to(page, top):
    page.evaluate("top => new Promise(done => { addEventListener('scroll', done); scrollTo(0, top); })", top)


def comes_to(page, top):
    page.wait_for_function("top => scrollY === top", arg=top)


def test_back_forward_and_reload_keep_the_scroll_position(browser, dashboard, client):
    job = client.wait(submit_script(client, "print('done')", name="scrolled"), timeout=60)
    for _ in range(20):
        client.cancel(submit_script(client, "", ranks=99))
    with Tab(browser, viewport={"width": 1200, "height": 400}) as tab:
        page = tab.open(dashboard, "/jobs")
        link = page.get_by_role("link", name="scrolled")
        link.scroll_into_view_if_needed()
        top = page.evaluate("scrollY")
        assert top > 200
        link.click()
        expect(tab.region("Output")).to_contain_text("done")
        assert (page.url.endswith(job.id), page.evaluate("scrollY")) == (True, 0)
        scroll_to(page, 700)
        for move, place in ((page.go_back, top), (page.reload, top), (page.go_forward, 700), (page.reload, 700)):
            move()
            comes_to(page, place)
    assert tab.errors == []


def test_a_reload_is_not_taken_for_an_outage_whose_banner_moves_the_page(browser, dashboard):
    with Tab(browser, viewport={"width": 1200, "height": 400}) as tab:
        page = tab.open(dashboard, "/submit")
        expect(page.get_by_role("button", name="Submit job")).to_be_visible()
        scroll_to(page, 300)
        # The next page is slow to come, so this one has the time to be drawn again.
        page.route("**/submit", lambda route: (time.sleep(0.3), route.continue_()))
        page.reload()
        page.wait_for_function("() => scrollY > 0")
        assert page.evaluate("scrollY") == 300


def test_back_and_reload_keep_the_form_until_logout(tab, dashboard, client, cluster):
    page = tab.open(dashboard, "/submit")
    page.get_by_role("radio", name="Your own script").check()
    script = {"name": "mine.py", "mimeType": "text/x-python", "buffer": b"import sys; print(sys.argv[1:])"}
    page.get_by_label("Script", exact=True).set_input_files(script)
    page.get_by_role("spinbutton", name="Ranks").fill("1")
    page.get_by_label("Arguments").fill("a 'b c'")
    page.get_by_label("On deadlock").select_option(label="Leave it to look at")
    jobs = set()
    for move in (page.reload, page.go_back):
        move()
        expect(tab.region("Source")).to_contain_text("print(sys.argv[1:])")
        page.get_by_role("button", name="Submit job").click()
        expect(tab.region("Output").locator(".line")).to_have_text(["['a', 'b c']"])
        jobs.add(page.url.rpartition("/")[2])
    assert [client.job(job).options.on_deadlock for job in jobs] == ["wait", "wait"]

    page.go_back()
    # A logout that overtook the form's requests would have them refused, which Chromium logs as an error.
    expect(page.get_by_label("Arguments")).to_have_value("a 'b c'")
    page.get_by_role("button", name="Log out").click()
    page.get_by_label("Token").fill(cluster.token)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Arguments")).to_have_value("")


def test_a_refusal_names_the_field_as_the_form_does_and_focuses_it(tab, dashboard, client):
    page = tab.open(dashboard, "/submit")
    page.get_by_label("Time limit").fill("0")
    page.get_by_role("button", name="Submit job").click()
    expect(page.get_by_role("alert")).to_have_text("Time limit must be a positive number of seconds, not 0")
    expect(page.get_by_label("Time limit")).to_be_focused()

    page.route("**/api/v1/jobs", lambda route: route.fulfill(status=502, content_type="text/html", body="<h1>Oops"))
    page.get_by_role("button", name="Submit job").click()
    expect(page.get_by_role("alert")).to_have_text("Something other than the dashboard answered, with status 502")
    expect(page.get_by_role("button", name="Submit job")).to_be_focused()

    page.goto(f"{dashboard.url}/job/abc")
    expect(page.get_by_text("The dashboard has nothing at /job/abc.")).to_be_visible()
    page.get_by_role("link", name="Open the dashboard").click()
    expect(tab.region("Workers")).to_be_visible()
    tab.excuse_failed_requests()


def test_the_history_has_a_total_owners_and_a_way_to_newer_jobs(browser, dashboard, client):
    specs = (JobSpec(ranks=99, command=["sweep.py", "--rate", f"{n} %"], owner="<ada>") for n in range(60))
    jobs = [client.submit(spec) for spec in specs]
    client.submit(JobSpec(ranks=99, command=["other.py"], owner="bob"))
    with Tab(browser, viewport={"width": 360, "height": 740}) as phone:
        page = phone.open(dashboard, "/jobs")
        page.get_by_role("link", name="<ada>").first.click()
        expect(page.get_by_label("Owner")).to_have_value("<ada>")
        for step, first in (("Older", 26), ("Older", 51), ("Newer", 26), ("Newer", 1)):
            page.get_by_role("link", name=step).click()
            expect(page.locator(".pager span")).to_have_text(re.compile(f"^{first}.{min(first + 24, 60)} of 60 jobs"))
            shown = rf"--rate '{60 - first} %'\s+{jobs[-first].id}\s.*\d\d:\d\d:\d\d\s+<ada>"
            assert re.search(shown, page.locator(".jobs tbody tr").first.inner_text())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_label("Owner").fill("bob")
        expect(page.locator(".pager")).to_have_text("1 job, newest first")
    assert phone.errors == []
