"""How each system starts a program, and how a job's figures are collected."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "tests"))

from conformance import oracle  # noqa: E402

CORES = len(os.sched_getaffinity(0))


@dataclass
class Job:
    system: str
    command: list
    env: dict = field(default_factory=dict)


@dataclass
class Outcome:
    figures: list
    seconds: float
    problem: str = ""


def _program(name, *arguments):
    return [HERE / "programs" / name, *arguments]


def tagwire(ranks, *program, system="tagwire", flags=()):
    return Job(system, [Path(sys.executable).with_name("tagwire"), "run", "-n", ranks, *flags, *_program(*program)])


def tagwire_off_loopback(*program, system, flags=()):
    namespace = ["unshare", "--map-root-user", "--net", "sh", HERE / "off_loopback.sh"]
    return Job(system, [*namespace, sys.executable, *flags, *_program(*program)])


def open_mpi(ranks, *program, tcp=False, spawns=False):
    """Unlike the conformance tests, this leaves it to pin its ranks and to spin, as it does by default."""
    env = {name: value for name, value in oracle.ENVIRONMENT.items() if name != "OMPI_MCA_mpi_yield_when_idle"}
    env["OMPI_MCA_osc"] = "^ucx"  # Merely trying that component can corrupt the heap when a window is made.
    if tcp:
        env |= {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    tools = oracle.home() / "bin"
    launcher = [tools / "mpiexec", *["--oversubscribe"] * (ranks > CORES or spawns), "-n", ranks]
    if spawns:  # It reaches other worlds only over TCP, and would pin a pool's two threads to one core.
        env |= {"OMPI_MCA_btl": "self,sm,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
        launcher += ["--bind-to", "none"]
    return Job("Open MPI TCP" if tcp else "Open MPI", [*launcher, tools / "python", *_program(*program)], env)


def mpich(ranks, *program):
    tools = oracle.environment(oracle.MPICH_PINS) / "bin"
    return Job("MPICH", [tools / "mpiexec", "-n", ranks, tools / "python", *_program(*program)])


def plain_python(*program, system):
    return Job(system, [sys.executable, *_program(*program)])


def chart_python():
    return oracle.environment(["matplotlib"]) / "bin/python"


def run(job, limit):
    """A job that fails, or is ended after `limit` seconds, keeps the figures that it had printed."""
    unwanted = ("TAGWIRE_", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH")
    env = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    env |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | job.env  # BLAS threads spin as they start.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        start = time.perf_counter()
        launcher = subprocess.Popen(
            list(map(str, job.command)), env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        try:
            in_time = _ends_within(launcher, limit)
            seconds = time.perf_counter() - start
        finally:
            launcher.terminate()  # Each launcher then ends its ranks.
            if not _ends_within(launcher, 10):
                launcher.kill()
            launcher.wait()
        output.seek(0)
        lines = output.read().splitlines()
    figures = [json.loads(line.removeprefix("figure ")) for line in lines if line.startswith("figure ")]
    if not in_time:
        return Outcome(figures, seconds, f"stopped after {limit} s")
    if launcher.returncode:
        print(*[line for line in lines if not line.startswith("figure ")][-12:], sep="\n", file=sys.stderr)
        return Outcome(figures, seconds, "failed")
    return Outcome(figures, seconds)


def _ends_within(process, seconds):
    """`Popen.wait` with a timeout polls, which would round the time of a start-up to 50 ms."""
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    waiter.join(seconds)
    return not waiter.is_alive()
