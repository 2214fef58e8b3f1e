"""Compares tagwire with mpi4py on Open MPI and MPICH, and redraws the manual's tables and charts.

    python benchmarks/comparison [SECTION...] [--rounds 5]
    python benchmarks/comparison --draw

The peers and matplotlib are installed on first use, each in a virtual environment under ~/.cache/tagwire.
Sections that are not named keep the figures that they have in results.json.
"""

import argparse
import json
import os
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

import tables
from sections import SECTIONS
from systems import CORES, HERE, chart_python

RESULTS = HERE / "results.json"
DOCS = HERE.parents[1] / "docs"


def describe_machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(
        (line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine()
    )
    virtual = any("hypervisor" in line for line in lines)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    kernel = platform.release().partition("-")[0]
    return (
        f"{model}{' VM' * virtual}, {CORES} cores, {memory:.0f} GiB, Linux {kernel}, Python {platform.python_version()}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each system (default: 5)")
    parser.add_argument("--draw", action="store_true", help="measure nothing; only redraw the charts and tables")
    given = parser.parse_args()
    if unknown := [name for name in given.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if given.rounds < 1:
        parser.error("--rounds must be at least 1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in () if given.draw else given.sections or SECTIONS:
        print(name, file=sys.stderr)
        start = time.monotonic()
        summary = SECTIONS[name](given.rounds).summary()
        results[name] = {"machine": describe_machine(), "cores": CORES, "rounds": given.rounds, **summary}
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    if missing := [name for name in SECTIONS if name not in results]:
        sys.exit(f"nothing is drawn until these are measured too: {' '.join(missing)}")
    for name, blocks in tables.pages(results).items():
        page = DOCS / name
        page.write_text(tables.fill(page.read_text(), blocks))
    subprocess.run([chart_python(), HERE / "charts.py", RESULTS, DOCS / "images"], check=True)
    ours = [
        f"{section}: {job} {problem}"
        for section, result in results.items()
        for job, problem in result["problems"].items()
        if not job.startswith(("Open MPI", "MPICH", "pyzmq"))
    ]
    if ours:
        sys.exit("\n".join(ours))


if __name__ == "__main__":
    main()
