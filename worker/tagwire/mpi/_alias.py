"""Gives each module of `tagwire.mpi` a second name under `mpi4py`. Both names hold the very same module."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_OURS = "tagwire.mpi"
_THEIRS = "mpi4py"


def install() -> None:
    if _Finder not in sys.meta_path:
        if "_tagwire_loads" not in sys.modules:
            importlib.import_module("tagwire._rank.shim._tagwire_loads").catch_up()
        sys.meta_path.insert(0, _Finder)
    for name, module in list(sys.modules.items()):
        if name == _OURS or name.startswith(f"{_OURS}."):
            sys.modules[_THEIRS + name.removeprefix(_OURS)] = module


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith((f"{_THEIRS}.", f"{_OURS}.")):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.origin is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = (_Redirect if name.startswith(_THEIRS) else _Announce)(name, spec.origin)
        return spec


class _Redirect(SourceFileLoader):
    """Loads a module under its own name instead. `python -m` still gets the code to run."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = importlib.import_module(_OURS + self.name.removeprefix(_THEIRS))


class _Announce(SourceFileLoader):
    """Lists the second name too: libraries look for "mpi4py.MPI" in `sys.modules` to see whether MPI is in use."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        sys.modules[_THEIRS + self.name.removeprefix(_OURS)] = module
