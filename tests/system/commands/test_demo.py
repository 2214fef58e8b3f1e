"""`tagwire demo`, and the examples that it and the Submit view offer."""

import os
import pty
import re
import signal

import httpx
import pytest

from support.processes import TAGWIRE, Process, tagwire, wait_until
from tagwire_dashboard import programs


def test_without_a_terminal_it_runs_each_job_once_and_explains_the_stuck_the_wrong_and_the_slow(tmp_path):
    elsewhere = {"TAGWIRE_HOME": tmp_path / "home", "TAGWIRE_BROKER": "127.0.0.1:1", "TMPDIR": tmp_path}
    output = tagwire("demo", "--dashboard-port", 0, env=elsewhere, timeout=110, check=True).stdout

    assert re.search(r"http://127\.0\.0\.1:\d+/\?token=", output)
    assert len(re.findall("succeeded after .*: 10 ranks on 2 workers", output)) == 3
    assert len(re.findall(r" [1-9][\d,]* eager and [1-9][\d,]* rendezvous messages over ZeroMQ", output)) >= 2
    assert re.search("waits for tag 7 from rank 0.*tag 8", output)
    assert re.search(r"(?s)Wrong: .*Mistake 1 of 2: float32 is received as float64.*Mistake 2 of 2", output)
    line = programs.examples()["slow_ring"].source.partition("only this rank")[0].count("\n") + 1
    assert re.search(rf"(?s)Slow: .*Rank 2 holds up the rest by computing at slow_ring.py:{line}\b", output)
    assert len(output.splitlines()) < 90
    assert list(tmp_path.iterdir()) == []


def test_in_a_terminal_it_goes_on_until_ctrl_c(tmp_path):
    ours, theirs = pty.openpty()
    with (
        open(ours) as terminal,
        Process([TAGWIRE, "demo", "--dashboard-port", 0], stdout=theirs, env={"TMPDIR": tmp_path}) as demo,
        httpx.Client(trust_env=False, timeout=60) as http,
    ):
        os.close(theirs)
        link = next(line for line in terminal if "?token=" in line).split()[-1]
        http.get(link)
        pages = (line.split()[-1] for line in terminal if "Its page: " in line)
        for name in ("mistakes", "slow_ring"):
            assert http.get(next(pages).replace("/jobs/", "/api/v1/jobs/")).json()["name"] == name
        running = f"{link.partition('?')[0]}api/v1/jobs?state=running"
        wait_until(lambda: {job["name"] for job in http.get(running).json()["items"]} == {"waves", "wrong_tag"})
        demo.signal(signal.SIGINT)
        assert demo.wait().check().stderr == ""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "ranks"),
    [("ring", 1), ("ring", 3), ("waves", 1), ("waves", 2), ("shuffle", 1), ("mistakes", 1), ("slow_ring", 1)],
)
def test_examples_run_on_few_ranks(run_job, name, ranks):
    example = programs.examples()[name]
    assert example.title and example.summary
    last_words = {"ring": f"{ranks} ranks add up", "waves": f"pond of {48 * ranks} x", "shuffle": "keys sent"}
    last_words |= {"mistakes": "sent ones", "slow_ring": "after 6 steps"}
    assert last_words[name] in run_job(example.source, ranks, args=["--seconds", "0.3"]).stdout
