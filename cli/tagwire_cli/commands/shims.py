import sys
from enum import StrEnum
from typing import Annotated

import typer

from tagwire_cli.display.output import print_table, say

EXAMPLES = """
tagwire shims install
tagwire shims status
tagwire shims remove
"""


class Action(StrEnum):
    install = "install"
    remove = "remove"
    status = "status"


def command(action: Annotated[Action, typer.Argument(metavar="install|remove|status")]) -> None:
    """Put mpi4py, mpiexec and mpirun into this Python environment.

    They are tagwire under those names, for notebooks, editors, pip's dependency check and scripts that call mpirun.
    Another MPI's are never overwritten, and `remove` takes away exactly what `install` put there.
    """
    from tagwire_cli import shims

    if action == Action.install:
        shims.install()
        print(f"Installed mpi4py, mpiexec and mpirun in {sys.prefix}")
    elif action == Action.remove:
        print(f"Removed the shims from {sys.prefix}" if shims.remove() else f"There are no shims in {sys.prefix}")
    else:
        print_table(["NAME", "WHOSE", "PATH"], shims.status())
    for advice in shims.hidden_commands():
        say(advice)
