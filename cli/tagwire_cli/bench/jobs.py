"""Runs the measuring job, here or on a cluster, and hands on its lines. Each way returns the job's exit status."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from tagwire_broker.api.models import JobSpec, Worker
from tagwire_cli.bench.records import Plan
from tagwire_cli.display import following
from tagwire_cli.display.output import say
from tagwire_common.errors import Error
from tagwire_common.job_options import FIELDS
from tagwire_common.spec import JobOptions

OnLine = Callable[[bytes, list[str]], None]
"""Takes a line of output, and the names of the two ranks' workers if they are a cluster's."""


def _program(plan: Plan) -> list[str]:
    return ["-m", "tagwire_cli.bench.program", msgspec.json.encode(plan).decode()]


def run_here(plan: Plan, options: Mapping[str, Any], on_line: OnLine) -> int:
    flags = ["--name=bench", *(f"{FIELDS[name].flags[-1]}={value}" for name, value in options.items())]
    command = [sys.executable, "-m", "tagwire_cli", "run", "-n", "2", *flags, *_program(plan)]
    # Ranks have the working directory on their path, where a user's random.py would stand in for Python's.
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, cwd="/") as launcher:
        assert launcher.stdout is not None
        try:
            for line in launcher.stdout:
                on_line(line, [])
        except BaseException:
            launcher.terminate()
            launcher.wait()
            raise
    return launcher.returncode if launcher.returncode >= 0 else 128 - launcher.returncode


def ranks_to_span(workers: Sequence[Worker]) -> int:
    """A job goes on as few workers as can hold it, so it spans two with one rank more than any of them can take."""
    up = [worker for worker in workers if worker.state == "up"]
    if sum(worker.slots for worker in up) < 2:
        raise Error("the benchmark needs two slots, and the cluster has fewer; `tagwire workers` lists them")
    if len(up) == 1:
        return 2
    free = [worker.free for worker in up if worker.free]
    return 1 + max(free if len(free) > 1 else (worker.slots for worker in up))


def run_on_cluster(broker: str | None, plan: Plan, options: Mapping[str, Any], on_line: OnLine) -> int:
    with following.connect(broker) as client:
        ranks = ranks_to_span(client.workers())
        spec = JobSpec(ranks=ranks, command=_program(plan), name="bench", options=JobOptions(**options))
        job = client.submit(spec)
        try:
            if job.state == "queued":
                say(f"job {job.id} is queued: {job.reason}")
            unfinished = b""
            for chunk in client.follow(job.id):
                if chunk.stream == "stderr" or chunk.rank != 0:
                    sys.stderr.buffer.write(chunk.data)
                    continue
                if not job.placement:
                    job = client.job(job.id)
                *lines, unfinished = (unfinished + chunk.data).split(b"\n")
                for line in lines:
                    on_line(line, [job.placement[0].worker, job.placement[-1].worker])
            job = client.wait(job.id)
        except BaseException:
            with contextlib.suppress(Error):  # Nobody is left to read its figures.
                client.cancel(job.id, force=True)
            raise
        if job.exit_code:
            following.print_ending(client, job)
    return job.exit_code or 0
