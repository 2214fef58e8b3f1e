"""What a job's command line says about its program."""

import os


def is_script(name: str) -> bool:
    return name.lower().endswith(".py")


def is_python_program(argv: list[str]) -> bool:
    """Whether the command line is `PROG.py ...` or `-m MODULE ...`."""
    return is_script(argv[0]) or (argv[0] == "-m" and len(argv) > 1)


def program_name(argv: list[str]) -> str:
    """The name of a job that was given none."""
    if os.path.basename(argv[0]).startswith("python") and argv[1:] and is_python_program(argv[1:]):
        argv = argv[1:]
    return os.path.basename(argv[1] if argv[0] == "-m" and argv[1:] else argv[0])
