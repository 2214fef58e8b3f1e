"""Output is kept whole, and whoever misses any is told."""

import contextlib
import fcntl
import hashlib
import os
import pty
import select
import signal
import socket
import sqlite3
import tty

import pytest

from support.jobs import write_program
from support.processes import wait_until
from support.scripts import await_output, output_of, submit_script
from tagwire_broker import NoSuchJob

LINE = b"%08d" + b"x" * 91 + b"\n"
NUMBERED = f"""
    import os, sys, time
    print("first", flush=True)
    while len(sys.argv) > 2 and not os.path.exists(sys.argv[2]):
        time.sleep(0.01)
    for start in range(0, int(sys.argv[1]), 1000):
        sys.stdout.buffer.write(b"".join({LINE!r} % n for n in range(start, start + 1000)))
"""


def numbered(lines):
    return b"first\n" + b"".join(LINE % n for n in range(lines))


def digest(data):
    """Keeps a failed comparison of megabytes short."""
    return len(data), hashlib.sha256(data).hexdigest()


def open_stdout(kind):
    """The descriptors of its reading and its writing end."""
    if kind == "terminal":
        reading, writing = pty.openpty()
        tty.setraw(writing)
    elif kind == "socket":
        reading, writing = (end.detach() for end in socket.socketpair())
    else:
        reading, writing = os.pipe()
    if kind != "pipe":
        fcntl.fcntl(writing, fcntl.F_SETFL, os.O_NONBLOCK)
    return reading, writing


def start_follower(cluster, *words, kind="pipe"):
    """It has begun to print when this returns, and then blocks until `read_all`."""
    reading, writing = open_stdout(kind)
    follower = cluster.spawn(*words, stdout=writing)
    os.close(writing)
    assert select.select([reading], [], [], 60)[0], follower.stderr
    return follower, reading


def read_all(descriptor):
    parts = []
    with open(descriptor, "rb", 0) as file, contextlib.suppress(OSError):  # A terminal ends with an error.
        while part := file.read(1 << 20):
            parts.append(part)
    return b"".join(parts)


@pytest.mark.parametrize("kind", ["pipe", "non-blocking pipe", "socket", "terminal"])
def test_a_follower_that_is_blocked_stalls_no_job_and_gets_every_byte(cluster, client, tmp_path, kind):
    lines = 400_000 if kind == "pipe" else 30_000
    submit, stdout = start_follower(cluster, "submit", "-n", 1, write_program(tmp_path, NUMBERED), lines, kind=kind)
    job = client.wait(client.jobs().items[0].id, 60)
    assert (job.state, job.dropped_bytes, submit.running) == ("succeeded", 0, True)
    assert digest(read_all(stdout)) == digest(numbered(lines))
    submit.wait().check()


def test_a_follower_gets_more_than_the_limit_if_it_lags_by_less(make_cluster, tmp_path):
    cluster = make_cluster(1, broker_args=["--log-limit", "1M"])
    program = f"""
        import os, sys, time
        for step in range(12):
            print(str(step % 10) * 300_000, flush=True)
            while not os.path.exists(f"{tmp_path}/{{step}}"):
                time.sleep(0.01)
    """
    submit = cluster.spawn("submit", "-n", 1, write_program(tmp_path, program))
    for step in range(12):
        submit.wait_for("\n", step + 2)  # One more is on stderr.
        (tmp_path / str(step)).touch()
    assert submit.wait().check().lines == [str(step % 10) * 300_000 for step in range(12)]
    wait_until(lambda: cluster.json("jobs")[0]["dropped_bytes"] > 2_000_000, "the log to be trimmed")


@pytest.mark.parametrize("command", ["submit", "logs"])
def test_a_follower_that_lags_by_more_than_the_limit_is_told_and_fails(make_cluster, tmp_path, command):
    cluster = make_cluster(1, broker_args=["--log-limit", "1M"])
    args = [200_000, tmp_path / "gate"]
    with cluster.client() as client:
        if command == "submit":
            follower, stdout = start_follower(cluster, "submit", "-n", 1, write_program(tmp_path, NUMBERED), *args)
        else:
            follower, stdout = start_follower(cluster, "logs", "-f", submit_script(client, NUMBERED, args=args))
        (tmp_path / "gate").touch()
        job = client.wait(client.jobs().items[0].id, 60)
    printed = read_all(stdout)
    assert (job.state, job.dropped_bytes > 0) == ("succeeded", True)
    assert set(printed.splitlines()) < set(numbered(200_000).splitlines())
    assert printed.endswith(LINE % 199_999)
    remarks = follower.wait().check(125).stderr
    assert "bytes of rank 0's stdout were dropped" in remarks and "not whole" in remarks


def test_past_the_limit_every_byte_is_kept_or_counted_and_a_quiet_rank_loses_none(make_cluster):
    cluster = make_cluster(1, broker_args=["--log-limit", "16K"])
    program = "import os\nfor i in range(3 if os.environ['TAGWIRE_RANK'] == '1' else 20000): print(i)"
    written = sum(len(f"{i}\n") for i in [*range(20000), *range(3)])
    with cluster.client() as client:
        job = client.wait(submit_script(client, program, 2)).id
        wait_until(lambda: client.job(job).dropped_bytes >= written - (16 << 10), "the log to be trimmed")
        dropped = client.job(job).dropped_bytes
        assert output_of(client, job, 1) == b"0\n1\n2\n"
    logs = cluster.cli("logs", job)
    assert len(logs.stdout) + dropped == written
    assert {"0", "19999"} <= set(logs.lines) and all(map(str.isdigit, logs.lines))
    assert logs.stderr.count("[tagwire: ") == 1 and "--log-limit of 16384" in logs.stderr
    assert f"{dropped:,} bytes of output were dropped" in cluster.cli("status", job).stdout


def test_stderr_never_displaces_stdout(make_cluster):
    cluster = make_cluster(1, broker_args=["--log-limit", "64K"])
    program = "import sys\nfor i in range(6000): print(f'{i:09}'); print('noise' * 40, file=sys.stderr)"
    job = cluster.submit(program, 1)
    cluster.cli("wait", job)
    wait_until(lambda: cluster.json("status", job)["dropped_bytes"] > 1_150_000, "the log to be trimmed")
    logs = cluster.cli("logs", job)
    assert logs.lines == [f"{i:09}" for i in range(6000)]
    assert "of rank 0's stderr were dropped" in logs.stderr


def test_a_job_is_pruned_only_once_its_reader_has_finished(make_cluster, tmp_path):
    cluster = make_cluster(1, broker_args=["--keep-jobs", 1, "--keep-bytes", "1M"])
    submit, stdout = start_follower(cluster, "submit", "-n", 1, write_program(tmp_path, NUMBERED), 100_000)
    with cluster.client() as client:
        job = client.wait(client.jobs().items[0].id).id
        cluster.broker.kill()
        cluster.start_broker()
        later, _ = (client.wait(submit_script(client, "pass")).id for _ in range(2))
        wait_until(lambda: later not in [each.id for each in client.jobs().items], "a later job to be pruned")
        assert digest(read_all(stdout)) == digest(numbered(100_000))
        submit.wait().check()
        wait_until(lambda: job not in [each.id for each in client.jobs().items], "the job to be pruned")
        with pytest.raises(NoSuchJob):
            client.logs(job)


def test_a_job_whose_output_died_with_its_worker_has_not_succeeded(make_cluster, tmp_path):
    cluster = make_cluster(1, broker_args=["--failure-timeout", 2])
    program = NUMBERED + "    sys.stdout.flush(); open(sys.argv[2] + '-written', 'w').write(str(os.getpid()))"
    with cluster.client() as client:
        job = submit_script(client, program, args=[100_000, tmp_path / "gate"])
        await_output(client, job, "first")
        cluster.broker.kill()
        (tmp_path / "gate").touch()
        wait_until((tmp_path / "gate-written").exists, "the rank to print")
        cluster.workers[0].signal(signal.SIGKILL)
        cluster.start_broker()
        ended = client.wait(job, 30)
    assert (ended.state, ended.cause, ended.incomplete_ranks) == ("failed", "worker_lost", [0])
    assert "the last output of rank 0 may be missing" in cluster.cli("logs", job).stderr


def written_in_pieces(client, folder, pieces):
    """A finished job that has stored each (descriptor, expression) before it wrote the next."""
    program = f"""
        import os, time
        for number, (descriptor, data) in enumerate({pieces!r}):
            os.write(descriptor, eval(data))
            while not os.path.exists("{folder}/%d" % number):
                time.sleep(0.01)
    """
    job, after = submit_script(client, program), 0
    for number, (_, data) in enumerate(pieces):
        missing = len(eval(data))
        while missing:
            page = client.logs(job, after=after, wait=30)
            after, missing = page.next, missing - sum(len(chunk.data) for chunk in page.chunks)
        (folder / str(number)).touch()
    return client.wait(job).id


def test_tail_counts_lines_however_they_were_written(cluster, client, tmp_path):
    job = written_in_pieces(client, tmp_path, [(1, repr(data)) for data in (b"one\ntwo\n", b"a ", b"b ", b"c\n")])
    tails = [cluster.cli("logs", job, "--tail", count).stdout for count in (0, 1, 2, 9)]
    assert tails == ["", "a b c\n", "two\na b c\n", "one\ntwo\na b c\n"]


def test_tail_cuts_no_line_however_long(cluster, client, tmp_path):
    job = written_in_pieces(client, tmp_path, [(1, "b'x' * 9_000_000"), (2, r"b'remark\n'"), (1, r"b'\n'")])
    assert [len(line) for line in cluster.cli("logs", job, "--tail", 1).lines] == [9_000_000]


def test_short_reads_are_not_taken_for_strangers(cluster, client):
    job = client.wait(submit_script(client, "print(1)")).id
    for _ in range(6):
        cluster.cli("logs", job)
    assert client.cluster().refused_connections == 0


@pytest.mark.parametrize("method", [".backup", "VACUUM INTO"])
def test_a_backup_of_a_store_in_use_has_everything(cluster, client, make_cluster, method):
    job = client.wait(submit_script(client, NUMBERED, args=[50_000]))
    copy = (restored := make_cluster(0, start=False)).home / "jobs.db"
    with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db")) as store:
        if method == ".backup":
            with contextlib.closing(sqlite3.connect(copy)) as target:
                store.backup(target)
        else:
            store.execute("VACUUM INTO ?", (str(copy),))
    with restored.start().client() as other:
        assert other.job(job.id) == job
        assert digest(output_of(other, job.id)) == digest(numbered(50_000))


def test_the_journal_shrinks_again_after_a_long_backup(cluster, client):
    journal = cluster.home / "jobs.db-wal"
    with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db", isolation_level=None)) as snapshot:
        snapshot.executescript("BEGIN; SELECT count(*) FROM jobs")
        job = client.wait(submit_script(client, NUMBERED, args=[500_000])).id
        assert journal.stat().st_size > 48 << 20
    wait_until(lambda: client.wait(submit_script(client, "pass")) and journal.stat().st_size <= 16 << 20)
    assert digest(output_of(client, job)) == digest(numbered(500_000))
