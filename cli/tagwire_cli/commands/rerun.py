import os
import sys
from typing import Annotated

import typer

from tagwire_broker.api.limits import MAX_SUBMITTED_RANKS
from tagwire_broker.api.models import Job
from tagwire_cli.commands.parameters import BrokerOption, JobArgument, bad_usage, job_option
from tagwire_cli.display.output import one_line, say
from tagwire_common.job_options import OPTIONS

EXAMPLES = """
tagwire rerun 3f9a -n 8                  with more ranks
tagwire rerun 3f9a -- --rate 0.01        with these arguments in place of its own
tagwire rerun 3f9a --resume              from the files that it wrote
"""

_VARIABLES = OPTIONS["env"]


def command(
    job: JobArgument,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARG...]", help="The program's arguments.  [default: as before]")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="First give every worker the job's results.")] = False,
    ranks: Annotated[
        int | None,
        typer.Option("-n", "--ranks", metavar="N", min=1, max=MAX_SUBMITTED_RANKS, help="[default: as before]"),
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Print the new job's id and return at once.")] = False,
    env: Annotated[
        list[str] | None, typer.Option(*_VARIABLES.flags, metavar=_VARIABLES.type.metavar, help=_VARIABLES.help)
    ] = None,
    tag_output: Annotated[bool, job_option("tag_output")] = False,
    key: Annotated[str | None, typer.Option(metavar="TEXT", help="Equal requests with one key make one job.")] = None,
    broker: BrokerOption = None,
) -> int:
    """Run a job again from the files that were sent with it.

    The values of its -x variables were not kept, so they come from your environment, or from -x.
    """
    from tagwire_cli.display import following
    from tagwire_cli.display.results import await_results

    try:
        given = {name: value for text in env or () for name, value in _VARIABLES.type(text).items()}
    except ValueError as error:
        bad_usage(f"-x: {error}")
    if not arguments:  # Typer does not tell a bare `--` from none.
        arguments = [] if sys.argv[-1] == "--" else None
    terminal, looks = following.terminal_settings(not detach)
    with following.connect(broker) as client:
        earlier = client.job(job)
        if resume and earlier.finished:
            earlier = await_results(client, earlier)
        own = {name: os.environ[name] for name in earlier.variables if name in os.environ and name not in given}
        values = looks | own | given
        new = client.rerun(earlier, ranks=ranks, args=arguments, resume=resume, env=values, key=key, terminal=terminal)
        if detach:
            print(new.id, flush=True)
        for remark in _remarks(earlier, new, list(own)):
            say(one_line(remark))
        return 0 if detach else following.follow_to_end(client, new, tag_output)


def _remarks(earlier: Job, new: Job, from_caller: list[str]) -> list[str]:
    remarks = [f"taking {', '.join(from_caller)} from your environment"] * bool(from_caller)
    if os.path.isabs(new.directory or ""):
        return remarks
    if new.resumed:
        remarks += new.results.notes
        remarks += [f"job {earlier.id} has no results to resume from"] * (not earlier.results.files)
    for word in new.arguments:
        path = word.rpartition("=")[2]
        if word not in earlier.arguments and not os.path.isabs(path) and os.path.isfile(path):
            remarks.append(f"rerun sends no files, so the job has {path} only if job {earlier.id} was sent with it")
    return remarks
