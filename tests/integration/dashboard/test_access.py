"""Who is let in, and from where."""

import time

import httpx
import pytest

from support.processes import free_port, tagwire
from tagwire_common.errors import Error
from tagwire_dashboard import Dashboard
from tagwire_dashboard.auth import links, login_tokens

OPEN = {"/healthz", "/prometheus/targets", "/api/v1/session"}


def test_a_pass_admits_until_it_expires_and_only_to_its_own_cluster():
    issued = login_tokens.issue("secret", expires=1000)
    assert login_tokens.admits("secret", issued, now=999)
    assert not login_tokens.admits("secret", issued, now=1000)
    assert not login_tokens.admits("another", issued, now=999)
    assert not login_tokens.admits("secret", issued.replace(".3e8.", ".fff."), now=999)


@pytest.mark.parametrize("offered", ["", " ", "secre", "secret2", "1..", "\ud800", "ünï"])
def test_nothing_else_admits(offered):
    assert not login_tokens.admits("secret", offered, now=0)


def test_every_route_but_the_open_ones_needs_a_login(stranger):
    paths = stranger.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods if path not in OPEN]
    routes += [("get", f"/api/v1/live/{feed}") for feed in ("cluster", "jobs", "jobs/{id}")]
    assert len(routes) > 12
    for method, path in routes:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            reply = stranger.request(method, path.format(id="abc", name="abc"), headers=headers)
            assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), path


def test_the_link_logs_in_without_showing_the_token(dashboard, stranger, cluster):
    assert cluster.token not in dashboard.link
    reply = stranger.get(dashboard.link)
    assert (reply.status_code, reply.headers["Location"]) == (303, "?login=accepted")
    cookie = reply.headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert cluster.token not in cookie
    assert stranger.get("/api/v1/jobs").status_code == 200

    stranger.delete("/api/v1/session")
    assert stranger.get("/api/v1/jobs").status_code == 401


def test_an_expired_link_gives_no_cookie(stranger, cluster):
    reply = stranger.get("/jobs", params={"token": login_tokens.issue(cluster.token, time.time() - 1)})
    assert reply.headers["Location"] == "?login=refused"
    assert not stranger.cookies


@pytest.mark.parametrize("paste", ["{token}", " {token}\r\n", "{link}"])
def test_the_token_or_the_link_can_be_pasted(stranger, dashboard, cluster, paste):
    assert stranger.post("/api/v1/session", json={"token": "wrong"}).status_code == 401
    stranger.post("/api/v1/session", json={"token": paste.format(token=cluster.token, link=dashboard.link)})
    assert stranger.get("/api/v1/session").json()["authenticated"]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:7780", 200),
        ("WALL.example", 200),
        ("other.example", 400),
        ("localhost.other.example", 400),
        ("other.example@localhost", 400),
        ("[", 400),
    ],
)
def test_the_host_is_checked(api, host, status):
    assert api.get("/workers", headers={"Host": host}).status_code == status


def test_the_origin_is_checked(api, dashboard, client):
    job = {"example": "ring", "ranks": 1, "name": "from-elsewhere"}
    for origin in ("http://other.example", "null", f"http://127.0.0.1:{dashboard.port + 1}"):
        assert api.post("/jobs", json=job, headers={"Origin": origin}).status_code == 403
    assert client.jobs(search="from-elsewhere").items == []
    assert api.post("/jobs", json=job, headers={"Origin": dashboard.url}).status_code == 201


def test_behind_a_proxy_the_public_url_is_trusted_and_the_cookie_is_secure(cluster):
    with Dashboard(cluster.address, cluster.token, port=0, url="https://Jobs.example:443/") as proxied:
        assert proxied.link.startswith("https://jobs.example/?token=")
        reply = httpx.post(
            f"http://127.0.0.1:{proxied.port}/api/v1/session",
            json={"token": cluster.token},
            headers={"Host": "jobs.example", "Origin": "https://jobs.example"},
            trust_env=False,
        )
    assert "Secure" in reply.headers["Set-Cookie"]


@pytest.mark.parametrize(
    "url",
    [
        "ftp://host",
        "http://host/a/../b",
        "http://host//a",
        "http://host/?a=b",
        "http://",
        "http://host:port",
        "http://me@host",
    ],
)
def test_a_bad_url_is_named(url):
    with pytest.raises(Error, match="is not a dashboard's URL"):
        links.check_url(url, 80)


def test_the_commands_find_each_other_and_keep_the_link_out_of_logs(cluster):
    port = free_port()
    with cluster.spawn("dashboard", "--port", port) as daemon:
        daemon.wait_for(f"http://127.0.0.1:{port}")
        (link,) = cluster.cli("link").lines
        with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as http:
            http.get(link)
            assert len(http.get(f"http://127.0.0.1:{port}/api/v1/workers").json()) == 2

        second = cluster.cli("dashboard", "--port", port, check=False).check(125)
        assert f"127.0.0.1:{port}: address already in use" in second.stderr

        daemon.popen.terminate()
        ended = daemon.wait().check()
    assert "token=" not in ended.stdout + ended.stderr


def test_link_without_a_token_says_where_to_get_one(tmp_path):
    assert "TAGWIRE_TOKEN" in tagwire("link", env={"TAGWIRE_HOME": tmp_path}).check(125).stderr
