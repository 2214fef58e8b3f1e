"""The commands that look at a cluster, and `up`."""

import json
import os
import pkgutil
import pty
import re
import signal
import urllib.request

import pytest

from support.jobs import write_program
from support.processes import TAGWIRE, Process, free_port, tagwire
from support.scripts import FOREVER, submit_script
from tagwire_cli import commands, launchers
from tagwire_common.version import VERSION

COUNTING = "import os\nfor i in range(3): print(os.environ['TAGWIRE_RANK'], i)"


@pytest.fixture(scope="module")
def job(client):
    return client.wait(submit_script(client, COUNTING, 2, name="red \x1b[31m [bold]name\n")).id


def on_a_terminal(cluster, *args):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        cluster.cli(*args, stdout=terminal, env={"TERM": "xterm", "NO_COLOR": None, "COLUMNS": 120})
        return screen.read(1 << 16).decode()


def test_json(cluster, job):
    [listed], status = cluster.json("jobs", "--search", job), cluster.json("status", job[:7])
    expected = {"id": job, "state": "succeeded", "cause": None, "exit_code": 0, "ranks": 2}
    assert expected.items() <= listed.items() and expected.items() <= status.items()
    assert {"name", "reason"} <= listed.keys()
    assert [(each["name"], each["slots"]) for each in cluster.json("workers")] == [("worker-0", 2), ("worker-1", 2)]


def test_tables_are_plain_when_piped_and_a_name_is_only_text(cluster, job):
    piped = cluster.cli("jobs", "--search", job, env={"FORCE_COLOR": 1}).lines
    assert piped[0].split() == ["JOB", "NAME", "STATE", "RANKS", "AGE", "TIME", "OWNER", "ARGUMENTS", "REASON"]
    assert piped[1].startswith(rf"{job}  red \x1b[31m [bold]name\n  succeeded  2")
    assert "\x1b" not in cluster.cli("status", job).stdout + cluster.cli("workers").stdout
    shown = on_a_terminal(cluster, "jobs", "--search", job)
    assert "\x1b[32msucceeded" in shown
    assert r"red \x1b[31m [bold]name" in shown


def test_logs_by_rank_and_from_the_end(cluster, job):
    assert cluster.cli("logs", job, "--rank", 1).lines == ["1 0", "1 1", "1 2"]
    assert cluster.cli("logs", job, "-f", "--rank", 0, "--tail", 1, "--tag-output").lines == ["[0] 0 2"]
    assert "no rank 2" in cluster.cli("logs", job, "--rank", 2, check=False).check(2).stderr


def test_a_closed_pipe_is_no_traceback(cluster, job):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert cluster.cli("logs", job, stdout=pipe, check=False).check(141).stderr == ""


def test_an_unknown_or_ambiguous_prefix_is_named_and_cancels_nothing(cluster, client):
    jobs = [submit_script(client, "pass", 9) for _ in range(17)]
    shared = next(each[0] for each in jobs if sum(other[0] == each[0] for other in jobs) > 1)
    assert "ambiguous" in cluster.cli("cancel", jobs[0], shared, check=False).check(2).stderr
    assert "no such job: 'xyz'" in cluster.cli("status", "xyz", check=False).check(2).stderr
    assert {client.job(each).state for each in jobs} == {"queued"}


@pytest.mark.parametrize("token", ["anything", None])
def test_with_no_broker_it_says_where_it_looked_and_how_to_start_one(tmp_path, token):
    address = f"127.0.0.1:{free_port()}"
    result = tagwire("jobs", env={"TAGWIRE_HOME": tmp_path, "TAGWIRE_BROKER": address, "TAGWIRE_TOKEN": token})
    assert f"no broker answers at {address}; start one with `tagwire up`" in result.check(125).stderr


def test_version_and_help():
    assert tagwire("--version", check=True).stdout == f"tagwire {VERSION}\n"
    listed = re.findall(r"^  ([a-z]+)  ", tagwire("--help", check=True).stdout, re.MULTILINE)
    assert set(listed) == {*launchers.NAMES, *(module.name for module in pkgutil.iter_modules(commands.__path__))} - {
        "parameters"
    }
    for name in listed:
        assert re.search(r"examples:\n.*tagwire ", tagwire(name, "--help", check=True).stdout, re.IGNORECASE), name


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("can", "cancel"),
        ("submit --inc", "--include"),
        ("run -n 2 --tag", "--tag-output"),
        ("bench --transport z", "zmq"),
    ],
)
def test_completion(typed, offered):
    env = {"_TAGWIRE_COMPLETE": "complete_bash", "COMP_WORDS": f"tagwire {typed}", "COMP_CWORD": len(typed.split())}
    assert tagwire(env=env, check=True).lines == [offered]


def test_fish_gets_one_line_for_each_flag():
    env = {"_TAGWIRE_COMPLETE": "complete_fish", "_TYPER_COMPLETE_FISH_ACTION": "get-args"}
    lines = tagwire(env=env | {"_TYPER_COMPLETE_ARGS": "tagwire run --t"}, check=True).lines
    assert sorted(line.partition("\t")[0] for line in lines) == ["--tag-output", "--timeout", "--trace", "--transport"]


def test_commands_beside_up_need_no_flags_and_the_history_outlasts_it(tmp_path):
    env = {"TAGWIRE_HOME": tmp_path}
    argv = [TAGWIRE, "up", "--slots", 2, "--broker-port", 0, "--dashboard-port", port := free_port()]
    with Process(argv, env=env) as up:
        up.wait_for("Ready")
        with Process([TAGWIRE, "submit", "-n", 4, write_program(tmp_path, FOREVER)], env=env) as submit:
            submit.wait_for("started", 4)
            up.signal(signal.SIGINT)
            up.wait().check()
    token = (tmp_path / "token").read_text().strip()
    assert token not in up.stdout + up.stderr
    with Process(argv, env=env) as up:
        up.wait_for("Ready")
        request = urllib.request.Request(f"http://127.0.0.1:{port}/api/v1/jobs")
        request.add_header("Authorization", f"Bearer {token}")
        with urllib.request.urlopen(request) as reply:
            [job] = json.load(reply)["items"]
        assert (job["state"], job["cause"]) == ("failed", "worker_lost")
        assert tagwire("logs", job["id"], env=env, check=True).lines == ["started"] * 4


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["worker", "--name", "caf\udce9"], 2, "printable"),
        (["worker", "--name", "two\nlines"], 2, "one line"),
        (["worker", "--work-dir", "/dev/null/work"], 125, "tagwire: /dev/null/work: Not a directory"),
        (["join", "--index", 0, "--tasks", 1, "--job-key", "key", "echo", "caf\udce9"], 2, "UTF-8"),
        (["up", "--failure-timeout", 1], 2, "at least 2"),
    ],
)
def test_a_daemon_refuses_bad_settings_in_one_line(arguments, status, complaint):
    [line] = tagwire(*arguments).check(status).stderr.splitlines()
    assert complaint in line
