"""The command line and the environment of a rank."""

import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

import tagwire
from tagwire_worker.machine import usable_cores

if TYPE_CHECKING:
    from tagwire_worker.spec import Program

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)
BOOT = [sys.executable, "-m", "tagwire._boot"]

_SHIM = os.path.join(os.path.dirname(tagwire.__file__), "_shim")


def is_python_program(argv: list[str]) -> bool:
    """Whether the command line is `PROG.py ...` or `-m MODULE ...`."""
    return argv[0].endswith(".py") or (argv[0] == "-m" and len(argv) > 1)


def command_line(argv: list[str], env: Mapping[str, str], folder: str) -> list[str]:
    if is_python_program(argv):
        return [*BOOT, *_located(argv, env, folder)]
    program = argv[2:] if argv[1:2] == ["-u"] else argv[1:]
    if program and is_python_program(program) and _is_our_python(find_command(argv[0], env, folder)):
        return [*BOOT, *program]
    return argv


def is_the_rank(command: list[str]) -> bool:
    """Whether the started process is itself the rank, and not a wrapper."""
    return command[: len(BOOT)] == BOOT


def can_be_forked(program: "Program", env: Mapping[str, str], folder: str) -> bool:
    """Whether an interpreter that was started in our folder, with the job's environment, is set up as this one's is."""
    relative_path = not all(map(os.path.isabs, env["PYTHONPATH"].split(os.pathsep)))
    return not program.env and not (relative_path and os.path.normpath(folder) != os.curdir)


def find_command(name: str, env: Mapping[str, str], folder: str) -> str | None:
    places = [""] if os.sep in name else os.get_exec_path(env)
    candidates = (os.path.join(folder, place, name) for place in places)
    return next((path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def _located(argv: list[str], env: Mapping[str, str], folder: str) -> list[str]:
    """Packages install scripts named `*.py` on PATH too."""
    if argv[0] == "-m" or os.path.exists(os.path.join(folder, argv[0])):
        return argv
    return [find_command(argv[0], env, folder) or argv[0], *argv[1:]]


def _is_our_python(path: str | None) -> bool:
    # Every virtual environment links to the same binary, so the folder must be the same too.
    return (
        path is not None
        and os.path.samefile(path, sys.executable)
        and os.path.samefile(os.path.dirname(path), os.path.dirname(sys.executable))
    )


def job_environment(exports: Mapping[str, str], machine_ranks: int) -> dict[str, str]:
    env = dict(os.environ)
    env.pop("TAGWIRE_TOKEN", None)  # A program that prints its environment would put it in the logs.
    env.update(exports)
    env.setdefault("PYTHONUNBUFFERED", "1")
    # The libraries fall back on OMP_NUM_THREADS, so setting their own variables would override the user's choice.
    if "OMP_NUM_THREADS" not in env:
        for name in THREAD_VARIABLES:
            env.setdefault(name, str(max(1, usable_cores() // machine_ranks)))
    return with_shim(with_our_path(env))


def with_our_path(env: dict[str, str]) -> dict[str, str]:
    """Makes `python` mean ours, even where its virtual environment was never activated."""
    ours = os.path.dirname(sys.executable)
    if sys.prefix == sys.base_prefix or ours in os.get_exec_path(env):
        return env
    return env | {"PATH": os.pathsep.join([ours, *os.get_exec_path(env)])}


def with_shim(env: dict[str, str]) -> dict[str, str]:
    """Puts our `mpi4py` ahead of any other."""
    others = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    return env | {"PYTHONPATH": os.pathsep.join([_SHIM, *(path for path in others if path != _SHIM)])}


def rank_variables(job: str, rank: int, size: int, place: int, local_size: int, program: int) -> dict[str, str]:
    numbers = {"RANK": rank, "SIZE": size, "LOCAL_RANK": place, "LOCAL_SIZE": local_size}
    return {
        "TAGWIRE_JOB": job,
        "TAGWIRE_APPNUM": str(program),
        **{prefix + name: str(value) for prefix in ("TAGWIRE_", "OMPI_COMM_WORLD_") for name, value in numbers.items()},
    }
