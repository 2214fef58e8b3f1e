"""A full disk, a port in use and too few file descriptors: each is named, and the job store stays whole."""

import contextlib
import ctypes
import errno
import os
import resource
import shutil
import socket
import sqlite3
from pathlib import Path

import pytest

from support.processes import Process, wait_until
from support.scripts import GATED, submit_script
from tagwire_broker import Bundle, Client, JobSpec, StoreError
from tagwire_worker.host import procfs

_CLONE_NEWNS = 0x20000
_libc = ctypes.CDLL(None)


class SmallDisk:
    """A tmpfs at `path` for the processes that `enter`; this one sees it at `outside`."""

    def __init__(self, path, holder):
        self.path = path
        self.outside = Path(f"/proc/{holder.pid}/root{path}")
        self._namespace = f"/proc/{holder.pid}/ns/mnt"

    def enter(self):
        assert _libc.setns(os.open(self._namespace, os.O_RDONLY), _CLONE_NEWNS) == 0

    @contextlib.contextmanager
    def full(self):
        with (self.outside / "filler").open("wb", buffering=0) as filler, pytest.raises(OSError) as refusal:
            for _ in range(1 << 12):
                filler.write(bytes(1 << 16))
        assert refusal.value.errno == errno.ENOSPC
        yield
        (self.outside / "filler").unlink()


@pytest.fixture
def disk(needs_namespaces, tmp_path):
    (path := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec sleep 600'
    with Process(["unshare", "--mount", "--propagation", "private", "sh", "-c", script, path]) as holder:
        holder.wait_for("mounted")
        yield SmallDisk(path, holder)


def with_descriptors(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


def assert_whole(store):
    with contextlib.closing(sqlite3.connect(store)) as sql:
        assert sql.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def assert_plain_failure(result, *words):
    assert result.status == 125 and "Traceback" not in result.stderr, result
    assert all(word in result.stderr for word in words), result


def test_a_full_disk_under_the_broker_stops_no_running_job_and_spoils_no_history(make_cluster, disk, tmp_path):
    program = f"""
        import os, time
        print("before", flush=True)
        while not os.path.exists({str(tmp_path / "gate")!r}):
            time.sleep(0.01)
        for number in range(2000):
            print(number, "x" * 100)
    """
    cluster = make_cluster(start=False)
    flags = ["--port", cluster.port, "--store", disk.path / "jobs.db"]
    broker = cluster.spawn("broker", *flags, preexec_fn=disk.enter)
    broker.wait_for("listening")
    cluster.start_worker()
    with Client(cluster.address, cluster.token, timeout=30) as client:
        earlier = client.wait(submit_script(client, "print('earlier')"), 30)
        running = submit_script(client, program)
        cluster.wait_for_output(running, "before")
        with disk.full():
            with pytest.raises(StoreError, match="disk is full"):
                submit_script(client, "print('refused')")
            (tmp_path / "gate").touch()
            broker.wait_for("disk is full")
            assert client.job(earlier.id) == earlier
        broker.wait_for("can be written again")
        assert client.wait(running, 30).state == "succeeded"
        assert client.wait(submit_script(client, "print('later')"), 30).state == "succeeded"
        broker.kill()
        with disk.full():
            cluster.spawn("broker", *flags, preexec_fn=disk.enter).wait_for("jobs.db")
        shutil.copytree(disk.outside, tmp_path / "copy")
    assert_whole(tmp_path / "copy/jobs.db")
    cluster.close()
    cluster.start_broker("--store", tmp_path / "copy/jobs.db")
    assert [job["state"] for job in cluster.json("jobs")] == ["succeeded"] * 3
    assert [line.split()[0] for line in cluster.cli("logs", running).lines] == ["before", *map(str, range(2000))]


def test_cancelling_and_pruning_commit_on_a_full_disk(make_cluster, disk, tmp_path):
    cluster = make_cluster(start=False)
    flags = ["--port", cluster.port, "--store", disk.path / "jobs.db"]
    broker = cluster.spawn("broker", *flags, preexec_fn=disk.enter)
    broker.wait_for("listening")
    cluster.start_worker()
    with cluster.client() as client:
        large = client.wait(submit_script(client, "print('x' * 5_000_000)"), 30).id
        chatty = submit_script(client, GATED + "    while True: print('x' * 10_000)", args=[tmp_path / "gate"])
        quiet = submit_script(client, "import time\ntry: time.sleep(600)\nfinally: print('last words')")
        queued = submit_script(client, "pass", 2)
        pid = int(next(client.follow(chatty)).data.split()[1])
        with disk.full():
            (tmp_path / "gate").touch()
            broker.wait_for("disk is full")
            assert client.cancel(queued).state == "cancelled"
            wait_until(lambda: procfs.written_bytes(pid) > 8 << 20, "the chatty job to fill its worker's window")
            client.cancel(quiet)
            assert client.wait(quiet, 30).state == "cancelled"
            assert client.why(chatty).verdict == "running"
            client.cancel(chatty)
            assert client.wait(chatty, 30).state == "cancelled"
            assert client.job(chatty).dropped_bytes > 0
            broker.kill()
            broker = cluster.spawn("broker", *flags, "--keep-bytes", "2M", preexec_fn=disk.enter)
            assert [client.job(job).state for job in (chatty, queued)] == ["cancelled"] * 2
            wait_until(lambda: large not in [job.id for job in client.jobs().items], "the large job to be pruned")
            wait_until(lambda: shutil.disk_usage(disk.outside).free > 2 << 20, "pruning to make room")
            assert client.wait(submit_script(client, "print('room again')"), 30).state == "succeeded"


def test_a_full_disk_under_a_worker_fails_that_job_alone(make_cluster, disk):
    cluster = make_cluster(0)
    cluster.start_worker("--work-dir", disk.path, preexec_fn=disk.enter)
    bundle = Bundle.of_files({"script.py": b"pass", "data": os.urandom(1 << 20)})
    with Client(cluster.address, cluster.token, timeout=30) as client:
        with disk.full():
            job = client.wait(client.submit(JobSpec(ranks=1, command=["script.py"]), bundle).id, 30)
        assert (job.state, job.exit_code) == ("failed", 125)
        assert "worker-0" in job.reason and "disk is full" in job.reason
        assert client.wait(client.submit(JobSpec(ranks=1, command=["script.py"]), bundle).id, 30).state == "succeeded"


@pytest.mark.parametrize(
    "command",
    ["broker --port {}", "broker --port 0 --metrics-port {}", "dashboard --port {}", "up --broker-port {}"],
)
def test_a_port_in_use_is_named(make_cluster, command):
    cluster = make_cluster(start=False)
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        port = occupant.getsockname()[1]
        extra = ["--dashboard-port", 0] if command.startswith("up") else []
        result = cluster.cli(*command.format(port).split(), *extra, check=False, timeout=30)
    assert_plain_failure(result, str(port), "in use")
    cluster.start_broker()
    assert cluster.json("jobs") == []


def test_a_broker_that_cannot_have_enough_descriptors_says_so(make_cluster):
    cluster = make_cluster(start=False)
    assert_plain_failure(cluster.cli("broker", "--port", 0, check=False, preexec_fn=with_descriptors(20)), "ulimit -n")


def test_a_broker_that_runs_out_of_descriptors_says_so_and_recovers(make_cluster):
    cluster = make_cluster(start=False)
    broker = cluster.spawn("broker", "--port", cluster.port, preexec_fn=with_descriptors(64))
    broker.wait_for("listening")
    cluster.start_worker()
    with Client(cluster.address, cluster.token, timeout=30) as client:
        assert client.wait(submit_script(client, "print('before')"), 30).state == "succeeded"
        with contextlib.ExitStack() as crowd:
            for _ in range(80):
                crowd.enter_context(socket.create_connection(("127.0.0.1", cluster.port)))
            broker.wait_for("ulimit -n")
            assert client.wait(submit_script(client, "print('during')"), 30).state == "succeeded"
    assert len(cluster.json("jobs")) == 2
    broker.kill()
    assert_whole(cluster.home / "jobs.db")


@pytest.mark.parametrize("limit", [16, 40])
def test_a_job_with_too_few_descriptors_says_so(run_job, transport, limit):
    program = "import tagwire; comm = tagwire.world(); comm.alltoall([0] * comm.size)"
    result = run_job(program, 12, transport=transport, check=False, timeout=30, preexec_fn=with_descriptors(limit))
    assert result.status in (1, 125) and "ulimit -n" in result.stderr, result


@pytest.mark.parametrize(("needy", "spare"), [("sender", 0), ("sender", 1), ("receiver", 0)])
def test_a_rank_whose_program_has_used_up_its_descriptors_says_so(run_job, tmp_path, needy, spare):
    program = f"""
        import os, resource, sys, time, tagwire
        comm = tagwire.world()
        if comm.rank == {int(needy == "receiver")}:
            resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
            hoard = []
            try:
                while True:
                    hoard.append(os.dup(0))
            except OSError:
                for _ in range({spare}):
                    os.close(hoard.pop())
            os.mkdir("{tmp_path}/used-up")  # A folder takes no descriptor.
        while not os.path.exists("{tmp_path}/used-up"):
            time.sleep(0.01)
        comm.recv(0) if comm.rank else comm.send("hello", 1, sync=True)
    """
    result = run_job(program, 2, "--timeout", 10, transport="zmq", check=False)
    assert result.status in (1, 125) and "ulimit -n" in result.stderr, result


def test_results_never_fill_the_brokers_disk_and_arrive_once_there_is_room(make_cluster, disk):
    cluster = make_cluster(0, start=False)
    words = ("broker", "--port", cluster.port, "--store", disk.path / "jobs.db")
    cluster.spawn(*words, preexec_fn=disk.enter).wait_for(cluster.address)
    cluster.start_worker()
    (disk.outside / "filler").write_bytes(bytes(5 << 20))
    with cluster.client() as client:
        job = client.wait(submit_script(client, "import os; open('a', 'wb').write(os.urandom(4 << 20))"), 30)
        assert (job.state, job.results.left) == ("succeeded", 1) and "disk has no room" in job.results.notes[0]
        assert client.wait(submit_script(client, "pass"), 30).state == "succeeded"
        (disk.outside / "filler").unlink()
        wait_until(lambda: client.job(job).results.files, "the file to be stored")
        assert len(b"".join(client.read(job, "a"))) == 4 << 20
