"""The API's own types. Jobs, workers, metrics and diagnoses are the broker's, unchanged."""

from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct

from tagwire_broker.api.limits import MAX_NAME_CHARACTERS, MAX_SUBMITTED_RANKS
from tagwire_broker.api.models import Cluster, Job, LogChunk, ResultFile, Sample, Worker
from tagwire_common.job_options import Option
from tagwire_common.protocol.messages import Stream
from tagwire_common.spec import JobOptions


class Problem(Struct, frozen=True, omit_defaults=True):
    status: int
    detail: str
    field: str | None = None
    """The field or parameter that is wrong, if one is."""


class Health(Struct, frozen=True):
    status: Literal["ok"]


class TargetGroup(Struct, frozen=True):
    """An entry of Prometheus's HTTP service discovery."""

    targets: list[str]
    labels: dict[str, str]


class Login(Struct, frozen=True):
    token: str


class Session(Struct, frozen=True):
    authenticated: bool
    job: str | None = None
    """The only job, if the dashboard belongs to `tagwire run`."""
    folder: str | None = None
    """Where that job runs."""


class Script(Struct, frozen=True, forbid_unknown_fields=True):
    filename: Annotated[str, Meta(min_length=1, max_length=200)]
    source: str


class Example(Struct, frozen=True):
    name: str
    title: str
    summary: str
    filename: str
    source: str
    options: dict[str, Any]
    """The job options that it is meant to be submitted with."""


class Options(JobOptions, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A job's options. One that is misspelt is refused."""


class FormField(Struct, frozen=True):
    """A job option as the submit form shows it: a list of `choices`, a number from `minimum`, or else text."""

    name: str
    label: str
    help: str
    default: Any
    placeholder: str
    choices: list[tuple[Any, str]]
    minimum: float | None
    whole: bool

    @classmethod
    def of(cls, option: Option) -> Self:
        kind = option.type
        label = f"{option.label}, in {kind.unit}" if kind.unit else option.label
        placeholder = option.unset.capitalize() if option.default is None else str(option.default).removesuffix(".0")
        minimum = kind.schema.get("minimum", kind.schema.get("exclusiveMinimum"))
        choices = list(kind.choices.items())
        return cls(option.name, label, option.help, option.default, placeholder, choices, minimum, kind.is_whole)


class Limits(Struct, frozen=True):
    """Of a folder that is submitted."""

    files: int
    nbytes: int


class Form(Struct, frozen=True):
    options: list[FormField]
    limits: Limits


_Ranks = Annotated[int, Meta(ge=1, le=MAX_SUBMITTED_RANKS)]
_Label = Annotated[str, Meta(max_length=MAX_NAME_CHARACTERS)]


class _NewJob(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    env: dict[str, str] = {}
    owner: _Label = ""
    """By default, the user that the dashboard runs as."""
    key: Annotated[str, Meta(min_length=1, max_length=64)] | None = None


class JobSettings(_NewJob, frozen=True, kw_only=True):
    ranks: _Ranks
    name: _Label = ""
    options: Options = Options()


class Submission(JobSettings, frozen=True, kw_only=True):
    """Give one of `example` and `script`. Equal submissions with one `key` make one job; a different one is refused."""

    example: str | None = None
    script: Script | None = None
    args: list[str] = []


class ProjectSubmission(JobSettings, frozen=True, kw_only=True):
    """What to run in a folder. `python` and `requirements` default to its `[tool.tagwire]`, and "" turns those off."""

    command: Annotated[list[str], Meta(min_length=1)]
    directory: str | None = None
    python: str | None = None
    requirements: str | None = None


class Rerun(_NewJob, frozen=True, kw_only=True):
    """What is left out stays as it was. `env` must have each of the job's `variables`."""

    ranks: _Ranks | None = None
    args: list[str] | None = None
    resume: bool = False


class FilePage(Struct, frozen=True):
    """`total` files match, and `stored` of them, of `nbytes`, can be downloaded. While `storing`, more are coming."""

    items: list[ResultFile]
    next: int | None
    total: int
    stored: int
    nbytes: int
    storing: bool


class Arguments(Struct, frozen=True, forbid_unknown_fields=True):
    """A program's arguments as they would be typed in a shell."""

    line: str


class Signal(Struct, frozen=True, forbid_unknown_fields=True):
    """Its name is such as USR1 or SIGUSR1."""

    name: str


class Output(Struct, frozen=True):
    """Whole lines, but for a prompt or a very long line. Bytes that are not UTF-8 become U+FFFD."""

    rank: int
    stream: Stream
    text: str
    time: float
    gap: bool
    """This is a remark of tagwire's, which stands where output was dropped."""

    @classmethod
    def of(cls, chunk: LogChunk) -> Self:
        return cls(chunk.rank, chunk.stream, chunk.data.decode(errors="replace"), chunk.time, chunk.gap)


class OutputPage(Struct, frozen=True):
    """Pass `next` as `after` to read on. `finished` says that the job has ended and nothing follows."""

    chunks: list[Output]
    next: int
    finished: bool
    dropped_bytes: int
    """Output of the whole job that was not kept."""
    incomplete_ranks: list[int]
    """The ranks whose last output may have been lost with their worker."""


# What only the page's live streams carry.


class Overview(Struct, frozen=True):
    cluster: Cluster
    workers: list[Worker]
    jobs: list[Job]


class SampleChange(Struct, frozen=True):
    """The samples are now the first `keep` of those that the page has, and then `add`."""

    keep: int
    add: list[Sample]


class Line(Struct, frozen=True, omit_defaults=True):
    rank: int
    stream: Stream
    text: str
    gap: bool = False


class NewOutput(Struct, frozen=True):
    """With a filter, only the lines that match it."""

    reopened: list[tuple[int, Stream]]
    """For each of these ranks and streams, the last line that the page has is taken back."""
    ended: list[Line]
    """These follow the lines that the page has."""
    unfinished: list[Line]
    """These replace the unfinished lines that the page has."""
    skipped: bool
    """Lines just before `ended` were left out."""
    total: int
    """The lines met so far, whether sent or not. Only a search meets them all."""
    read_bytes: int
    behind: bool
    """There is more to read already."""


class Tick(Struct, frozen=True):
    """Ends each round of events."""

    now: float
    store_error: str
    store_warning: str
