"""Logging out ends the session on the server, or says that it did not."""

import httpx
import pytest
from playwright.sync_api import expect

from support.browser import Tab
from support.processes import free_port
from support.scripts import submit_script
from tagwire_dashboard import Dashboard
from tagwire_dashboard.auth.sessions import SESSION_SECONDS, Sessions

CHATTY = "import time\nwhile True: print('secret'); time.sleep(0.05)"


def status_with(dashboard, cookies):
    return httpx.get(f"{dashboard.url}/api/v1/jobs", cookies=cookies, trust_env=False, timeout=60).status_code


def cookies_of(tab):
    return {cookie["name"]: cookie["value"] for cookie in tab.context.cookies()}


def expect_logged_out(page):
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    expect(page.locator(".log, .jobs")).to_have_count(0)


def test_every_window_stops_and_other_browsers_go_on(tab, browser, dashboard, client):
    path = f"/jobs/{submit_script(client, CHATTY)}"
    watching = tab.open(dashboard, path)
    expect(tab.region("Output")).to_contain_text("secret")
    hidden = tab.new_window()
    hidden.goto(f"{dashboard.url}/jobs")
    expect(hidden.locator(".jobs .name").first).to_be_visible()
    hidden.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
    hidden.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    cookies = cookies_of(tab)

    with Tab(browser) as copy, Tab(browser) as colleague:
        copy.context.add_cookies(tab.context.cookies())
        copy.page.goto(dashboard.url + path)
        expect(copy.region("Output")).to_contain_text("secret")
        colleague.open(dashboard, path)

        leaving = tab.new_window()
        leaving.goto(dashboard.link)
        leaving.get_by_role("button", name="Log out").click()
        for page in (leaving, watching, hidden, copy.page):
            expect_logged_out(page)
        assert status_with(dashboard, cookies) == 401
        assert status_with(dashboard, cookies_of(colleague)) == 200


def test_a_restart_keeps_logins_and_logouts(tab, cluster):
    port = free_port()
    with Dashboard(cluster.address, cluster.token, port=port) as dashboard:
        page = tab.open(dashboard)
        old = cookies_of(tab)
        page.get_by_role("button", name="Log out").click()
        expect_logged_out(page)
        tab.open(dashboard)
        page.close()
    with Dashboard(cluster.address, cluster.token, port=port) as dashboard:
        assert (status_with(dashboard, old), status_with(dashboard, cookies_of(tab))) == (401, 200)


def test_a_logout_that_the_server_never_heard_says_so_and_can_be_repeated(tab, cluster):
    port = free_port()
    with Dashboard(cluster.address, cluster.token, port=port) as dashboard:
        page = tab.open(dashboard)
        expect(page.get_by_role("status")).to_have_text("Live")
    page.get_by_role("button", name="Log out").click()
    failure = page.get_by_role("dialog", name="Logging out failed")
    expect(failure).to_contain_text("The dashboard's server does not answer")

    with Dashboard(cluster.address, cluster.token, port=port) as dashboard:
        expect(page.locator("#pulse")).to_have_text("Live")
        cookies = cookies_of(tab)
        failure.get_by_role("button", name="Try again").click()
        expect_logged_out(page)
        assert status_with(dashboard, cookies) == 401
    tab.excuse_failed_requests()


def test_a_logout_that_cannot_be_recorded_says_so(tab, cluster, tmp_path):
    with Dashboard(cluster.address, cluster.token, port=0, home=tmp_path) as dashboard:
        page = tab.open(dashboard)
        (record,) = (tmp_path / "sessions").iterdir()
        record.unlink()
        record.mkdir()  # Not even root can unlink this.
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_role("dialog", name="Logging out failed")).to_contain_text("cannot delete")
        page.close()
    tab.excuse_failed_requests()


def test_a_download_ends_with_its_session(dashboard, stranger, client):
    job = client.wait(submit_script(client, "for _ in range(60_000): print('x' * 999)"), timeout=100)
    stranger.get(dashboard.link)
    with stranger.stream("GET", f"/api/v1/jobs/{job.id}/output") as reply:
        stranger.delete("/api/v1/session").raise_for_status()
        with pytest.raises(httpx.RemoteProtocolError):
            reply.read()


def test_a_cookie_is_no_pass_for_a_new_session(dashboard, stranger):
    stranger.get(dashboard.link)
    (cookie,) = stranger.cookies.values()
    stranger.cookies.clear()
    assert stranger.post("/api/v1/session", json={"token": cookie}).status_code == 401


@pytest.mark.parametrize("place", ["folder", "memory", "unwritable"])
def test_a_session_lasts_from_its_last_renewal_until_it_is_ended(tmp_path, place):
    (tmp_path / "file").touch()
    folder = {"folder": tmp_path / "sessions", "memory": None, "unwritable": tmp_path / "file" / "sessions"}[place]
    sessions = Sessions("token", folder)
    idle, busy = sessions.start(now=0), sessions.start(now=0)
    sessions.renew(busy, now=100)
    assert [sessions.admits(cookie, SESSION_SECONDS) for cookie in (idle, busy, "")] == [False, True, False]
    sessions.end(busy)
    sessions.renew(busy, now=200)
    assert not sessions.admits(busy, now=200)


def test_session_files_hold_no_cookie_and_outlast_neither_the_token_nor_their_time(tmp_path):
    cookie = Sessions("token", tmp_path).start(now=0)
    (record,) = tmp_path.iterdir()
    assert cookie not in record.name + record.read_text()
    assert not Sessions("new token", tmp_path).admits(cookie, now=0)
    Sessions("token", tmp_path).start(now=SESSION_SECONDS)
    assert not record.exists()
