from pathlib import Path
from typing import Annotated

import typer

from tagwire_cli.commands.parameters import BrokerOption, JobsArgument, JsonOption, bad_usage
from tagwire_cli.display.output import print_json, say

EXAMPLES = """
tagwire wait 3f9a && echo done
tagwire wait 3f9a 77c0 && tagwire fetch 3f9a 77c0
tagwire wait 3f9a --trace timeline.json
"""


def command(
    jobs: JobsArgument,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the timeline of a job that was submitted with --trace.")
    ] = None,
    as_json: JsonOption = False,
    broker: BrokerOption = None,
) -> int:
    """Wait for jobs to end and their results to be stored.

    The exit status is the job's, or that of the first in the list that did not succeed.
    """
    from tagwire_cli.debugger.remote import announcing_breakpoints
    from tagwire_cli.display import following
    from tagwire_cli.display.results import await_results

    if trace and len(jobs) > 1:
        bad_usage("--trace is for one job")
    with following.connect(broker) as client, client.reading(*jobs):
        found = {job.id: job for job in map(client.job, jobs)}
        for job in found.values():
            if trace and not job.options.trace:
                bad_usage(f"job {job.id} has no trace: it was submitted without --trace")
            with following.open_trace(trace, job.name) as writer:
                if job.state == "queued" and len(jobs) == 1:
                    say(f"job {job.id} is queued: {job.reason}")
                with following.attending(client, job), announcing_breakpoints(client.address, job.id):
                    ended = found[job.id] = await_results(client, job)
                if writer:
                    following.fetch_trace(client, ended, writer)
                if len(jobs) > 1:
                    say(f"job {job.id} {'was ' * (ended.state == 'cancelled')}{ended.state}")
                following.print_ending(client, ended)
    if as_json:
        print_json(list(found.values()) if len(jobs) > 1 else ended)
    return next((job.exit_code for job in found.values() if job.exit_code), 0)
