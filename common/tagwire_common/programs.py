"""What a job's command line says about its program."""

import os

SHELLS = ("sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh")

_RUNNERS = ("mpi4py", "cProfile", "profile", "pdb")
"""Modules that run the program which follows them."""


def is_script(name: str) -> bool:
    return name.lower().endswith(".py")


def is_python_program(argv: list[str]) -> bool:
    """Whether the command line is `PROG.py ...` or `-m MODULE ...`."""
    return is_script(argv[0]) or (argv[0] == "-m" and len(argv) > 1)


def program_length(argv: list[str]) -> int:
    """How many words name the program, with any interpreter, runner and flags of theirs. Its arguments follow."""
    at = 0
    while at + 1 < len(argv):
        word, following = argv[at], argv[at + 1]
        if word == "-m" and following.partition(".")[0] not in _RUNNERS:
            return at + 2
        if word in ("-c", "-lc", "-ec"):
            return at + 2
        if word in ("-m", "-X", "-W", "-o"):
            at += 2
        elif word.startswith("-") or (at and "=" in word) or _runs_another(os.path.basename(word)):
            at += 1
        else:
            break
    return min(at + 1, len(argv))


def _runs_another(name: str) -> bool:
    return name.rstrip("0123456789.") == "python" or name in (*SHELLS, "env", "nice", "time")


def program_name(argv: list[str]) -> str:
    """The name of a job that was given none."""
    if os.path.basename(argv[0]).startswith("python") and argv[1:] and is_python_program(argv[1:]):
        argv = argv[1:]
    if argv[0] == "-m" and argv[1:]:
        program = argv[program_length(argv) - 1]
        return os.path.basename(program if is_script(program) else argv[1])
    return os.path.basename(argv[0])
