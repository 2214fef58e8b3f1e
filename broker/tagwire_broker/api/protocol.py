"""What a client asks of the broker.

A request is the frames `CLIENT_FRAME, serial, *in_frames(request)`, and its reply is `serial, outcome, body`, in
MessagePack. The outcome is `OK` or the name of an error, whose body is its message. Any request may be repeated without
harm.
"""

# ruff: noqa: RUF012

from typing import Annotated

from msgspec import Meta, Struct

from tagwire_broker.api import errors
from tagwire_broker.api.limits import MAX_PAGE_JOBS, MAX_WAIT_SECONDS
from tagwire_broker.api.models import JobOrder, JobSpec, JobState
from tagwire_common.limits import MAX_RANKS
from tagwire_common.protocol import files
from tagwire_common.protocol.debugging import DebugRequest
from tagwire_common.protocol.files import BATCH, Count, Version, Word
from tagwire_common.protocol.views import TraceEvent
from tagwire_common.spec import BundleRef, Terminal

CLIENT_FRAME = b"client"
OK = b"ok"
ERRORS = {
    error.__name__.encode(): error
    for error in (errors.BrokerError, errors.NoSuchJob, errors.AmbiguousJob, errors.Rejected, errors.StoreError)
}

_Wait = Annotated[float, Meta(ge=0, le=MAX_WAIT_SECONDS)]


class Submit(files.Request, frozen=True):
    key: Word
    spec: JobSpec
    bundle: BundleRef | None = None


class Rerun(files.Request, frozen=True):
    key: Word
    job: Word
    owner: str
    ranks: int | None = None
    args: list[str] | None = None
    resume: bool = False
    env: dict[str, str] = {}
    terminal: Terminal = Terminal()


class Delete(files.Request, frozen=True):
    """`job` is a whole id. A job that is not there counts as deleted."""

    job: Word


class Collect(files.Request, frozen=True):
    """Has a running job's workers deliver its files so far. Answered, soon, with whether they all have."""

    key: Word
    job: Word
    only: list[str] = []


class MarkFetched(files.Request, frozen=True):
    job: Word
    versions: Annotated[list[Version], Meta(max_length=BATCH)]
    is_last: bool = True


class ListJobs(files.Request, frozen=True):
    states: Annotated[list[JobState], Meta(max_length=20)] = []
    search: Word = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE_JOBS)] = 50
    cursor: Annotated[str, Meta(pattern=r"\A[0-9]{1,18}\Z")] | None = None
    order: JobOrder = "submitted"
    owner: Word | None = None
    since: float | None = None
    unfetched: bool = False
    count: bool = False


class ListWorkers(files.Request, frozen=True):
    lost: bool = False


class GetCluster(files.Request, frozen=True):
    pass


class GetJob(files.Request, frozen=True):
    job: Word
    wait: _Wait = 0.0
    """For the job to finish."""
    results: bool = False
    """And for its results to be stored."""


class GetLogs(files.Request, frozen=True):
    job: Word
    after: Count = 0
    rank: Annotated[int, Meta(ge=0, le=MAX_RANKS)] | None = None
    tail: Count | None = None
    wait: _Wait = 0.0
    """For more output, or the job's end."""


class GetTrace(files.Request, frozen=True):
    job: Word
    after: Count = 0


class GetMetrics(files.Request, frozen=True):
    job: Word
    since: float = 0.0


class Why(files.Request, frozen=True):
    job: Word


class Cancel(files.Request, frozen=True):
    job: Word
    force: bool = False


class Signal(files.Request, frozen=True):
    """A repetition has the same `key`, and sends nothing."""

    key: Word
    job: Word
    name: Word


class ListBreakpoints(files.Request, frozen=True):
    """Answered with those of all ranks, or with None if the job has ended. `rank` is only checked."""

    job: Word
    rank: Annotated[int, Meta(ge=0, le=MAX_RANKS)] | None = None


class Debug(files.Request, frozen=True):
    job: Word
    request: DebugRequest


class Drain(files.Request, frozen=True):
    worker: Word


class Hold(files.Request, frozen=True):
    """The jobs are being read for as long as this connection stays open."""

    jobs: list[Word]


_Query = ListJobs | ListWorkers | GetCluster | GetJob | GetLogs | GetTrace | GetMetrics | Why | ListBreakpoints
FileRequest = files.Upload | files.Download | files.Deliver | files.ListFiles | Collect | MarkFetched
Request = Submit | Rerun | Cancel | Delete | Signal | Debug | Drain | Hold | _Query | FileRequest


class TracePage(Struct, frozen=True):
    batches: list[tuple[int, list[TraceEvent]]]
    """Each with its rank. An empty one stands where some were dropped."""
    next: int | None
