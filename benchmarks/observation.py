"""How much do an open job page and a scrape every second slow a busy job?

    python benchmarks/observation.py [--pairs 20] [--seconds 2] [--browser CHROMIUM]

One job keeps every core busy, computing and exchanging messages. It is watched and left alone by turns, so that drift
in the machine's speed cancels out. The broker, the dashboard and Prometheus (from the PATH) share the job's cores. By
default the page's stream is read as a browser on another machine would read it. With --browser, Chromium also draws
the page on those cores.
"""

import argparse
import contextlib
import json
import os
import signal
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, takewhile
from pathlib import Path

import httpx
import numpy as np

from tagwire_broker import Bundle, Client, JobSpec
from tagwire_cli.cluster.local import LocalCluster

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


class Prometheus:
    """A real one, which scrapes the worker and the broker every second. It is stopped between its turns."""

    def __init__(self, dashboard: str, folder: Path, stack: contextlib.ExitStack) -> None:
        jobs = [
            {
                "job_name": role,
                "http_sd_configs": [{"url": f"{dashboard}/prometheus/targets?role={role}", "refresh_interval": "5s"}],
            }
            for role in ("worker", "broker")
        ]
        config = folder / "prometheus.json"
        config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self._address = f"127.0.0.1:{spare.getsockname()[1]}"
        flags = [f"--config.file={config}", f"--storage.tsdb.path={folder}/tsdb", "--log.level=error"]
        self._process = stack.enter_context(
            subprocess.Popen(["prometheus", *flags, f"--web.listen-address={self._address}"])
        )
        stack.callback(self._process.kill)
        deadline = time.monotonic() + 60
        while self.scrapes() < 1:
            assert time.monotonic() < deadline, "Prometheus has not scraped both targets"
            time.sleep(0.5)
        self._process.send_signal(signal.SIGSTOP)

    def scrapes(self) -> int:
        """Of the target with the fewest."""
        query = {"query": "min(sum_over_time(up[1d])) and count(up) == 2"}
        with contextlib.suppress(httpx.HTTPError, IndexError):
            reply = httpx.get(f"http://{self._address}/api/v1/query", params=query, trust_env=False)
            return int(reply.raise_for_status().json()["data"]["result"][0]["value"][1])
        return 0

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._process.send_signal(signal.SIGCONT)
        yield
        self._process.send_signal(signal.SIGSTOP)


@contextlib.contextmanager
def open_stream(http: httpx.Client, job: str) -> Iterator[None]:
    stop = threading.Event()

    def read() -> bytes:
        with http.stream("GET", f"/api/v1/live/jobs/{job}") as reply:
            return b"".join(takewhile(lambda _: not stop.is_set(), reply.raise_for_status().iter_bytes()))

    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(read)
        try:
            yield
        finally:
            stop.set()
    assert b"event: diagnosis" in reading.result(), "the page saw nothing"


@contextlib.contextmanager
def open_page(page, url: str) -> Iterator[None]:
    page.goto(url)
    page.get_by_text("Wait-for graph").wait_for()
    time.sleep(2)  # Loading is not what is measured.
    yield
    page.goto("about:blank")


def daemons_cpu() -> float:
    """Seconds used by this process, which holds the dashboard, and its children: the broker, worker and Prometheus."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in children]
    return time.process_time() + sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def measure(options: argparse.Namespace, folder: Path, stack: contextlib.ExitStack) -> tuple[list[float], list[float]]:
    """The job's speed and the daemons' load in each turn. The odd turns are watched, and the last is not."""
    cluster = stack.enter_context(LocalCluster(1, options.ranks, 0, 0, quiet=True))
    client = stack.enter_context(Client(cluster.address, cluster.token))
    http = stack.enter_context(httpx.Client(base_url=cluster.dashboard.url, trust_env=False))
    http.get(cluster.dashboard.link)
    prometheus = Prometheus(cluster.dashboard.url, folder, stack)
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

    turns, loads = [], []
    for turn in range(2 * options.pairs + 1):
        with contextlib.ExitStack() as observers:
            if turn % 2:
                url = f"{cluster.dashboard.url}/jobs/{job}"
                observers.enter_context(open_page(page, url) if page else open_stream(http, job))
                observers.enter_context(prometheus.running())
            time.sleep(SETTLE_SECONDS)
            start, used = time.monotonic(), daemons_cpu()
            time.sleep(options.seconds)
            turns.append((start, time.monotonic()))
            loads.append((daemons_cpu() - used) / options.seconds)

    with prometheus.running():
        assert prometheus.scrapes() >= options.pairs * int(options.seconds), "Prometheus missed its scrapes"
    marks_file.touch()
    ended = client.wait(job, timeout=30)
    assert ended.state == "succeeded", ended.reason
    marks = json.loads(marks_file.read_text())
    return [np.diff(np.interp(turn, marks, range(len(marks)))).item() / (turn[1] - turn[0]) for turn in turns], loads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--pairs", type=int, default=20, help="turns in which the job is watched (at least 2)")
    parser.add_argument("--seconds", type=float, default=2, help="the length of a turn")
    parser.add_argument("--browser", metavar="CHROMIUM")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        os.environ["TAGWIRE_HOME"] = folder
        speeds, loads = measure(options, Path(folder), stack)

    alone, watched = speeds[::2], speeds[1::2]
    losses = [100 * (1 - speed / statistics.mean(near)) for speed, near in zip(watched, pairwise(alone), strict=True)]
    error = statistics.stdev(losses) / len(losses) ** 0.5
    print(f"alone    {statistics.mean(alone) * 201 * options.ranks:10,.0f} messages/s")
    print(f"watched  {statistics.mean(watched) * 201 * options.ranks:10,.0f} messages/s")
    print(f"slowdown {statistics.mean(losses):10.1f} %, standard error {error:.1f} (target: under 3 %)")
    added = statistics.mean(loads[1::2]) - statistics.mean(loads[::2])
    print(f"daemons  {1000 * added:10.1f} ms more CPU each second")


if __name__ == "__main__":
    main()
