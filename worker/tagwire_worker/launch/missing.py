"""Finds what would keep a program from starting, so that it is said once and before anything starts."""

import os
import sys

from tagwire_worker.launch import binaries, command, scripts


def why_missing(argv: list[str], env: dict[str, str], folder: str, python: str = sys.executable) -> str | None:
    if not os.path.isdir(folder):
        return f"no such folder: {folder}"
    argv = command.command_line(argv, env, folder, python)
    if command.is_booted(argv):
        script, *arguments = argv[len(command.BOOT) :]
        if script == "-m":
            missing = _is_no_module(arguments[0].partition(".")[0], command.with_shim(env), folder)
            return f"no such module: {arguments[0]}" if missing else None
        return None if os.path.exists(os.path.join(folder, script)) else f"no such file: {script}"
    if command.find_command(argv[0], env, folder):
        return scripts.why_unrunnable(argv, env, folder) or binaries.why_without_python(argv, env, folder)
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
