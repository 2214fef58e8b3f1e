from pathlib import Path
from typing import Annotated

import typer

from tagwire_cli.commands.parameters import BrokerOption, JobArgument, JsonOption, bad_usage
from tagwire_cli.display.output import print_json, say

EXAMPLES = """
tagwire wait 3f9a && echo done
tagwire wait 3f9a --trace timeline.json
"""


def command(
    job: JobArgument,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the timeline of a job that was submitted with --trace.")
    ] = None,
    as_json: JsonOption = False,
    broker: BrokerOption = None,
) -> int:
    """Wait for a job to end, and exit with its status."""
    from tagwire_cli.display import following

    with following.connect(broker) as client:
        found = client.job(job)
        if trace and not found.options.trace:
            bad_usage(f"job {found.id} has no trace: it was submitted without --trace")
        with following.open_trace(trace, found.name) as writer, client.reading(found.id):
            if found.state == "queued":
                say(f"job {found.id} is queued: {found.reason}")
            with following.attending(client, found):
                found = client.wait(found.id)
            if writer:
                following.fetch_trace(client, found, writer)
            following.print_ending(client, found)
    if as_json:
        print_json(found)
    return found.exit_code or 0
