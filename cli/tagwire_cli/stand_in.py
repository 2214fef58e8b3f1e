"""Lists a command that parses its own arguments in typer's help and completion."""

import sys
from collections.abc import Callable
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated

import typer

from tagwire_cli.job_options import JobParser


def stand_in(parser: JobParser, main: Callable[[list[str]], int]) -> Callable[..., int]:
    def command(**_parsed: object) -> int:
        return main(sys.argv[sys.argv.index(parser.prog.split()[-1]) + 1 :])

    shapes: dict[str, object] = {"program": Annotated[list[Path] | None, typer.Argument()]}
    for number, (spellings, takes_value, text) in enumerate(parser.flags()):
        option = typer.Option(*spellings, help=text)
        shapes[f"flag{number}"] = Annotated[str | None, option] if takes_value else Annotated[bool | None, option]
    parameters = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=shapes[name]) for name in shapes]
    vars(command)["__signature__"] = Signature(parameters)
    command.__annotations__ = shapes
    command.__doc__ = parser.description
    return command
