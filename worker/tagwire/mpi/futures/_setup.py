"""What a worker does before it runs an executor's first task."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WORKER_MAIN = "__worker__"
"""The program's `__name__` on a worker, which keeps its main guard shut."""

is_importing_main = False


@dataclass(frozen=True)
class MainModule:
    """How a worker finds the program that rank 0 runs."""

    name: str | None
    path: str | None
    folder: str
    argv: list[str]
    search_path: list[str]

    @classmethod
    def here(cls) -> "MainModule":
        module = sys.modules["__main__"]
        # Results that are instances of the program's own classes name the module as workers know it.
        sys.modules.setdefault(WORKER_MAIN, module)
        spec = getattr(module, "__spec__", None)
        return cls(spec.name if spec else None, getattr(module, "__file__", None), os.getcwd(), sys.argv, sys.path)

    def load(self) -> None:
        global is_importing_main
        sys.argv[:] = self.argv
        sys.path[:0] = [folder for folder in self.search_path if folder not in sys.path]
        if WORKER_MAIN in sys.modules:
            return
        # A worker on another host has its own copy of the program, in its own working directory.
        path = self.path and (self.path if os.path.isfile(self.path) else os.path.relpath(self.path, self.folder))
        if self.name and self.name != "__main__":
            found = importlib.util.find_spec(self.name)
            path = found.origin if found else path
        if path is None or not os.path.isfile(path):
            return
        module = type(sys)(WORKER_MAIN)
        module.__file__, module.__package__ = path, (self.name or "").rpartition(".")[0]
        code = compile(Path(path).read_bytes(), path, "exec")
        sys.modules["__main__"] = sys.modules[WORKER_MAIN] = module
        is_importing_main = True
        try:
            exec(code, vars(module))
        except BaseException:
            del sys.modules[WORKER_MAIN]
            raise
        finally:
            is_importing_main = False


def prepare_process(main: MainModule | None, path: list[str], wdir: str | None, env: Mapping[str, str]) -> None:
    sys.path += [folder for folder in path if folder not in sys.path]
    os.environ.update(env)
    if main is not None:
        main.load()
    if wdir is not None:
        os.chdir(wdir)


def initialize(
    names: Mapping[str, Any], initializer: Callable[..., object] | None, args: Iterable[Any], kwargs: Mapping[str, Any]
) -> None:
    vars(sys.modules["__main__"]).update(names)
    if initializer is not None:
        initializer(*args, **kwargs)
