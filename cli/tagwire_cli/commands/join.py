"""Lists `join` in the help and in completion. It parses its own arguments."""

from pathlib import Path
from typing import Annotated

import typer

from tagwire_cli import join

TAKES_PROGRAM = True


def command(arguments: Annotated[list[Path] | None, typer.Argument()] = None) -> int:
    return join.main([str(argument) for argument in arguments or ()])


command.__doc__ = join.DESCRIPTION
