"""The graph of allowed imports."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest

import tagwire
from support.paths import ROOT

FOLDERS = ["common", "worker", "broker", "dashboard", "cli"]
TABLES = ["tagwire_common", "tagwire._tuning", "tagwire._abi"]
BELOW_DATATYPES = [*TABLES, "tagwire._native", "tagwire._constants", "tagwire._errors"]
BELOW_COLLECTIVES = [*BELOW_DATATYPES, "tagwire._engine", "tagwire._checks", "tagwire._progress", "tagwire._datatypes"]
BELOW_FRONTS = [*BELOW_COLLECTIVES, "tagwire._collectives", "tagwire._ops", "tagwire._rank"]
ALLOWED = {
    "tagwire_common": [],
    # The library in each rank.
    "tagwire._tuning": [],
    "tagwire._abi": [],
    "tagwire._native": TABLES,
    "tagwire._constants": ["tagwire._native"],
    "tagwire._errors": ["tagwire_common", "tagwire._constants"],
    "tagwire._engine": [*TABLES, "tagwire._native"],
    "tagwire._transport": [*TABLES, "tagwire._native", "tagwire._engine"],
    "tagwire._checks": [*TABLES, "tagwire._native", "tagwire._engine"],
    "tagwire._progress": [*TABLES, "tagwire._native", "tagwire._engine", "tagwire._checks", "tagwire._transport"],
    "tagwire._datatypes": BELOW_DATATYPES,
    "tagwire._collectives": BELOW_COLLECTIVES,
    "tagwire._ops": [*BELOW_COLLECTIVES, "tagwire._collectives"],
    "tagwire._rank": [*BELOW_COLLECTIVES, "tagwire._transport"],
    "tagwire._api": BELOW_FRONTS,
    "tagwire": ["tagwire._api", *BELOW_FRONTS],
    "tagwire.mpi": ["tagwire", "tagwire._api", *BELOW_FRONTS],
    "tagwire._libmpi": ["tagwire.mpi", *BELOW_FRONTS],
    "tagwire._rank.shim": ["tagwire._rank", "tagwire.mpi"],
    # The daemons. A worker starts ranks and reads their shared memory, so it alone reaches into the library.
    "tagwire_worker": ["tagwire_common", "tagwire", "tagwire._native", "tagwire._rank"],
    "tagwire_broker.diagnosis": ["tagwire_common"],
    "tagwire_broker.api": ["tagwire_common", "tagwire_broker.diagnosis"],
    "tagwire_broker.client": ["tagwire_common", "tagwire_broker.api", "tagwire_broker.diagnosis"],
    "tagwire_broker.scheduling": ["tagwire_common", "tagwire_broker.api", "tagwire_broker.diagnosis"],
    "tagwire_broker.reports": [
        *("tagwire_common", "tagwire_broker.api", "tagwire_broker.diagnosis", "tagwire_broker.scheduling"),
    ],
    "tagwire_broker.core": [
        *("tagwire_common", "tagwire_broker.api", "tagwire_broker.diagnosis", "tagwire_broker.scheduling"),
    ],
    "tagwire_broker.store": [
        *("tagwire_common", "tagwire_broker.api", "tagwire_broker.diagnosis", "tagwire_broker.scheduling"),
        "tagwire_broker.core",
    ],
    "tagwire_broker.service": [
        *("tagwire_common", "tagwire_broker.api", "tagwire_broker.diagnosis", "tagwire_broker.scheduling"),
        *("tagwire_broker.core", "tagwire_broker.store"),
    ],
    "tagwire_broker": ["tagwire_common", "tagwire_broker.api", "tagwire_broker.diagnosis", "tagwire_broker.client"],
    "tagwire_dashboard": [
        *("tagwire_common", "tagwire_broker", "tagwire_broker.api", "tagwire_broker.diagnosis"),
        *("tagwire_broker.client", "tagwire_broker.reports"),
    ],
    "tagwire_dashboard.examples": ["tagwire"],
    # The commands put the parts together.
    "tagwire_cli": [
        *("tagwire_common", "tagwire", "tagwire._native", "tagwire._rank", "tagwire.mpi", "tagwire_worker"),
        *("tagwire_broker", "tagwire_broker.api", "tagwire_broker.diagnosis", "tagwire_broker.client"),
        *("tagwire_broker.reports", "tagwire_broker.core", "tagwire_broker.service", "tagwire_dashboard"),
    ],
}
"""Each part, with those that it may import. A module belongs to the part with the longest name that it starts with."""

_CYTHON_IMPORT = re.compile(r"^\s*(?:from (\S+) c?import \(?\s*(\w+)|c?import ([\w.]+))", re.MULTILINE)


def part_of(name):
    return max((part for part in ALLOWED if f"{name}.".startswith(f"{part}.")), key=len, default=None)


def imported_by(path):
    """`from a import b` counts as `a.b`, since `b` may be a package."""
    if path.suffix in (".pyx", ".pxd"):
        return [whole or f"{module}.{name}" for module, name, whole in _CYTHON_IMPORT.findall(path.read_text())]
    statements = (
        node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Import | ast.ImportFrom)
    )
    return [f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for node in statements for alias in node.names]


def imports(folder):
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".py", ".pyx", ".pxd"):
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts[1:])
            yield from ((module, name) for name in imported_by(path))


def test_the_graph_has_no_cycle():
    assert set(graphlib.TopologicalSorter(ALLOWED).static_order()) == set(ALLOWED)


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_import_is_an_edge_of_the_graph(folder):
    ours = [(module, name) for module, name in imports(folder) if part_of(name)]
    assert ours
    assert [each for each in ours if part_of(each[1]) not in (part_of(each[0]), *ALLOWED[part_of(each[0])])] == []


def test_the_example_programs_use_only_public_names():
    used = {name for _, name in imports("dashboard/tagwire_dashboard/examples") if part_of(name)}
    assert used <= {"tagwire", *(f"tagwire.{name}" for name in tagwire.__all__)}


def test_the_engine_has_neither_clock_nor_io():
    outside = {name.partition(".")[0] for _, name in imports("worker/tagwire/_engine") if not part_of(name)}
    assert outside <= {"__future__", "collections", "cython", "libc", "operator", "weakref"}


def loaded_by(program):
    command = [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_a_rank_loads_nothing_that_only_daemons_need():
    loaded = loaded_by("import tagwire; tagwire.world().barrier()")
    assert "tagwire._engine.engine" in loaded
    assert not loaded & {
        "fastapi",
        "numpy",
        "prometheus_client",
        "rich",
        "tagwire_cli",
        "tagwire_worker",
        "typer",
        "zmq",
    }


def test_the_broker_and_the_dashboard_load_nothing_of_the_library_or_the_worker():
    loaded = loaded_by("import tagwire_broker.service.daemon, tagwire_dashboard.app")
    assert "tagwire_common" in loaded
    assert not loaded & {"tagwire", "tagwire_worker"}


def test_run_parses_its_flags_without_msgspec():
    loaded = loaded_by("from tagwire_cli.launchers import run; run.make_parser().parse_job(['-n', '2', 'a.py'])")
    assert "tagwire_common.job_options" in loaded
    assert "msgspec" not in loaded


def test_compiled_modules_are_cimported_by_their_full_names():
    """Cython does not see that `from package cimport module` is a dependency, and would leave a stale build."""
    found = [
        f"{path.name}: {line}"
        for path in (ROOT / "worker").rglob("*.p[xy][dx]")
        for line, source in re.findall(r"^(from (\S+) cimport .*)", path.read_text(), re.MULTILINE)
        if (ROOT / "worker" / source.replace(".", "/")).is_dir()
    ]
    assert found == []
