"""Tests whose body runs on every rank of a real job.

A module's tests share one job for each size and transport, and each gets a communicator of its own. A failure ends
that job, and the tests after it start another.
"""

import ctypes
import faulthandler
import importlib
import inspect
import shlex
from collections import defaultdict
from pathlib import Path

import pytest

import tagwire
from support.paths import TESTS

# Sizes that take each protocol: one slot, fragments, both sides of the eager limit, and several chunks.
SIZES = [0, 1, 100, 5_000, 65_535, 65_536, 65_537, 3_000_001]
LARGE = 1 << 20

_SECONDS_FOR_EACH = 90
_PRELOAD = {"PYTHONPATH": TESTS / "support/preloading", "OMP_NUM_THREADS": 1}  # BLAS's threads would forbid a fork.
_groups = defaultdict(list)
_outcomes = {}


def on_ranks(size, *flags):
    """Makes `body(comm)` a test on each transport. With three ranks or more, that includes a job that mixes them."""

    def decorate(body):
        module = _module_of(body)
        group = (module, size, flags)
        _groups[group].append(body.__name__)

        @pytest.mark.timeout(600)
        @pytest.mark.parametrize("route", ["auto", "zmq", "mixed"] if size > 2 else ["auto", "zmq"])
        def test(request, run_job, route):
            if (module, body.__name__, route) not in _outcomes:
                selected = {item.name for item in request.session.items}
                names = _groups[group][_groups[group].index(body.__name__) :]
                _run(run_job, group, [name for name in names if f"{name}[{route}]" in selected], route)
            if failure := _outcomes[module, body.__name__, route]:
                pytest.fail(failure, pytrace=False)

        test.body = body
        return test

    return decorate


def _run(run_job, group, names, route):
    module, size, flags = group
    program = program_calling(run_on_this_rank)
    result = run_job(
        program, size, *flags, args=[module, *names], transport=route, env=_PRELOAD, timeout=500, check=False
    )
    passed = [name for name in names if f"passed {name}" in result.lines]
    _outcomes.update({(module, name, route): None for name in passed})
    if result.status != 0 or passed != names:
        culprit = names[min(len(passed), len(names) - 1)]
        _outcomes[module, culprit, route] = f"the job ended with status {result.status}:\n{result.stderr}"


def program_calling(function):
    """The source of a program that calls a function of the tests with its arguments."""
    call = f"from {_module_of(function)} import {function.__name__} as main; main(*sys.argv[1:])"
    return f"import sys; sys.path.insert(0, {str(TESTS)!r}); {call}"


def _module_of(function):
    return ".".join(Path(inspect.getfile(function)).relative_to(TESTS).with_suffix("").parts)


def run_on_this_rank(module_name, *names):
    module, world = importlib.import_module(module_name), tagwire.world()
    for name in names:
        faulthandler.dump_traceback_later(_SECONDS_FOR_EACH, exit=True)
        getattr(module, name).body(world.dup())
        world.barrier()
        if world.rank == 0:
            print("passed", name, flush=True)
    faulthandler.cancel_dump_traceback_later()


def hold_the_gil_until(path):
    ctypes.PyDLL(None).system(f"until [ -e {shlex.quote(str(path))} ]; do sleep 0.01; done".encode())


def pattern(nbytes, seed=0):
    """Bytes in which a shifted or repeated part shows."""
    import numpy as np

    return np.random.default_rng([nbytes, seed]).bytes(nbytes)


class Unloadable:
    """Pickles, but raises ZeroDivisionError when it is unpickled."""

    def __reduce__(self):
        return divmod, (1, 0)


class _ImportedOnUse:
    def __getattr__(self, name):
        return getattr(importlib.import_module("tagwire.mpi.MPI"), name)


MPI = _ImportedOnUse()
"""Importing the module starts an engine, which pytest's own process should not have."""
