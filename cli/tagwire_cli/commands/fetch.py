import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagwire_broker.api.errors import FetchIncomplete
from tagwire_broker.api.models import Job
from tagwire_cli.commands.parameters import BrokerOption, JobsArgument, bad_usage
from tagwire_cli.display.output import amount, one_line, print_json, print_table, say, timestamp
from tagwire_common.units import rounded_size

if TYPE_CHECKING:
    from tagwire_broker.client.client import Client

EXAMPLES = """
tagwire fetch 3f9a                                 into this folder
tagwire fetch 3f9a 77c0 --to sweep                 into sweep/3f9a.../ and sweep/77c0.../
tagwire fetch 3f9a --only '*.csv' --only plots
"""

_INCOMPLETE = 1


def command(
    jobs: JobsArgument,
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to put them.")] = Path(),
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Only files whose name, path or folder matches. May be repeated."),
    ] = None,
    as_list: Annotated[bool, typer.Option("--list", help="List the files, and fetch nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that differ.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="With --list, print JSON.")] = False,
    broker: BrokerOption = None,
) -> int:
    """Get the files that jobs have made or changed, even while they run.

    One job's files go straight into the folder, and several jobs' into one folder each, named by its id. The status is
    1 if some could not be fetched.
    """
    from tagwire_cli.display import following

    if as_json and not as_list:
        bad_usage("--json goes with --list")
    if to.exists() and not to.is_dir():
        bad_usage(f"--to: {to} is not a folder")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that no partial file is left.
    with following.connect(broker) as client:
        found = list({job.id: job for job in map(client.job, jobs)}.values())
        if as_list:
            _list(client, found, only or [], as_json)
            return 0
        whole = [_fetch(client, job, to / job.id if len(jobs) > 1 else to, only or [], force) for job in found]
    return 0 if all(whole) else _INCOMPLETE


def _list(client: "Client", jobs: list[Job], only: list[str], as_json: bool) -> None:
    listings = {job.id: client.files(job, only) for job in jobs}
    if as_json:
        print_json(listings if len(jobs) > 1 else listings[jobs[0].id])
        return
    rows = [
        (
            *[job] * (len(jobs) > 1),
            rounded_size(file.nbytes),
            timestamp(file.modified_at or None),
            file.worker,
            "not stored" if file.problem else "fetched" if file.fetched else "new",
            file.name + f" -> {file.link}" * bool(file.link) + f" ({file.problem})" * bool(file.problem),
        )
        for job, files in listings.items()
        for file in files
    ]
    if rows:
        print_table([*["JOB"] * (len(jobs) > 1), "SIZE", "MODIFIED", "WORKER", "STATE", "FILE"], rows)
    for job in map(client.job, jobs):
        for note in job.results.notes or [_why_none(job, only)] * (not listings[job.id]):
            say(one_line(note))


def _fetch(client: "Client", job: Job, folder: Path, only: list[str], force: bool) -> bool:
    from tagwire_cli.display.progress import transfer_progress
    from tagwire_cli.display.results import await_results
    from tagwire_common.files.saving import DIFFERS

    if job.finished:
        job = await_results(client, job)
    failure = None
    try:
        with transfer_progress("fetching") as progress:
            paths = client.fetch(job, folder, only, force=force, progress=progress)
    except FetchIncomplete as error:
        paths, failure = error.fetched, error
    if paths:
        so_far = "" if job.finished else ", as they are so far,"
        what = amount(len(paths), sum(path.stat().st_size for path in paths if not path.is_symlink()))
        print(f"fetched {what} of job {job.id}{so_far} into {one_line(folder)}", flush=True)
    listing = client.files(job, only, collect=False)
    for file in listing:
        if file.renamed_from:
            say(one_line(f"worker {file.worker} wrote a different {file.renamed_from}, which is {file.name}"))
        elif file.problem and not failure:
            say(one_line(f"skipped {file.name}: {file.problem}"))
    for note in job.results.notes if job.resumed and not failure else ():
        say(one_line(note))
    if failure:
        say("\n".join(map(one_line, str(failure).split("\n"))))
        if any(problem.endswith(DIFFERS) for problem in failure.problems):
            say("--force replaces the files that differ, and --to names another folder")
    elif not listing:
        say(_why_none(client.job(job), only))
    return not failure and bool(listing or not only)


def _why_none(job: Job, only: list[str]) -> str:
    if only and job.results.files:
        return f"none of the files of job {job.id} matches {' or '.join(map(repr, only))}"
    if job.directory and Path(job.directory).is_absolute():
        return f"job {job.id} has no files to fetch: it ran in {one_line(job.directory)}, and its files are there"
    return f"job {job.id} has no files to fetch{'' if job.finished else ' yet'}"
