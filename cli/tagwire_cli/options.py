"""Options that several commands share."""

import math
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from tagwire.runtime.control import DEFAULT_EAGER_LIMIT, DEFAULT_RECEIVE_BUDGET, MIN_RECEIVE_BUDGET
from tagwire_broker.limits import MAX_RANKS
from tagwire_broker.models import JobOptions
from tagwire_cli import job_options as parsing
from tagwire_worker.statuses import BAD_USAGE

_SHORTEST_FAILURE_TIMEOUT = 2


class Transport(StrEnum):
    auto = "auto"
    zmq = "zmq"


class OnFailure(StrEnum):
    abort = "abort"
    carry_on = "continue"


class OnDeadlock(StrEnum):
    abort = "abort"
    wait = "wait"


def bad_usage(message: str) -> NoReturn:
    typer.echo(f"tagwire: {message}", err=True)
    raise typer.Exit(BAD_USAGE)


def parse_size(text: str | int) -> int:
    try:
        return parsing.parse_size(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _check_ranks(ranks: int) -> int:
    if not 1 <= ranks <= MAX_RANKS:
        bad_usage(f"-n must be between 1 and {MAX_RANKS}, not {ranks}")
    return ranks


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
RanksOption = Annotated[
    int, typer.Option("-n", "-np", "--ranks", metavar="N", callback=_check_ranks, help="How many ranks.")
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
ReceiveBudgetOption = Annotated[
    int | None,
    typer.Option(
        "--receive-budget",
        metavar="BYTES",
        parser=parse_size,
        help="Memory in each rank for messages that it has not received yet.  [default: 256MiB]",
    ),
]
TimeoutOption = Annotated[
    float | None,
    typer.Option(
        "--timeout", metavar="SECONDS", callback=check_seconds, help="End the job after this long, with status 124."
    ),
]
EnvOption = Annotated[
    list[str] | None,
    typer.Option("-x", "--env", metavar="NAME[=VALUE]", help="Set a variable in the ranks, or pass on your own."),
]
TagOutputOption = Annotated[bool, typer.Option("--tag-output", help="Start each line with its rank.")]
OnFailureOption = Annotated[
    OnFailure, typer.Option("--on-failure", help="When a rank dies, end the job or let the others carry on.")
]
OnDeadlockOption = Annotated[
    OnDeadlock, typer.Option("--on-deadlock", help="End a deadlocked job with status 123, or leave it to look at.")
]
TraceOption = Annotated[
    Path | None, typer.Option("--trace", metavar="FILE", help="Write a timeline of calls that Perfetto opens.")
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


def job_options(
    *,
    transport: Transport = Transport.auto,
    eager_limit: int | None = None,
    receive_budget: int | None = None,
    timeout: float | None = None,
    on_failure: OnFailure = OnFailure.abort,
    on_deadlock: OnDeadlock = OnDeadlock.abort,
    trace: Path | None = None,
) -> JobOptions:
    if receive_budget is not None and receive_budget < MIN_RECEIVE_BUDGET:
        bad_usage(f"--receive-budget must be at least {MIN_RECEIVE_BUDGET >> 20}MiB")
    return JobOptions(
        transport=transport.value,
        eager_limit=DEFAULT_EAGER_LIMIT if eager_limit is None else eager_limit,
        receive_budget=DEFAULT_RECEIVE_BUDGET if receive_budget is None else receive_budget,
        timeout=timeout,
        on_failure=on_failure.value,
        on_deadlock=on_deadlock.value,
        trace=trace is not None,
    )


def parse_env(settings: Iterable[str] | None) -> dict[str, str]:
    try:
        return parsing.parse_env(settings)
    except ValueError as error:
        bad_usage(str(error))
