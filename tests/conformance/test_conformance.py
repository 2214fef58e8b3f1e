"""Runs each program in programs/ on tagwire and on the real mpi4py, and compares what every rank recorded."""

import ast
import json
import re
from functools import cache
from pathlib import Path

import pytest

from conformance import oracle
from support.processes import Process

PROGRAMS = Path(__file__).with_name("programs")
# Open MPI's windows on UCX corrupt the heap, and its shortcut for single integers gets several operations wrong.
ORACLE_ENVIRONMENT = oracle.ENVIRONMENT | {"OMPI_MCA_osc": "^ucx", "OMPI_MCA_osc_rdma_acc_use_amo": "0"}


def setting(program, name):
    found = re.search(rf"^{name} = (.*)", program.read_text(), re.MULTILINE)
    return found and ast.literal_eval(found[1])


def runs():
    """Each size that a program lists in RANKS, and its largest again on the other routes that it lists in ROUTES.

    By default that is across two workers, and for windows and files also on ZeroMQ alone.
    """
    for program in sorted(PROGRAMS.glob("*.py")):
        if sizes := setting(program, "RANKS"):
            default = ("auto", "zmq", "mixed") if re.search("file|window", program.stem) else ("auto", "mixed")
            for route in setting(program, "ROUTES") or default:
                for size in sizes if route == "auto" else [max(sizes)] * (max(sizes) > 1):
                    yield pytest.param(program, size, route, id=f"{program.stem}-{size}-{route}")


def recorded(folder, size):
    return {
        f"{name} on rank {rank}": value
        for rank in range(size)
        for name, value in json.loads((folder / f"{rank}.json").read_text()).items()
    }


def differences(ours, theirs, place):
    if type(ours) is type(theirs) is list and len(ours) == len(theirs):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if type(ours) is type(theirs) is dict and ours.keys() == theirs.keys():
        for key in ours:
            yield from differences(ours[key], theirs[key], f"{place}[{key}]")
    elif ours != theirs:
        yield f"{place}: tagwire gave {ours!r:.300}, mpi4py gave {theirs!r:.300}"


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    @cache
    def run(program, size):
        folder = tmp_path_factory.mktemp("mpi4py")
        env = ORACLE_ENVIRONMENT | (oracle.SPAWNING if setting(program, "SPAWNS") else {})
        with Process(oracle.command(size, program, folder), env=env) as process:
            result = process.wait(100).check()
        # A case that fails on both systems would pass while it compared nothing. Expected errors use `outcome`.
        assert "Traceback" not in result.stderr, result.stderr
        return recorded(folder, size)

    return run


@pytest.mark.timeout(600)  # the first may have to install the oracle
@pytest.mark.parametrize(("program", "size", "route"), list(runs()))
def test_results_equal_mpi4pys(program, size, route, expected, run_job, tmp_path):
    theirs = expected(program, size)
    result = run_job(program, size, args=[tmp_path], transport=route, timeout=100)
    found = list(differences(recorded(tmp_path, size), theirs, ""))
    assert theirs
    assert not found, "\n".join([*found[:40], result.stderr[-4000:]])


# That one gives arrays of the wrong type and order on purpose, to see what becomes of their bytes.
@pytest.mark.parametrize(("program", "size", "route"), [each for each in runs() if not each.id.startswith("buffers")])
def test_a_check_finds_nothing_in_a_valid_program(program, size, route, run_job, tmp_path):
    assert "Mistake" not in run_job(program, size, "--check", args=[tmp_path], transport=route, timeout=100).stderr
