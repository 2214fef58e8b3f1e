"""The page under a path prefix, through a proxy."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.browser import Tab
from support.prefix_proxy import PrefixProxy
from support.processes import free_port
from support.scripts import FOREVER
from tagwire_dashboard import Dashboard

PREFIX = "/user/ada%40lab/proxy/1"


@pytest.fixture
def proxy():
    with PrefixProxy() as serving:
        yield serving
    assert serving.missed == []


def query_of(dashboard):
    return dashboard.link.partition("?")[2]


@pytest.mark.parametrize(
    ("style", "told"), [("jupyter", True), ("jupyter", False), ("silent", True), ("silent", False), ("absolute", True)]
)
def test_everything_stays_under_the_prefix(tab, proxy, cluster, client, style, told):
    root = proxy.url + PREFIX
    with Dashboard(cluster.address, cluster.token, port=0, url=root if told else None) as dashboard:
        proxy.route(PREFIX, dashboard.port, style)
        page = tab.page
        page.goto(dashboard.link if told else f"{root}/?{query_of(dashboard)}")
        expect(tab.region("Workers")).to_contain_text("worker-1")
        assert page.url == f"{root}/"
        assert [cookie["path"] for cookie in tab.context.cookies()] == [PREFIX if told or style == "jupyter" else "/"]

        page.get_by_role("link", name="Submit", exact=True).click()
        page.get_by_label("Arguments").fill("--seconds 1")
        page.get_by_role("button", name="Submit job").click()
        expect(tab.region("Diagnosis")).to_contain_text("Succeeded")
        assert page.url.startswith(f"{root}/jobs/")
        page.reload()
        first = tab.region("Output").locator(".line").first.text_content()
        with page.expect_download() as download:
            tab.region("Output").get_by_role("link", name="Download").click()
        assert first in Path(download.value.path()).read_text()

        page.goto(f"{root}/jobs/?state=succeeded")
        expect(page).to_have_url(f"{root}/jobs?state=succeeded")
        expect(page.locator(".jobs .name").first).to_have_text("ring")
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_role("heading", name="Log in")).to_be_visible()
        assert tab.context.cookies() == []


def test_a_hubs_host_name_needs_no_setting_where_the_browser_takes_it_for_secure(browser, proxy, dashboard):
    proxy.route(PREFIX, dashboard.port, "jupyter")
    with Tab(browser) as tab:
        tab.page.goto(f"http://hub.localhost:{proxy.port}{PREFIX}/")  # It is loopback, and counts as HTTPS does.
        tab.page.get_by_label("Token").fill(dashboard.link)
        tab.page.keyboard.press("Enter")
        expect(tab.region("Workers")).to_contain_text("worker-1")


@pytest.mark.parametrize("style", ["jupyter", "absolute"])
def test_two_dashboards_behind_one_host_keep_their_own_logins(tab, proxy, cluster, style):
    with (
        Dashboard(cluster.address, cluster.token, port=0, url=proxy.url + "/proxy/{port}") as first,
        Dashboard(cluster.address, cluster.token, port=0, url=proxy.url + "/proxy/{port}") as second,
    ):
        pages = {first: tab.page, second: tab.new_window()}
        for dashboard, page in pages.items():
            proxy.route(f"/proxy/{dashboard.port}", dashboard.port, style)
            page.goto(f"{dashboard.url}?{query_of(dashboard)}")  # Without the slash, as people type it.
            expect(page).to_have_url(f"{dashboard.url}/")
        pages[second].get_by_role("button", name="Log out").click()
        expect(pages[second].get_by_role("heading", name="Log in")).to_be_visible()
        pages[first].get_by_role("link", name="Jobs", exact=True).click()
        pages[first].reload()
        expect(pages[first].get_by_role("status")).to_have_text("Live")
        pages[first].close()


def test_the_link_of_run_opens_its_job(tab, proxy, start_job):
    port = free_port()
    proxy.route(f"/proxy/{port}", port, "jupyter")
    launcher = start_job(FOREVER, 1, "--dashboard-port", port, "--dashboard-url", proxy.url + "/proxy/{port}")
    launcher.wait_for("?token=")
    link = re.search(r"http://\S+", launcher.stderr)[0]
    tab.page.goto(link)
    expect(tab.region("Output").locator(".line")).to_have_text(["started"])
    tab.page.get_by_role("link", name="tagwire").click()
    expect(tab.page).to_have_url(link.partition("?")[0])
    tab.page.close()
