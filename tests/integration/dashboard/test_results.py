"""A job's files over HTTP, and running it again or deleting it."""

import contextlib
import hashlib
import io
import os
import re
import socket
import sqlite3
import subprocess
import tarfile
import time
import tracemalloc
from urllib.parse import unquote

import httpx
import pytest

from support.processes import wait_until
from support.scripts import FOREVER, await_output, submit_script
from tagwire_dashboard import Dashboard
from tagwire_dashboard.files import listings

NAMES = ["plain.txt", 'a "b"; c\r\nSet-Cookie: d=e', "déjà/vu 100%?#.html", "x" * 200 + "/" + "y" * 200, "empty"]
WRITER = f"""
    import os
    for name in {NAMES!r}:
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        open(name, "w", newline="").write("" if name == "empty" else "<script>" + name)
    open(b"latin\\xe9", "w").write("not UTF-8")
    os.chmod("plain.txt", 0o755)
    os.symlink("../plain.txt", "déjà/link")
"""


def finished(client, source, **settings):
    return client.wait(submit_script(client, source, **settings), timeout=100).id


def test_each_file_downloads_under_its_name_and_never_as_a_page(api, client):
    job = finished(client, WRITER)
    listed = {file["name"]: file for file in api.get(f"/jobs/{job}/files").json()["items"]}
    assert set(listed) == {*NAMES, "latin\\xe9", "déjà/link"}
    for name in [*NAMES, "latin\\xe9"]:
        reply = api.get(f"/jobs/{job}/file", params={"name": name})
        assert reply.content.decode() == {"empty": "", "latin\\xe9": "not UTF-8"}.get(name, f"<script>{name}")
        assert reply.headers["Tagwire-SHA256"] == listed[name]["sha256"] == hashlib.sha256(reply.content).hexdigest()
        assert reply.headers["Content-Type"] == "application/octet-stream"
        saved_as = re.fullmatch(
            r"attachment; filename=\"[^\";]+\"; filename\*=UTF-8''(\S+)", reply.headers["Content-Disposition"]
        )
        assert unquote(saved_as[1]) == name.rpartition("/")[2]
    assert [file.name for file in client.files(job) if not file.fetched] == ["déjà/link"]
    for name, status, words in (("../../token", 404, "no stored file"), ("déjà/link", 400, "is a link to plain.txt")):
        problem = api.get(f"/jobs/{job}/file", params={"name": name}).json()
        assert (problem["status"], words in problem["detail"]) == (status, True)


def test_the_archive_unpacks_to_what_fetch_writes(api, client, tmp_path):
    job = finished(client, WRITER)
    some = api.get(f"/jobs/{job}/archive", params={"only": ["*.txt", "empty"]})
    with tarfile.open(fileobj=io.BytesIO(some.content)) as archive:
        assert archive.getnames() == [f"{job}/empty", f"{job}/plain.txt"]
    assert client.job(job).results.unfetched == 5
    assert api.get(f"/jobs/{job}/archive", params={"only": "nothing"}).status_code == 404

    reply = api.get(f"/jobs/{job}/archive")
    assert (reply.headers["Tagwire-Complete"], client.job(job).results.unfetched) == ("true", 0)
    subprocess.run(["tar", "x"], input=reply.content, cwd=tmp_path, check=True, timeout=60)
    client.fetch(job, tmp_path / "fetched")
    subprocess.run(["diff", "-r", "--no-dereference", job, "fetched"], cwd=tmp_path, check=True, timeout=60)
    assert os.access(tmp_path / job / "plain.txt", os.X_OK)


@pytest.mark.parametrize("path", ["file?name=large", "archive"])
def test_a_large_download_takes_little_memory_and_counts_only_if_it_ends(api, client, dashboard, path):
    job = finished(client, "open('a', 'w').write('small'); open('large', 'wb').truncate(96 << 20)")
    with api.stream("GET", f"/jobs/{job}/{path}") as abandoned:
        next(abandoned.iter_raw())
    wait_until(lambda: not dashboard._server.server_state.tasks)
    assert client.job(job).results.unfetched == 2

    tracemalloc.start()
    try:
        with api.stream("GET", f"/jobs/{job}/{path}") as reply:
            nbytes = sum(map(len, reply.iter_raw()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert nbytes == int(reply.headers["Content-Length"]) >= 96 << 20
    assert peak < 24 << 20
    assert client.job(job).results.unfetched == (path != "archive")


@pytest.mark.parametrize("path", ["file?name=a", "archive"])
@pytest.mark.parametrize("nbytes", [900_000, 3 << 20])
def test_a_download_that_stalls_and_is_given_up_does_not_count(client, cluster, dashboard, path, nbytes):
    job = finished(client, f"open('a', 'wb').truncate({nbytes})")
    request = f"GET /api/v1/jobs/{job}/{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {cluster.token}"
    with socket.create_connection(("127.0.0.1", dashboard.port), timeout=60) as reader:
        reader.sendall(f"{request}\r\n\r\n".encode())
        assert reader.recv(12) == b"HTTP/1.1 200"
        time.sleep(0.5)  # For the server to send all that it can.
    wait_until(lambda: not dashboard._server.server_state.tasks)
    assert client.job(job).results.unfetched == 1


def test_a_damaged_file_is_never_sent_whole_and_stays_unfetched(api, client, cluster):
    source = "import os; open('small', 'wb').write(os.urandom(9)); open('large', 'wb').write(os.urandom(5 << 20))"
    job = finished(client, source)
    damage = "UPDATE bundle_parts SET data = zeroblob(length(data)) WHERE sha256 = ? AND start = 0"
    with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db", isolation_level=None, timeout=30)) as sql:
        sql.executemany(damage, [[file.sha256] for file in client.files(job)])
    assert "does not match its checksum" in api.get(f"/jobs/{job}/file?name=small").json()["detail"]
    for path in ("file?name=large", "archive"):
        with pytest.raises(httpx.RemoteProtocolError):
            api.get(f"/jobs/{job}/{path}")
    assert client.job(job).results.unfetched == 2


def test_a_long_list_is_paged_from_one_listing(api, client, monkeypatch):
    job = finished(client, "for n in range(1200): open(f'{n:04}.dat', 'w').write(str(n))")
    asked = []
    original = listings.JobResults
    monkeypatch.setattr(listings, "JobResults", lambda *given: asked.append(given) or original(*given))
    names, offset = [], 0
    while offset is not None:
        page = api.get(f"/jobs/{job}/files", params={"offset": offset, "limit": 500}).json()
        names, offset = names + [file["name"] for file in page["items"]], page["next"]
    assert names == [f"{n:04}.dat" for n in range(1200)]
    page = api.get(f"/jobs/{job}/files", params={"only": "11*", "limit": 1}).json()
    assert (page["total"], page["stored"], page["nbytes"]) == (100, 100, 400)
    assert [api.get(f"/jobs/{job}/file?name=000{n}.dat").text for n in (0, 1)] == ["0", "1"]
    assert len(asked) == 1
    assert [file["fetched"] for file in api.get(f"/jobs/{job}/files?limit=3").json()["items"]] == [True, True, False]


def test_a_running_jobs_files_are_stored_only_on_request(api, client):
    job = submit_script(client, f"open('so-far', 'w').write('1'); {FOREVER}")
    await_output(client, job, "started")
    assert api.get(f"/jobs/{job}/files").json()["items"] == []
    assert "collect its files first" in api.get(f"/jobs/{job}/archive").json()["detail"]
    assert api.post(f"/jobs/{job}/collect").json()["results"]["files"] == 1
    assert api.get(f"/jobs/{job}/file?name=so-far").text == "1"
    assert api.get(f"/jobs/{job}/archive").headers["Tagwire-Complete"] == "false"


def test_a_file_that_stays_on_its_worker_is_listed_and_makes_the_archive_incomplete(make_cluster):
    cluster = make_cluster(workers=1, broker_args=["--result-limit", "1MiB"])
    with cluster.client() as client, Dashboard(cluster.address, cluster.token, port=0) as dashboard:
        job = finished(client, "open('small', 'w').write('1'); open('large', 'wb').truncate(2 << 20)")
        headers = {"Authorization": f"Bearer {cluster.token}"}
        with httpx.Client(
            base_url=f"{dashboard.url}/api/v1/jobs/{job}", headers=headers, timeout=60, trust_env=False
        ) as http:
            page = http.get("/files").json()
            assert (page["total"], page["stored"]) == (2, 1)
            assert "large is not stored" in http.get("/file?name=large").json()["detail"]
            assert http.get("/archive").headers["Tagwire-Complete"] == "false"


def test_a_job_is_run_again_with_the_callers_variables_and_never_the_dashboards(api, client, monkeypatch):
    source = "import os, sys; print(sys.argv[1:], os.environ['SECRET'], os.path.exists('state')); open('state', 'a')"
    submission = {"script": {"filename": "a.py", "source": source}, "ranks": 1, "args": ["1"], "env": {"SECRET": "a"}}
    first = client.wait(api.post("/jobs", json=submission).json()["id"], timeout=60)
    monkeypatch.setenv("SECRET", "the dashboard's")
    assert "give SECRET again in `env`" in api.post(f"/jobs/{first.id}/rerun").json()["detail"]

    for change, output in (({}, "['1'] b False\n"), ({"args": [], "ranks": 2, "resume": True}, "[] b True\n" * 2)):
        wanted = {"env": {"SECRET": "b"}, "owner": "ada", "key": output} | change
        reply, repeated = (api.post(f"/jobs/{first.id}/rerun", json=wanted) for _ in range(2))
        assert (reply.status_code, reply.headers["Location"]) == (201, f"/api/v1/jobs/{repeated.json()['id']}")
        again = client.wait(reply.json()["id"], timeout=60)
        assert (again.rerun_of, again.owner, api.get(f"/jobs/{again.id}/output").text) == (first.id, "ada", output)


def test_only_a_finished_job_is_deleted(api, client):
    job = submit_script(client, FOREVER)
    assert "has not ended" in api.delete(f"/jobs/{job}").json()["detail"]
    client.wait(client.cancel(job, force=True), timeout=60)
    assert api.delete(f"/jobs/{job}").json()["id"] == job
    assert api.get(f"/jobs/{job}").status_code == api.delete(f"/jobs/{job}").status_code == 404


def test_jobs_are_counted_and_filtered_by_owner_and_time(api, client):
    submission = {"example": "ring", "ranks": 99}
    jobs = [api.post("/jobs", json=submission | {"owner": owner}).json() for owner in ("zoë", "bob", "zoë", "zoë")]
    first = api.get("/jobs", params={"owner": "zoë", "limit": 2}).json()
    second = api.get("/jobs", params={"owner": "zoë", "limit": 2, "cursor": first["next"]}).json()
    assert (second["total"], second["newer"], second["items"][0]["id"]) == (3, 2, jobs[0]["id"])
    assert api.get("/jobs", params={"owner": "zoë", "limit": 2, "cursor": second["previous"]}).json() == first
    assert api.get("/jobs", params={"since": jobs[2]["submitted_at"]}).json()["total"] == 2


def test_run_refuses_what_needs_a_cluster(start_job):
    launcher = start_job(FOREVER, 1, "--dashboard")
    launcher.wait_for("?token=")
    url, job, token = re.search(r"(http://[^/]+)(/jobs/\w+)\?token=(\S+)", launcher.stderr).groups()
    routes = [("POST", "/projects"), ("POST", f"{job}/rerun"), ("DELETE", job), ("POST", f"{job}/collect")]
    routes += [("GET", f"{job}/{end}") for end in ("files", "file?name=a", "archive")]
    with httpx.Client(
        base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False
    ) as http:
        assert {http.request(*route).status_code for route in routes} == {403}
