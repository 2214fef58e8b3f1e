"""A folder that is submitted over HTTP."""

import bz2
import gzip
import io
import json
import lzma
import subprocess
import tarfile
import tracemalloc

import pytest

from support.scripts import output_of
from tagwire_dashboard.files import unpacking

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
        ({"pyproject.toml": b"#" * (2 << 20)}, {}, "pyproject.toml is over the limit of 1 MiB"),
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
    monkeypatch.setattr(unpacking, "LARGEST_ARCHIVE", 1000)
    assert post(api, whole).status_code == 413
    assert "expands to over the limit" in post(api, gzip.compress(whole)).json()["detail"]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_archive_is_checked_to_its_end(api, client, compress):
    archive = compress(packed(PROJECT) + bytes(1 << 17))
    assert output_of(client, post(api, archive).json()["id"]) == b"shipped True\n"
    for damaged in (archive[:-4], archive[:-6] + bytes(byte ^ 1 for byte in archive[-6:])):
        assert "not a whole tar archive" in post(api, damaged).json()["detail"]


def noted(number, kind):
    """An empty file, after a header with many attributes."""
    notes = {f"note{number}": "n" * 50_000}
    member = tarfile.TarInfo(f"file{number}")
    member.pax_headers = notes if kind == "own" else {}
    return tarfile.TarInfo.create_pax_global_header(notes) * (kind == "global") + member.tobuf()


@pytest.mark.parametrize(
    ("make", "detail"),
    [
        (lambda: bz2.compress(packed({"zeros": bytes(24 << 20)})), "no program named"),
        (lambda: gzip.compress(packed({"n" * (24 << 20): b""})), "over 64 KiB of name and attributes"),
        (lambda: tarfile.TarInfo.create_pax_global_header({}) * 2000, "over 64 KiB of name and attributes"),
        (lambda: gzip.compress(b"".join(noted(n, "own") for n in range(400)) + bytes(1024)), "no program named"),
        (lambda: gzip.compress(b"".join(noted(n, "global") for n in range(400)) + bytes(1024)), "no program named"),
    ],
    ids=["zeros", "long name", "only headers", "attributes", "global attributes"],
)
def test_a_small_archive_takes_little_memory_whatever_it_expands_to(api, make, detail):
    archive = make()
    tracemalloc.start()
    try:
        reply = post(api, archive)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert detail in reply.json()["detail"]
    assert peak < 12 << 20
