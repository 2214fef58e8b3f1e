import math
import shlex
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from tagwire_broker.api.limits import MAX_PAGE_JOBS
from tagwire_broker.api.models import Job, JobPage, JobState
from tagwire_cli.commands.parameters import BrokerOption, JsonOption, parse_duration
from tagwire_cli.display.output import print_json, print_table, say, since

EXAMPLES = """
tagwire jobs
tagwire jobs --state queued --state running
tagwire jobs --mine --since 2h
tagwire jobs --search deadlock --json
"""

_TABLE_ROWS = 50
_HEADINGS = ("JOB", "NAME", "STATE", "RANKS", "AGE", "TIME", "OWNER", "ARGUMENTS", "REASON")
_LONGEST_ARGUMENTS = 120


class State(StrEnum):
    queued = "queued"
    running = "running"
    succeeded = "succeeded"
    failed = "failed"
    cancelled = "cancelled"


def command(
    state: Annotated[
        list[State] | None,
        typer.Option("--state", metavar="STATE", help=f"Only jobs in this state: {', '.join(State)}. May be repeated."),
    ] = None,
    search: Annotated[
        str,
        typer.Option(
            metavar="WORDS",
            show_default=False,
            help="Only jobs with these in their id, name, state, cause, reason, command or owner.",
        ),
    ] = "",
    mine: Annotated[bool, typer.Option("--mine", help="Only jobs that were submitted under your user name.")] = False,
    age: Annotated[
        float | None,
        typer.Option(
            "--since", metavar="TIME", parser=parse_duration, help="Only jobs this recent, as in 30m, 2h or 7d."
        ),
    ] = None,
    unfetched: Annotated[
        bool, typer.Option("--unfetched", help="Only jobs with results that nobody has fetched.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only the newest N.  [default: 50 in a table, all in JSON]")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", "-a", help="The whole history.")] = False,
    as_json: JsonOption = False,
    broker: BrokerOption = None,
) -> None:
    """List jobs, newest first."""
    from tagwire_broker.client.client import Client
    from tagwire_cli.display.results import warn_if_crowded
    from tagwire_common.system.user import user_name

    states: list[JobState] = [each.value for each in state or ()]
    with Client(broker) as client:
        earliest = None if age is None else client.cluster().now - age  # By the broker's clock, as submissions are.
        owner = user_name() if mine else None
        pages = partial(client.jobs, search=search, owner=owner, since=earliest, unfetched=unfetched)
        jobs, more = _newest(
            partial(pages, states=states), limit or (math.inf if everything or as_json else _TABLE_ROWS)
        )
        if more and not limit and not states:  # A long queue must not hide what it waits for.
            shown = {job.id for job in jobs}
            jobs += [job for job in _newest(partial(pages, states="running"), math.inf)[0] if job.id not in shown]
        if as_json:
            print_json(jobs)
        else:
            print_table(_HEADINGS, [_row(job) for job in jobs], texts=2)
        warn_if_crowded(client)
    if more and not limit:
        say("there are older jobs; --all lists them")
    elif not jobs and not as_json:
        is_filtered = states or search or mine or unfetched or age is not None
        say("no job matches" if is_filtered else "no jobs yet; send one with `tagwire submit -n 4 program.py`")


def _newest(pages: Callable[..., JobPage], limit: float) -> tuple[list[Job], bool]:
    jobs: list[Job] = []
    cursor = None
    while True:
        page = pages(limit=int(min(limit - len(jobs), MAX_PAGE_JOBS)), cursor=cursor)
        jobs += page.items
        cursor = page.next
        if cursor is None or len(jobs) >= limit:
            return jobs, cursor is not None


def _row(job: Job) -> tuple[object, ...]:
    self_evident = job.cause == "cancelled" or (job.state == "succeeded" and not (job.lost_ranks or job.cause))
    reason = "" if self_evident else job.reason.partition("\n")[0]
    times = (since(job.submitted_at), since(job.started_at, job.finished_at))
    arguments = shlex.join(job.arguments)
    if len(arguments) > _LONGEST_ARGUMENTS:  # Those of a sweep tend to differ at the end.
        arguments = f"{arguments[: _LONGEST_ARGUMENTS // 3]}...{arguments[-2 * _LONGEST_ARGUMENTS // 3 :]}"
    return job.id, job.name, job.state, job.ranks, *times, job.owner, arguments, reason
