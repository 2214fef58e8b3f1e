"""What the broker tells its clients. Times are seconds since the Unix epoch, and every rank is one of the job's."""

from typing import Literal

from msgspec import Struct, structs

from tagwire_broker.diagnosis.report import Unreceived
from tagwire_common.programs import program_length
from tagwire_common.protocol.messages import Stream
from tagwire_common.spec import JobOptions, Terminal

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Cause = Literal[
    "exit",
    "signal",
    "abort",
    "deadlock",
    "timeout",
    "cancelled",
    "worker_lost",
    "start_failed",
    "task_missing",
    "damaged",
    "check",
]
JobOrder = Literal["submitted", "finished"]
RankState = Literal["running", "exited", "failed", "ended", "lost"]


class JobSpec(Struct, frozen=True, kw_only=True):
    """What to run."""

    ranks: int
    command: list[str]
    """`PROG.py ARG...`, `-m MODULE ARG...` or `COMMAND ARG...`."""
    name: str = ""
    options: JobOptions = JobOptions()
    env: dict[str, str] = {}
    """Added to the ranks' environment. It may hold secrets, so no reply repeats it."""
    directory: str | None = None
    """Where ranks start, from the job's folder. A job with no bundle has the worker's working directory for one."""
    stdin_file: str | None = None
    """The job's standard input, from the job's folder."""
    terminal: Terminal = Terminal()
    """Which of the ranks' streams are to be terminals."""
    python: str | None = None
    """An interpreter, or the folder of an environment, on the workers. By default it is the worker's own."""
    requirements: str | None = None
    """A requirements file, from the job's folder. Each worker installs it once, over the packages of `python`."""
    owner: str = ""
    """A label, and no proof. By default it is the caller's user name."""


class Rank(Struct, frozen=True, kw_only=True):
    """`exited` is status 0, `ended` was stopped by tagwire as the job ended, and `lost` went with its worker."""

    rank: int
    worker: str
    slot: int | None = None
    state: RankState = "running"
    pid: int | None = None
    exit_code: int | None = None
    signal: int | None = None
    traceback: str = ""
    cpu_seconds: float | None = None
    """These three count the processes that the rank has started, too. They are None until it is first measured."""
    memory_bytes: int | None = None
    """Resident now, or when the rank was last seen."""
    peak_memory_bytes: int | None = None
    world: int = 0
    """The rank that is rank 0 in its COMM_WORLD. Spawned ranks count on from those that the job was started with."""
    spawned_by: int | None = None
    program: str = ""
    """The name of a spawned rank's."""

    @property
    def title(self) -> str:
        """Such as "rank 5 (rank 1 of child.py)"."""
        return f"rank {self.rank}" + f" (rank {self.rank - self.world} of {self.program})" * bool(self.world)


class JobFolder(Struct, frozen=True, kw_only=True):
    """A folder that a worker has made for a job. It is `undelivered` while no worker is there to store its files."""

    worker: str
    worker_id: str
    first_rank: int
    path: str
    state: Literal["in_use", "storing", "undelivered", "delivered"]

    @property
    def name(self) -> str:
        """Workers that share the folder may have it mounted at different paths."""
        return self.path.rpartition("/")[2]


class Results(Struct, frozen=True):
    """The files that a job has made or changed in its folders, as far as the store has heard of them."""

    files: int = 0
    nbytes: int = 0
    unfetched: int = 0
    left: int = 0
    """Further files, which the store has not taken."""
    storing: bool = False
    """The ranks of a worker have ended, and it is delivering their files."""
    notes: list[str] = []
    """A sentence for each place where files are that the store does not have."""


class ResultFile(Struct, frozen=True, kw_only=True):
    """One of a job's results, under the name that `fetch` gives it."""

    name: str
    nbytes: int
    sha256: str | None
    """None for a link, and for a file that is not stored."""
    worker: str
    modified_at: float
    link: str | None = None
    """The name that it leads to, if it is a symbolic link."""
    renamed_from: str | None = None
    """The name that the job gave it, if another worker's different file has that."""
    fetched: bool = False
    problem: str = ""
    """Why it is not stored."""


class Job(Struct, frozen=True, kw_only=True):
    """Listings leave out `placement`, `traceback`, `unreceived` and `folders`, and have only the counts of results."""

    id: str
    name: str
    state: JobState
    cause: Cause | None = None
    reason: str = ""
    """A sentence: why the job waits, or how it ended. An installer's words follow it on further lines."""
    exit_code: int | None = None
    ranks: int
    """How many it was started with."""
    spawned: int = 0
    """How many more it has had since."""
    command: list[str] = []
    arguments: list[str] = []
    """The end of `command`, after the program."""
    owner: str = ""
    directory: str | None = None
    python: str | None = None
    requirements: str | None = None
    variables: list[str] = []
    """The names of those that were given for its environment."""
    can_rerun: bool = False
    """The store has what `rerun` needs, which it has not for a job of `tagwire join`."""
    rerun_of: str | None = None
    resumed: bool = False
    options: JobOptions = JobOptions()
    submitted_at: float
    started_at: float | None = None
    finished_at: float | None = None
    workers: list[str] = []
    deadlocked: bool = False
    hanging: bool = False
    """It has seemed stuck for its `warn_after`, although no deadlock is proven."""
    hangs: int = 0
    """How many such hangs it has had."""
    cancelling: bool = False
    """It has been cancelled, and its ranks have yet to end."""
    dropped_bytes: int = 0
    """Output that the store has not kept."""
    incomplete_ranks: list[int] = []
    """The ranks whose last output may have been lost with their worker."""
    failed_rank: int | None = None
    lost_ranks: list[int] = []
    """The ranks that died in a job that carried on."""
    traceback: str = ""
    placement: list[Rank] = []
    unreceived: list[Unreceived] = []
    folders: list[JobFolder] = []
    results: Results = Results()

    def __post_init__(self) -> None:
        structs.force_setattr(self, "arguments", self.command[program_length(self.command) :])

    @property
    def finished(self) -> bool:
        return self.state not in ("queued", "running")


class JobPage(Struct, frozen=True):
    """Newest first. `next` is the cursor of the following page."""

    items: list[Job]
    next: str | None = None
    total: int | None = None
    """How many jobs match. This and the rest are given only on request."""
    newer: int | None = None
    """How many of them come before this page."""
    previous: str | None = None
    """The cursor of the page before."""


class Worker(Struct, frozen=True, kw_only=True):
    """A worker is `silent` when it has missed heartbeats, and `lost` once the failure timeout has passed."""

    id: str
    name: str
    state: Literal["up", "draining", "silent", "lost"]
    host: str
    slots: int
    free: int
    jobs: list[str] = []
    metrics_address: str | None = None
    """`host:port` of its /metrics."""
    version: str = ""
    joined_at: float = 0.0
    last_seen: float = 0.0


class LogChunk(Struct, frozen=True):
    """Whole lines, but for a prompt or a very long line.

    `data` is exactly what the rank wrote, or else a remark on stderr that starts with `[tagwire:`.
    """

    rank: int
    stream: Stream
    data: bytes
    time: float
    gap: bool = False
    """This is a remark that stands where output was dropped before it could be read."""


class LogPage(Struct, frozen=True):
    """Pass `next` as `after` to read on. `finished` says that the job has ended and nothing follows."""

    chunks: list[LogChunk]
    next: int
    finished: bool
    more: bool = False
    """More output is there already."""


class Sample(Struct, frozen=True):
    """All of a job's ranks over the `seconds` before `time`. Depths are sums; traffic and timers are per second."""

    time: float
    seconds: float
    posted_depth: int = 0
    unexpected_depth: int = 0
    send_depth: int = 0
    queue_bytes: int = 0
    match_p50: float | None = None
    """Seconds. None when nothing matched."""
    match_p99: float | None = None
    timers_armed: float = 0.0
    timers_fired: float = 0.0
    timers_cancelled: float = 0.0
    eager_messages: float = 0.0
    sync_messages: float = 0.0
    rendezvous_messages: float = 0.0
    eager_bytes: float = 0.0
    sync_bytes: float = 0.0
    rendezvous_bytes: float = 0.0
    shm_bytes: float = 0.0
    zmq_bytes: float = 0.0
    cpu_cores: float | None = None
    """CPU seconds per second. This and the memory are None for a job that tagwire 0.1 ran."""
    memory_bytes: int | None = None
    one_sided_messages: float = 0.0
    """Accesses to windows."""
    one_sided_bytes: float = 0.0


class RankMetrics(Struct, frozen=True, kw_only=True):
    """One rank's totals, and its queues' latest depths."""

    rank: int
    messages_sent: int = 0
    messages_received: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    accesses: int = 0
    """The one-sided ones that it has made, and the bytes that those took to their targets and from them."""
    bytes_put: int = 0
    bytes_fetched: int = 0
    blocked_seconds: float = 0.0
    posted_depth: int = 0
    unexpected_depth: int = 0
    send_depth: int = 0
    cpu_seconds: float | None = None
    memory_bytes: int | None = None
    peak_memory_bytes: int | None = None


class JobMetrics(Struct, frozen=True):
    """A job's whole life in a bounded number of samples, which grow coarser as it goes on."""

    samples: list[Sample] = []
    messages: list[list[int]] = []
    """`messages[a][b]` went from a to b. In a large job, each row and column sums `ranks_per_cell` ranks.

    A one-sided access counts as a message from its origin, and its bytes count in the direction in which they move.
    """
    bytes: list[list[int]] = []
    ranks_per_cell: int = 1
    ranks: list[RankMetrics] = []
    totals: dict[str, int] = {}
    """The ranks' counters, summed."""


class Throughput(Struct, frozen=True):
    time: float
    messages: float
    bytes: float


class QueueTimes(Struct, frozen=True):
    """A histogram of how long jobs waited to start. `counts` is not cumulative, and ends with the overflow."""

    bounds: list[float]
    counts: list[int]
    total_seconds: float


class Cluster(Struct, frozen=True, kw_only=True):
    """The broker's own figures. `jobs` counts what the store holds; the other counts run from `started_at`."""

    version: str
    started_at: float
    now: float
    jobs: dict[JobState, int]
    deadlocked_jobs: int
    workers: dict[str, int]
    """By state."""
    slots: int
    free_slots: int
    jobs_finished: dict[JobState, int]
    jobs_failed: dict[Cause, int] = {}
    workers_lost: int = 0
    queue_times: QueueTimes
    refused_messages: int
    """Malformed or oversized."""
    refused_connections: int
    metrics_address: str | None = None
    """`host:port` of the broker's own /metrics."""
    store_error: str = ""
    """Why the store cannot be written, while it cannot."""
    unfetched_bytes: int = 0
    """The size of the finished jobs that retention spares, because some of their results were never fetched."""
    store_warning: str = ""
    """Says so, while those fill the store."""
    throughput: list[Throughput] = []
    """Sent per second by all jobs, over the last five minutes. Seconds in which no job ran are left out."""
