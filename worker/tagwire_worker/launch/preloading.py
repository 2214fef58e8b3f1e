"""Which modules a job's fork server imports ahead, once, for all the ranks that it forks."""

import ast
import contextlib
import os
import sys
import warnings
from collections.abc import Iterator, Mapping

from tagwire._rank.fork_server import BOOT, Launch

# None of these may import NumPy: programs set its variables just before they import it themselves.
_ENGINE = ["tagwire._rank.boot", "tagwire._rank.failing", "tagwire._rank.process", "tagwire._rank.session"]
_NETWORK = ["tagwire._transport.zmq"]
_MPI = ["tagwire.mpi._names"]  # `MPI` itself would join the job.
_POOL_SERVER = ["-m", "tagwire.mpi.futures.server"]
_POOL_WORKER = ["concurrent.futures", "importlib.util", "queue", "subprocess"]  # The pool's own modules import `MPI`.

TEMPLATE = _ENGINE + _MPI
"""What every spawned world needs: its ranks have to join, and their parents wait until they have."""

_SPAWNING_NAMES = (b".Spawn", b"MPIPoolExecutor")
_LIBRARIES = {
    "numpy": ["numpy"],
    "tagwire": ["tagwire._api.comm"],
    "mpi4py.MPI": ["mpi4py", *_MPI],
}
_HARMLESS = {*sys.stdlib_module_names, "numpy", "tagwire", "mpi4py"}
_BLAS_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")
_LONGEST_SCRIPT = 128 << 10


def modules(launches: list[Launch], env: Mapping[str, str], listens: bool) -> list[str]:
    if not any(launch.may_fork for launch in launches):
        return []
    wanted = _ENGINE + (_NETWORK if listens else [])
    argv, folder = launches[0].argv, launches[0].folder
    if argv[len(BOOT) :] == _POOL_SERVER:
        wanted += _POOL_WORKER
    if all(each.argv == argv and each.folder == folder and each.may_fork for each in launches):
        wanted += _libraries(os.path.join(folder, argv[len(BOOT)]), env)
    return wanted


def looks_like_spawning(launch: Launch) -> bool:
    """A guess from the script, which only decides how early the job's template is started."""
    source = _source(os.path.join(launch.folder, launch.argv[len(BOOT)])) if launch.may_fork else b""
    return any(name in source for name in _SPAWNING_NAMES)


def _libraries(script: str, env: Mapping[str, str]) -> list[str]:
    """Those that the script imports before any code of its own could have configured them."""
    wanted = set(_opening_imports(script))
    if any(env.get(name, "1") != "1" for name in _BLAS_VARIABLES):
        wanted.discard("numpy")  # BLAS would start threads. And with cores to spare, ranks import it side by side.
    return [module for name, parts in _LIBRARIES.items() if name in wanted for module in parts]


def _opening_imports(script: str) -> Iterator[str]:
    folder = os.path.dirname(os.path.realpath(script))
    for statement in _statements(script):
        match statement:
            case ast.Expr(ast.Constant()):
                continue
            case ast.Import(aliases):
                names = [alias.name for alias in aliases]
            case ast.ImportFrom(str(module), aliases, 0):
                names = [f"{module}.{alias.name}" for alias in aliases]
            case _:
                return
        for name in names:
            package = name.partition(".")[0]
            is_the_users = any(os.path.exists(os.path.join(folder, package + end)) for end in ("", ".py"))
            if package not in _HARMLESS or is_the_users:
                return
            yield from (package, ".".join(name.split(".")[:2]))


def _statements(script: str) -> list[ast.stmt]:
    """Whatever is wrong with the script, its ranks will say."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(_source(script)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _source(script: str) -> bytes:
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(script) and os.path.getsize(script) <= _LONGEST_SCRIPT:
            with open(script, "rb") as file:
                return file.read()
    return b""
