import shlex
from itertools import groupby

from tagwire_broker.api.models import Job
from tagwire_broker.reports.final_report import missing_output
from tagwire_cli.commands.parameters import BrokerOption, JobArgument, JsonOption
from tagwire_cli.display.output import one_line, print_json, print_table, since, timestamp

EXAMPLES = """
tagwire status 3f9a
tagwire status 3f9a --json | jq -r .state
"""


def command(job: JobArgument, as_json: JsonOption = False, broker: BrokerOption = None) -> None:
    """Show one job: its state, the reason for it, and where its ranks are."""
    from tagwire_broker.client.client import Client

    with Client(broker) as client:
        found = client.job(job)
    if as_json:
        print_json(found)
        return
    for label, value in _facts(found).items():
        if value not in (None, ""):
            print(f"{label + ':':<12}{one_line(value)}")
    if found.placement:
        print()
        print_table(("RANKS", "WORKER", "STATE", "STATUS"), _rank_rows(found))
    if found.traceback:
        print("", *map(one_line, found.traceback.splitlines()), sep="\n")


def _facts(job: Job) -> dict[str, object]:
    return {
        "Job": job.id,
        "Name": job.name,
        "State": f"{job.state} ({job.cause})" if job.state == "failed" else job.state,
        "Reason": job.reason,
        "Exit code": job.exit_code,
        "Command": shlex.join(job.command),
        "Ranks": job.ranks,
        "Lost ranks": ", ".join(map(str, job.lost_ranks)),
        "Output": "; ".join(missing_output(job)),
        "Unreceived": sum(each.count for each in job.unreceived) or None,
        "Submitted": timestamp(job.submitted_at),
        "Started": timestamp(job.started_at),
        "Finished": timestamp(job.finished_at),
        "Time": since(job.started_at, job.finished_at),
    }


def _rank_rows(job: Job) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = []
    for alike, group in groupby(job.placement, lambda rank: (rank.worker, rank.state, rank.exit_code)):
        first, *rest = group
        rows.append((f"{first.rank}-{rest[-1].rank}" if rest else first.rank, *alike))
    return rows
