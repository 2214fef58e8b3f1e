"""The routes for a job's results."""

import re
from collections.abc import Callable, Generator, Iterator
from itertools import chain, islice
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Query, Response

from tagwire_broker import Client
from tagwire_broker.api.models import Job
from tagwire_common.errors import Error
from tagwire_dashboard.auth.login import LoginCheck, require_login
from tagwire_dashboard.context import CurrentContext, require_cluster
from tagwire_dashboard.files.archive import Archive
from tagwire_dashboard.models import FilePage
from tagwire_dashboard.msgspec_routes import JobId, Json, described, downloaded
from tagwire_dashboard.streaming import Streamed

MAX_PAGE_FILES = 10_000
STORING_SECONDS = 30.0

router = APIRouter(
    prefix="/api/v1/jobs/{id}", dependencies=[Depends(require_login), Depends(require_cluster)], tags=["results"]
)

Only = Annotated[
    list[str] | None,
    Query(max_length=100, description="A pattern for a file's path, its last part or a folder. It may be repeated."),
]


@router.get("/files", **described(FilePage))
def files(
    context: CurrentContext,
    id: JobId,
    only: Only = None,
    offset: Annotated[int, Query(ge=0, le=1 << 31, description="The `next` of the page before.")] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_FILES)] = 1000,
) -> Response:
    """The job's results by name, as far as the store has them now."""
    job = context.client.job(id)
    results = context.listings.of(job, with_fetched=True)
    found = results.matching(only or ())
    sizes = [entry.nbytes for entry in found.values() if entry.sha256]
    items = [results.described(name) for name in islice(found, offset, offset + limit)]
    following = offset + limit if offset + limit < len(found) else None
    return Json(FilePage(items, following, len(found), len(sizes), sum(sizes), job.results.storing))


@router.post("/collect", **described(Job))
def collect(context: CurrentContext, id: JobId, only: Only = None) -> Response:
    """Has a running job's workers store its files as they are now, and answers once they have."""
    context.client.files(id, only or (), collect=True)
    return Json(context.client.job(id))


@router.get("/file", **downloaded("application/octet-stream"))
def file(
    context: CurrentContext,
    logged_in: LoginCheck,
    id: JobId,
    name: Annotated[str, Query(description="As the list of files gives it.")],
) -> Response:
    """One result, which then counts as fetched. The header `Tagwire-SHA256` has its checksum."""
    job = _settled(context.client, id)
    results = context.listings.of(job)
    if (found := results.named(name)) is None:
        raise HTTPException(404, f"job {job.id} has no stored file named {name!r}{_advice(job)}")
    parts = results.read(name)
    headers = _saved_as(name, found.nbytes) | {"Tagwire-SHA256": found.sha256 or ""}
    return _download(context.client, job, parts, logged_in, "application/octet-stream", headers)


@router.get("/archive", **downloaded("application/x-tar"))
def archive(context: CurrentContext, logged_in: LoginCheck, id: JobId, only: Only = None) -> Response:
    """The stored results as a tar archive, in a folder with the job's id for a name. They then count as fetched.

    The header `Tagwire-Complete` is `false` if the job is still running, or has such files that are not stored.
    """
    job = _settled(context.client, id)
    results = context.listings.of(job)
    found = results.matching(only or ())
    packed = Archive(results, found, job.id)
    if not packed.entries:
        raise HTTPException(404, f"job {job.id} has no stored files{' that match' * bool(only)}{_advice(job)}")
    delivered = job.finished and all(folder.state == "delivered" for folder in job.folders)
    complete = delivered and len(packed.entries) == len(found)
    headers = _saved_as(f"{job.id}.tar", packed.nbytes) | {"Tagwire-Complete": str(complete).lower()}
    return _download(context.client, job, packed.parts(), logged_in, "application/x-tar", headers)


def _settled(client: Client, name: str) -> Job:
    """A job ends before its results are stored, and a download that comes between must not pass for all of them."""
    job = client.job(name)
    if job.finished and job.results.storing and (job := client.wait(job, STORING_SECONDS)).results.storing:
        raise HTTPException(409, f"the files of job {job.id} are still being stored; try again later")
    return job


def _advice(job: Job) -> str:
    return "; it is still running, so collect its files first" * (job.state == "running")


def _saved_as(path: str, nbytes: int) -> dict[str, str]:
    """RFC 6266: a plain name for old clients, and the real one encoded."""
    name = path.rpartition("/")[2]
    plain = re.sub(r"[^\w.@+= -]", "_", name, flags=re.ASCII)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    return {"Content-Disposition": disposition, "Content-Length": str(nbytes)}


def _download(
    client: Client,
    job: Job,
    parts: Iterator[bytes],
    logged_in: Callable[[], bool],
    media_type: str,
    headers: dict[str, str],
) -> Response:
    """The files count as fetched once `parts` is asked for more than it has.

    That happens just before the last byte. The rest has left by then, and the reader, who may hang up as soon as it has
    all, is still there.
    """
    nbytes = int(headers["Content-Length"])
    first = next(parts)  # An early failure still gets its status.
    if not nbytes:
        next(parts, None)

    def body() -> Generator[bytes, None, None]:
        unsent = nbytes
        with client.reading(job):
            for part in chain([first], parts):
                unsent -= len(part)
                # A write waits until the one before it has drained.
                for piece in (part,) if unsent else (part[:-1], b""):
                    yield piece
                    if not logged_in():
                        raise Error("its reader has logged out")
        yield part[-1:]

    stream = body()
    return Streamed(stream, stream.close, media_type, headers)
