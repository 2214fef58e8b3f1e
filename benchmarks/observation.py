"""How much do an open job page and a scrape every second slow a busy job?

    python benchmarks/observation.py [--pairs 20] [--seconds 3] [--browser /usr/bin/chromium]

One job keeps every core busy, computing and exchanging messages. It is watched and left alone by turns, so that drift
in the machine's speed cancels out. By default the page's stream is read as a browser on another machine would read
it. With --browser, Chromium also draws the page on the job's own cores.
"""

import argparse
import contextlib
import json
import os
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import httpx
import numpy as np

from tagwire_broker import Bundle, Client, JobSpec
from tagwire_cli.local_cluster import LocalCluster

SETTLE_SECONDS = 0.5
PROGRAM = b"""
import json, os, sys, time
import numpy as np
import tagwire

comm = tagwire.world()
after, before = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size
field, edge = np.ones(20_000), np.empty(512)
marks = []
while not comm.bcast(os.path.exists(sys.argv[1])):
    for _ in range(200):
        request = comm.irecv_into(edge, before)
        comm.send_buffer(field[:512], after)
        np.sqrt(field, out=field)
        request.wait()
    comm.sendrecv(field, after, before, tag=1)
    marks.append(time.monotonic())
    if len(marks) % 100 == 1:
        print("batch", len(marks), flush=True)
if comm.rank == 0:
    with open(sys.argv[1], "w") as file:
        json.dump(marks, file)
"""


@contextlib.contextmanager
def repeating(steps: Iterator[object]) -> Iterator[None]:
    """Draws from `steps` on a thread while the block runs."""
    stop = threading.Event()
    taken = []

    def draw() -> None:
        for step in steps:
            taken.append(step is not None)
            if stop.is_set():
                return

    thread = threading.Thread(target=draw)
    thread.start()
    yield
    stop.set()
    thread.join()
    assert any(taken), "the observer saw nothing"


def scrapes(http: httpx.Client) -> Iterator[object]:
    while True:
        for role in ("worker", "broker"):
            for group in http.get("/prometheus/targets", params={"role": role}).json():
                yield http.get(f"http://{group['targets'][0]}/metrics").raise_for_status()
        for _ in range(4):
            time.sleep(0.25)
            yield None


def events(http: httpx.Client, job: str) -> Iterator[object]:
    with http.stream("GET", f"/api/v1/live/jobs/{job}") as reply:
        yield from reply.raise_for_status().iter_bytes()


@contextlib.contextmanager
def open_page(page, url: str) -> Iterator[None]:
    page.goto(url)
    page.get_by_text("Wait-for graph").wait_for()
    time.sleep(2)  # Loading is not what is measured.
    yield
    page.goto("about:blank")


def measure(options: argparse.Namespace, folder: Path, stack: contextlib.ExitStack) -> list[float]:
    """The job's speed in each turn. It is watched in every second one, and the first and the last are not."""
    cluster = stack.enter_context(LocalCluster(1, options.ranks, 0, 0, quiet=True))
    client = stack.enter_context(Client(cluster.address, cluster.token))
    http = stack.enter_context(httpx.Client(base_url=cluster.dashboard.url, trust_env=False))
    http.get(cluster.dashboard.link)
    page = None
    if options.browser:
        from playwright.sync_api import sync_playwright

        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=options.browser)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(cluster.dashboard.link)
        page.goto("about:blank")

    marks_file = folder / "marks"
    spec = JobSpec(ranks=options.ranks, command=["busy.py", str(marks_file)], name="busy")
    job = client.submit(spec, Bundle.of_files({"busy.py": PROGRAM})).id
    next(client.follow(job))

    turns = []
    for turn in range(2 * options.pairs + 1):
        with contextlib.ExitStack() as observers:
            if turn % 2:
                url = f"{cluster.dashboard.url}/jobs/{job}"
                observers.enter_context(open_page(page, url) if page else repeating(events(http, job)))
                observers.enter_context(repeating(scrapes(http)))
            time.sleep(SETTLE_SECONDS)
            start = time.monotonic()
            time.sleep(options.seconds)
            turns.append((start, time.monotonic()))

    marks_file.touch()
    ended = client.wait(job, timeout=30)
    assert ended.state == "succeeded", ended.reason
    marks = json.loads(marks_file.read_text())
    return [np.diff(np.interp(turn, marks, range(len(marks)))).item() / (turn[1] - turn[0]) for turn in turns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--pairs", type=int, default=20, help="turns in which the job is watched (at least 2)")
    parser.add_argument("--seconds", type=float, default=3, help="the length of a turn")
    parser.add_argument("--browser", metavar="CHROMIUM")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        os.environ["TAGWIRE_HOME"] = folder
        speeds = measure(options, Path(folder), stack)

    alone, watched = speeds[::2], speeds[1::2]
    losses = [100 * (1 - speed / statistics.mean(near)) for speed, near in zip(watched, pairwise(alone), strict=True)]
    error = statistics.stdev(losses) / len(losses) ** 0.5
    print(f"alone    {statistics.mean(alone) * 201 * options.ranks:10,.0f} messages/s")
    print(f"watched  {statistics.mean(watched) * 201 * options.ranks:10,.0f} messages/s")
    print(f"slowdown {statistics.mean(losses):10.1f} %, standard error {error:.1f} (target: under 3 %)")


if __name__ == "__main__":
    main()
