"""Options and arguments that several of the typer commands share."""

import math
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer

from tagwire_common import units
from tagwire_common.job_options import OPTIONS
from tagwire_common.statuses import BAD_USAGE

_SHORTEST_FAILURE_TIMEOUT = 2


def bad_usage(message: str) -> NoReturn:
    typer.echo(f"tagwire: {message}", err=True)
    raise typer.Exit(BAD_USAGE)


def _parser(parse: Callable[[str], Any]) -> Callable[[object], Any]:
    """Makes typer show the text of a ValueError. It passes a default through this too."""

    def convert(text: object) -> Any:
        try:
            return parse(str(text))
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return convert


parse_size = _parser(units.parse_size)
parse_duration = _parser(units.parse_duration)


def job_option(name: str) -> Any:
    """For a command that takes one of the job options. Its parameter's default is None, or False for a switch."""
    option = OPTIONS[name]
    text = option.help + f"  [default: {option.default_text}]" * bool(option.default_text)
    if not option.type.metavar:
        return typer.Option(*option.flags, help=text)
    return typer.Option(
        *option.flags,
        help=text,
        metavar=option.type.metavar,
        parser=_parser(option.type),
        autocompletion=lambda: list(option.type.choices),
    )


def check_seconds(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise typer.BadParameter(f"{seconds:g} is not a positive number of seconds")
    return seconds


def _check_failure_timeout(seconds: float) -> float:
    if not _SHORTEST_FAILURE_TIMEOUT <= seconds < math.inf:
        bad_usage(f"--failure-timeout must be at least {_SHORTEST_FAILURE_TIMEOUT}: workers speak once a second")
    return seconds


FailureTimeoutOption = Annotated[
    float,
    typer.Option(
        metavar="SECONDS", callback=_check_failure_timeout, help="Give up a worker that is cut off for longer."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
BrokerOption = Annotated[
    str | None,
    typer.Option(
        "--broker",
        metavar="HOST[:PORT]",
        help="The broker.  [default: $TAGWIRE_BROKER, or the one on this machine]",
    ),
]
JobArgument = Annotated[str, typer.Argument(metavar="JOB", help="A job's id, or a unique prefix of it.")]
JobsArgument = Annotated[list[str], typer.Argument(metavar="JOB", help="Jobs' ids, or unique prefixes of them.")]
