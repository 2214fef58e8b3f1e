"""Runs a conformance program's cases, and writes each rank's results to FOLDER/RANK.json.

    LAUNCHER -n RANKS PROGRAM.py FOLDER [CASE...]

A case is a function without arguments. Every rank runs every case, in order.
"""

import array
import json
import os
import random
import sys
import traceback
from functools import partial
from pathlib import Path

import numpy as np
from mpi4py import MPI

ERROR_CLASSES = {getattr(MPI, name): name for name in dir(MPI) if name.startswith("ERR_") or name == "SUCCESS"}
SEEDS = range(*map(int, os.environ.get("CONFORMANCE_SEEDS", "0:40").split(":")))
CHOICES = {
    "order": ["ORDER_C", "ORDER_FORTRAN"],
    "distribs": ["DISTRIBUTE_NONE", "DISTRIBUTE_BLOCK", "DISTRIBUTE_CYCLIC"],
    "dargs": ["DISTRIBUTE_DFLT_DARG"],
}

_cases = {}


def case(function):
    _cases[function.__name__] = function
    return function


def seeded(function):
    """A case for each seed. The function is given a generator, which is the same on every rank."""
    for seed in SEEDS:
        _cases[f"{function.__name__}_{seed}"] = partial(function, random.Random(seed))
    return function


def outcome(function, *args, **kwargs):
    """What a call returns, or the name of what it raises."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return error_name(error)


def error_name(error):
    if isinstance(error, MPI.Exception):
        return f"raised {ERROR_CLASSES.get(error.Get_error_class())}"
    return f"raised {type(error).__name__}"


def named(value, *names):
    """MPIs give their constants different numbers, so these are recorded by name, at any depth."""
    if isinstance(value, list | tuple):
        return type(value)(named(item, *names) for item in value)
    return next((name for name in names if getattr(MPI, name) == value), value)


def ranks(value):
    return named(value, "ANY_SOURCE", "PROC_NULL")


def _decoded(datatype):
    base, combiner, parameters = datatype.decode()
    for key in parameters.keys() & CHOICES.keys():
        parameters[key] = named(parameters[key], *CHOICES[key])
    return base, combiner, parameters


def plain(value):
    """JSON that keeps apart the types which a program could tell apart."""
    if isinstance(value, np.ndarray | np.generic):
        return {str(value.dtype): plain(value.tolist()) if value.dtype.char not in "gG" else str(value)}
    if isinstance(value, MPI.Status):
        return {"source": ranks(value.source), "tag": value.tag, "bytes": value.count, "cancelled": value.cancelled}
    if isinstance(value, MPI.Datatype):
        return f"datatype {value.name}" if not value or value.is_named else plain(_decoded(value))
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": plain(list(value))}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return {"set": plain(sorted(value))}
    if isinstance(value, type):
        return f"class {value.__name__}"
    if isinstance(value, bool | float | complex | bytes | bytearray | array.array | range):
        return repr(value)
    if isinstance(value, int | str | None):
        return value
    raise TypeError(f"a case cannot return a {type(value).__name__}")


def main():
    folder, *chosen = sys.argv[1:]
    rank, results = MPI.COMM_WORLD.Get_rank(), {}
    for name in chosen or _cases:
        try:
            value = _cases[name]()
        except Exception as error:
            traceback.print_exc()
            value = error_name(error)
        results[name] = plain(value)
        if not MPI.Is_finalized():
            MPI.COMM_WORLD.Barrier()
    Path(folder, f"{rank}.json").write_text(json.dumps(results))
