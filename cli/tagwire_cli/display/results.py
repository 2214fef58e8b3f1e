"""Words about a job's results."""

from tagwire_broker.api.models import Job
from tagwire_broker.client.client import Client
from tagwire_cli.display.output import amount, one_line, say

_QUIET_SECONDS = 2.0
_NAMED = 3
_LISTED = 2000


def await_results(client: Client, job: Job) -> Job:
    """`wait`, with a word if it is only the results that take long."""
    if not job.finished:
        job = client.wait(job, results=False)
    if job.results.storing and (job := client.wait(job, _QUIET_SECONDS)).results.storing:
        say(f"job {job.id} has ended, and its workers are storing its results")
        job = client.wait(job)
    return job


def say_what_to_fetch(client: Client, job: Job) -> None:
    results = job.results
    if results.files:
        listing = client.files(job, collect=False) if results.files <= _LISTED else []
        names = [one_line(file.name) for file in listing if not file.problem]
        named = f": {', '.join(names[:_NAMED])}{', ...' * (len(names) > _NAMED)}" * bool(names)
        say(f"job {job.id} has {amount(results.files, results.nbytes)} to fetch{named}\n  tagwire fetch {job.id}")
    for note in results.notes:
        say(one_line(note))


def warn_if_crowded(client: Client) -> None:
    if warning := client.cluster().store_warning:
        say(warning)
