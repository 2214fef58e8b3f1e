"""What is measured. Each section gives `Samples`, and takes the number of rounds."""

import statistics
import sys
from collections import defaultdict

from programs.call_table import GROUPS
from systems import CORES, mpich, open_mpi, plain_python, run, tagwire, tagwire_off_loopback

RANK_COUNTS = (2, 4, 8, 16, 32, 64)


class Samples:
    def __init__(self):
        self._values = defaultdict(list)
        self._problems = {}

    def take(self, jobs, rounds, limit, *, label="", repeat_within=None, timed_as=None):
        """Runs the jobs by turns, each round in another order, so that drift in the machine falls on all alike.

        A job that has a problem, or takes over `repeat_within` seconds, is not run again.
        """
        jobs = list(jobs)
        for _ in range(rounds):
            for job in list(jobs):
                outcome = run(job, limit)
                name = f"{job.system}, {label}" if label else job.system
                print(f"  {name}: {outcome.seconds:.1f} s {outcome.problem}", file=sys.stderr)
                if timed_as and not outcome.problem:
                    outcome.figures.append((*timed_as, outcome.seconds))
                for case, point, value in outcome.figures:
                    self._values[case, job.system, point].append(value)
                if outcome.problem:
                    self._problems[name] = outcome.problem
                if outcome.problem or outcome.seconds > (repeat_within or limit):
                    jobs.remove(job)
            jobs = jobs[1:] + jobs[:1]
        return self

    def summary(self):
        medians = defaultdict(lambda: defaultdict(dict))
        for (case, system, point), values in self._values.items():
            medians[case][system][point] = float(f"{statistics.median(values):.3g}")
        return {"medians": medians, "problems": self._problems}


def _on_each_mpi(ranks, *program, flags=()):
    return [tagwire(ranks, *program, flags=flags), open_mpi(ranks, *program), mpich(ranks, *program)]


def shm(rounds):
    jobs = [*_on_each_mpi(2, "pair.py", "mpi"), tagwire(2, "pair.py", "native", system="tagwire native")]
    return Samples().take(jobs, rounds, 30)


def zmq(rounds):
    flags = ["--transport", "zmq"]
    jobs = [
        tagwire(2, "pair.py", "mpi", flags=flags),
        open_mpi(2, "pair.py", "mpi", tcp=True),
        plain_python("pair.py", "pyzmq", system="pyzmq"),
        plain_python("pair.py", "pyzmq-polling", system="pyzmq polling"),
        tagwire(2, "pair.py", "native", system="tagwire native", flags=flags),
    ]
    return Samples().take(jobs, rounds, 30)


def matching(rounds):
    samples = Samples()
    for queue in ("unexpected", "posted"):
        for depths, times in (((100, 1000, 10_000, 100_000), min(rounds, 3)), ((1_000_000,), 1)):
            jobs = _on_each_mpi(2, "matching.py", queue, *depths, flags=["--receive-budget", "2GiB"])
            samples.take(jobs, times, 30, label=f"{queue} queue to {depths[-1]:,}")
    return samples


def collectives(rounds):
    samples = Samples()
    for ranks in RANK_COUNTS:
        jobs = _on_each_mpi(ranks, "collectives.py")
        if ranks <= CORES:
            samples.take(jobs, rounds, 30, label=f"{ranks} ranks")
        else:
            samples.take(jobs, min(rounds, 3), 8 + ranks // 4, label=f"{ranks} ranks", repeat_within=2)
    return samples


def encryption(rounds):
    program = ("pair.py", "native", 8, 1 << 10, 32 << 10, 1 << 20, 8 << 20)
    jobs = [
        tagwire_off_loopback(*program, system="encrypted"),
        tagwire_off_loopback(*program, system="not encrypted", flags=["--no-encrypt"]),
    ]
    return Samples().take(jobs, rounds, 30)


def overheads(rounds):
    samples = Samples().take(_on_each_mpi(2, "idle.py"), 1, 20, label="idle")
    for ranks in (2, 8):
        jobs = _on_each_mpi(ranks, "hello.py")
        samples.take(jobs, rounds, 20, label=f"start of {ranks} ranks", timed_as=("start", str(ranks)))
    return samples


def levels(rounds):
    samples = Samples()
    for ranks, workers in ((8, 2), (16, 4)):
        program, flags = ("levels.py", 8, 1 << 10, 16 << 10, 128 << 10), ["--workers", workers]
        jobs = [tagwire(ranks, *program, system=name, flags=flags) for name in ("two levels", "one level")]
        jobs[1].env = {"TAGWIRE_TWO_LEVELS": "0"}
        samples.take(jobs, min(rounds, 3), 60, label=f"{ranks} ranks")
    return samples


def application(rounds):
    samples, jobs = Samples(), _on_each_mpi(2, "conjugate_gradient.py")
    return samples.take(jobs, rounds, 60, timed_as=("start to exit", "2"))


def pools(rounds):
    samples = Samples()
    for workers in (1, 2, 4):
        program = "pools.py", workers
        jobs = [tagwire(1, *program), open_mpi(1, *program, spawns=True), mpich(1, *program)]
        samples.take(jobs, min(rounds, 3), 60, label=f"{workers} workers")
    return samples


def calls(rounds, groups=GROUPS, pattern=""):
    samples = Samples()
    for group in groups:
        samples.take(_on_each_mpi(2, "calls.py", group, pattern), rounds, 60, label=group)
    return samples


SECTIONS = {
    section.__name__: section
    for section in (shm, zmq, matching, collectives, levels, encryption, overheads, pools, application, calls)
}
