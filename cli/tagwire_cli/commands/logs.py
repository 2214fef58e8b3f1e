from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagwire_broker.models import LogChunk
from tagwire_cli.options import BrokerOption, JobArgument, TagOutputOption
from tagwire_cli.output import say

if TYPE_CHECKING:
    from tagwire_broker.client import Client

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
    tag_output: TagOutputOption = False,
    output_dir: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also keep each rank's output in files there.")
    ] = None,
    broker: BrokerOption = None,
) -> None:
    """Print a job's output.

    The ranks' stdout goes to stdout and their stderr to stderr, followed by the failure that ended the job.
    """
    from tagwire_cli import following
    from tagwire_worker.rank_files import RankFiles

    with following.connect(broker) as client:
        found = client.job(job)
        if found.state == "queued":
            say(f"job {found.id} is queued: {found.reason}")
        files = RankFiles.in_folder(str(output_dir)) if output_dir else None
        if files:
            files.create(range(found.ranks) if rank is None else [rank])
        chunks = client.follow(found.id, rank, tail=tail) if follow else _so_far(client, found.id, rank, tail)
        mid_line = following.print_output(chunks, tag_output, files)
        if follow:
            found = client.wait(found.id)
        if found.finished and rank in (None, found.failed_rank, *found.lost_ranks):
            following.print_ending(client, found, mid_line, files)


def _so_far(client: "Client", job: str, rank: int | None, tail: int | None) -> Iterator[LogChunk]:
    page = client.logs(job, rank=rank, tail=tail)
    yield from page.chunks
    while page.more:
        page = client.logs(job, rank=rank, after=page.next)
        yield from page.chunks
