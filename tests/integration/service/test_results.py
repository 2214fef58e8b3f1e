"""The files that jobs write come back, and nothing else is touched."""

import contextlib
import gzip
import hashlib
import os
import signal
import sqlite3
from pathlib import Path

import pytest

from support.processes import wait_until
from support.scripts import GATED, await_output, submit_script
from tagwire_broker import FetchIncomplete, NoSuchJob, Rejected

EACH = """
    import os, pathlib, signal, sys, time
    rank = int(os.environ["TAGWIRE_RANK"])
    pathlib.Path("out").mkdir(exist_ok=True)
    pathlib.Path(f"out/{rank}.txt").write_text(str(rank))
    print("written", flush=True)
"""
PARTS = {f"out/{rank}.txt": str(rank).encode() for rank in range(4)}


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and not path.is_symlink())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def job_folders(cluster):
    return list((cluster.home / "work").glob("job-*"))


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("pass", None),
        ("import tagwire; tagwire.world().barrier(); 1 / 0", "exit"),
        ("import tagwire; tagwire.world().barrier(); os.kill(os.getpid(), 9)", "signal"),
        ("import tagwire; tagwire.world().recv()", "deadlock"),
        ("time.sleep(600)", "cancelled"),
    ],
)
def test_results_are_stored_however_the_job_ends(cluster, client, tmp_path, ending, cause):
    job = submit_script(client, f"{EACH}    {ending}", 4)
    if cause == "cancelled":
        await_output(client, job, "written", 4)
        client.cancel(job, force=True)
    ended = client.wait(job, 60)
    assert (ended.cause, ended.results.files, ended.results.unfetched, ended.results.notes) == (cause, 4, 4, [])
    assert client.fetch(job, tmp_path) == [tmp_path / name for name in PARTS]
    assert contents(tmp_path) == PARTS
    assert client.job(job).results.unfetched == 0
    wait_until(lambda: not job_folders(cluster), "the workers to remove their folders")


def test_submit_says_what_there_is_and_only_changed_files_count(cluster, tmp_path):
    for name in ("same.txt", "changed.txt", "disguised.txt", "helper.py"):
        (tmp_path / name).write_text("0000")
    (tmp_path / "main.py").write_text(
        "import os, helper\n"
        "open('changed.txt', 'w').write('new')\n"
        "was = os.stat('disguised.txt')\n"
        "open('disguised.txt', 'w').write('1111')\n"
        "os.utime('disguised.txt', ns=(was.st_atime_ns, was.st_mtime_ns))\n"
        "os.mkfifo('pipe')\n"
    )
    result = cluster.cli("submit", "-n", 1, "main.py", "same.txt", "changed.txt", "disguised.txt", cwd=tmp_path)
    job = cluster.json("jobs")[0]["id"]
    assert result.stderr.endswith(f"2 files (7 B) to fetch: changed.txt, disguised.txt\n  tagwire fetch {job}\n")

    refused = cluster.cli("fetch", job, cwd=tmp_path, check=False).check(1)
    assert "changed.txt: a different file" in refused.stderr and "--force" in refused.stderr
    assert (tmp_path / "changed.txt").read_text() == "0000"
    assert [each["id"] for each in cluster.json("jobs", "--unfetched")] == [job]
    cluster.cli("fetch", job, "--force", cwd=tmp_path)
    cluster.cli("fetch", job, cwd=tmp_path)  # What is the same is in nobody's way.
    assert [(tmp_path / name).read_text() for name in ("changed.txt", "disguised.txt")] == ["new", "1111"]
    assert cluster.json("jobs", "--unfetched") == []


def test_different_files_of_one_name_are_both_kept(client, tmp_path):
    source = """
        import os
        rank = int(os.environ["TAGWIRE_RANK"])
        if rank % 2 == 0:
            open("log.txt", "w").write(str(rank))
            open("same.txt", "w").write("same")
            os.makedirs("both" if rank else ".", exist_ok=True)
            open("both/inner" if rank else "both", "w").write(str(rank))
    """
    job = client.wait(submit_script(client, source, 4))
    first, second = job.workers
    client.fetch(job, tmp_path)
    assert contents(tmp_path) == {
        "log.txt": b"0",
        f"log@{second}.txt": b"2",
        "same.txt": b"same",
        f"both@{first}": b"0",
        "both/inner": b"2",
    }
    assert job.results.files == 5


def test_names_modes_times_and_links(client, tmp_path):
    (tmp_path / "secret").write_text("secret")
    source = """
        import os, sys
        os.makedirs("deep/er")
        for name in (b"deep/er/caf\\xe9", "-rf \\n*.txt", "empty", "tool"):
            open(name, "w").write("" if name == "empty" else "x")
        os.chmod("tool", 0o700)
        os.utime("tool", (1e9, 1e9))
        os.symlink(os.path.abspath("deep/er"), "deep/latest")
        os.symlink(sys.argv[1], "folder")
        os.symlink(sys.argv[1] + "/secret", "file")
        os.symlink("..", "up")
        os.chmod("deep", 0o555)
    """
    job = client.wait(submit_script(client, source, args=[tmp_path]))
    client.fetch(job, out := tmp_path / "out")
    assert contents(out) == {os.fsdecode(b"deep/er/caf\xe9"): b"x", "-rf \n*.txt": b"x", "empty": b"", "tool": b"x"}
    assert ((out / "tool").stat().st_mode & 0o777, (out / "tool").stat().st_mtime) == (0o700, 1e9)
    assert {path.name: os.readlink(path) for path in out.rglob("*") if path.is_symlink()} == {"latest": "er"}
    assert {file.name for file in client.files(job) if "leads out" in file.problem} == {"folder", "file", "up"}
    assert (tmp_path / "secret").read_text() == "secret"


def test_a_link_in_the_destination_leads_nowhere_outside_it(client, tmp_path):
    job = client.wait(submit_script(client, EACH + "    open('top', 'w').write('new')"))
    inside, outside = tmp_path / "inside", tmp_path / "outside"
    inside.mkdir(), outside.mkdir()
    (outside / "top").write_text("mine")
    (inside / "out").symlink_to(outside)
    (inside / "top").symlink_to(outside / "top")
    with pytest.raises(FetchIncomplete, match=r"out/0\.txt: a link on its way leads out") as raised:
        client.fetch(job, inside, force=True)
    assert raised.value.fetched == [inside / "top"]
    assert (contents(inside), contents(outside)) == ({"top": b"new"}, {"top": b"mine"})


def test_many_jobs_patterns_and_lists(cluster, client, tmp_path):
    jobs = [submit_script(client, EACH + "    open('a.csv', 'w').write(sys.argv[1])", args=[n]) for n in range(2)]
    jobs.append(submit_script(client, "raise SystemExit(7)"))
    waited = cluster.cli("wait", "--json", *jobs, check=False).check(7).json()
    assert [job["state"] for job in waited] == ["succeeded", "succeeded", "failed"]
    assert [line.split()[-1] for line in cluster.cli("fetch", "--list", jobs[0]).lines] == [
        "FILE",
        "a.csv",
        "out/0.txt",
    ]
    assert client.job(jobs[0]).results.unfetched == 2
    cluster.cli("fetch", *jobs[:2], "--only", "*.csv", "--to", tmp_path / "sweep")
    assert contents(tmp_path / "sweep") == {f"{jobs[0]}/a.csv": b"0", f"{jobs[1]}/a.csv": b"1"}
    cluster.cli("fetch", jobs[0], "--only", "out/", "--to", tmp_path / "one")
    assert contents(tmp_path / "one") == {"out/0.txt": b"0"}
    assert "none of the files" in cluster.cli("fetch", jobs[0], "--only", "*.npy", check=False).check(1).stderr
    assert "no files to fetch" in cluster.cli("fetch", jobs[2]).stderr


def test_a_running_job_gives_its_files_so_far(client, tmp_path):
    source = """
        import mmap, os, sys, time
        open("draft", "w").write("soon gone")
        with open("mapped", "w+b") as file, open("growing", "wb", 0) as growing:
            file.truncate(5)
            view = mmap.mmap(file.fileno(), 5)
            view[:] = b"early"
            print("ready", growing.write(b"x"))
            while not os.path.exists(sys.argv[1]):
                growing.write(b"x" * 100)
                time.sleep(0.001)
            view[:] = b"later"
        os.remove("draft")
    """
    job = submit_script(client, source, args=[tmp_path / "gate"])
    await_output(client, job, "ready")
    assert client.files(job, collect=False) == []
    client.fetch(job, tmp_path / "early")
    early = contents(tmp_path / "early")
    assert (early["draft"], early["mapped"], set(early["growing"])) == (b"soon gone", b"early", set(b"x"))
    (tmp_path / "gate").touch()
    assert [(file.name, file.fetched) for file in client.files(client.wait(job), "[dm]*")] == [("mapped", False)]
    assert b"".join(client.read(job, "mapped")) == b"later"


def test_a_large_file_and_many_small_ones_arrive_across_a_restart_of_the_broker(make_cluster, tmp_path):
    cluster = make_cluster(1)
    source = """
        import hashlib, os
        data = os.urandom(1 << 20) * 150 + b"end"
        open("large", "wb").write(data)
        for number in range(2500):
            open(f"small{number}", "w").write(str(number))
        print(hashlib.sha256(data).hexdigest(), end="")
    """
    with cluster.client() as client:
        job = client.wait(submit_script(client, source), results=False)
        cluster.broker.kill()
        cluster.start_broker()
        shown = cluster.cli("fetch", job.id, "--to", tmp_path)
    assert "MiB: 100%" in shown.stderr
    fetched = contents(tmp_path)
    assert hashlib.sha256(fetched.pop("large")).hexdigest() == cluster.cli("logs", job.id).stdout
    assert fetched == {f"small{number}": b"%d" % number for number in range(2500)}


def test_a_damaged_copy_is_never_given_out(make_cluster, tmp_path):
    cluster = make_cluster(1)
    with cluster.client() as client:
        job = client.wait(submit_script(client, "open('a', 'w').write('12345'); open('b', 'w').write('b')"))
        with contextlib.closing(sqlite3.connect(cluster.home / "jobs.db")) as sql, sql:
            sql.execute("UPDATE bundle_parts SET data = zeroblob(5) WHERE length(data) = 5")
        with pytest.raises(FetchIncomplete, match=r"a: .* checksum"):
            client.fetch(job, tmp_path)
        assert (contents(tmp_path), client.job(job).results.unfetched) == ({"b": b"b"}, 1)


def test_folders_that_tagwire_did_not_make_are_left_alone(cluster, client, tmp_path):
    bystander = cluster.home / "work" / "mine"
    bystander.mkdir(parents=True)
    (tmp_path / "main.py").write_text("import sys; open('out', 'w').write(sys.stdin.read())")
    words = ("submit", "-n", 1, "--chdir", tmp_path, "--stdin", 0, "main.py")
    assert "fetch" not in cluster.cli(*words, stdin="given").stderr
    job = client.jobs().items[0]
    assert f"it ran in {tmp_path}" in cluster.cli("fetch", job.id).stderr
    client.delete(job)
    wait_until(lambda: not job_folders(cluster), "the worker to remove its folder")
    assert (tmp_path / "out").read_text() == "given" and bystander.is_dir()


def test_retention_spares_what_was_never_fetched_and_says_so(make_cluster, tmp_path):
    cluster = make_cluster(1, broker_args=["--keep-jobs", 1, "--keep-bytes", "1MiB"])
    with cluster.client() as client:

        def listed():
            return [job.id for job in client.jobs().items]

        precious = client.wait(submit_script(client, "import os; open('a', 'wb').write(os.urandom(8 << 20))")).id
        plain = [client.wait(submit_script(client, "pass")).id for _ in range(2)]
        wait_until(lambda: listed() == [plain[1], precious], "the older plain job to be pruned")
        cluster.broker.wait_for("never fetched fill the job store")
        assert "never fetched fill the job store: 8.0 MiB in 1 job" in cluster.cli("jobs").stderr
        client.fetch(precious, tmp_path)
        wait_until(lambda: listed() == [plain[1]], "the fetched job to be pruned, and no other for its sake")
        assert client.cluster().store_warning == ""
        wait_until(lambda: (cluster.home / "jobs.db").stat().st_size < 4 << 20, "its file to leave the store")


def test_files_over_the_limit_stay_until_there_is_room_or_the_job_is_deleted(make_cluster, tmp_path):
    cluster = make_cluster(1, broker_args=["--result-limit", "1KiB"])
    with cluster.client() as client:
        source = "import sys; open('small', 'w').write('s'); open('large', 'w').write('x' * int(sys.argv[1]))"
        jobs = [client.wait(submit_script(client, source, args=[size])) for size in (2000, 9000)]
        folders = [Path(job.folders[0].path) for job in jobs]
        shown = cluster.cli("fetch", jobs[0].id, "--to", tmp_path, check=False).check(1).stderr
        note = f"left on worker worker-0, in {folders[0]}: large (over the broker's --result-limit of 1.0 KiB)"
        assert note in shown and note in cluster.cli("status", jobs[0].id).stdout
        assert (contents(tmp_path), (folders[0] / "large").stat().st_size) == ({"small": b"s"}, 2000)

        cluster.workers[0].kill()
        cluster.broker.kill()
        cluster.start_broker("--result-limit", "4KiB")
        cluster.start_worker()
        wait_until(lambda: not folders[0].exists(), "the file to be taken under the new limit")
        assert [(file.name, file.problem) for file in client.files(jobs[0])] == [("large", ""), ("small", "")]
        assert (folders[1] / "large").exists()
        assert "2 files that nobody had fetched" in cluster.cli("delete", jobs[1].id).stdout
        wait_until(lambda: not job_folders(cluster), "the deleted job's folder to go")
        with pytest.raises(NoSuchJob):
            client.job(jobs[1])


def test_a_file_that_is_compressed_where_it_was_left_arrives(make_cluster):
    cluster = make_cluster(1, broker_args=["--result-limit", "1KiB"])
    with cluster.client() as client:
        job = client.wait(submit_script(client, "open('large', 'w').write('x' * 5000)"))
        large = Path(job.folders[0].path, "large")
        large.with_suffix(".gz").write_bytes(packed := gzip.compress(large.read_bytes()))
        large.unlink()
        wait_until(lambda: not job_folders(cluster), "the folder to go")
        assert [b"".join(client.read(job, file)) for file in client.files(job)] == [packed]
        assert client.job(job).results.notes == []


def test_several_jobs_can_be_kept_from_pruning_together(make_cluster, tmp_path):
    cluster = make_cluster(1, broker_args=["--keep-jobs", 0])
    with cluster.client() as client:
        jobs = [submit_script(client, GATED, args=[tmp_path / "gate"]) for _ in range(3)]
        with client.reading(*jobs[:2]):
            (tmp_path / "gate").touch()
            wait_until(lambda: len(client.jobs().items) < 3, "the third job to be pruned")
            assert [client.wait(job).state for job in jobs[:2]] == ["succeeded"] * 2


def test_only_a_finished_job_can_be_deleted(cluster, client):
    ended, running = client.wait(submit_script(client, "pass")), submit_script(client, "import time; time.sleep(600)")
    assert "nothing is deleted" in cluster.cli("delete", ended.id, running, check=False).check(2).stderr
    with pytest.raises(Rejected, match="has not ended"):
        client.delete(running)
    client.wait(client.cancel(running, force=True))
    cluster.cli("delete", ended.id, running)
    assert {ended.id, running}.isdisjoint(job.id for job in client.jobs().items)


def test_a_restarted_worker_delivers_and_then_cleans_up(make_cluster, tmp_path):
    cluster = make_cluster(1, 4, broker_args=["--failure-timeout", 2, "--keep-jobs", 0])
    with cluster.client() as client:
        job = submit_script(client, EACH + "    time.sleep(600)", 4)
        await_output(client, job, "written", 4)
        cluster.workers[0].kill()
        lost = client.wait(job)
        assert lost.cause == "worker_lost"
        with pytest.raises(
            FetchIncomplete, match=f"worker-0 has not delivered the files that may be in {cluster.home}"
        ):
            client.fetch(job, tmp_path)
        with pytest.raises(Rejected, match="none of its results is stored"):
            client.rerun(job, resume=True)
        cluster.start_worker()
        wait_until(lambda: not job_folders(cluster), "the folder to be delivered and removed")
        client.fetch(job, tmp_path)
    assert contents(tmp_path) == PARTS


def test_a_later_worker_corrects_what_a_running_fetch_had_stored(make_cluster, tmp_path):
    cluster = make_cluster(1, broker_args=["--failure-timeout", 2])
    source = (
        "    open('early', 'w').close()" + GATED + "    os.rename('early', 'late'); print('renamed'); time.sleep(600)"
    )
    with cluster.client() as client:
        job = submit_script(client, source, args=[tmp_path / "gate"])
        await_output(client, job, "ready")
        assert [file.name for file in client.files(job)] == ["early"]
        (tmp_path / "gate").touch()
        await_output(client, job, "renamed")
        cluster.workers[0].kill()
        resumed = client.cancel(client.rerun(client.wait(job), resume=True))
        assert resumed.results.notes[0].startswith("resumed without some files: worker worker-0 has not delivered")
        cluster.start_worker()
        wait_until(lambda: not job_folders(cluster), "the folder to be delivered and removed")
        assert [file.name for file in client.files(job)] == ["late"]


def test_a_worker_keeps_what_no_store_knows(make_cluster):
    cluster = make_cluster(1)
    with cluster.client() as client:
        await_output(client, submit_script(client, EACH + "    time.sleep(600)"), "written")
    cluster.workers[0].kill()
    cluster.broker.kill()
    cluster.start_broker("--store", cluster.folder / "other.db")
    cluster.start_worker().wait_for("keeping")
    assert len(list(cluster.home.glob("work/job-*/out/0.txt"))) == 1


@pytest.mark.parametrize("signals", [[signal.SIGTERM], [signal.SIGTERM, signal.SIGINT]])
def test_a_worker_that_is_stopped_delivers_before_it_leaves(make_cluster, tmp_path, signals):
    cluster = make_cluster(1)
    source = """
        import os, sys, time
        open("large", "wb").write(os.urandom(1 << 20) * 60)
        print("written")
        while not os.path.exists(sys.argv[1]):
            time.sleep(0.01)
    """
    with cluster.client() as client:
        job = submit_script(client, source, args=[tmp_path / "gate"])
        await_output(client, job, "written")
        for number in signals:
            cluster.workers[0].signal(number)
            cluster.workers[0].wait_for("draining")
        if len(signals) == 1:
            (tmp_path / "gate").touch()
        cluster.workers[0].wait().check()
        assert job_folders(cluster) == []
        assert [file.nbytes for file in client.files(job)] == [60 << 20]
