"""The command line of `tagwire run`, and what ranks find when they start."""

import json
import os
import sys

import pytest

from support.processes import TAGWIRE, Process, tagwire
from tagwire_common.units import parse_duration, parse_size

SHOW_ENVIRONMENT = "import json, os; print(json.dumps(dict(os.environ)))"


def environments(result):
    return sorted(map(json.loads, result.lines), key=lambda env: env["TAGWIRE_RANK"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("-n 0 true", "from 1 to"),
        ("-n -3 true", "from 1 to"),
        ("-n many true", "not many"),
        ("true", "-n"),
        ("-n 2", "no program"),
        ("-n 2 -m", "no program"),
        ("-n 2 missing.py", "no such file: missing.py"),
        ("-n 2 -m missing.module", "no such module: missing.module"),
        ("-n 2 python -m missing", "no such module: missing"),
        ("-n 2 python missing.py", "no such file: missing.py"),
        ("-n 2 no-such-command", "no such command: no-such-command"),
        ("-n 2 /etc/passwd", "not executable"),
        ("-n 2 /etc", "is a folder"),
        ("-n 2 --timeout 0 true", "positive number"),
        ("-n 2 --timeout nan true", "positive number"),
        ("-n 2 --eager-limit lots true", "not a size"),
        ("-n 2 --receive-budget 4K true", "at least 1MiB"),
        ("-n 2 --transport pigeon true", "pigeon"),
        ("-n 2 -x NOT_SET_ANYWHERE true", "not set"),
        ("-n 2 --grace=-1 true", "30s, 5m or 2h"),
        ("-n 2 --timeout 5x true", "30s, 5m or 2h"),
        ("-n 2 --cpus-per-rank 0 true", "from 1 to"),
        ("-n 2 --stdin 2 true", "no rank 2"),
        ("-n 2 --stdin all true", "one rank at most"),
        ("-n 2 --output-dir /etc/passwd/logs true", "cannot write to /etc/passwd/logs"),
        ("-n 2 --frobnicate true", "--frobnicate"),
    ],
)
def test_bad_usage_is_one_line(arguments, complaint):
    result = tagwire("run", *arguments.split()).check(2)
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    assert complaint in line


def test_an_empty_program_is_no_program():
    assert "no program" in tagwire("run", "-n", 2, "").check(2).stderr


@pytest.mark.parametrize("flags", [["-m", "src.found"], ["-x", "PYTHONPATH=src", "-m", "found"]])
def test_a_module_is_looked_for_where_the_ranks_would(tmp_path, flags):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "found.py").write_text("print(__name__)")
    assert tagwire("run", "-n", 1, *flags, cwd=tmp_path).check().lines == ["__main__"]


@pytest.mark.parametrize(("text", "size"), [("0", 0), ("4096", 4096), ("64k", 65536), ("1.5MiB", 3 << 19)])
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("0", 0), ("30s", 30), ("1.5m", 90), ("2H", 7200)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("command", "contents", "cause"),
    [
        ("./go", b"#!/bin/sh\r\ntrue\r\n", "CRLF"),
        ("./go", b"#!/usr/bin/env python3\r\n", "CRLF"),
        ("sh go", b"true\r\n", "CRLF"),
        ("./go", b"\xef\xbb\xbf#!/bin/sh\n", "BOM"),
        ("./go", b"true\n", "#!/bin/sh"),
        ("./go", b"#! /no/shell -e\n", "interpreter /no/shell"),
    ],
)
def test_a_script_that_cannot_run_has_its_cause_named(tmp_path, command, contents, cause):
    (tmp_path / "go").write_bytes(contents)
    (tmp_path / "go").chmod(0o755)
    assert cause in tagwire("run", "-n", 2, *command.split(), cwd=tmp_path).check(2).stderr


def test_a_submitted_script_has_too(split_cluster, tmp_path):
    (tmp_path / "go").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "go").chmod(0o755)
    assert "CRLF" in split_cluster.cli("submit", "-n", 1, tmp_path / "go", check=False).check(125).stderr


def test_a_python_program_as_windows_saves_it(launch, tmp_path):
    (tmp_path / "PROG.PY").write_bytes(b"\xef\xbb\xbfimport tagwire\r\nprint('size', tagwire.world().size)\r\n")
    job = launch(tmp_path / "PROG.PY")
    assert (set(job.wait()), job.output.count("size 2")) == ({0}, 2)


def test_whatever_follows_the_program_is_the_programs(run_job):
    given = ["-n", "7", "--help", "--", "two words", "", "--timeout"]
    result = run_job("import json, sys; print(json.dumps(sys.argv[1:]))", 1, args=given)
    assert result.json() == given


@pytest.mark.parametrize("form", ["prog.py", "-m prog", "python prog.py", "python3 -u -m prog", "python -O prog.py"])
def test_forms_of_program(form, tmp_path):
    (tmp_path / "prog.py").write_text("import sys, tagwire; print(__name__, tagwire.world().rank, sys.argv[1])")
    result = tagwire("run", "-np", 2, *form.split(), "word", cwd=tmp_path, check=True)
    assert sorted(result.lines) == ["__main__ 0 word", "__main__ 1 word"]


def test_files_beside_the_program_do_not_replace_the_launchers_modules(tmp_path):
    for name in ("worker", "broker", "rank", "keeper", "output", "command"):
        (tmp_path / f"{name}.py").write_text(f"NAME = {name!r}")
    (tmp_path / "é program.py").write_text("import rank, keeper, output; print(rank.NAME, keeper.NAME, output.NAME)")
    assert tagwire("run", "-n", 1, "é program.py", cwd=tmp_path, check=True).lines == ["rank keeper output"]


def test_ranks_are_told_their_places(run_job):
    found = environments(run_job(SHOW_ENVIRONMENT, 3, transport="mixed"))
    for prefix in ("TAGWIRE_", "OMPI_COMM_WORLD_"):
        places = [
            tuple(int(env[prefix + name]) for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")) for env in found
        ]
        assert places == [(0, 3, 0, 2), (1, 3, 1, 2), (2, 3, 0, 1)]


def test_variables_are_passed_on_but_not_the_token(run_job):
    outer = {"KEPT": "as is", "TAGWIRE_TOKEN": "secret", "PYTHONPATH": "/mine"}
    [env] = environments(run_job(SHOW_ENVIRONMENT, 1, "-x", "A=b=c", "-x", "KEPT", "-x", "EMPTY=", env=outer))
    assert (env["A"], env["KEPT"], env["EMPTY"]) == ("b=c", "as is", "")
    assert "TAGWIRE_TOKEN" not in env
    assert env["PYTHONPATH"].endswith("/shim:/mine")


@pytest.mark.parametrize(("transport", "ranks"), [("auto", 2), ("auto", 5), ("zmq", 2)])
def test_ranks_that_move_between_cores_stay_free_to_use_them_all(run_job, transport, ranks):
    source = """
        import os, tagwire
        comm = tagwire.world()
        for _ in range(2000):
            comm.barrier()
        print(sorted(os.sched_getaffinity(0)))
    """
    cores = sorted(os.sched_getaffinity(0))[-2:]
    result = run_job(source, ranks, transport=transport, preexec_fn=lambda: os.sched_setaffinity(0, cores))
    assert result.lines == [str(cores)] * ranks


def test_several_programs_with_folders_and_variables_of_their_own(tmp_path):
    show = "import os, tagwire; print(tagwire.world().rank, os.environ['TAGWIRE_APPNUM'], os.getenv('V'), os.getcwd())"
    (tmp_path / "inner").mkdir()
    for folder in (tmp_path, tmp_path / "inner"):
        (folder / "show.py").write_text(show)
    driver = (
        "from tagwire_cli.launchers.local_job import launch; from tagwire_common.spec import *;"
        "programs = [Program(['show.py'], 1), Program(['show.py'], 2, {'V': 'v'}, 'inner')];"
        "raise SystemExit(launch(RunSpec(programs=programs)))"
    )
    result = Process([sys.executable, "-c", driver], cwd=tmp_path).wait().check()
    assert sorted(result.lines) == [f"0 0 None {tmp_path}", f"1 1 v {tmp_path}/inner", f"2 1 v {tmp_path}/inner"]


def test_it_leaves_nothing_in_the_home_and_loads_nothing_heavy(tmp_path):
    home = tmp_path / "home"
    result = Process([sys.executable, "-X", "importtime", TAGWIRE, "run", "-n", 1, "true"], env={"TAGWIRE_HOME": home})
    loaded = {line.rpartition("|")[2].strip() for line in result.wait().check().stderr.splitlines()}
    assert "tagwire_worker.worker" in loaded
    assert not loaded & {"asyncio", "fastapi", "numpy", "prometheus_client", "rich", "sqlite3", "typer", "zmq"}
    assert not home.exists()


def test_too_few_descriptors_is_a_clear_message():
    result = Process(["sh", "-c", f"ulimit -n 48; exec {TAGWIRE} run -n 24 sleep 60"]).wait().check(125)
    assert "ulimit -n" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_low_soft_limit_on_descriptors_is_raised():
    Process(["sh", "-c", f"ulimit -S -n 48; exec {TAGWIRE} run -n 24 true"]).wait().check()
