"""`tagwire submit`: what it ships, what it shows and how it ends."""

import os
import signal
import subprocess

import pytest

from support.jobs import write_program
from support.scripts import FOREVER, GATED


def write_tree(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_each_worker_runs_the_shipped_files_in_a_folder_of_the_jobs_own(cluster, tmp_path):
    project = tmp_path / "mon projet é"
    program = """
import os, sys, helper, package.inner, tagwire
from pathlib import Path
folders = tagwire.world().gather(os.getcwd())
if folders:
    print(len(set(folders)), helper.NAME, package.inner.NAME, Path(sys.argv[1]).read_text(), sys.argv[2:])
    print(*sorted(str(path) for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"), sep="\\n")
"""
    shipped = {
        "données/entrée 1.txt": "bonjour",
        "helper.py": "NAME = 'helper'",
        "le programme.py": program,
        "package/__init__.py": "",
        "package/inner.py": "NAME = 'inner'",
    }
    left = {".gitignore": "secret.py", "secret.py": "", "notes.txt": "", "env/pyvenv.cfg": "", "env/__init__.py": ""}
    write_tree(project, shipped | left)
    subprocess.run(["git", "init", "-q", project], check=True)
    arguments = ["le programme.py", "données/entrée 1.txt", "-n", "--help"]
    result = cluster.cli("submit", "-n", 4, "--include", "données", *arguments, cwd=project)
    assert result.lines == ["2 helper inner bonjour ['-n', '--help']", *shipped]


def test_a_large_upload_shows_progress_and_arrives_whole(cluster, tmp_path):
    (tmp_path / "noise").write_bytes(noise := os.urandom(6 << 20))
    (tmp_path / "p.py").write_text("print(open('noise', 'rb').read()[::99991].hex())")
    result = cluster.cli("submit", "-n", 1, "--include", "noise", "p.py", cwd=tmp_path)
    assert result.lines == [noise[::99991].hex()]
    assert "uploading 6.0 MiB: 100%" in result.stderr


def test_a_bundle_over_the_limit_is_refused_and_its_largest_files_are_named(cluster, client, tmp_path):
    write_tree(tmp_path, {"p.py": "", "data/huge.bin": ""})
    os.truncate(tmp_path / "data/huge.bin", 300 << 20)
    before = client.cluster().jobs
    result = cluster.cli("submit", "-n", 1, "--include", "data", "p.py", cwd=tmp_path, check=False).check(2)
    assert "256 MiB" in result.stderr
    assert "300.0 MiB  data/huge.bin" in result.stderr
    assert client.cluster().jobs == before


@pytest.mark.parametrize(
    ("source", "flags", "status", "cause", "last_words"),
    [
        ("raise SystemExit(7)", [], 7, "exit", "exited with status 7"),
        ("1 / 0", [], 1, "exit", "ZeroDivisionError: division by zero"),
        ("import os; os.kill(os.getpid(), 9)", [], 137, "signal", "was killed by SIGKILL"),
        (FOREVER, ["--timeout", 0.5], 124, "timeout", "timed out"),
    ],
)
def test_it_exits_with_the_jobs_status(cluster, client, source, flags, status, cause, last_words):
    result = cluster.cli("submit", "-n", 1, *flags, write_program(cluster.folder, source), check=False).check(status)
    [job] = client.jobs(limit=1).items
    assert (job.state, job.cause, job.exit_code) == ("failed", cause, status)
    assert last_words in result.stderr
    cluster.cli("wait", job.id, check=False).check(status)


def test_ctrl_c_leaves_the_job_running_and_says_how_to_come_back(cluster, client, tmp_path):
    submit = cluster.spawn("submit", "-n", 1, write_program(tmp_path, GATED), tmp_path / "gate")
    submit.wait_for("ready")
    submit.signal(signal.SIGINT)
    advice = submit.wait().check(130).stderr
    [job] = client.jobs(states=["running"]).items
    assert f"tagwire logs -f {job.id}" in advice
    assert f"tagwire cancel {job.id}" in advice
    follower = cluster.spawn("logs", "-f", job.id)
    follower.wait_for("ready")
    (tmp_path / "gate").touch()
    assert follower.wait().check().lines[1:] == ["through"]


def test_detach_prints_only_the_id_and_a_key_makes_one_job(cluster, client):
    arguments = ("submit", "--detach", "--key", "nightly", "--name", "keyed", "-np", 1)
    first, second = (cluster.cli(*arguments, write_program(cluster.folder, "pass")) for _ in range(2))
    [job] = client.jobs(search="keyed").items
    assert (first.stdout, first.stderr, second.stdout) == (f"{job.id}\n", "", f"{job.id}\n")
    assert client.wait(job.id).state == "succeeded"


def test_variables_reach_the_ranks_and_no_reply(cluster, client):
    program = write_program(cluster.folder, "import os; print(len(os.environ['A']), os.environ['B'][::-1])")
    result = cluster.cli("submit", "-n", 1, "-x", "A", "-x", "B=terces", program, env={"A": "hush-hush"})
    assert result.lines == ["9 secret"]
    [job] = client.jobs(limit=1).items
    shown = cluster.cli("status", "--json", job.id).stdout + cluster.broker.stderr
    assert "hush-hush" not in shown
    assert "terces" not in shown


def test_an_included_folder_is_there_even_if_it_is_empty(cluster, tmp_path):
    (tmp_path / "main.py").write_text("import os; print(os.listdir('results'))")
    (tmp_path / "results").mkdir()
    result = cluster.cli("submit", "-n", 1, "--include", "results", "main.py", cwd=tmp_path)
    assert result.lines == ["[]"]


def test_a_program_can_run_through_a_module(cluster, tmp_path):
    (tmp_path / "main.py").write_text("import sys; print(sys.argv[1:])")
    result = cluster.cli("submit", "-n", 1, "-m", "mpi4py", "main.py", "-n", cwd=tmp_path)
    assert result.lines == ["['-n']"]


def test_submit_loads_nothing_slow_that_it_does_not_need(cluster, tmp_path):
    program = write_program(tmp_path, "pass")
    result = cluster.cli("submit", "-n", 1, program, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "tagwire_broker.client.client" in loaded
    assert not loaded & {"asyncio", "fastapi", "numpy", "pydantic", "rich", "sqlite3", "typer"}
