"""The command line and the environment of a rank."""

import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

import tagwire
import tagwire_common
from tagwire._rank.fork_server import BOOT as BOOT
from tagwire_common.programs import is_python_program

if TYPE_CHECKING:
    from tagwire_common.spec import Program

# OpenBLAS, MKL, BLIS, numexpr, PyTorch and Arrow follow OMP_NUM_THREADS unless a variable of their own is set. So
# theirs are left alone, or they would override a program that sets this one for itself. These pools do not follow it.
_OTHER_POOLS = (
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "LOKY_MAX_CPU_COUNT",
    "TF_NUM_INTRAOP_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
SHIM = os.path.join(os.path.dirname(tagwire.__file__), "_rank", "shim")
_COMMON = os.path.dirname(os.path.dirname(tagwire_common.__file__))  # An editable install does not put it on sys.path.


def command_line(argv: list[str], env: Mapping[str, str], folder: str, python: str = sys.executable) -> list[str]:
    if is_python_program(argv):
        return [python, *BOOT[1:], *_located(argv, env, folder)]
    program = argv[2:] if argv[1:2] == ["-u"] else argv[1:]
    if program and is_python_program(program) and _is_same_python(find_command(argv[0], env, folder), python):
        return [python, *BOOT[1:], *program]
    return argv


def is_booted(command: list[str]) -> bool:
    """Whether our own Python runs the program, with `tagwire._rank.boot` around it."""
    return command[: len(BOOT)] == BOOT


def can_be_forked(program: "Program", env: Mapping[str, str], folder: str) -> bool:
    """Whether an interpreter that was started in our folder, with the job's environment, is set up as this one's is."""
    relative_path = not all(map(os.path.isabs, env["PYTHONPATH"].split(os.pathsep)))
    return not program.env and program.inherit is None and not (relative_path and os.path.normpath(folder) != os.curdir)


def find_command(name: str, env: Mapping[str, str], folder: str) -> str | None:
    places = [""] if os.sep in name else os.get_exec_path(env)
    candidates = (os.path.join(folder, place, name) for place in places)
    return next((path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def _located(argv: list[str], env: Mapping[str, str], folder: str) -> list[str]:
    """Packages install scripts named `*.py` on PATH too."""
    if argv[0] == "-m" or os.path.exists(os.path.join(folder, argv[0])):
        return argv
    return [find_command(argv[0], env, folder) or argv[0], *argv[1:]]


def _is_same_python(path: str | None, python: str) -> bool:
    # Every virtual environment links to the same binary, so the folder must be the same too.
    return (
        path is not None
        and os.path.samefile(path, python)
        and os.path.samefile(os.path.dirname(path), os.path.dirname(python))
    )


def job_environment(
    exports: Mapping[str, str], threads: int, hash_seed: int, inherit: list[str] | None = None
) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if inherit is None or name in inherit}
    env.pop("TAGWIRE_TOKEN", None)  # A program that prints its environment would put it in the logs.
    env.update(exports)
    # Sets of strings then have one order in all ranks, which programs that loop over them in collectives rely on.
    env["PYTHONHASHSEED"] = env.get("PYTHONHASHSEED") or str(hash_seed)
    env["OMP_NUM_THREADS"] = env.get("OMP_NUM_THREADS") or str(threads)
    outermost = env["OMP_NUM_THREADS"].partition(",")[0].strip()
    for name in _OTHER_POOLS:
        env.setdefault(name, outermost if outermost.isdecimal() and int(outermost) else str(threads))
    libraries = [path for path in dict.fromkeys([_COMMON, *sys.path]) if os.path.isabs(path) and path != SHIM]
    env["TAGWIRE_PATH"] = os.pathsep.join([SHIM, *libraries])
    return with_shim(with_our_path(env))


def new_hash_seed() -> int:
    return hash_seed_of(os.urandom(4).hex())


def hash_seed_of(job: str) -> int:
    """From a job's id, which is random and which all its workers know. A seed of 0 would turn randomisation off."""
    return int.from_bytes(job.encode()) % 0xFFFFFFFB + 1


def with_our_path(env: dict[str, str]) -> dict[str, str]:
    """Makes `python` mean ours, even where its virtual environment was never activated."""
    ours = os.path.dirname(sys.executable)
    if sys.prefix == sys.base_prefix or ours in os.get_exec_path(env):
        return env
    return env | {"PATH": os.pathsep.join([ours, *os.get_exec_path(env)])}


def activated(env: dict[str, str], python: str) -> dict[str, str]:
    """Makes `python`, and the commands of its packages, mean those of that interpreter's environment."""
    commands = os.path.dirname(python)
    prefix = os.path.dirname(commands)
    marks = {"VIRTUAL_ENV": "pyvenv.cfg", "CONDA_PREFIX": "conda-meta"}
    own = {name: prefix for name, mark in marks.items() if os.path.exists(os.path.join(prefix, mark))}
    return env | own | {"PATH": os.pathsep.join([commands, *os.get_exec_path(env)])}


def with_shim(env: dict[str, str]) -> dict[str, str]:
    """Puts our `mpi4py` ahead of any other."""
    others = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    return env | {"PYTHONPATH": os.pathsep.join([SHIM, *(path for path in others if path != SHIM)])}


def rank_variables(job: str, rank: int, size: int, local_rank: int, local_size: int, program: int) -> dict[str, str]:
    numbers = {"RANK": rank, "SIZE": size, "LOCAL_RANK": local_rank, "LOCAL_SIZE": local_size}
    return {
        "TAGWIRE_JOB": job,
        "TAGWIRE_APPNUM": str(program),
        **{prefix + name: str(value) for prefix in ("TAGWIRE_", "OMPI_COMM_WORLD_") for name, value in numbers.items()},
    }
