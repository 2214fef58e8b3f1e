"""What the panels of a job's page make of awkward data."""

import re
from itertools import combinations

import pytest
from msgspec import structs
from playwright.sync_api import expect

from support.scripts import submit_script
from tagwire_broker import Client
from tagwire_broker.api.models import JobMetrics, Sample

BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"
VIOLET_PIXELS = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
    .filter((blue, at, all) => at % 4 === 2 && all[at + 1] > 200 && blue - all[at - 1] > 100).length"""


def test_a_bar_on_each_ranks_own_row_stays_one_row(tab, dashboard, client, tmp_path):
    source = """
        import os, sys, time, tagwire
        row = tagwire.world().rank + 1
        for step in range(3):
            print("\\n" * row + f"\\rbar {row}: {step}" + "\\x1b[A" * row, end="", file=sys.stderr, flush=True)
            while not os.path.exists(f"{sys.argv[1]}/{step}"):
                time.sleep(0.01)
    """
    tab.open(dashboard, f"/jobs/{submit_script(client, source, ranks=2, args=[tmp_path])}")
    for step in range(3):
        expect(tab.region("Output").locator(".line")).to_have_text([f"bar 1: {step}", f"bar 2: {step}"])
        (tmp_path / str(step)).touch()


def test_a_block_that_is_drawn_again_replaces_the_lines_that_the_page_has(tab, dashboard, client, tmp_path):
    source = """
        import os, sys, time
        print("title\\na 0\\nb 0", flush=True)
        while not os.path.exists(sys.argv[1]):
            time.sleep(0.01)
        print("\\x1b[2Aa 1\\nb 1")
    """
    tab.open(dashboard, f"/jobs/{submit_script(client, source, args=[tmp_path / 'go'])}")
    expect(tab.region("Output").locator(".line")).to_have_text(["title", "a 0", "b 0"])
    (tmp_path / "go").touch()
    expect(tab.region("Output").locator(".line")).to_have_text(["title", "a 1", "b 1"])


def test_a_traceback_opens_at_the_raising_line_with_short_paths(tab, dashboard, client):
    calls = "".join(f"def f{n}(): f{n + 1}()\n" for n in range(30))
    source = f"{calls}def f30(): raise ValueError('line\\n' * 40)\nf0()"
    job = client.wait(submit_script(client, source, ranks=4), timeout=60)
    page = tab.open(dashboard, f"/jobs/{job.id}")
    mark = tab.region("Diagnosis").locator("mark")
    expect(mark).to_have_text(re.compile(r'^\s*File "script.py", line 31, in f30\s+def f30'))
    expect(mark).to_be_in_viewport(ratio=1)
    assert job.folders[0].path not in page.locator("pre").first.text_content()


def test_rank_totals_are_sorted_by_any_column(tab, dashboard, client):
    source = """
        import time, tagwire
        comm = tagwire.world()
        held = b"x" * ([40, 120, 80][comm.rank] << 20)
        while comm.rank == 2 and time.process_time() < 1.5:
            pass
        comm.barrier()
    """
    job = client.wait(submit_script(client, source, ranks=3), timeout=60)
    page, ranks = tab.open(dashboard, f"/jobs/{job.id}"), tab.region("Ranks")
    ranks.get_by_role("button", name="Totals").click()
    order = ranks.locator("tbody td:first-child")
    ranks.get_by_role("button", name="CPU time").click()
    expect(order.first).to_have_text("2")
    ranks.get_by_role("button", name="Peak memory").click()
    expect(order).to_have_text(["1", "2", "0"])
    page.keyboard.press("Enter")
    expect(order).to_have_text(["0", "2", "1"])
    page.reload()
    expect(ranks.locator("[aria-sort=ascending]")).to_have_text("Peak memory")
    expect(tab.region("CPU")).to_contain_text(re.compile(r"all ranks (0\.\d*[1-9]|[1-9])"))


def test_a_lone_point_shows_in_a_chart(tab, dashboard, client, monkeypatch):
    job = client.wait(submit_script(client, ""), timeout=60)
    samples = [Sample(job.started_at + n, 1.0, match_p99=0.003 if n == 15 else None) for n in range(30)]
    monkeypatch.setattr(Client, "metrics", lambda _, __, since: JobMetrics([s for s in samples if s.time > since]))
    page = tab.open(dashboard, f"/jobs/{job.id}")
    expect(tab.region("Match latency")).to_contain_text("p99 3 ms")
    canvas = tab.region("Match latency").locator("canvas").element_handle()
    page.wait_for_function(f"canvas => ({VIOLET_PIXELS})(canvas) > 5", arg=canvas)


@pytest.mark.parametrize(("ranks", "peer"), [(2, "1 - rank"), (3, "rank + 1"), (4, "rank + 2"), (4, "rank + 1")])
def test_the_labels_of_the_wait_for_graph_do_not_overlap(tab, dashboard, client, ranks, peer):
    source = f"import tagwire; comm = tagwire.world(); rank = comm.rank; comm.recv(({peer}) % comm.size, tag=123456789)"
    job = client.wait(submit_script(client, source, ranks=ranks), timeout=60)
    tab.open(dashboard, f"/jobs/{job.id}")
    graph = tab.region("Wait-for graph")
    expect(graph.locator(".label")).to_have_count(ranks)
    for a, b in combinations(graph.locator(".label, .node text").evaluate_all(BOXES), 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_the_chart_of_a_short_job_has_times_on_its_axis(tab, dashboard, client, monkeypatch):
    job = client.wait(submit_script(client, ""), timeout=60)
    # Its only multiple of 5 s lies at the right edge.
    monkeypatch.setattr(Client, "job", lambda *_: structs.replace(job, started_at=job.started_at // 5 * 5 + 0.01))
    tab.context.add_init_script("drawn = []; CanvasRenderingContext2D.prototype.fillText = (text) => drawn.push(text)")
    monkeypatch.setattr(Client, "metrics", lambda *_: JobMetrics([Sample(job.started_at // 5 * 5 + 1, 1.0)]))
    page = tab.open(dashboard, f"/jobs/{job.id}")
    page.wait_for_function(r"() => drawn.some((text) => /\d:\d\d:\d\d/.test(text))")


def test_one_sided_traffic_and_the_holder_of_a_lock_are_shown(tab, dashboard, client):
    source = """
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        win = MPI.Win.Allocate(4096, comm=comm)
        win.name = "<b>table"
        win.Lock((comm.rank + 1) % comm.size)
        win.Put(bytes(2048), (comm.rank + 1) % comm.size)
        win.Get(bytearray(1024), (comm.rank + 1) % comm.size, 2048)
        comm.Barrier()
        win.Lock(comm.rank)
    """
    job = client.wait(submit_script(client, source, ranks=3), timeout=60)
    tab.open(dashboard, f"/jobs/{job.id}")
    expect(tab.region("Diagnosis")).to_contain_text("rank 0 waits for the lock on rank 0, which rank 2 holds")
    expect(tab.region("Diagnosis")).to_contain_text("rank 2 took the lock on rank 0 of <b>table at script.py:6")
    tab.region("Ranks").get_by_role("button", name="Totals").click()
    expect(tab.region("Ranks").get_by_role("button", name="One-sided")).to_be_visible()
    expect(tab.region("Ranks").locator("tbody tr").first).to_contain_text(re.compile(r"\d3 KiB"))
    expect(tab.page.get_by_text("6 accesses, 9 KiB")).to_be_visible()
