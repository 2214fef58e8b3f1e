"""Prints, as JSON, the public names of whichever mpi4py it imports, with each call's parameters."""

import importlib
import inspect
import json

import mpi4py

mpi4py.rc.initialize = False

SIDE_MODULES = ["futures", "util.pkl5", "util.dtlib", "util.pool", "util.sync", "typing", "run"]


def parameters(function):
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        [each.name, each.default is not each.empty]
        for each in found
        if each.name not in ("self", "cls") and each.kind is not each.POSITIONAL_ONLY
    ]


def describe(value):
    if inspect.isroutine(value):
        return {"kind": "call", "parameters": parameters(value)}
    return {"kind": "class" if isinstance(value, type) else "value"}


def members(owner, names):
    return {name: describe(getattr(owner, name)) for name in names if not name.startswith("_")}


def surface():
    """For each module and class, its names. Those of a class include what it inherits."""
    from mpi4py import MPI

    owners = {"mpi4py": members(mpi4py, ["get_config", "get_include", "profile", "rc"]), "MPI": members(MPI, dir(MPI))}
    for name, entry in owners["MPI"].items():
        if entry["kind"] == "class" and (cls := getattr(MPI, name)).__name__ == name:
            owners[f"MPI.{name}"] = members(cls, dir(cls))
    for name in SIDE_MODULES:
        module = importlib.import_module(f"mpi4py.{name}")
        public = getattr(module, "__all__", None) or [each for each in dir(module) if callable(getattr(module, each))]
        owners[name] = members(module, public)
    return owners


if __name__ == "__main__":
    print(json.dumps(surface()))
