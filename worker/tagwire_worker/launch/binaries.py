"""Finds a compiled MPI program, whose ranks would each start another MPI and run as a world of one."""

import os
import re
from collections.abc import Mapping

from tagwire_common.programs import program_length
from tagwire_worker.launch import command

_LINKER_SECONDS = 10


def why_without_python(argv: list[str], env: Mapping[str, str], folder: str) -> str | None:
    name = argv[program_length(argv) - 1]
    path = command.find_command(name, env, folder)
    if path is None or env.get("TAGWIRE_ALLOW_OTHER_MPI") or os.path.basename(path).startswith("python"):
        return None
    libraries = _libraries_of(path, env)
    if not (mpi := re.search(r"^\s*(libmpi(ch|_abi)?\.so\S*)", libraries, re.MULTILINE)) or "libpython" in libraries:
        return None
    return (
        f"{name} is a compiled program that uses {mpi[1]}, and tagwire's ranks need Python. Build it as a shared "
        "library for MPICH and call that from a Python program, or run it with its own MPI's mpiexec. If each process "
        "is to work alone, set TAGWIRE_ALLOW_OTHER_MPI=1"
    )


def _libraries_of(path: str, env: Mapping[str, str]) -> str:
    import subprocess

    try:
        with open(path, "rb") as file:
            if file.read(4) != b"\x7fELF":
                return ""
        listed = subprocess.run(["ldd", path], env=env, capture_output=True, timeout=_LINKER_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(listed.stdout)
