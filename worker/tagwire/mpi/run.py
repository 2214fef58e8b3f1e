"""Runs a program so that an uncaught exception or a non-zero exit on one rank ends the whole job."""

import ast
import atexit
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from tagwire import mpi
from tagwire._rank import boot

__all__ = ["main", "run_command_line", "set_abort_status"]

_USAGE = """\
usage: python -m mpi4py [options] (PROG.py | -m MODULE | -c CODE | -) [ARG...]

options:
  -rc KEY=VALUE,...   set options of mpi4py.rc
  --prefix            print the package's folder
  --version           print the version of the mpi4py API
  --mpi-library       print where the MPI implementation is
  --mpi-std-version   print the version of the MPI standard
  --mpi-lib-version   print the implementation's name and version
  -h, --help          print this text"""


def run_command_line(args: Sequence[str] | None = None) -> None:
    """Runs what `python ARGS...` would, as `__main__`. `args` defaults to `sys.argv`."""
    first, *rest = sys.argv if args is None else args
    if first == "-m":
        boot.run_program([first, *rest], may_extend_path=False)
    elif first == "-c":
        sys.argv[:] = [first, *rest[1:]]
        _run_text(rest[0], "<string>")
    elif first == "-":
        sys.argv[:] = [first, *rest]
        _run_text(sys.stdin.read(), "<stdin>")
    else:
        if not sys.flags.safe_path:
            del sys.path[0]
        boot.run_program([first, *rest], may_extend_path=not sys.flags.safe_path)


def _run_text(source: str, filename: str) -> None:
    module = sys.modules["__main__"] = type(sys)("__main__")
    exec(compile(source, filename, "exec"), vars(module))


def set_abort_status(status: object) -> None:
    """Makes this rank abort the job when it exits. `status` is a number, or the exception that ends the program."""
    if isinstance(status, SystemExit):
        status = status.code
    if isinstance(status, KeyboardInterrupt):
        status = 130
    atexit.unregister(_abort)
    if status is not None and status != 0:
        atexit.register(_abort, status if isinstance(status, int) else 1)


def _abort(status: int) -> None:
    module = sys.modules.get(f"{mpi.__name__}.MPI")
    if module and module.Is_initialized() and not module.Is_finalized() and module.COMM_WORLD.Get_size() > 1:
        module.COMM_WORLD.Abort(status)


def main() -> None:
    args = sys.argv[1:]
    while args and args[0].startswith("-") and args[0] not in ("-", "-m", "-c"):
        option, has_value, value = args.pop(0).partition("=")
        if option not in ("-rc", "--rc"):
            print(_describe("--" + option.lstrip("-")))
            return
        _set_options(value if has_value or not args else args.pop(0))
    if not args or args in (["-m"], ["-c"]):
        _refuse("nothing to run")
    run_command_line(args)  # A failure ends the job by itself, and an abort would cut the rank's exit short.


def _set_options(text: str) -> None:
    for setting in text.split(","):
        name, _, word = (part.strip() for part in setting.partition("="))
        if not name or not word:
            _refuse(f"-rc takes KEY=VALUE, not {setting!r}")
        try:
            value = ast.literal_eval(word)
        except (ValueError, SyntaxError):
            value = word
        try:
            setattr(mpi.rc, name, value)
        except TypeError as error:
            _refuse(str(error))


def _describe(option: str) -> str:
    folder = os.path.dirname(__file__)
    facts = {"--h": _USAGE, "--help": _USAGE, "--prefix": folder, "--version": f"mpi4py {mpi.__version__}"}
    if option in facts:
        return facts[option]
    if option == "--mpi-library":
        return os.path.dirname(folder)
    if option not in ("--mpi-std-version", "--mpi-lib-version"):
        _refuse(f"unknown option {option}")
    mpi.rc.initialize = False
    from tagwire.mpi import MPI

    return "MPI {}.{}".format(*MPI.Get_version()) if option == "--mpi-std-version" else MPI.Get_library_version()


def _refuse(problem: str) -> NoReturn:
    print(f"{problem}\n{_USAGE}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main()
