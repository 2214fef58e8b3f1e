"""Times spawning beside Open MPI, and shows what many spawns leave behind."""

import argparse
import statistics
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("comparison")))

import systems

PROGRAM = "spawner.py"


def beside_open_mpi(rounds):
    peers = [systems.open_mpi(1, PROGRAM, "times"), systems.open_mpi(2, PROGRAM, "ports")]
    for peer in peers:
        peer.command.insert(1, "--oversubscribe")
        peer.env |= systems.oracle.SPAWNING
    jobs = [systems.tagwire(1, PROGRAM, "times"), systems.tagwire(2, PROGRAM, "ports")]
    jobs += [systems.plain_python(PROGRAM, "times", system="plain python"), *peers]
    figures = {}
    for job in jobs * rounds:
        for label, seconds in systems.run(job, 120).figures:
            figures.setdefault(label, {}).setdefault(job.system, []).append(seconds)
    for label, by_system in figures.items():
        print(
            f"{label}:", ", ".join(f"{name} {statistics.median(all) * 1e3:.4g} ms" for name, all in by_system.items())
        )


def leftovers(count):
    print("spawns, parent's MiB and descriptors, launcher's MiB and descriptors")
    for figure in systems.run(systems.tagwire(1, PROGRAM, "leftovers", count), 3600).figures:
        print(*figure, sep="\t")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="how often each system is timed")
    parser.add_argument("--spawns", type=int, default=500, help="how many worlds of two come and go")
    given = parser.parse_args()
    beside_open_mpi(given.rounds)
    if given.spawns:
        leftovers(given.spawns)
