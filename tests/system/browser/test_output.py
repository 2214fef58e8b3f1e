"""A job's output on the page, searched, and downloaded."""

import contextlib
import re

import httpx
import pytest
from playwright.sync_api import expect

from support.processes import free_port, peak_memory, wait_until
from support.scripts import await_output, submit_script
from tagwire_broker import Client
from tagwire_broker.api.errors import Unreachable
from tagwire_dashboard.auth import links
from tagwire_dashboard.live import output

CHATTY = "for n in range(200_000): print('Needle' if n % 10_000 == 0 else 'hay', n)"
HALF_A_LINE = """
    import os, sys, time, tagwire
    comm = tagwire.world()

    def after(gate):
        while not os.path.exists(f"{sys.argv[1]}/{gate}"):
            time.sleep(0.01)

    if comm.rank == 0:
        os.write(1, b"checksum: ")
        after("second")
        os.write(1, b"ab\\xff")
        raise ValueError("bad checksum")
    after("first")
    os.write(int(sys.argv[2]), b"12345\\n")
"""


def half_a_line(client, folder, descriptor=1):
    """Rank 0 is in the middle of a line, and rank 1 has printed a whole one."""
    job = submit_script(client, HALF_A_LINE, ranks=2, args=[folder, descriptor])
    await_output(client, job, "checksum: ")
    (folder / "first").touch()
    await_output(client, job, "12345")
    return job


@pytest.fixture
def held(monkeypatch):
    """The jobs that are being kept from pruning."""
    jobs, reading = [], Client.reading

    @contextlib.contextmanager
    def noted(client, job):
        with reading(client, job):
            jobs.append(job)
            try:
                yield
            finally:
                jobs.remove(job)

    monkeypatch.setattr(Client, "reading", noted)
    return jobs


def test_the_filter_searches_the_whole_log(tab, dashboard, client):
    job = client.wait(submit_script(client, CHATTY), timeout=60)
    page, panel = tab.open(dashboard, f"/jobs/{job.id}"), tab.region("Output")
    lines, field = panel.locator(".line"), page.get_by_label("Filter the output")
    field.fill("needle")
    expect(lines).to_have_text([f"Needle {n}" for n in range(0, 200_000, 10_000)])
    expect(panel.locator("footer")).to_have_text(re.compile(r"^20 matching lines, in [\d.]+ MiB$"))
    page.reload()
    expect(field).to_have_value("needle")
    expect(lines).to_have_count(20)

    field.fill("hay")
    expect(panel.locator("footer")).to_contain_text("The last 1,000 of 199,980 matching lines")
    expect(lines.last).to_have_text("hay 199999")
    field.fill("h.y&rank=<b>")
    expect(panel).to_contain_text("No line matches")
    field.fill("")
    expect(panel.locator("footer")).to_have_text("The last 1,000 lines; the download has them all")


def test_a_large_log_is_searched_and_downloaded_in_bounded_memory(tab, cluster, client):
    """Rank 0 prints many lines that all match, and rank 1 a single endless one with its match at the end."""
    source = """
        import os, sys
        endless = os.environ["TAGWIRE_RANK"] == "1"
        for _ in range(1000):
            sys.stdout.write("x" * 100_000 if endless else f"{'needle':99}\\n" * 1000)
        print("needle at last")
    """
    job, port = client.wait(submit_script(client, source, ranks=2), timeout=100).id, free_port()
    # With an arena for each thread, the peak would depend on how many threads happen to take a turn.
    with cluster.spawn("dashboard", "--port", port, env={"MALLOC_ARENA_MAX": "1"}) as server:
        server.wait_for("Dashboard:")
        url, before = links.url_of("127.0.0.1", port), peak_memory(server.pid)
        tab.page.goto(f"{links.login_link(url, cluster.token, job)}&filter=needle")
        expect(tab.region("Output").locator("footer")).to_contain_text("of 1,000,002 matching lines, in 191 MiB")
        tab.page.close()
        headers = {"Authorization": f"Bearer {cluster.token}"}
        with httpx.stream("GET", f"{url}/api/v1/jobs/{job}/output", headers=headers, trust_env=False) as reply:
            assert sum(map(len, reply.iter_bytes())) > 200_000_000
        assert peak_memory(server.pid) - before < 96 << 20


def test_a_live_search_goes_on_and_joins_the_pieces_of_a_line(tab, dashboard, client, tmp_path):
    job = half_a_line(client, tmp_path)
    page, panel = tab.open(dashboard, f"/jobs/{job}"), tab.region("Output")
    expect(panel.locator(".line")).to_have_text(["12345", "checksum: "])
    page.get_by_label("Filter the output").fill("sum: ab")
    expect(panel).to_contain_text("No line matches")

    (tmp_path / "second").touch()
    expect(panel.locator(".line")).to_have_text(["checksum: ab\ufffd"])
    page.get_by_role("button", name="Rank 1,").click()
    expect(panel.locator("footer")).to_contain_text("0 matching lines of rank 1")


def test_a_search_shows_progress_rides_out_an_outage_and_stops_with_its_page(tab, dashboard, client, monkeypatch, held):
    job = client.wait(submit_script(client, CHATTY), timeout=60)
    first_page, logs = client.logs(job.id), Client.logs
    assert first_page.more

    def failing(client, job, *, after=0, **options):
        if after:
            raise Unreachable("no broker")
        return logs(client, job, **options)

    monkeypatch.setattr(output, "READING_SECONDS", 0)
    panel = tab.region("Output")
    with monkeypatch.context() as patch:
        patch.setattr(Client, "logs", lambda *_, **__: first_page)  # A log without an end.
        page = tab.open(dashboard, f"/jobs/{job.id}?filter=needle")
        expect(panel.locator("footer")).to_have_text(re.compile(r"Searching… \d+ matching lines in the first .* MiB"))
        assert held == [job.id]
        page.goto("about:blank")
        wait_until(lambda: not held and not dashboard._context.streams, "the search to stop")

        patch.setattr(Client, "logs", failing)
        tab.open(dashboard, f"/jobs/{job.id}?filter=needle")
        expect(panel.locator("footer")).to_contain_text("The search is paused")
    expect(panel.locator("footer")).to_have_text(re.compile("^20 matching lines"))
    assert held == []


@pytest.mark.parametrize(("count", "footer"), [(3, "^3 lines$"), (300, "^The last"), (1500, "^The last")])
def test_the_tail_of_long_lines_says_whether_it_is_all(tab, dashboard, client, count, footer):
    job = client.wait(submit_script(client, f"for n in range({count}): print(n, 'x' * 10_000)"), timeout=60)
    tab.open(dashboard, f"/jobs/{job.id}")
    expect(tab.region("Output").locator(".line").last).to_contain_text(f"{count - 1} xxx")
    expect(tab.region("Output").locator("footer")).to_have_text(re.compile(footer))


@pytest.mark.parametrize("descriptor", [1, 2])
def test_the_download_keeps_ranks_apart_and_ends_with_the_traceback(tab, dashboard, api, client, tmp_path, descriptor):
    job = half_a_line(client, tmp_path, descriptor)
    assert api.get(f"/jobs/{job}/output").content == b"checksum: \n12345\n"
    (tmp_path / "second").touch()
    client.wait(job, timeout=60)

    page = tab.open(dashboard, f"/jobs/{job}")
    with page.expect_download() as started:
        page.get_by_role("link", name="Download").click()
    text = started.value.path().read_bytes()
    assert text.startswith(b"checksum: \n12345\nab\xff\ntagwire: rank 0 failed with status 1:\nTraceback")
    assert text.endswith(b"ValueError: bad checksum\n")

    exact = api.get(f"/jobs/{job}/output", params={"rank": 0, "stream": "stdout"})
    assert exact.content == b"checksum: ab\xff"
    assert (exact.headers["Tagwire-Dropped-Bytes"], exact.headers["Tagwire-Incomplete-Ranks"]) == ("0", "")
    assert api.get(f"/jobs/{job}/output", params={"rank": 1}).content == b"12345\n"
    assert api.get(f"/jobs/{job}/output", params={"rank": 2}).status_code == 400


def test_a_download_holds_its_job_until_the_reader_leaves(api, client, held):
    job = client.wait(submit_script(client, "for _ in range(60_000): print('x' * 999)"), timeout=100)
    with api.stream("GET", f"/jobs/{job.id}/output") as reply:
        parts = reply.iter_bytes()
        assert next(parts).startswith(b"xxx")
        assert held == [job.id]
    wait_until(lambda: not held, "the job to be let go")
