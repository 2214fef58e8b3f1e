"""Finds what would stop every rank of a job on this machine, so that it is said once and before anything starts."""

import os
import sys
from typing import TYPE_CHECKING

from tagwire_common.statuses import BAD_USAGE, OWN_FAILURE

if TYPE_CHECKING:
    from tagwire_common.spec import Program, RunSpec


def refusal(spec: "RunSpec") -> int | None:
    """The status to exit with, having printed why; None if the job can start."""
    if why := why_no_ranks():
        print(f"tagwire: {why}", file=sys.stderr)
        return OWN_FAILURE
    for program in spec.programs:
        if why := _why_missing(program, dict(os.environ) | spec.options.env | program.env):
            print(f"tagwire: {why}", file=sys.stderr)
            return BAD_USAGE
    return None


def why_no_ranks() -> str | None:
    if not sys.platform.startswith("linux"):
        return "ranks run only on Linux; from here, send jobs to a cluster with `tagwire submit`"
    from tagwire._rank import require_native
    from tagwire_common.errors import Error

    try:
        require_native()
    except Error as error:
        return str(error)
    return None


def _why_missing(program: "Program", env: dict[str, str]) -> str | None:
    from tagwire_worker.launch import command, scripts

    env = command.with_our_path(env)
    folder = program.cwd or os.curdir
    if not os.path.isdir(folder):
        return f"no such folder: {folder}"
    argv = command.command_line(program.argv, env, folder)
    if command.is_booted(argv):
        script, *arguments = argv[len(command.BOOT) :]
        if script == "-m":
            missing = _is_no_module(arguments[0].partition(".")[0], command.with_shim(env), folder)
            return f"no such module: {arguments[0]}" if missing else None
        return None if os.path.exists(os.path.join(folder, script)) else f"no such file: {script}"
    if command.find_command(argv[0], env, folder):
        return scripts.why_unrunnable(argv, env, folder)
    path = os.path.join(folder, argv[0])
    if os.path.isdir(path):
        return f"{argv[0]} is a folder; to run a package, use -m"
    if os.path.exists(path):
        return (
            f"{argv[0]} is not on PATH; write ./{argv[0]}"
            if os.access(path, os.X_OK)
            else f"{argv[0]} is not executable"
        )
    return f"no such {'file' if os.sep in argv[0] else 'command'}: {argv[0]}"


def _is_no_module(package: str, env: dict[str, str], folder: str) -> bool:
    """Imports nothing, so it can judge only a top-level name. In doubt, the ranks find out."""
    from importlib.machinery import PathFinder
    from importlib.util import find_spec

    if any(env.get(name) != os.environ.get(name) for name in ("PYTHONHOME", "PYTHONUSERBASE", "HOME")):
        return False
    places = [os.path.join(folder, place) for place in ("", *env["PYTHONPATH"].split(os.pathsep))]
    if PathFinder.find_spec(package, places) or PathFinder.find_spec("sitecustomize", places[2:]):  # After our own.
        return False
    return package not in sys.modules and not (package and find_spec(package))
