"""The docs' table of mpi4py's names, from the real module's and ours.

To write it again, run in tests/: python -m conformance.names
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from conformance import oracle

PAGE = Path(__file__).parents[2] / "docs" / "mpi4py-names.md"
SURFACE = Path(__file__).with_name("surface.py")
LONGEST_LIST = 150

INTRODUCTION = """\
# mpi4py's names

Every public name of mpi4py {version}, and what it does in tagwire. A class lists only what it does not inherit.
This page is generated: run `python -m conformance.names` in `tests/`.

Of {total} names, {working} work, {raising} raise `NotImplementedError` when called, and {absent} are absent.
"""


def _surface(*command):
    environment = os.environ | oracle.ENVIRONMENT
    return json.loads(subprocess.run([*command, SURFACE], env=environment, check=True, stdout=subprocess.PIPE).stdout)


def theirs():
    return _surface(oracle.home() / "bin/python")


def ours():
    return _surface(Path(sys.executable).with_name("tagwire"), "run", "-n", "1")


def sort_out(real, own):
    """For each module and class: the names that work, those that raise, and those that are absent."""
    rows = {}
    for owner, names in real.items():
        kinds = {
            name: own.get(owner, {}).get(name, {}).get("kind")
            for name, entry in names.items()
            if not entry.get("inherited")
        }
        if kinds:
            rows[owner] = (
                [name for name, kind in kinds.items() if kind not in ("missing", None)],
                [name for name, kind in kinds.items() if kind == "missing"],
                [name for name, kind in kinds.items() if kind is None],
            )
    return rows


def _listed(names):
    constants = [name for name in names if name.isupper()]
    if len(constants) > LONGEST_LIST:
        return f"{_listed([name for name in names if not name.isupper()])}, and {len(constants)} constants"
    return ", ".join(f"`{name}`" for name in sorted(names))


def page(real, own):
    rows = sort_out(real, own)
    working, raising, absent = (sum(map(len, column)) for column in zip(*rows.values(), strict=True))
    version = oracle.PINS[0].partition("==")[2]
    counts = {"total": working + raising + absent, "working": working, "raising": raising, "absent": absent}
    lines = [
        INTRODUCTION.format(version=version, **counts),
        "| In | Work | Raise `NotImplementedError` | Absent |",
        "|---|---|---|---|",
        *(f"| `{owner}` | {' | '.join(map(_listed, columns))} |" for owner, columns in rows.items()),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(theirs(), ours()))
