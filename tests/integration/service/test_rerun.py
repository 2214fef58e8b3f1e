"""Running a job again, and resuming it."""

import json
import re

import pytest

from support.paths import ROOT
from support.scripts import FOREVER, await_output, output_of, submit_script
from tagwire_broker import Rejected

STEP = """
    import glob, os, tagwire
    comm = tagwire.world()
    (old,) = glob.glob("step-*") or ["step-0"]
    step = int(old[5:]) + 1
    assert sorted(glob.glob("part-*")) == [f"part-{n}" for n in range(1, step)]
    print(step)
    comm.barrier()
    if comm.rank == 0:
        open(f"part-{step}", "w").close()
        open("total", "a").write("x")
        os.rename(old, f"step-{step}") if step > 1 else open("step-1", "w").close()
"""


def test_other_ranks_and_arguments_with_the_stored_files(cluster, tmp_path):
    (tmp_path / "data").write_text("stored")
    (tmp_path / "main.py").write_text("import sys; print(open('data').read(), *sys.argv[1:])")
    job = cluster.cli("submit", "-d", "-n", 1, "python", "main.py", "data", cwd=tmp_path).stdout.strip()
    (tmp_path / "data").write_text("edited")
    assert cluster.cli("rerun", job, cwd=tmp_path).lines == ["stored data"]
    assert cluster.cli("rerun", job, "-n", 3, "--", "-n", "a b").lines == ["stored -n a b"] * 3
    assert cluster.cli("rerun", job, "--").lines == ["stored"]
    again = cluster.json("status", cluster.cli("rerun", job, "--detach").stdout.strip())
    assert (again["rerun_of"], again["resumed"], again["name"]) == (job, False, "main.py")


def test_values_are_not_kept_and_come_from_the_caller(make_cluster):
    cluster = make_cluster(1)
    source = "import os; print(os.environ['KEY'][::-1], os.environ['RATE'])"
    job = cluster.submit(source, 1, "-x", "KEY=hunter2secret", "-x", "RATE=1")
    cluster.cli("wait", job)
    refusal = cluster.cli("rerun", job, env={"KEY": None, "RATE": None}, check=False).check(2).stderr
    assert "missing: KEY, RATE" in refusal
    assert cluster.cli("rerun", job, "-x", "RATE=2", env={"KEY": "abc", "RATE": "9"}).lines == ["cba 2"]
    cluster.broker.signal(15)
    cluster.broker.wait()
    assert b"hunter2secret" not in (cluster.home / "jobs.db").read_bytes()


def test_a_chain_of_resumed_jobs_has_every_part_and_no_stale_copy(client):
    job = client.wait(submit_script(client, STEP, 4))
    for step, ranks in ((2, 4), (3, 1), (4, 3)):
        earlier, job = job, client.rerun(job, resume=True, ranks=ranks)
        client.delete(earlier)
        assert output_of(client, job.id).split() == [b"%d" % step] * ranks
        job = client.wait(job)
    assert [file.name for file in client.files(job)] == [*(f"part-{n}" for n in range(1, 5)), "step-4", "total"]
    assert b"".join(client.read(job, "total")) == b"xxxx"
    assert output_of(client, client.rerun(job, ranks=1).id) == b"1\n"


def test_each_worker_goes_on_from_its_own_file_of_a_shared_name(client):
    source = """
        import os
        if int(rank := os.environ["TAGWIRE_RANK"]) % 2 == 0:
            open("state", "a").write(rank)
    """
    job = client.wait(client.rerun(client.wait(submit_script(client, source, 4)), resume=True))
    assert [b"".join(client.read(job, file)) for file in client.files(job)] == [b"00", b"22"]


def test_results_take_the_place_of_shipped_files(cluster, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a").write_text("a")
    (tmp_path / "count").write_text("0")
    script = "cat count; echo 1 >> count; if [ ! -L data ]; then rm -r data; mkdir new; ln -s new data; fi"
    cluster.cli("submit", "-n", 1, "sh", "-c", script, "count", "data", cwd=tmp_path)
    assert cluster.cli("rerun", cluster.json("jobs")[0]["id"], "--resume").stdout == "01\n"


def test_an_inherited_checkpoint_is_newer_than_a_shipped_one(cluster, tmp_path):
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved/first").touch()
    cluster.cli("submit", "-n", 1, "sh", "-c", "ls -t saved | head -1; sleep 0.1; touch saved/second", cwd=tmp_path)
    assert cluster.cli("rerun", cluster.json("jobs")[0]["id"], "--resume").lines == ["second"]


def test_a_running_job_cannot_be_resumed(client):
    job = submit_script(client, FOREVER)
    with pytest.raises(Rejected, match="before it has ended"):
        client.rerun(job, resume=True)
    client.wait(client.cancel(job, force=True))


def test_the_example_is_cancelled_and_resumed(cluster, client, run_job, tmp_path):
    example = ROOT / "examples/checkpoints.py"
    job = cluster.cli("submit", "-d", "-n", 4, example, cwd=tmp_path).stdout.strip()
    await_output(client, job, "starting at batch 0")
    cluster.cli("cancel", job)
    done, _ = json.loads(b"".join(client.read(job, "checkpoint.json")))
    assert 0 < done < 10_000 and f"stopped at batch {done}" in cluster.cli("logs", job).stdout
    batches = ["--batches", str(done + 5)]
    first, answer = cluster.cli("rerun", job, "--resume", "-n", 3, "--", *batches).lines
    assert first == f"starting at batch {done}" and re.match(r"pi is about 3\.14", answer)
    assert run_job(example, 2, args=batches, cwd=tmp_path).lines == ["starting at batch 0", answer]
