"""The jobs of `tagwire demo`, and what it says about them."""

import itertools
import sys
import textwrap
from typing import Any, NoReturn

from msgspec.structs import replace

from tagwire_broker import Client, Job
from tagwire_broker.api.models import Cause
from tagwire_broker.diagnosis import render, render_mistakes, render_profile
from tagwire_cli.display.output import duration, shows_color
from tagwire_common.errors import Error, Timeout
from tagwire_dashboard import programs
from tagwire_dashboard.models import Options, Submission

WORKERS = 2
SLOTS = 8

_LIVELY = ("waves", "shuffle", "mandelbrot")
_LIVELY_RANKS = SLOTS + 2  # More than one worker holds, so that its messages cross ZeroMQ.
_STUCK = "wrong_tag"
_WRONG = "mistakes"
_SLOW = "slow_ring"
_FEW_RANKS = 4
_PROFILED_LINES = 3


def run_once(client: Client) -> None:
    """Raises unless every job ends as it was meant to."""
    stuck = _submit(client, _STUCK, _FEW_RANKS, 1, timeout=120)
    _show_wrong_and_slow(client, None)
    job = client.wait(stuck.id)
    if job.cause != "deadlock":
        raise Error(f"the demo's deadlock was not found: {job.reason}")
    _show_stuck(client, job, None)
    for queued in [_submit(client, name, _LIVELY_RANKS, 2, timeout=120) for name in _LIVELY]:
        _tell(client, _await_end(client, queued, None))
    print("Run `tagwire demo` in a terminal to watch such jobs in the dashboard.")


def run_forever(client: Client, url: str) -> NoReturn:
    """The deadlocked job is left to look at, while the lively ones take turns beside it. `url` is the dashboard's."""
    stuck: Job | None = _submit(client, _STUCK, _FEW_RANKS, 12, on_deadlock="wait")
    _show_wrong_and_slow(client, url)
    for name in itertools.cycle(_LIVELY):
        job = _submit(client, name, _LIVELY_RANKS, 40)
        print(f"{name} ({job.id}) is starting.")
        while not job.finished:
            try:
                job = client.wait(job.id, timeout=1)
            except Timeout:
                if stuck and (stuck := client.job(stuck.id)).deadlocked:
                    _show_stuck(client, stuck, url)
                    stuck = None
        _tell(client, job)
    raise AssertionError("a cycle has no end")


def _submit(client: Client, name: str, ranks: int, seconds: int | None, **more: Any) -> Job:
    options = Options(**programs.examples()[name].options | more)
    args = [] if seconds is None else ["--seconds", str(seconds)]
    return programs.submit(client, Submission(example=name, ranks=ranks, args=args, options=options))


def _await_end(client: Client, job: Job, expected: Cause | None) -> Job:
    job = client.wait(job.id)
    if job.cause != expected:
        raise Error(f"the demo's job {job.name} {job.state}: {job.reason}\n{job.traceback}".rstrip())
    return job


def _tell(client: Client, job: Job) -> None:
    totals = client.metrics(job.id).totals
    seconds = (job.finished_at or 0) - (job.started_at or job.finished_at or 0)
    print(
        f"{job.name} ({job.id}) {job.state} after {duration(seconds)}: {job.ranks} ranks on {len(job.workers)} workers"
    )
    for chunk in client.logs(job.id, rank=0, tail=1).chunks:
        print(f"  {chunk.data.decode(errors='replace').strip()}")
    for transport, label in (("zmq", "over ZeroMQ"), ("shm", "through shared memory")):
        eager, rendezvous = (totals.get(f"messages.sent.{kind}.{transport}", 0) for kind in ("eager", "rendezvous"))
        print(f"  {eager:,} eager and {rendezvous:,} rendezvous messages {label}")
    print(flush=True)


def _show_wrong_and_slow(client: Client, url: str | None) -> None:
    """They come before the lively jobs, which would take the cores from the one that is being timed."""
    color = shows_color(sys.stdout)
    wrong = _submit(client, _WRONG, 2, None, timeout=120)
    slow = _submit(client, _SLOW, _FEW_RANKS, 3, timeout=120)
    found = client.why(_await_end(client, wrong, "check").id)
    _show(
        "Wrong",
        wrong,
        "has failed its check, as it was meant to. --check reports",
        render_mistakes(found.findings, [], color),
        url,
    )
    profile = client.profile(_await_end(client, slow, None))
    report = render_profile(replace(profile, lines=profile.lines[:_PROFILED_LINES]), color)
    _show("Slow", slow, "has a slow rank, as it was meant to. The report of --profile begins", report, url)


def _show_stuck(client: Client, job: Job, url: str | None) -> None:
    report = render(client.why(job.id), color=shows_color(sys.stdout))
    _show("Stuck", job, f"has deadlocked, as it was meant to. `tagwire why {job.id}` says", report, url)


def _show(question: str, job: Job, introduction: str, report: str, url: str | None) -> None:
    print(f"{question}: {job.name} ({job.id}) {introduction}:\n")
    page = f"\n\nIts page: {url}/jobs/{job.id}" if url else ""
    print(textwrap.indent(report.strip("\n") + page, "  "), end="\n\n", flush=True)
