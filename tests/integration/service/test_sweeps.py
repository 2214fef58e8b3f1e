"""Lists of many people's jobs, and what jobs use."""

import itertools
import os
import signal

import pytest

from support.processes import wait_until
from support.scraping import Scrape
from support.scripts import await_output, submit_script
from tagwire_broker import JobSpec

MIB = 1 << 20
HUNGRY = """
    import os, subprocess, sys, time
    subprocess.run([sys.executable, "-c", "import time\\nwhile time.process_time() < 0.5: pass"])
    peak = b"x" * (150 << 20)
    del peak
    kept = b"x" * (60 << 20)
    print("ready")
    time.sleep(600)
"""


def test_lists_show_and_filter_by_owner_arguments_and_age(cluster, client):
    theirs = client.submit(JobSpec(ranks=1, command=["-m", "this", "--rate", "0.1"], owner="grace"))
    ada = {"LOGNAME": "ada"}
    mine = cluster.cli("submit", "-d", "-n", 1, "echo", "a b", env=ada, cwd=cluster.home).stdout.strip()
    rows = {line.split()[0]: " ".join(line.split()) for line in cluster.cli("jobs").lines}
    assert "grace --rate 0.1" in rows[theirs.id] and "ada 'a b'" in rows[mine]
    assert [job["id"] for job in cluster.cli("jobs", "--mine", "--since", "2h", "--json", env=ada).json()] == [mine]
    assert cluster.json("jobs", "--since", "0.001") == []
    assert [job.id for job in client.jobs(since=client.job(mine).submitted_at).items] == [mine]
    assert "not a positive number" in cluster.cli("jobs", "--since", "soon", check=False).check(2).stderr


def test_pages_have_a_total_and_lead_both_ways(client):
    jobs = [client.submit(JobSpec(ranks=1, command=["true"], owner="pager")).id for _ in range(7)]
    pages = [client.jobs(owner="pager", limit=2, count=True)]
    while pages[-1].next:
        pages.append(client.jobs(owner="pager", limit=2, count=True, cursor=pages[-1].next))
    assert [job.id for page in pages for job in page.items] == jobs[::-1]
    assert [(page.total, page.newer) for page in pages] == [(7, 0), (7, 2), (7, 4), (7, 6)]
    assert pages[0].previous is None
    for before, page in itertools.pairwise(pages):
        again = client.jobs(owner="pager", limit=2, cursor=page.previous)
        assert [job.id for job in again.items] == [job.id for job in before.items]


def test_what_a_rank_uses_survives_its_sigkill(cluster, client):
    job = submit_script(client, HUNGRY)
    await_output(client, job, "ready")

    def settled():
        (rank,) = client.job(job).placement
        return rank if 60 * MIB < (rank.memory_bytes or 0) < 150 * MIB < rank.peak_memory_bytes else None

    live = wait_until(settled, "a reading")
    os.kill(live.pid, signal.SIGKILL)
    (rank,) = client.wait(job).placement
    assert (rank.signal, rank.memory_bytes > 60 * MIB, 150 * MIB < rank.peak_memory_bytes < 250 * MIB) == (
        9,
        True,
        True,
    )
    assert 0.5 <= rank.cpu_seconds < 5
    assert f"{rank.peak_memory_bytes / MIB:.1f} MiB" in cluster.cli("status", job).lines[-1]

    metrics = client.metrics(job)
    assert [(each.cpu_seconds, each.peak_memory_bytes) for each in metrics.ranks] == [
        (rank.cpu_seconds, rank.peak_memory_bytes)
    ]
    assert sum(each.cpu_cores * each.seconds for each in metrics.samples) == pytest.approx(rank.cpu_seconds)
    assert max(each.memory_bytes for each in metrics.samples) > 60 * MIB
    scrape = Scrape(next(each for each in client.workers() if each.name == rank.worker).metrics_address)
    assert scrape.total("tagwire_rank_peak_memory_bytes", slot=str(rank.slot)) == rank.peak_memory_bytes
    assert scrape.total("tagwire_rank_cpu_seconds_total") >= rank.cpu_seconds
    assert scrape.total("tagwire_rank_memory_bytes") == 0


def test_a_rank_that_fails_before_any_reading_is_measured_too(client):
    (rank,) = client.wait(submit_script(client, "data = b'x' * (100 << 20); 1 / 0")).placement
    assert rank.state == "failed" and rank.peak_memory_bytes > 100 * MIB and rank.cpu_seconds > 0


def test_forked_children_do_not_multiply_a_ranks_memory(client):
    source = """
        import os, time
        data = b"x" * (100 << 20)
        for _ in range(2):
            os.fork()
        print("ready")
        time.sleep(600)
    """
    job = submit_script(client, source)
    await_output(client, job, "ready", 4)
    count = len(client.metrics(job).samples)
    wait_until(lambda: len(client.metrics(job).samples) > count + 1, "a reading")
    (rank,) = client.wait(client.cancel(job, force=True)).placement
    assert 100 * MIB < rank.peak_memory_bytes < 200 * MIB
