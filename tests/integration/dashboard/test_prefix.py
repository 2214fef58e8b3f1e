"""The dashboard under a path prefix, and the commands that are told of one."""

import re
from urllib.parse import urljoin

import httpx
import pytest

from support.processes import TAGWIRE, Process, free_port, tagwire
from support.scripts import FOREVER
from tagwire_dashboard import Dashboard
from tagwire_dashboard.auth import links

HUB = "https://hub.example/user/ada%40lab/proxy/{port}"


@pytest.fixture(scope="module")
def prefixed(cluster):
    with Dashboard(cluster.address, cluster.token, port=0, url=HUB) as serving:
        yield serving


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("HTTPS://Hub.example:443/User/Ada/", "https://hub.example/User/Ada"),
        ("hub.example/user/zoë x/proxy/{port}/", "http://hub.example/user/zo%C3%AB%20x/proxy/81"),
        ("https://{port}.example/a%40b", "https://81.example/a%40b"),
    ],
)
def test_a_url_may_have_a_path_and_the_port(given, url):
    assert links.check_url(given, 81) == url


@pytest.mark.parametrize("way", ["stripped and named", "stripped", "whole", "escaped twice"])
def test_replies_name_the_prefix_however_it_arrives(prefixed, cluster, client, way):
    prefix = f"/user/ada%40lab/proxy/{prefixed.port}"
    headers = {"Host": "hub.example", "Origin": "https://hub.example", "Authorization": f"Bearer {cluster.token}"}
    headers |= {"X-Forwarded-Context": prefix} if way == "stripped and named" else {}
    kept = {"whole": prefix, "escaped twice": prefix.replace("%", "%25")}.get(way, "")
    base = f"http://127.0.0.1:{prefixed.port}{kept}"
    with httpx.Client(base_url=base, headers=headers, timeout=60, trust_env=False) as http:
        assert f'src="{prefix}/static/js/main.js"' in http.get("/jobs/abc").text
        assert http.get("/static/js/main.js").headers["Cache-Control"] == "no-cache"
        assert http.get("/openapi.json").json()["servers"] == [{"url": prefix}]
        made = http.post("/api/v1/jobs", json={"example": "ring", "ranks": 1})
        assert made.headers["Location"] == f"{prefix}/api/v1/jobs/{made.json()['id']}"
        assert urljoin(f"{prefix}/jobs/?a=b", http.get("/jobs/?a=b").headers["Location"]) == f"{prefix}/jobs?a=b"
        cookie = http.post("/api/v1/session", json={"token": cluster.token}).headers["Set-Cookie"]
        assert {f"Path={prefix}", "Secure"} <= set(cookie.split("; "))


def test_it_can_still_be_reached_past_the_proxy(prefixed, cluster):
    with httpx.Client(base_url=f"http://127.0.0.1:{prefixed.port}", timeout=60, trust_env=False) as http:
        assert 'src="../static/js/main.js"' in http.get("/jobs/abc").text
        http.post("/api/v1/session", json={"token": cluster.token})
        assert http.get("/api/v1/jobs").status_code == 200


@pytest.mark.parametrize(
    "prefix", ["//other.example", "http://other.example", '/a"><b', "/a;Domain=b", "/a/../b", "\\a"]
)
def test_a_prefix_that_is_not_a_plain_path_is_ignored(stranger, prefix):
    assert stranger.get("/", headers={"X-Forwarded-Prefix": prefix}).text == stranger.get("/").text


def test_an_unknown_host_is_answered_only_through_a_tls_proxy(api):
    forwarded, secure = {"X-Forwarded-Prefix": "/user/ada/proxy/1"}, {"Sec-Fetch-Site": "same-origin"}
    for headers, status in ((forwarded, 400), (secure, 400), (forwarded | secure, 200)):
        assert api.get("/workers", headers={"Host": "hub.example"} | headers).status_code == status
    elsewhere = {"Host": "hub.example", "Origin": "https://other.example"}
    assert api.get("/workers", headers=forwarded | secure | elsewhere).status_code == 403


@pytest.mark.parametrize("header", ["Bearer of-the-hub", "token of-the-hub", "Basic YTpi", "Bearer"])
def test_a_proxys_authorization_header_does_not_override_the_cookie(stranger, dashboard, header):
    stranger.headers["Authorization"] = header
    assert stranger.get("/api/v1/jobs").status_code == 401
    stranger.get(dashboard.link)
    assert stranger.get("/api/v1/jobs").status_code == 200


def test_up_and_link_give_the_public_url(tmp_path):
    port, env = free_port(), {"TAGWIRE_HOME": tmp_path}
    flags = ["--workers", 0, "--broker-port", 0, "--dashboard-port", port]
    with Process([TAGWIRE, "up", *flags], env=env | {"TAGWIRE_DASHBOARD_URL": HUB}) as up:
        up.wait_for(HUB.format(port=port))
        assert tagwire("link", env=env).stdout.startswith(f"{HUB.format(port=port)}/?token=")
        assert tagwire("link", "--url", "b/{port}", env=env).stdout.startswith(f"http://b/{port}/?token=")
        up.popen.terminate()
        up.wait().check()
    assert "is not a dashboard's URL" in tagwire("up", *flags, "--dashboard-url", "ftp://a", env=env).check(125).stderr


@pytest.mark.parametrize(
    ("flags", "variable", "start"),
    [
        (["--dashboard-url", HUB], "", "https://hub.example/user/ada%40lab/proxy/"),
        (["--dashboard"], HUB, "https://hub.example/user/ada%40lab/proxy/"),
        (["--dashboard"], "https://the-clusters.example", "http://127.0.0.1:"),
    ],
)
def test_run_puts_its_port_in_the_link(start_job, flags, variable, start):
    launcher = start_job(FOREVER, 1, *flags, env={"TAGWIRE_DASHBOARD_URL": variable})
    launcher.wait_for("?token=")
    port = re.search(rf"{re.escape(start)}(\d+)/jobs/\w+\?token=", launcher.stderr)[1]
    assert httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False, timeout=60).status_code == 200


def test_run_names_a_bad_url_and_starts_no_rank(start_job):
    ended = start_job(FOREVER, 1, "--dashboard-url", "ftp://a").wait().check(125)
    assert ("is not a dashboard's URL" in ended.stderr, ended.stdout) == (True, "")
