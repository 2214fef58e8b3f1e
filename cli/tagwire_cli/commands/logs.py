from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from tagwire_broker.api.models import LogChunk
from tagwire_cli.commands.parameters import BrokerOption, JobArgument, job_option
from tagwire_cli.display.output import say
from tagwire_common.statuses import OWN_FAILURE

if TYPE_CHECKING:
    from tagwire_broker.client.client import Client

EXAMPLES = """
tagwire logs 3f9a
tagwire logs -f --tail 20 --tag-output 3f9a
tagwire logs 3f9a --rank 0 > result.bin
"""


def command(
    job: JobArgument,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the job ends.")] = False,
    rank: Annotated[int | None, typer.Option(metavar="R", min=0, help="Only this rank's output.")] = None,
    tail: Annotated[int | None, typer.Option(metavar="N", min=0, help="Start from the last N lines.")] = None,
    tag_output: Annotated[bool, job_option("tag_output")] = False,
    output_dir: Annotated[str | None, job_option("output_dir")] = None,
    broker: BrokerOption = None,
) -> int:
    """Print a job's output.

    The ranks' stdout goes to stdout and their stderr to stderr, followed by the failure that ended the job. With
    --follow, the status is 125 if some output had been dropped before it could be shown.
    """
    from tagwire_broker.reports.final_report import concerns
    from tagwire_cli.display import following
    from tagwire_worker.foreground.rank_files import RankFiles

    with following.connect(broker) as client:
        found = client.job(job)
        if found.state == "queued":
            say(f"job {found.id} is queued: {found.reason}")
        files = RankFiles.in_folder(output_dir) if output_dir else None
        if files:
            files.create(range(found.ranks) if rank is None else [rank])
        chunks = client.follow(found.id, rank, tail=tail) if follow else _so_far(client, found.id, rank, tail)
        with client.reading(found.id):
            printed = following.print_output(chunks, tag_output, files)
            if follow:
                found = client.wait(found.id, results=False)
            if concerns(found, rank):
                following.print_ending(client, found, printed.mid_line, files)
            if printed.missed_output:
                following.say_output_was_missed(client.job(found.id))
    return OWN_FAILURE if follow and printed.missed_output else 0


def _so_far(client: "Client", job: str, rank: int | None, tail: int | None) -> Iterator[LogChunk]:
    page = client.logs(job, rank=rank, tail=tail)
    yield from page.chunks
    while page.more:
        page = client.logs(job, rank=rank, after=page.next)
        yield from page.chunks
