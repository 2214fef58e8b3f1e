"""The JSON API: the typed client's calls, over HTTP."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from tagwire_broker.api.limits import (
    MAX_BUNDLE_BYTES,
    MAX_BUNDLE_FILES,
    MAX_NAME_CHARACTERS,
    MAX_PAGE_JOBS,
    MAX_REQUEST_BYTES,
)
from tagwire_broker.api.models import Cluster, Job, JobMetrics, JobOrder, JobPage, JobState, Worker
from tagwire_broker.diagnosis.report import Diagnosis, Profile
from tagwire_common.job_options import FIELDS
from tagwire_common.limits import MAX_RANKS
from tagwire_common.protocol.debugging import Breakpoint, DebugPage, DebugRequest
from tagwire_common.protocol.messages import Stream
from tagwire_dashboard import programs
from tagwire_dashboard.auth.login import LoginCheck, require_login
from tagwire_dashboard.context import AppContext, CurrentContext, require_cluster
from tagwire_dashboard.download import download
from tagwire_dashboard.files import upload
from tagwire_dashboard.models import (
    Arguments,
    Example,
    Form,
    FormField,
    Limits,
    Output,
    OutputPage,
    ProjectSubmission,
    Rerun,
    Signal,
    Submission,
)
from tagwire_dashboard.msgspec_routes import JobId, Json, described, downloaded, read
from tagwire_dashboard.prefix import prefix_of

LARGEST_SUBMISSION = 16 << 20
_LARGEST_SIGNAL = 400
_LARGEST_ARGUMENTS = 128 << 10

router = APIRouter(prefix="/api/v1", dependencies=[Depends(require_login)], tags=["cluster"])

RankFilter = Annotated[int | None, Query(ge=0, lt=MAX_RANKS, description="Only this rank.")]


@router.get("/cluster", **described(Cluster))
def cluster(context: CurrentContext) -> Response:
    """Counts of jobs, workers and slots, and recent throughput."""
    return Json(context.client.cluster())


@router.get("/workers", **described(list[Worker]))
def workers(context: CurrentContext) -> Response:
    return Json(context.client.workers())


@router.post("/workers/{name:path}/drain", dependencies=[Depends(require_cluster)], **described(Worker))
async def drain(context: CurrentContext, name: Annotated[str, Path(description="A worker's name or id.")]) -> Response:
    """The worker takes no new job, and leaves once its running jobs have ended."""
    worker = await run_in_threadpool(context.client.drain, name)
    context.cache.forget()
    return Json(worker)


@router.get("/jobs", **described(JobPage))
def jobs(
    context: CurrentContext,
    search: Annotated[str, Query(max_length=200, description="Words in any of a job's texts.")] = "",
    state: Annotated[list[JobState] | None, Query()] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_JOBS)] = 50,
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    order: Annotated[JobOrder, Query(description="`finished` lists only the jobs that have ended.")] = "submitted",
    owner: Annotated[str | None, Query(max_length=MAX_NAME_CHARACTERS)] = None,
    since: Annotated[float | None, Query(allow_inf_nan=False, description="Submitted from this Unix time on.")] = None,
    unfetched: Annotated[bool, Query(description="Only jobs with results that were never fetched.")] = False,
) -> Response:
    """The latest to be submitted, or to end, comes first."""
    page = context.client.jobs(
        states=state or (),
        search=search,
        limit=limit,
        cursor=cursor,
        order=order,
        owner=owner,
        since=since,
        unfetched=unfetched,
        count=True,
    )
    return Json(page)


@router.post("/jobs", dependencies=[Depends(require_cluster)], **described(Job, body=Submission, status=201))
async def submit(request: Request, context: CurrentContext) -> Response:
    """Starts an example or a script."""
    submission = await read(request, Submission, LARGEST_SUBMISSION)
    job = await run_in_threadpool(programs.submit, context.client, submission)
    return _created(request, context, job)


@router.post(
    "/projects",
    dependencies=[Depends(require_cluster)],
    **described(Job, body=ProjectSubmission, status=201, body_type="application/octet-stream"),
)
async def submit_project(request: Request, context: CurrentContext) -> Response:
    """Starts a command in a folder. The body is a ProjectSubmission on one line, and then the folder as a tar file."""
    return _created(request, context, await upload.submit(context.client, request))


@router.post("/jobs/{id}/rerun", dependencies=[Depends(require_cluster)], **described(Job, body=Rerun, status=201))
async def rerun(request: Request, context: CurrentContext, id: JobId) -> Response:
    """Submits the job again from its stored files."""
    wanted = await read(request, Rerun, MAX_REQUEST_BYTES)
    return _created(request, context, await run_in_threadpool(programs.rerun, context.client, id, wanted))


def _created(request: Request, context: AppContext, job: Job) -> Response:
    context.cache.forget()
    return Json(job, 201, {"Location": f"{prefix_of(request.scope)}/api/v1/jobs/{job.id}"})


@router.delete("/jobs/{id}", dependencies=[Depends(require_cluster)], **described(Job))
async def delete(context: CurrentContext, id: JobId) -> Response:
    """Removes a finished job with its output and results, fetched or not. The reply is the job as it was."""
    job = await run_in_threadpool(context.client.delete, id)
    context.cache.forget()
    return Json(job)


@router.get("/jobs/{id}", **described(Job))
def job(context: CurrentContext, id: JobId) -> Response:
    return Json(context.client.job(id))


@router.post("/jobs/{id}/cancel", **described(Job))
def cancel(
    context: CurrentContext, id: JobId, force: Annotated[bool, Query(description="Kill the ranks at once.")] = False
) -> Response:
    return Json(context.client.cancel(id, force=force))


@router.post("/jobs/{id}/signal", **described(Job, body=Signal))
async def signal(request: Request, context: CurrentContext, id: JobId) -> Response:
    """Sends a signal to every rank of a running job."""
    wanted = await read(request, Signal, _LARGEST_SIGNAL)
    return Json(await run_in_threadpool(context.client.signal, id, wanted.name))


@router.get("/jobs/{id}/breakpoints", **described(list[Breakpoint]))
def breakpoints(context: CurrentContext, id: JobId) -> Response:
    """The threads that are stopped in the debugger. The one that has waited longest comes first."""
    return Json(context.client.breakpoints(id))


@router.post("/jobs/{id}/debug", dependencies=[Depends(require_cluster)], **described(DebugPage, body=DebugRequest))
async def debug(request: Request, context: CurrentContext, id: JobId) -> Response:
    """Reads the output of a stopped thread's pdb, and may answer its prompt."""
    wanted = await read(request, DebugRequest, MAX_REQUEST_BYTES)
    return Json(await run_in_threadpool(lambda: context.client.debug(id).exchange(wanted)))


@router.get("/jobs/{id}/why", **described(Diagnosis))
def why(context: CurrentContext, id: JobId) -> Response:
    """What `tagwire why --json` prints."""
    return Json(context.client.why(id))


@router.get("/jobs/{id}/profile", **described(Profile))
def profile(context: CurrentContext, id: JobId) -> Response:
    """What `tagwire profile --json` prints."""
    return Json(context.client.profile(id))


@router.get("/jobs/{id}/metrics", **described(JobMetrics))
def metrics(
    context: CurrentContext,
    id: JobId,
    since: Annotated[float, Query(allow_inf_nan=False, description="Only samples after this Unix time.")] = 0.0,
) -> Response:
    """The job's time series, and the traffic between its ranks."""
    return Json(context.client.metrics(id, since))


@router.get("/jobs/{id}/logs", **described(OutputPage))
def logs(
    context: CurrentContext,
    id: JobId,
    after: Annotated[int, Query(ge=0, lt=1 << 63, description="The `next` of the page before.")] = 0,
    rank: RankFilter = None,
    tail: Annotated[int | None, Query(ge=0, le=1_000_000, description="Only the last lines.")] = None,
) -> Response:
    """A page of the job's output."""
    page = context.client.logs(id, after=after, rank=rank, tail=tail)
    job = context.client.job(id)
    chunks = [Output.of(chunk) for chunk in page.chunks]
    return Json(OutputPage(chunks, page.next, page.finished, job.dropped_bytes, job.incomplete_ranks))


@router.get("/jobs/{id}/output", **downloaded("text/plain"))
def output(
    context: CurrentContext,
    logged_in: LoginCheck,
    id: JobId,
    rank: RankFilter = None,
    stream: Annotated[Stream | None, Query(description="Only this stream, with no remark of tagwire's.")] = None,
) -> Response:
    """The job's output so far as a file, as `tagwire logs` shows it. With `rank` and `stream`, byte for byte.

    The headers `Tagwire-Dropped-Bytes` and `Tagwire-Incomplete-Ranks` say what is missing from the job's output.
    """
    return download(context.client, id, rank, stream, logged_in)


@router.post("/arguments", **described(list[str], body=Arguments))
async def arguments(request: Request) -> Response:
    """Splits a line into a submission's `args`, by a shell's rules for quotes and backslashes."""
    typed = await read(request, Arguments, _LARGEST_ARGUMENTS)
    return Json(await run_in_threadpool(programs.split_arguments, typed.line))


@router.get("/examples", **described(list[Example]))
def examples() -> Response:
    """The programs that can be submitted by name."""
    return Json(list(programs.examples().values()))


@router.get("/form", include_in_schema=False)
def form() -> Response:
    """The job options that the submit form shows, and the limits that it checks before it sends a folder."""
    options = [FormField.of(option) for option in FIELDS.values() if option.label]
    return Json(Form(options, Limits(MAX_BUNDLE_FILES, MAX_BUNDLE_BYTES)))
