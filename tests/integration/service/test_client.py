"""The typed Python client."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tagwire
from support.paths import ROOT
from support.processes import Process
from support.scripts import FOREVER, output_of, submit_script
from tagwire_broker import Bundle, JobOptions, JobSpec, Rejected


def test_the_example_in_the_docs(cluster, tmp_path):
    page = (ROOT / "docs/client.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "program.py").write_text("import sys; print(sys.argv[1]); open('out', 'w')")
    result = Process([sys.executable, "-c", example], env=cluster.env, cwd=tmp_path).wait().check()
    printed = [f"{rank} {rate}" for rank in range(4) for rate in ("0.01", "0.1")]
    ended = [f"succeeded {[Path('results', rate, 'out')]}" for rate in ("0.01", "0.1")]
    assert sorted(result.lines) == printed + ended


def test_threads_share_one_client(client):
    with ThreadPoolExecutor(6) as pool:
        outputs = pool.map(lambda number: output_of(client, submit_script(client, f"print({number})")), range(12))
        assert list(map(int, outputs)) == list(range(12))


def test_a_wait_that_times_out_leaves_the_job_alone(client):
    job = submit_script(client, FOREVER)
    with pytest.raises(tagwire.Timeout):
        client.wait(job, 0.1)
    assert client.job(job).state == "running"
    client.cancel(job, force=True)
    assert client.wait(job).exit_code == 130


def test_a_job_without_a_bundle_runs_what_the_workers_have(client, tmp_path):
    job = client.submit(JobSpec(ranks=1, command=["sh", "-c", "echo $A; pwd"], env={"A": "b"}, directory=str(tmp_path)))
    assert output_of(client, job.id).decode().splitlines() == ["b", str(tmp_path)]
    missing = client.wait(client.submit(JobSpec(ranks=1, command=["no-such-command"])).id)
    assert (missing.cause, missing.exit_code) == ("start_failed", 127)


def test_the_longest_line_crosses_whole(client):
    job = submit_script(client, "print('x' * 3_000_000)")
    assert output_of(client, job) == b"x" * 3_000_000 + b"\n"


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"ranks": 0}, "from 1 to 4096 ranks"),
        ({"command": []}, "no program"),
        ({"command": ["a\0b"]}, "NUL"),
        ({"name": "n" * 201}, "at most 200 characters"),
        ({"name": "\udcff"}, "not valid UTF-8"),
        ({"env": {"A": "v" * (1 << 20)}}, "over the limit"),
        ({"env": {"A": "v" * (3 << 20)}}, "over the limit"),
        ({"options": JobOptions(timeout=float("nan"))}, "positive number"),
        ({"options": JobOptions(receive_budget=1)}, "receive_budget"),
    ],
)
def test_a_bad_submission_is_refused_and_makes_no_job(client, fields, complaint):
    before = client.cluster().jobs
    with pytest.raises(Rejected, match=complaint):
        client.submit(JobSpec(**{"ranks": 1, "command": ["true"]} | fields))
    assert client.cluster().jobs == before


def test_a_missing_folder_is_not_blamed_on_the_command(cluster):
    with cluster.client() as client:
        job = client.submit(JobSpec(ranks=1, command=["true"], directory="/no/such/folder"))
        assert "cannot enter /no/such/folder" in client.wait(job.id).reason


def test_a_broadcast_crosses_to_another_worker_once(client):
    source = "import tagwire; tagwire.world().bcast(bytes(1 << 20), root=1)"
    job = client.wait(submit_script(client, source, ranks=4), timeout=60)
    assert (job.state, len(job.workers)) == ("succeeded", 2)
    totals = client.metrics(job.id).totals
    crossed = sum(count for name, count in totals.items() if name.startswith("bytes.sent.") and name.endswith(".zmq"))
    assert crossed == pytest.approx(1 << 20, rel=0.01)


def test_calls_take_a_job_and_plain_text(client):
    program = "import signal; print(open('é.txt', encoding='utf-8').read(), flush=True); signal.pause()"
    bundle = Bundle.of_files({"main.py": program, Path("é.txt"): "café"})
    job = client.submit(JobSpec(ranks=1, command=[bundle.program], options=JobOptions(trace=True)), bundle)
    with client.reading(job):
        assert next(client.follow(job)).data.decode() == "café\n"
    assert job.id in [each.id for each in client.jobs(states="running").items]
    assert client.job(job).id == client.signal(job, "CONT").id == client.cancel(job, force=True).id == job.id
    assert client.wait(job).state == "cancelled"
    assert job.id not in [each.id for each in client.jobs(states="running").items]
    assert (client.why(job), client.logs(job), client.metrics(job), list(client.trace(job))) == (
        client.why(job.id),
        client.logs(job.id),
        client.metrics(job.id),
        list(client.trace(job.id)),
    )
