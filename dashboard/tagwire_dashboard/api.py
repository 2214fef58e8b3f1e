"""The JSON API: the typed client's calls, over HTTP."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.limits import MAX_PAGE_JOBS, MAX_RANKS
from tagwire_broker.models import Cluster, Job, JobMetrics, JobOrder, JobPage, JobState, Stream, Worker
from tagwire_dashboard import programs
from tagwire_dashboard.download import download
from tagwire_dashboard.login import LoginCheck, require_login
from tagwire_dashboard.models import Arguments, Example, Output, OutputPage, Signal, Submission
from tagwire_dashboard.site import CurrentSite
from tagwire_dashboard.typed import Json, described, read

LARGEST_SUBMISSION = 16 << 20
_LARGEST_SIGNAL = 400
_LARGEST_ARGUMENTS = 128 << 10

router = APIRouter(prefix="/api/v1", dependencies=[Depends(require_login)], tags=["cluster"])

JobId = Annotated[str, Path(description="A job's id, or a unique prefix of it.")]
RankFilter = Annotated[int | None, Query(ge=0, lt=MAX_RANKS, description="Only this rank.")]


async def _require_cluster(site: CurrentSite) -> None:
    if site.job:
        raise HTTPException(403, "this dashboard serves one `tagwire run`; start a cluster with `tagwire up`")


@router.get("/cluster", **described(Cluster))
def cluster(site: CurrentSite) -> Response:
    """Counts of jobs, workers and slots, and recent throughput."""
    return Json(site.client.cluster())


@router.get("/workers", **described(list[Worker]))
def workers(site: CurrentSite) -> Response:
    return Json(site.client.workers())


@router.post("/workers/{name:path}/drain", dependencies=[Depends(_require_cluster)], **described(Worker))
async def drain(site: CurrentSite, name: Annotated[str, Path(description="A worker's name or id.")]) -> Response:
    """The worker takes no new job, and leaves once its running jobs have ended."""
    worker = await run_in_threadpool(site.client.drain, name)
    site.recent.forget()
    return Json(worker)


@router.get("/jobs", **described(JobPage))
def jobs(
    site: CurrentSite,
    search: Annotated[str, Query(max_length=200, description="Words in the id, name, reason or command.")] = "",
    state: Annotated[list[JobState] | None, Query()] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_JOBS)] = 50,
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    order: Annotated[JobOrder, Query(description="`finished` lists only the jobs that have ended.")] = "submitted",
) -> Response:
    """The latest to be submitted, or to end, comes first."""
    return Json(site.client.jobs(states=state or (), search=search, limit=limit, cursor=cursor, order=order))


@router.post("/jobs", dependencies=[Depends(_require_cluster)], **described(Job, body=Submission, status=201))
async def submit(request: Request, site: CurrentSite) -> Response:
    """Starts an example or a script."""
    submission = await read(request, Submission, LARGEST_SUBMISSION)
    job = await run_in_threadpool(programs.submit, site.client, submission)
    site.recent.forget()
    return Json(job, 201, {"Location": f"/api/v1/jobs/{job.id}"})


@router.get("/jobs/{id}", **described(Job))
def job(site: CurrentSite, id: JobId) -> Response:
    return Json(site.client.job(id))


@router.post("/jobs/{id}/cancel", **described(Job))
def cancel(
    site: CurrentSite, id: JobId, force: Annotated[bool, Query(description="Kill the ranks at once.")] = False
) -> Response:
    return Json(site.client.cancel(id, force=force))


@router.post("/jobs/{id}/signal", **described(Job, body=Signal))
async def signal(request: Request, site: CurrentSite, id: JobId) -> Response:
    """Sends a signal to every rank of a running job."""
    wanted = await read(request, Signal, _LARGEST_SIGNAL)
    return Json(await run_in_threadpool(site.client.signal, id, wanted.name))


@router.get("/jobs/{id}/why", **described(Diagnosis))
def why(site: CurrentSite, id: JobId) -> Response:
    """What `tagwire why --json` prints."""
    return Json(site.client.why(id))


@router.get("/jobs/{id}/metrics", **described(JobMetrics))
def metrics(
    site: CurrentSite,
    id: JobId,
    since: Annotated[float, Query(allow_inf_nan=False, description="Only samples after this Unix time.")] = 0.0,
) -> Response:
    """The job's time series, and the traffic between its ranks."""
    return Json(site.client.metrics(id, since))


@router.get("/jobs/{id}/logs", **described(OutputPage))
def logs(
    site: CurrentSite,
    id: JobId,
    after: Annotated[int, Query(ge=0, lt=1 << 63, description="The `next` of the page before.")] = 0,
    rank: RankFilter = None,
    tail: Annotated[int | None, Query(ge=0, le=1_000_000, description="Only the last lines.")] = None,
) -> Response:
    """A page of the job's output."""
    page = site.client.logs(id, after=after, rank=rank, tail=tail)
    job = site.client.job(id)
    chunks = [Output.of(chunk) for chunk in page.chunks]
    return Json(OutputPage(chunks, page.next, page.finished, job.dropped_bytes, job.incomplete_ranks))


@router.get("/jobs/{id}/output", response_class=StreamingResponse, responses={200: {"content": {"text/plain": {}}}})
def output(
    site: CurrentSite,
    logged_in: LoginCheck,
    id: JobId,
    rank: RankFilter = None,
    stream: Annotated[Stream | None, Query(description="Only this stream, with no remark of tagwire's.")] = None,
) -> Response:
    """The job's output so far as a file, as `tagwire logs` shows it. With `rank` and `stream`, byte for byte.

    The headers `Tagwire-Dropped-Bytes` and `Tagwire-Incomplete-Ranks` say what is missing from the job's output.
    """
    return download(site.client, id, rank, stream, logged_in)


@router.post("/arguments", **described(list[str], body=Arguments))
async def arguments(request: Request) -> Response:
    """Splits a line into a submission's `args`, by a shell's rules for quotes and backslashes."""
    typed = await read(request, Arguments, _LARGEST_ARGUMENTS)
    return Json(await run_in_threadpool(programs.split_arguments, typed.line))


@router.get("/examples", **described(list[Example]))
def examples() -> Response:
    """The programs that can be submitted by name."""
    return Json(list(programs.examples().values()))
