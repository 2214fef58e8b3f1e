import math
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from tagwire_broker.api.limits import MAX_PAGE_JOBS
from tagwire_broker.api.models import Job, JobState
from tagwire_cli.commands.parameters import BrokerOption, JsonOption
from tagwire_cli.display.output import print_json, print_table, say, since

if TYPE_CHECKING:
    from tagwire_broker.client.client import Client

EXAMPLES = """
tagwire jobs
tagwire jobs --state queued --state running
tagwire jobs --search deadlock --json
"""

_TABLE_ROWS = 50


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
            help="Only jobs with these in their id, name, state, cause, reason or command.",
        ),
    ] = "",
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only the newest N.  [default: 50 in a table, all in JSON]")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", "-a", help="The whole history.")] = False,
    as_json: JsonOption = False,
    broker: BrokerOption = None,
) -> None:
    """List jobs, newest first."""
    from tagwire_broker.client.client import Client

    states: list[JobState] = [each.value for each in state or ()]
    with Client(broker) as client:
        jobs, more = _newest(client, states, search, limit or (math.inf if everything or as_json else _TABLE_ROWS))
        if more and not limit and not states:  # A long queue must not hide what it waits for.
            shown = {job.id for job in jobs}
            jobs += [job for job in _newest(client, ["running"], search, math.inf)[0] if job.id not in shown]
    if as_json:
        print_json(jobs)
        return
    print_table(("JOB", "NAME", "STATE", "RANKS", "AGE", "TIME", "REASON"), [_row(job) for job in jobs])
    if more and not limit:
        say("there are older jobs; --all lists them")
    elif not jobs:
        say("no job matches" if states or search else "no jobs yet; send one with `tagwire submit -n 4 program.py`")


def _newest(client: "Client", states: list[JobState], search: str, limit: float) -> tuple[list[Job], bool]:
    jobs: list[Job] = []
    cursor = None
    while True:
        page = client.jobs(
            states=states, search=search, limit=int(min(limit - len(jobs), MAX_PAGE_JOBS)), cursor=cursor
        )
        jobs += page.items
        cursor = page.next
        if cursor is None or len(jobs) >= limit:
            return jobs, cursor is not None


def _row(job: Job) -> tuple[object, ...]:
    self_evident = job.cause == "cancelled" or (job.state == "succeeded" and not (job.lost_ranks or job.cause))
    times = (since(job.submitted_at), since(job.started_at, job.finished_at))
    return job.id, job.name, job.state, job.ranks, *times, "" if self_evident else job.reason
