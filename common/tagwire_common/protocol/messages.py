"""What a worker and its broker say to each other.

A job's life on one worker: `Prepare`, `Prepared`, `Start`, `Started`, each rank's `RankExited`, `JobDone`, `Release`.
A world that the job spawns has a `Prepare` of its own, on workers that may already run others of the job's worlds, and
ends with `WorldDone`. From then on the worker keeps the job and its folder for further worlds, until a `Stop`.

Within a session, messages arrive once and in order. A broker that has restarted, or has given a worker up, causes a new
session: the worker sends `Register` with all that it knows, then repeats the `Output` and `TraceBatch` messages that
were not acknowledged. Any order to a worker may be repeated without harm, and is then answered again.
"""

from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from tagwire_common.limits import MAX_RANKS, MAX_SLOTS
from tagwire_common.protocol.control import Decision, PeerDied, PeerLeft, Revoke, Vote, World
from tagwire_common.protocol.debugging import Breakpoint, DebugPage, DebugRequest
from tagwire_common.protocol.observations import CollectiveLog, Observations
from tagwire_common.protocol.requests import Answer, Request
from tagwire_common.protocol.views import Envelope, Frame, RankView, Telemetry, TraceEvent
from tagwire_common.spec import Program, RunSpec
from tagwire_common.text import printable

PROTOCOL = 6
"""Goes up with any change here that the other end, from before the change, would misread or fail to act on.

Under one number, a worker of another version of tagwire can finish its jobs. A new field with a default needs none.
"""

PROBE_SECONDS = 0.9
UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
"""What msgspec raises for bytes that are not the expected message."""

Stream = Literal["stdout", "stderr"]
StopMode = Literal["checkpoint", "wind_down", "settle", "interrupt", "terminate", "kill"]
"""The ways to end a job's ranks, from the gentlest on. A worker goes on to harder ones by itself, until they are gone.

- `checkpoint`: the ranks that handle SIGTERM get it, and the others are left alone for the job's grace.
- `wind_down`: no rank elsewhere is still handling it. Once none here is, the ranks that know nothing of it are ended.
- `settle`: a rank has failed, and the others have a moment to end by themselves.
- `interrupt`, `terminate`, `kill`: SIGINT, SIGTERM and SIGKILL. Only the last reaches a rank that has failed.
"""
ProcessState = Literal["starting", "running", "sleeping", "stopped", "exited"]


def is_harder(mode: StopMode, than: StopMode | None) -> bool:
    return than is None or get_args(StopMode).index(mode) > get_args(StopMode).index(than)


def encode(message: "FromWorker") -> bytes:
    """Odd text must not cost a message: whoever waits for it would wait for ever."""

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {clean(key): clean(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [clean(each) for each in value]
        return printable(value) if isinstance(value, str) else value

    try:
        return msgspec.msgpack.encode(message)
    except UnicodeEncodeError:
        return msgspec.msgpack.encode(clean(msgspec.to_builtins(message, builtin_types=[bytes])))


class _Message(Struct, frozen=True, tag=True):
    pass


class Prepared(_Message, frozen=True):
    job: str
    endpoints: list[str]
    """In the order of `Prepare.ranks`; empty unless it said to listen."""
    folder: str = ""
    """The one that the worker has made for the job, if it has a bundle."""
    world: int = 0
    """Its first rank."""


class CannotListen(_Message, frozen=True):
    """Answers a `Listen`. The job's ranks go on as they were."""

    job: str
    error: str


class Joined(_Message, frozen=True):
    """All of a spawned world's ranks on this worker have joined the job."""

    job: str
    world: int


class WorldDone(_Message, frozen=True):
    """As `JobDone`, for one world of a job that the worker keeps."""

    job: str
    world: int
    error: str = ""


class Started(_Message, frozen=True):
    job: str
    time: float
    """By the worker's wall clock."""


class TimeIsUp(_Message, frozen=True):
    """The job has reached its time limit here. If no `Stop` follows, the worker stops the ranks by itself."""

    job: str


class Output(_Message, frozen=True):
    """Whole lines, unless a line is very long or its end was slow to come."""

    job: str
    rank: int
    number: int
    """Counts a rank's messages from 0, over both streams, so that one repeated in a new session can be dropped."""
    stream: Stream
    data: bytes
    time: float


class TraceBatch(_Message, frozen=True):
    job: str
    rank: int
    number: int
    """Counts a rank's batches from 0."""
    events: list[TraceEvent]


class OutOfMemory(Struct, frozen=True):
    """The kernel killed the rank for lack of memory."""

    host: str
    peak_bytes: int


class Usage(Struct, frozen=True):
    """Of a rank's processes together. Once they have ended, `memory_bytes` is the last reading."""

    cpu_seconds: float = 0.0
    memory_bytes: int = 0
    peak_memory_bytes: int = 0


class RankFailing(_Message, frozen=True):
    """Early word of a failure. The worker ends the process if it lingers, and `RankExited` repeats all this."""

    job: str
    rank: int
    status: int
    traceback: str = ""
    abort: bool = False
    vanished: bool = False
    out_of_memory: OutOfMemory | None = None
    has_joined: bool = True


class RankExited(_Message, frozen=True):
    job: str
    rank: int
    status: int
    """128 + `signal` for a rank that was killed."""
    signal: int | None = None
    traceback: str = ""
    """It is not in the rank's output: whoever reports the failure shows it."""
    abort: bool = False
    stopped: bool = False
    """It ended after its worker had begun to signal the ranks, so its status is no cause of anything."""
    error: str = ""
    """Why the program could not be started."""
    telemetry: Telemetry | None = None
    unreceived: list[Envelope] = []
    vanished: bool = False
    """It had joined, and ended without a word: it was killed, or called os._exit."""
    out_of_memory: OutOfMemory | None = None
    usage: Usage | None = None
    observations: Observations | None = None
    seconds: float = 0.0
    """From the start of its process."""
    has_joined: bool = True


class Checkpointing(_Message, frozen=True):
    """Answers a `Stop` in the mode `checkpoint`, with the ranks that handle SIGTERM."""

    job: str
    ranks: list[int]


class JobDone(_Message, frozen=True):
    """No process of the job is left on this worker, and all its output has been sent. Its slots are free."""

    job: str
    error: str = ""
    """The worker's own failure, such as a full disk. It may come in place of `Prepared`, with no `RankExited`."""
    seconds: Annotated[float, Meta(ge=0, le=1e12)] = 0.0
    """From its start until its last process was gone, by a clock that never steps."""
    has_results: bool = False
    """The job has changed its folder. The worker delivers those files next, with the requests in `files`."""


class RankSnapshot(Struct, frozen=True):
    rank: int
    process: ProcessState
    pid: int = 0
    joined: bool = False
    cpu_seconds: float = 0.0
    """Of its own process alone."""
    telemetry: Telemetry | None = None
    """None until the rank has joined; its last reading once it has exited."""
    view: RankView | None = None
    stacks: list[list[Frame]] = []
    """Of a rank that gave no view, as read from its memory: the main thread first, and the outermost frame."""
    holds_gil: bool = False
    """It gave no view, and its stacks stood still."""
    status: int | None = None
    """Once it has exited."""
    slot: int = 0
    listening: bool = False
    """It has an endpoint, and has joined the job and not left it."""
    exhausted_descriptors: int = 0
    """Its limit on open files, if it listens and has reached that."""
    usage: Usage | None = None
    observations: Observations | None = None
    """If the `Sample` asked for `stacks`."""
    seconds: float = 0.0
    """From the start of its process, until now or until it exited."""
    core_share: float = 1.0
    """How much of a core a thread that computes can get on its machine. It is measured for an inspection."""
    debugged_at: Frame | None = None
    """Where it is stopped in the debugger, or waits for one."""


class Snapshot(_Message, frozen=True):
    job: str
    nonce: int
    ranks: list[RankSnapshot]


class Probed(_Message, frozen=True):
    job: str
    rank: int
    error: str = ""
    """Empty if the rank's endpoint took the connection."""


class RankSaid(_Message, frozen=True):
    job: str
    rank: int
    message: Revoke | Vote | Request


class CollectivesCalled(_Message, frozen=True):
    """For `--check`. One that is lost costs only the comparison of those calls."""

    job: str
    rank: int
    logs: list[CollectiveLog]


class Breakpoints(_Message, frozen=True):
    """All of the job's threads that are stopped in the debugger on this worker. It is sent when they change."""

    job: str
    stopped: list[Breakpoint]


class Debugged(_Message, frozen=True):
    job: str
    nonce: int
    page: DebugPage


class Collected(_Message, frozen=True):
    """The store now has the files that the `Collect` with this key asked for."""

    job: str
    key: str


class Draining(_Message, frozen=True):
    """Send no more jobs."""


class Stopping(_Message, frozen=True):
    """The worker has been told to stop, and offers its ranks a checkpoint. `Goodbye` follows once they are gone."""

    force: bool = False
    """It has been told again, and kills them."""


class Goodbye(_Message, frozen=True):
    """The worker is exiting. Any job of its that is not done is lost."""


class JobReport(Struct, frozen=True):
    """All that a worker knows of a job that it has not been told to release."""

    job: str
    ranks: list[int]
    """Those that it was first given."""
    prepared: list[Prepared] = []
    events: list[Started | Joined | RankFailing | RankExited | TimeIsUp] = []
    """In the order of their happening."""
    done: JobDone | None = None
    """Only once all the job's output has been acknowledged; until then, `JobDone` follows that output."""
    pending: list[RankSaid] = []
    """Revocations, and the votes and requests that await an answer."""
    decisions: list[Decision] = []
    """The latest for each communicator. Other workers may have missed them."""
    breakpoints: list[Breakpoint] = []


class Joining(Struct, frozen=True):
    """The worker is task `index` of the `count` that an outside scheduler started for the job that it calls `key`.

    It takes no other job. `spec` has one program, whose rank count is this task's alone.
    """

    key: str
    index: Annotated[int, Meta(ge=0)]
    count: Annotated[int, Meta(ge=1, le=MAX_RANKS)]
    spec: RunSpec
    wait_seconds: float


class Register(_Message, frozen=True, kw_only=True):
    worker: str
    """Random, and the same for as long as the worker's process lives."""
    name: str
    version: str
    slots: Annotated[int, Meta(ge=1, le=MAX_SLOTS)]
    host: str
    """The address on which peers reach its ranks."""
    machine: str = ""
    """The same for workers that share a kernel, and so its cores."""
    cpus: list[int] = []
    """Those that it may run on."""
    cores: int = 1
    """What its quota leaves of those."""
    is_elastic: bool = False
    """It belongs to one job, and adds slots for whatever that spawns."""
    hostname: str = ""
    pid: int = 0
    python: str = ""
    encrypt: bool = True
    metrics: str | None = None
    """`host:port` of its /metrics."""
    draining: bool = False
    jobs: list[JobReport] = []
    joining: Joining | None = None


class Registered(_Message, frozen=True):
    forget: list[str] = []
    """Jobs in `Register.jobs` that went on, or ended, without this worker. It kills their ranks at once."""


class Rejected(_Message, frozen=True):
    """The worker prints the reason and exits."""

    reason: str


class Drain(_Message, frozen=True):
    """The worker answers with `Draining`, and exits once its jobs are released."""

    refusal: str = ""
    """Why it may not stay, if that is a failure."""


class Spawned(Struct, frozen=True):
    """A world that some of the job's ranks have asked for."""

    first: int
    programs: list[Program]
    appnums: list[int]
    parents: list[int]
    folder: str = ""
    python: str = ""
    """As in `Spawn`."""


class Prepare(_Message, frozen=True):
    job: str
    spec: RunSpec
    ranks: list[int]
    listen: bool
    """The job spans workers, or its transport is zmq."""
    hosts: list[str] = []
    """`Register.host` of each of the job's workers: one on loopback must find another address if others are not."""
    machine_slots: int = 0
    """How many slots, of any job, will then be in use on the workers that share CPUs with this one."""
    first_core: int = 0
    """Where this worker's slots begin among those CPUs, for ranks that are bound."""
    spawned: Spawned | None = None
    """None for the job's first world."""
    share: int = 0
    """The first rank that the worker was given. It is another if the worker was done with the job, and now has more."""

    @property
    def world(self) -> int:
        return self.spawned.first if self.spawned else 0

    @property
    def programs(self) -> list[Program]:
        return self.spawned.programs if self.spawned else self.spec.programs

    @property
    def slots(self) -> int:
        return len(self.ranks) * self.spec.options.slots_per_rank


class Collect(_Message, frozen=True):
    """Asks for the files that a running job has written so far, or for those of them that match a pattern."""

    job: str
    key: str
    only: list[str] = []


class Listen(_Message, frozen=True):
    """The job is coming to span workers, so its ranks need endpoints. `Prepared` gives those of each world."""

    job: str
    hosts: list[str]


class Start(_Message, frozen=True):
    """Lists the job's live worlds, whenever those change. The worker starts any that it has only prepared."""

    job: str
    worlds: list[World]
    size: int
    """How many ranks the job has had, up to its last world that was started."""
    secret: bytes
    encrypt: bool
    universe_size: int = 0
    seconds: float = 0.0
    """For how long the job has been running."""


class Stop(_Message, frozen=True):
    """`JobDone` always follows, or `WorldDone` if it is for one `world`."""

    job: str
    mode: StopMode = "terminate"
    world: int | None = None


class Signal(_Message, frozen=True):
    """For each of the job's ranks. It is the one order that is never repeated."""

    job: str
    name: str


class Sample(_Message, frozen=True):
    """Asks for a `Snapshot`. Without `inspect` it costs the ranks nothing and is answered at once."""

    job: str
    nonce: int
    inspect: bool = False
    stacks: bool = False
    """Read the stacks of the ranks that give no view."""


class Probe(_Message, frozen=True):
    """Asks whether the endpoint of a rank elsewhere takes a TCP connection within `PROBE_SECONDS`."""

    job: str
    rank: int
    endpoint: str


class Debug(_Message, frozen=True):
    """Asks for `Debugged`, within the request's `wait`."""

    job: str
    nonce: int
    request: DebugRequest


class TellRanks(_Message, frozen=True):
    """For each of the job's ranks on this worker; a decision, for those that voted, and an answer, for its asker."""

    job: str
    message: PeerLeft | PeerDied | Revoke | Decision | Answer


class Release(_Message, frozen=True):
    """The job's result is stored, so the worker forgets it. A joining worker exits with `exit_code`."""

    job: str
    exit_code: int = 0
    reason: str = ""


FromWorker = (
    Register
    | Collected
    | Prepared
    | Started
    | CannotListen
    | Joined
    | WorldDone
    | TimeIsUp
    | Output
    | TraceBatch
    | RankSaid
    | CollectivesCalled
    | Snapshot
    | Probed
    | Breakpoints
    | Debugged
    | RankFailing
    | RankExited
    | Checkpointing
    | JobDone
    | Draining
    | Stopping
    | Goodbye
)
ToWorker = (
    Registered
    | Rejected
    | Drain
    | Prepare
    | Collect
    | Listen
    | Start
    | Stop
    | Signal
    | Sample
    | Probe
    | Debug
    | TellRanks
    | Release
)
