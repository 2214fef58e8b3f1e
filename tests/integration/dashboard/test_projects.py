"""A folder that is submitted over HTTP."""

import io
import json
import subprocess
import tarfile

import pytest

from support.scripts import output_of
from tagwire_dashboard.files import upload

PROJECT = {
    "main.py": b"import pkg; print(pkg.NAME, open('data/all.bin', 'rb').read() == bytes(range(256)))",
    "src/pkg/__init__.py": b"NAME = 'shipped'",
    "src/pkg/__main__.py": b"import sys; print('package', sys.argv[1:])",
    "data/all.bin": bytes(range(256)),
    "go": b"#!/bin/sh\necho from a script",
}


def packed(files):
    """A value is a file's contents, or else the attributes of its header."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            attributes = {"size": len(data), "mode": 0} if isinstance(data, bytes) else data
            for key, value in attributes.items():
                setattr(member, key, value)
            tar.addfile(member, io.BytesIO(data) if isinstance(data, bytes) else None)
    return archive.getvalue()


def post(api, archive, **settings):
    line = json.dumps({"ranks": 1, "command": ["main.py"]} | settings)
    return api.post("/projects", content=f"{line}\n".encode() + archive)


@pytest.mark.parametrize(
    ("settings", "name", "output"),
    [
        ({}, "main.py", b"shipped True\n"),
        ({"command": ["-m", "pkg", "a b"]}, "pkg", b"package ['a b']\n"),
        ({"command": ["go"]}, "go", b"from a script\n"),
        ({"command": ["ls"], "directory": "data", "name": "mine"}, "mine", b"all.bin\n"),
    ],
)
def test_any_command_runs_in_the_folder(api, client, settings, name, output):
    job = post(api, packed(PROJECT), owner="ada", **settings).json()
    assert (job["name"], job["owner"], output_of(client, job["id"])) == (name, "ada", output)


def test_what_tar_packs_is_taken_and_one_key_makes_one_job(api, client, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/config").touch()
    (tmp_path / "pyproject.toml").write_text("[tool.tagwire]\npython = '/no/such/python'")
    (tmp_path / "main.py").write_text(
        "import os; print(sorted(each for each in os.listdir() if 'tagwire' not in each))"
    )
    archive = subprocess.run(["tar", "cz", "."], cwd=tmp_path, capture_output=True, check=True, timeout=60).stdout
    assert post(api, archive, ranks=99).json()["python"] == "/no/such/python"
    client.cancel(client.jobs(states=["queued"]).items[0])
    (job,) = {post(api, archive, python="", key="folder").json()["id"] for _ in range(2)}
    assert output_of(client, job) == b"['main.py', 'pyproject.toml']\n"


@pytest.mark.parametrize(
    ("files", "settings", "detail"),
    [
        ({"../up": b""}, {}, "'../up' is not a path within the folder"),
        ({"/absolute": b""}, {}, "'/absolute' is not a path within the folder"),
        ({"out": {"type": tarfile.SYMTYPE, "linkname": ".."}}, {}, "'out' is a link or a special file"),
        ({"twin": {"type": tarfile.LNKTYPE, "linkname": "go"}}, {}, "'twin' is a link or a special file"),
        ({"go/on": b""}, {}, "the archive has both a file and a folder on the way to 'go/on'"),
        ({"n" * 300: b""}, {}, "the name 'nnn"),
        ({"a/" * 1200 + "b": b""}, {}, "'a/a/a/"),
        ({"pyproject.toml": b"[tool.tagwire]\npyton = ''"}, {}, "pyproject.toml: [tool.tagwire] has no key 'pyton'"),
        ({}, {"command": ["mian.py"]}, "the folder has no program named 'mian.py'"),
        ({}, {"command": []}, "command must not be empty"),
        ({}, {"command": ["a\0b"]}, "a command, a folder or a variable cannot hold a NUL"),
        ({}, {"directory": ".."}, "the folder has no folder named '..'"),
        ({}, {"requirements": "../r.txt"}, "../r.txt: no such requirements file"),
        ({}, {"args": []}, "the request has no field named args"),
    ],
)
def test_a_bad_folder_names_the_cause_and_makes_no_job(api, client, files, settings, detail):
    reply = post(api, packed(PROJECT | files), name="refused", **settings)
    assert (reply.status_code, reply.json()["detail"][: len(detail)]) == (400, detail)
    assert client.jobs(search="refused").items == []


def test_a_body_that_is_malformed_or_too_large_is_refused(api, monkeypatch):
    whole = packed(PROJECT)
    assert "one line of JSON" in api.post("/projects", content=whole).json()["detail"]
    for archive in (b"", b"not a tar archive", whole[:540], whole[:1024], whole[:1100]):
        assert "not a whole tar archive" in post(api, archive).json()["detail"]
    huge = tarfile.TarInfo("huge")
    huge.size = 257 << 20
    assert "over the limit of 256 MiB" in post(api, huge.tobuf()).json()["detail"]
    monkeypatch.setattr(upload, "LARGEST_UPLOAD", 1000)
    assert post(api, whole).status_code == 413
