"""Options that several commands share."""

import math
from enum import StrEnum
from typing import Annotated, NoReturn

import typer

from tagwire.runtime.control import DEFAULT_EAGER_LIMIT
from tagwire_broker.models import JobOptions
from tagwire_cli import job_options as parsing
from tagwire_worker.statuses import BAD_USAGE

_SHORTEST_FAILURE_TIMEOUT = 2


class Transport(StrEnum):
    auto = "auto"
    zmq = "zmq"


def bad_usage(message: str) -> NoReturn:
    typer.echo(f"tagwire: {message}", err=True)
    raise typer.Exit(BAD_USAGE)


def parse_size(text: str | int) -> int:
    try:
        return parsing.parse_size(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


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
TransportOption = Annotated[
    Transport, typer.Option("--transport", help="auto uses shared memory within a worker; zmq never does.")
]
EagerLimitOption = Annotated[
    int | None,
    typer.Option(
        "--eager-limit",
        metavar="BYTES",
        parser=parse_size,
        help="Messages of this size or more wait for their receive; 0 makes all wait.  [default: 64KiB]",
    ),
]
TimeoutOption = Annotated[
    float | None,
    typer.Option(
        "--timeout", metavar="SECONDS", callback=check_seconds, help="End the job after this long, with status 124."
    ),
]
TagOutputOption = Annotated[bool, typer.Option("--tag-output", help="Start each line with its rank.")]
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


def job_options(*, transport: Transport, eager_limit: int | None, timeout: float | None) -> JobOptions:
    eager_limit = DEFAULT_EAGER_LIMIT if eager_limit is None else eager_limit
    return JobOptions(transport=transport.value, eager_limit=eager_limit, timeout=timeout)
