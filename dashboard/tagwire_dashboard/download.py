"""A job's output as one file."""

from collections.abc import Callable, Generator, Iterator

from fastapi import Response

from tagwire_broker import Client
from tagwire_broker.api.models import Job, LogChunk
from tagwire_broker.reports.final_report import concerns, final_report
from tagwire_common.errors import Error
from tagwire_common.lines import LinePrinter
from tagwire_common.protocol.messages import Stream
from tagwire_common.text import printable
from tagwire_dashboard.streaming import Streamed


def download(
    client: Client, job_id: str, rank: int | None, stream: Stream | None, logged_in: Callable[[], bool]
) -> Response:
    job = client.job(job_id)
    # A running job may print faster than the file is read, so the file ends where the log does now.
    end = client.logs(job.id, rank=rank, tail=0).next

    def parts() -> Generator[bytes, None, None]:
        with client.reading(job.id):
            pages = _pages(client, job.id, rank, end)
            for part in _one_stream(job, pages, stream) if stream else _transcript(client, job, pages, rank):
                if not logged_in():
                    raise Error("its reader has logged out")
                yield part

    name = "-".join(filter(None, [job.id, None if rank is None else f"rank{rank}", stream]))
    headers = {
        "Content-Disposition": f'attachment; filename="{name}.log"',
        "Tagwire-Dropped-Bytes": str(job.dropped_bytes),
        "Tagwire-Incomplete-Ranks": ",".join(map(str, job.incomplete_ranks)),
    }
    body = parts()
    return Streamed(body, body.close, "text/plain", headers)


def _pages(client: Client, job: str, rank: int | None, end: int) -> Iterator[list[LogChunk]]:
    after, more = 0, True
    while more and after < end:
        page = client.logs(job, after=after, rank=rank)
        after, more = page.next, page.more
        yield page.chunks


def _one_stream(job: Job, pages: Iterator[list[LogChunk]], stream: Stream) -> Iterator[bytes]:
    """Only what the ranks wrote, so the headers alone can say that something is missing."""
    printer = LinePrinter()
    for chunks in pages:
        if not job.dropped_bytes and any(chunk.gap for chunk in chunks):
            raise Error(f"the output of job {job.id} has a gap that the reply's headers did not announce")
        written = (chunk for chunk in chunks if chunk.stream == stream and not chunk.gap)
        yield b"".join(printer.render(chunk.rank, stream, chunk.data) for chunk in written)


def _transcript(client: Client, job: Job, pages: Iterator[list[LogChunk]], rank: int | None) -> Iterator[bytes]:
    """What `tagwire logs` shows on a terminal. The streams share the file, so the printer takes them for one."""
    printer = LinePrinter()

    def remark(text: bytes) -> bytes:
        return text and printer.end_line("stdout") + text

    for chunks in pages:
        yield b"".join(
            remark(chunk.data) if chunk.gap else printer.render(chunk.rank, "stdout", chunk.data) for chunk in chunks
        )
    if concerns(job, rank):
        yield remark(printable(final_report(job, client.why(job.id))).encode())
