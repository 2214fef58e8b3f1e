"""Each layer imports only from itself and from those listed before it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = [
    "worker/tagwire/errors.py",
    "worker/tagwire/_version.py",
    "worker/tagwire/_native",
    "worker/tagwire/core",
    "worker/tagwire/transport",
    "worker/tagwire/runtime",
    "worker/tagwire/_collectives",
    "worker/tagwire",
    "worker/tagwire/mpi",
    "worker/tagwire/_shim",
    "worker/tagwire_worker",
    "broker/tagwire_broker",
    "dashboard/tagwire_dashboard",
    "cli/tagwire_cli",
]
NAMES = [".".join(Path(layer).with_suffix("").parts[1:]) for layer in LAYERS]
IMPORT = re.compile(r"^\s*(?:from (\S+) c?import|c?import ([\w.]+))", re.MULTILINE)


def layer_of(module):
    owners = [name for name in NAMES if f"{module}.".startswith(f"{name}.")]
    return NAMES.index(max(owners, key=len)) if owners else -1


def imports(folder):
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".py", ".pyx", ".pxd"):
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts[1:])
            yield from ((module, first or second) for first, second in IMPORT.findall(path.read_text()))


@pytest.mark.parametrize("folder", ["worker", "broker", "dashboard", "cli"])
def test_no_layer_imports_a_later_one(folder):
    found = list(imports(folder))
    assert found
    assert [(module, wanted) for module, wanted in found if layer_of(wanted) > layer_of(module)] == []


def test_the_core_has_neither_clock_nor_io():
    outside = {wanted for _, wanted in imports("worker/tagwire/core") if not wanted.startswith("tagwire")}
    assert outside <= {"__future__", "collections", "collections.abc", "cython", "libc.stdint", "operator", "weakref"}


def test_a_rank_loads_nothing_that_only_daemons_need():
    program = "import sys, tagwire; tagwire.world().barrier(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    heavy = {"fastapi", "numpy", "prometheus_client", "rich", "tagwire_cli", "tagwire_worker", "typer", "zmq"}
    assert "tagwire.core.engine" in loaded
    assert not heavy & set(loaded)
