"""`python -m mpi4py.futures`: rank 0 runs the program, and the other ranks serve its executors."""

import os
import sys

from tagwire.mpi import run
from tagwire.mpi.futures import _shared

_USAGE = "usage: python -m mpi4py.futures (PROG.py | -m MODULE | -c CODE | -) [ARG...]"


def main() -> None:
    args = sys.argv[1:]
    if args[:1] in (["-h"], ["--help"]):
        print(_USAGE)
    elif not args or args in (["-m"], ["-c"]) or not (args[0] in ("-", "-m", "-c") or os.path.exists(args[0])):
        print(f"nothing to run{f': {args[0]} is not a file' if args else ''}\n{_USAGE}", file=sys.stderr)
        sys.exit(2)
    elif _shared.divide_world():
        run.main()


if __name__ == "__main__":
    main()
