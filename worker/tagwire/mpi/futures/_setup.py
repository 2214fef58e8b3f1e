"""What a worker does before it runs an executor's first task."""

import os
import site
import sys
from collections.abc import Callable, Iterable, Mapping
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

from tagwire.mpi import MPI
from tagwire.mpi.futures._options import Options

WORKER_MAIN = "__worker__"
"""The program's `__name__` on a worker, which keeps its main guard shut."""

_is_importing_main = False


class Surroundings(NamedTuple):
    """What a worker process takes over from the program, and from an executor's options."""

    job_folder: str
    """Of a submitted job. A worker on another host has its own copy, under another path."""
    argv: list[str]
    early_path: list[str]
    """What goes before the interpreter's own entries in `sys.path`."""
    late_path: list[str]
    env: dict[str, str]
    wdir: str
    main_module: str
    """Its name, if it was run with `-m`."""
    main_file: str
    mpi_module: str
    """The name by which the program's pickles know `MPI`. Outside a job it may have no `mpi4py`, or the real one."""

    @classmethod
    def here(cls, options: Options, env: dict[str, str]) -> "Surroundings":
        module = sys.modules["__main__"]
        # Results that are instances of the program's own classes name the module as workers know it.
        sys.modules[WORKER_MAIN] = module
        name = getattr(getattr(module, "__spec__", None), "name", "") if options.main else ""
        file = (getattr(module, "__file__", "") or "") if options.main else ""
        early, late = _own_search_path()
        chosen = late + options.path, env, options.wdir and os.path.abspath(options.wdir)
        return cls(_job_folder(), sys.argv, early, *chosen, name, file, MPI.Exception.__module__)

    def moved(self, text: str) -> str:
        return text.replace(self.job_folder, _job_folder()) if self.job_folder else text


def _job_folder() -> str:
    return os.environ.get("TAGWIRE_JOB_FOLDER", "")


def _own_search_path() -> tuple[list[str], list[str]]:
    """Without the interpreter's libraries, as the worker may run another."""
    prefixes = filter(None, (sys.prefix, sys.base_prefix, sys.base_exec_prefix, site.USER_BASE))
    libraries = tuple(os.path.join(prefix, lib, "python") for prefix in prefixes for lib in ("lib", sys.platlibdir))
    places = [os.path.abspath(place) for place in sys.path if isinstance(place, str)]
    first = next((at for at, place in enumerate(places) if place.startswith(libraries)), len(places))
    return places[:first], [place for place in places[first:] if not place.startswith(libraries)]


def become_worker() -> None:
    """Undoes what `python -m` did, so that the program's search path and names can take its place."""
    if not sys.flags.safe_path:
        del sys.path[0]
    sys.modules["__main__"] = sys.modules[WORKER_MAIN] = ModuleType(WORKER_MAIN)


def prepare_process(given: Surroundings) -> None:
    moved = given.moved
    MPI._go_by(given.mpi_module)
    sys.argv[:] = map(moved, given.argv)
    sys.path[:] = dict.fromkeys([*map(moved, given.early_path), *sys.path, *map(moved, given.late_path)])
    os.environ.update({name: moved(value) for name, value in given.env.items()})
    if given.wdir:
        os.chdir(moved(given.wdir))


def prepare_main(given: Surroundings, names: dict[str, Any]) -> None:
    """A step of its own, because unpickling `names` may need the search path."""
    vars(sys.modules["__main__"]).update(names)
    if not _has_main():
        _import_main(given.main_module, given.moved(given.main_file))


def _has_main() -> bool:
    return hasattr(sys.modules["__main__"], "__file__")


def _import_main(name: str, file: str) -> None:
    global _is_importing_main
    # A folder or a zip file is run by way of its `__main__.py`.
    spec = PathFinder.find_spec(name, [os.path.dirname(file)]) if name == "__main__" else name and find_spec(name)
    loader: Any
    if spec:
        file, loader = spec.origin or file, spec.loader
        code = loader.get_code(name)
    elif os.path.isfile(file):
        loader = SourceFileLoader(WORKER_MAIN, file)
        code = loader.source_to_code(loader.get_data(file), file)
    else:
        return
    names = vars(sys.modules["__main__"])
    names.update(__file__=file, __loader__=loader, __spec__=spec or None, __package__=spec.parent if spec else None)
    _is_importing_main = True
    try:
        exec(code, names)
    except BaseException:
        del names["__file__"]  # The next executor that shares this worker must not find half of the program.
        raise
    finally:
        _is_importing_main = False


def refuse_while_importing_main() -> None:
    if _is_importing_main:
        raise RuntimeError(
            "a pool's worker started a pool of its own while it imported the program;"
            " put the code that submits tasks under `if __name__ == '__main__':`"
        )


def explain_missing_name(error: Exception) -> None:
    """For an error in unpickling a task."""
    if not isinstance(error, AttributeError) or WORKER_MAIN not in str(error):
        return
    if _has_main():
        error.add_note("Workers see only what the program defines outside `if __name__ == '__main__':`.")
    else:
        error.add_note(
            "Workers have not imported the program: it has no file on their host, or the pool has main=False. Define"
            " this in a module, or first call MPI.pickle.__init__(cloudpickle.dumps, cloudpickle.loads)."
        )


def initialize(initializer: Callable[..., object] | None, args: Iterable[Any], kwargs: Mapping[str, Any]) -> None:
    """Drops the initializer's result, which need not be picklable."""
    if initializer is not None:
        initializer(*args, **kwargs)
