"""breakpoint() in a job on a cluster: `tagwire debug`, the client and the HTTP API."""

import contextlib
import re
import signal
import subprocess

import httpx
import pytest

from support.jobs import write_program
from support.processes import stays_true, wait_until
from support.scripts import output_of, submit_script
from tagwire_broker import Rejected
from tagwire_common.errors import Timeout
from tagwire_dashboard import Dashboard

PROGRAM = """\
    import os, sys, time
    from mpi4py import MPI
    comm, x = MPI.COMM_WORLD, 41
    while sys.argv[2:] and not os.path.exists(sys.argv[2]):
        time.sleep(0.01)
    if str(comm.rank) in sys.argv[1]:
        breakpoint()
        print("stepped", comm.rank)
    comm.Barrier()
    print("x is", x)
"""


def stopped_job(client, stopping="1", ranks=2):
    job = submit_script(client, PROGRAM, ranks, args=[stopping])
    wait_until(lambda: len(client.breakpoints(job)) == len(stopping))
    return job


@contextlib.contextmanager
def attached(cluster, job, *flags):
    session = cluster.spawn("debug", job, *flags, stdin=subprocess.PIPE, bufsize=0)
    with session.popen.stdin as pipe:
        yield session, pipe


def test_submit_and_wait_say_how_to_attach(cluster, client, tmp_path):
    submit = cluster.spawn("submit", "-n", 4, write_program(tmp_path, PROGRAM), 3)
    submit.wait_for("rank 3 waits in breakpoint() at program.py:7")
    command = re.search(r"`tagwire (debug (\w+) --rank 3)`", submit.stderr)
    wait = cluster.spawn("wait", command[2])
    wait.wait_for(command[0])
    result = cluster.cli(*command[1].split(), stdin="p x + 1\nuntil 9\n!x = 5\nc\n")
    assert "(Pdb) 42\n(Pdb) stepped 3\n> " in result.stdout
    assert "x is 5" in submit.wait().check().lines
    wait.wait().check()


def test_join_says_how_to_attach(cluster, tmp_path):
    program = write_program(tmp_path, PROGRAM)
    tasks = [cluster.spawn("join", "--job-key", "k", "--index", i, "--tasks", 2, program, 1) for i in range(2)]
    tasks[1].wait_for("rank 1 waits in breakpoint()")
    job = re.search(r"`tagwire debug (\w+)", tasks[1].stderr)[1]
    assert "has no rank 2" in cluster.cli("debug", job, "--rank", 2, check=False).check(2).stderr
    assert "(Pdb) 41" in cluster.cli("debug", job, stdin="p x\nc\n").stdout
    assert [task.wait().status for task in tasks] == [0, 0]


def test_a_session_waits_for_the_breakpoints_and_takes_them_in_turn(cluster, client, tmp_path):
    job = submit_script(client, PROGRAM, 4, args=["013", tmp_path / "gate"])
    session = cluster.spawn("debug", job, stdin="p comm.rank\nc\n" * 3)
    session.wait_for("waiting for a rank")
    (tmp_path / "gate").touch()
    result = session.wait().check()
    ranks = re.findall(r"rank (\d) is stopped at script.py:7", result.stderr)
    assert sorted(ranks) == ["0", "1", "3"]
    assert re.findall(r"\(Pdb\) (\d)", result.stdout) == ranks
    assert client.wait(job, 60).state == "succeeded"


def test_a_wrong_rank_and_a_finished_job_are_refused(cluster, client):
    job = stopped_job(client)
    assert "its ranks go from 0 to 1" in cluster.cli("debug", job, "--rank", 2, check=False).check(2).stderr
    client.cancel(job)
    assert client.wait(job, 60).state == "cancelled"
    assert "its state is cancelled" in cluster.cli("debug", job, check=False).check(2).stderr
    assert client.breakpoints(job) == []


def test_the_rank_waits_for_the_next_session_however_one_leaves(cluster, client):
    job = stopped_job(client)
    assert "rank 1 waits in breakpoint()" in cluster.cli("debug", job, stdin="!x += 1\n").stderr
    for number, status in [(signal.SIGINT, 130), (signal.SIGKILL, -9)]:
        with attached(cluster, job) as (session, pipe):
            pipe.write(b"!x += 1\n")
            session.wait_for("(Pdb) ", 2)
            session.signal(number)
            session.wait().check(status)
    assert "(Pdb) 44" in cluster.cli("debug", job, stdin="p x\nc\n").stdout
    assert client.wait(job, 60).state == "succeeded"


def test_two_sessions_share_a_job_but_not_a_rank(cluster, client):
    job = stopped_job(client, "01")
    with attached(cluster, job, "--rank", 0) as (first, _):
        first.wait_for("(Pdb) ")
        second = cluster.spawn("debug", job, stdin="p comm.rank\nc\n" * 2)
        second.wait_for("another session")
        second.wait_for("(Pdb) 1")
        stays_true(lambda: "(Pdb) 0" not in second.stdout, 4)
    assert "(Pdb) 0" in second.wait().check().stdout
    assert client.wait(job, 60).state == "succeeded"


def test_a_session_outlives_a_restart_of_the_broker(make_cluster):
    cluster = make_cluster(1)
    with cluster.client() as client:
        job = stopped_job(client, "01")
        with attached(cluster, job) as (session, pipe):
            session.wait_for("(Pdb) ")
            cluster.broker.kill()
            pipe.write(b"!x += 1\np x\nc\np x\nc\n")
            cluster.start_broker()
        assert re.findall(r"\(Pdb\) (\d+)", session.wait().check().stdout) == ["42", "41"]
        assert client.wait(job, 60).state == "succeeded"


def test_cancelling_ends_the_session_and_lets_a_rank_save_its_work(cluster, client):
    source = """
        import signal, threading
        asked = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: asked.set())
        breakpoint()
        while not asked.is_set():
            pass
        print("saved")
    """
    job = submit_script(client, source)
    with attached(cluster, job) as (session, _):
        session.wait_for("(Pdb) ")
        client.cancel(job)
        assert f"job {job} has ended" in session.wait().check().stderr
    assert output_of(client, job).endswith(b"saved\n")


def test_the_client(client):
    job = stopped_job(client)
    [stopped] = client.breakpoints(job)
    assert (stopped.rank, stopped.at.line, stopped.at.code) == (1, 7, "breakpoint()")
    with pytest.raises(Timeout):
        client.debug(job, 0).attach(timeout=0.1)
    with client.debug(job) as debugger:
        assert "script.py" in debugger.attach()
        assert debugger.command("p x") == "41\n"
        assert debugger.command("print('é' * 3_000_000)") == "é" * 3_000_000 + "\n"
        with pytest.raises(Rejected, match="one line"):
            debugger.command("p x\nc")
        debugger.command("c")
        assert debugger.attached is None
        with pytest.raises(Rejected, match="has ended"):
            debugger.attach()


def test_the_http_api_needs_the_token_and_runs_a_repeated_command_once(cluster, client):
    job = stopped_job(client)
    with (
        Dashboard(cluster.address, cluster.token, port=0) as dashboard,
        httpx.Client(base_url=f"{dashboard.url}/api/v1/jobs/{job}", timeout=60, trust_env=False) as http,
    ):
        body = {"rank": 1, "id": client.breakpoints(job)[0].id, "session": "mine"}
        assert http.post("/debug", json=body).status_code == 401
        http.headers["Authorization"] = f"Bearer {cluster.token}"
        assert [each["id"] for each in http.get("/breakpoints").json()] == [body["id"]]
        assert http.post("/debug", json=body | {"line": "a\nb"}).status_code == 400

        def until_prompt(**fields):
            while (page := http.post("/debug", json=body | fields).json())["state"] not in ("prompt", "ended"):
                fields = {"after": page["next"]}
            return page["next"]

        first = until_prompt()
        second = until_prompt(after=first, line="!x += 1")
        assert until_prompt(after=first, line="!x += 1") == second
        assert http.post("/debug", json=body | {"session": "other"}).json()["state"] == "taken"
        until_prompt(after=second, line="c")
    assert b"x is 42" in output_of(client, job, 1)
