"""Compares tagwire with mpi4py on Open MPI and MPICH, and redraws the manual's tables and charts.

    python benchmarks/comparison [SECTION...] [--rounds 5]
    python benchmarks/comparison --calls GROUP... [--match PATTERN] [--save]
    python benchmarks/comparison --draw

The peers and matplotlib are installed on first use, each in a virtual environment under ~/.cache/tagwire.
Sections that are not named keep the figures that they have in results.json.
"""

import argparse
import json
import os
import platform
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import tables
from programs.call_table import GROUPS
from sections import SECTIONS, calls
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


def merge_calls(stored, fresh, groups, whole):
    """Replaces these groups in the stored section, or unless `whole` only the cases of theirs that were measured."""
    for group in groups:
        if whole:
            stored["medians"][group] = {}
            stored["problems"] = {
                job: text for job, text in stored["problems"].items() if not job.endswith(f", {group}")
            }
        for system, figures in fresh["medians"].get(group, {}).items():
            stored["medians"].setdefault(group, {}).setdefault(system, {}).update(figures)
    stored["problems"] |= fresh["problems"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--rounds", type=int, help="runs of each system (default: 5, or as stored for --calls)")
    parser.add_argument(
        "--calls",
        nargs="+",
        choices=GROUPS,
        metavar="GROUP",
        help=f"time only these groups of calls, and print their ratios: {', '.join(GROUPS)}",
    )
    parser.add_argument("--match", default="", metavar="PATTERN", help="with --calls, only the labels that match")
    parser.add_argument("--save", action="store_true", help="with --calls, also update results.json and the manual")
    parser.add_argument("--draw", action="store_true", help="measure nothing; only redraw the charts and tables")
    given = parser.parse_args()
    if unknown := [name for name in given.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if given.rounds is not None and given.rounds < 1:
        parser.error("--rounds must be at least 1")
    if given.calls and (given.sections or given.draw):
        parser.error("--calls cannot be combined with sections or --draw")
    if (given.match or given.save) and not given.calls:
        parser.error("--match and --save need --calls")
    try:
        re.compile(given.match)
    except re.error as error:
        parser.error(f"--match needs a regular expression: {error}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    stored = results.get("calls", {}) if given.calls else {}
    rounds = given.rounds or stored.get("rounds", 5)
    if given.calls:
        # The manual states one machine and one number of rounds for all calls.
        if given.save and (stored.get("machine"), stored.get("rounds")) != (describe_machine(), rounds):
            parser.error("the stored calls are not from this machine and number of rounds; measure the section `calls`")
        fresh = calls(rounds, given.calls, given.match).summary()
        print(tables.call_report(fresh))
        if not given.save:
            sys.exit("\n".join(f"{job}: {problem}" for job, problem in fresh["problems"].items()) or None)
        merge_calls(stored, fresh, given.calls, whole=not given.match)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    for name in () if given.draw or given.calls else given.sections or SECTIONS:
        print(name, file=sys.stderr)
        start = time.monotonic()
        summary = SECTIONS[name](rounds).summary()
        results[name] = {"machine": describe_machine(), "cores": CORES, "rounds": rounds, **summary}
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
