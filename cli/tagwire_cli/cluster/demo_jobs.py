"""The jobs of `tagwire demo`, and what it says about them."""

import itertools
import sys
import textwrap
from typing import NoReturn

from tagwire_broker import Client, Job
from tagwire_broker.diagnosis import render
from tagwire_cli.display.output import duration, shows_color
from tagwire_common.errors import Error, Timeout
from tagwire_dashboard import programs
from tagwire_dashboard.models import Options, Submission

WORKERS = 2
SLOTS = 8

_LIVELY = ("waves", "shuffle", "mandelbrot")
_LIVELY_RANKS = SLOTS + 2  # More than one worker holds, so that its messages cross ZeroMQ.
_STUCK = "wrong_tag"
_STUCK_RANKS = 4


def run_once(client: Client) -> None:
    """Raises unless every job ends as it was meant to."""
    options = Options(timeout=120)
    stuck = _submit(client, _STUCK, _STUCK_RANKS, 1, options)
    for queued in [_submit(client, name, _LIVELY_RANKS, 2, options) for name in _LIVELY]:
        job = client.wait(queued.id)
        _tell(client, job)
        if job.state != "succeeded":
            raise Error(f"the demo's job {job.name} {job.state}: {job.reason}\n{job.traceback}".rstrip())
    job = client.wait(stuck.id)
    if job.cause != "deadlock":
        raise Error(f"the demo's deadlock was not found: {job.reason}")
    _explain(client, job)
    print("Run `tagwire demo` in a terminal to watch such jobs in the dashboard.")


def run_forever(client: Client) -> NoReturn:
    """The deadlocked job is left to look at, while the lively ones take turns beside it."""
    stuck: Job | None = _submit(client, _STUCK, _STUCK_RANKS, 12, Options(on_deadlock="wait"))
    for name in itertools.cycle(_LIVELY):
        job = _submit(client, name, _LIVELY_RANKS, 40, Options())
        print(f"{name} ({job.id}) is starting.")
        while not job.finished:
            try:
                job = client.wait(job.id, timeout=1)
            except Timeout:
                if stuck and (stuck := client.job(stuck.id)).deadlocked:
                    _explain(client, stuck)
                    stuck = None
        _tell(client, job)
    raise AssertionError("a cycle has no end")


def _submit(client: Client, name: str, ranks: int, seconds: int, options: Options) -> Job:
    submission = Submission(example=name, ranks=ranks, args=["--seconds", str(seconds)], options=options)
    return programs.submit(client, submission)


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


def _explain(client: Client, job: Job) -> None:
    report = render(client.why(job.id), color=shows_color(sys.stdout))
    print(f"{job.name} ({job.id}) has deadlocked, as it was meant to. This is what `tagwire why {job.id}` says:\n")
    print(textwrap.indent(report.rstrip(), "  "), end="\n\n", flush=True)
