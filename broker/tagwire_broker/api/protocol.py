"""What a client asks of the broker.

A request is the frames `CLIENT_FRAME, serial, *in_frames(request)`, and its reply is `serial, outcome, body`, in
MessagePack. The outcome is `OK` or the name of an error, whose body is its message. Any request may be repeated without
harm.
"""

from typing import Annotated

from msgspec import Meta, Struct

from tagwire_broker.api import errors
from tagwire_broker.api.limits import MAX_PAGE_JOBS, MAX_UPLOAD_BYTES, MAX_WAIT_SECONDS
from tagwire_broker.api.models import JobOrder, JobSpec, JobState
from tagwire_common.limits import MAX_RANKS
from tagwire_common.protocol.messages import BUNDLE_CHUNK_BYTES
from tagwire_common.protocol.views import TraceEvent
from tagwire_common.spec import BundleRef

CLIENT_FRAME = b"client"
OK = b"ok"
ERRORS = {
    error.__name__.encode(): error
    for error in (errors.BrokerError, errors.NoSuchJob, errors.AmbiguousJob, errors.Rejected, errors.StoreError)
}

_Word = Annotated[str, Meta(max_length=500)]
_Position = Annotated[int, Meta(ge=0, le=1 << 62)]
_Wait = Annotated[float, Meta(ge=0, le=MAX_WAIT_SECONDS)]


class _Request(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Upload(_Request, frozen=True):
    """Answered with how many bytes of the bundle the broker has."""

    sha256: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    offset: Annotated[int, Meta(ge=0, le=MAX_UPLOAD_BYTES)]
    data: Annotated[bytes, Meta(max_length=BUNDLE_CHUNK_BYTES)]


class Submit(_Request, frozen=True):
    key: _Word
    spec: JobSpec
    bundle: BundleRef | None = None


class ListJobs(_Request, frozen=True):
    states: Annotated[list[JobState], Meta(max_length=20)] = []
    search: _Word = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE_JOBS)] = 50
    cursor: Annotated[str, Meta(pattern=r"\A[0-9]{1,18}\Z")] | None = None
    order: JobOrder = "submitted"


class ListWorkers(_Request, frozen=True):
    lost: bool = False


class GetCluster(_Request, frozen=True):
    pass


class GetJob(_Request, frozen=True):
    job: _Word
    wait: _Wait = 0.0
    """For the job to finish."""


class GetLogs(_Request, frozen=True):
    job: _Word
    after: _Position = 0
    rank: Annotated[int, Meta(ge=0, le=MAX_RANKS)] | None = None
    tail: _Position | None = None
    wait: _Wait = 0.0
    """For more output, or the job's end."""


class GetTrace(_Request, frozen=True):
    job: _Word
    after: _Position = 0


class GetMetrics(_Request, frozen=True):
    job: _Word
    since: float = 0.0


class Why(_Request, frozen=True):
    job: _Word


class Cancel(_Request, frozen=True):
    job: _Word
    force: bool = False


class Signal(_Request, frozen=True):
    """A repetition has the same `key`, and sends nothing."""

    key: _Word
    job: _Word
    name: _Word


class Drain(_Request, frozen=True):
    worker: _Word


class Hold(_Request, frozen=True):
    """The job is being read for as long as this connection stays open."""

    job: _Word


_Query = ListJobs | ListWorkers | GetCluster | GetJob | GetLogs | GetTrace | GetMetrics | Why
Request = Upload | Submit | Cancel | Signal | Drain | Hold | _Query


class TracePage(Struct, frozen=True):
    batches: list[tuple[int, list[TraceEvent]]]
    """Each with its rank. An empty one stands where some were dropped."""
    next: int | None
