import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from tagwire_broker.api.models import Job, Rank
from tagwire_broker.reports.final_report import missing_output
from tagwire_cli.commands.parameters import BrokerOption, JobArgument, JsonOption
from tagwire_cli.display.output import amount, duration, one_line, print_json, print_table, since, timestamp
from tagwire_common.units import rounded_size

EXAMPLES = """
tagwire status 3f9a
tagwire status 3f9a --json | jq -r .state
"""

_INDENT = 14
_RANKS_LISTED = 64


def command(job: JobArgument, as_json: JsonOption = False, broker: BrokerOption = None) -> None:
    """Show one job: its state, the reason for it, its results, and what its ranks use."""
    from tagwire_broker.client.client import Client

    with Client(broker) as client:
        found = client.job(job)
    if as_json:
        print_json(found)
        return
    for label, value in _facts(found).items():
        if value not in (None, ""):
            lines = map(one_line, str(value).split("\n") if label in ("Reason", "Results") else [value])
            print(f"{label + ':':<{_INDENT}}" + f"\n{'':{_INDENT}}".join(lines))
    if found.placement:
        print()
        print_table(("RANKS", "WORKER", "STATE", "STATUS", "CPU", "MEMORY", "PEAK"), _rank_rows(found))
    if found.traceback:
        print("", *map(one_line, found.traceback.splitlines()), sep="\n")


def _facts(job: Job) -> dict[str, object]:
    programs = Counter(rank.program for rank in job.placement if rank.world)
    return {
        "Job": job.id,
        "Name": job.name,
        "Owner": job.owner,
        "State": f"{job.state} ({job.cause})" if job.state == "failed" else job.state,
        "Reason": job.reason,
        "Exit code": job.exit_code,
        "Command": shlex.join(job.command),
        "Directory": job.directory,
        "Python": job.python,
        "Requirements": job.requirements,
        "Variables": ", ".join(job.variables),
        "Resumes" if job.resumed else "Repeats": job.rerun_of,
        "Ranks": job.ranks,
        "Spawned": ", ".join(f"{count:,} of {name}" for name, count in programs.items()),
        "Lost ranks": ", ".join(map(str, job.lost_ranks)),
        "Output": "; ".join(missing_output(job)),
        "Results": "\n".join([*_results(job), *map(one_line, job.results.notes)]),
        "Unreceived": sum(each.count for each in job.unreceived) or None,
        "Submitted": timestamp(job.submitted_at),
        "Started": timestamp(job.started_at),
        "Finished": timestamp(job.finished_at),
        "Time": since(job.started_at, job.finished_at),
    }


def _results(job: Job) -> Iterator[str]:
    results = job.results
    if results.files:
        unfetched = f"{results.unfetched:,} not fetched" if results.unfetched else "all fetched"
        yield f"{amount(results.files, results.nbytes)}, {unfetched}"
    if results.storing:
        yield "its workers are storing them"


def _rank_rows(job: Job) -> list[tuple[object, ...]]:
    """In a large job, ranks that are alike share a row, with the most that any of them has used."""

    def likeness(rank: Rank) -> tuple[object, ...]:
        return rank.worker, rank.state, rank.exit_code, len(job.placement) <= _RANKS_LISTED and rank.rank

    rows: list[tuple[object, ...]] = []
    for (*alike, _), group in groupby(job.placement, likeness):
        ranks = list(group)
        span = f"{ranks[0].rank}-{ranks[-1].rank}" if len(ranks) > 1 else ranks[0].rank
        rows.append((span, *alike, *_most_used(ranks)))
    return rows


def _most_used(ranks: list[Rank]) -> tuple[str, str, str]:
    if all(rank.cpu_seconds is None for rank in ranks):
        return "", "", ""
    return (
        duration(max(rank.cpu_seconds or 0 for rank in ranks)),
        rounded_size(max(rank.memory_bytes or 0 for rank in ranks)),
        rounded_size(max(rank.peak_memory_bytes or 0 for rank in ranks)),
    )
