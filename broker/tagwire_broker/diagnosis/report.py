"""What a diagnosis says. This is the shape of `tagwire why --json`, and it is stored with the job.

Rank numbers are the job's. Fields may be added, with defaults; none is renamed or removed.
"""

from typing import Literal

from msgspec import Struct

from tagwire_common.protocol.observations import MistakeKind
from tagwire_common.protocol.views import Envelope, Frame

Verdict = Literal["queued", "running", "waiting", "deadlock", "finished"]
Activity = Literal["starting", "computing", "blocked", "polling", "stopped", "debugging", "exited", "dead", "unknown"]
Queue = Literal["posted", "unexpected", "send"]
Cause = Literal[
    "collective_mismatch",
    "collective_skipped",
    "near_miss",
    "receive_budget",
    "peer_exited",
    "send_cycle",
    "receive_cycle",
    "wait_cycle",
    "no_sender",
    "lock_cycle",
    "lock_not_released",
    "slow_rank",
    "polling",
    "stopped_rank",
    "unresponsive_rank",
    "stalled_link",
    "unproven",
    "debugged_rank",
    "caught_exception",
    "message_not_received",
    "needs_buffering",
    MistakeKind,
]


class Place(Struct, frozen=True):
    """The part that some ranks have in a mistake, such as "sends float32"."""

    ranks: list[int]
    where: Frame | None
    role: str


class Finding(Struct, frozen=True):
    """One cause, in a sentence, with the lines that bear it out and what to do about it."""

    cause: Cause
    ranks: list[int]
    message: str
    evidence: list[str] = []
    advice: str = ""
    is_mistake: bool = False
    """It is a misuse of MPI, and not the reason for a wait. Only those have a `count` and `places`."""
    count: int = 0
    places: list[Place] = []


class Group(Struct, frozen=True):
    """Ranks that are in the same state at the same line."""

    ranks: list[int]
    label: str
    """Such as "ranks 1-3, 7"."""
    state: Activity
    doing: str
    """Such as "recv from rank 0, tag 7, on world"."""
    where: Frame | None = None
    seconds: float | None = None
    """The longest that any of them has been blocked."""
    deadlocked: bool = False


class Pending(Struct, frozen=True):
    """An entry of one of a rank's queues."""

    queue: Queue
    envelope: Envelope
    comm: str
    text: str
    """Such as "message from rank 0, tag 8, on world (24 B)"."""


class RankReport(Struct, frozen=True):
    rank: int
    state: Activity
    doing: str
    call: str | None = None
    needs: list[Envelope] = []
    """What the call still waits for."""
    where: Frame | None = None
    seconds: float | None = None
    deadlocked: bool = False
    pending: list[Pending] = []
    """The oldest entries of each queue."""
    depths: dict[str, int] = {}
    """The true length of each queue."""


class Edge(Struct, frozen=True):
    """An arrow of the wait-for graph: `rank` waits for each of `peers` or, in mode `any`, for one of them."""

    rank: int
    peers: list[int]
    mode: Literal["all", "any"]
    label: str
    deadlocked: bool = False


class Stack(Struct, frozen=True):
    rank: int
    thread: str
    frames: list[Frame]
    """Outermost first."""


class Unreceived(Struct, frozen=True):
    """Messages that were sent and never received. `tag` and `nbytes` are None where only a count is known.

    The messages of collectives and of partitioned requests have no tag.
    """

    source: int
    dest: int
    count: int
    tag: int | None = None
    nbytes: int | None = None
    """In all."""
    collective: str | None = None
    """The operation, if the messages belong to a collective."""
    site: int = 0
    """Under `--check`, the sender's number for the line that sent them."""


class LineProfile(Struct, frozen=True):
    """Summed over its `ranks`."""

    place: str
    """Such as "ring.py:12"."""
    where: Frame | None
    ranks: list[int]
    call: str
    """Empty for a line that only computes."""
    calls: int
    computing_seconds: float
    """An estimate, from samples."""
    waiting_seconds: float
    sent_bytes: int
    received_bytes: int


class RankProfile(Struct, frozen=True):
    rank: int
    seconds: float
    """From the rank's start until it left the job."""
    computing_seconds: float
    waiting_seconds: float
    most_awaited: int | None
    sent_messages: int
    sent_bytes: int
    received_messages: int
    received_bytes: int
    lines: list[LineProfile]
    """Those that took the longest."""


class ProfileHoldup(Struct, frozen=True):
    ranks: list[int]
    waiters: list[int]
    gain_seconds: float
    where: Frame | None
    """The line at which they compute longer than the others."""
    before: Frame | None
    """The call that they come late to."""
    message: str


class Profile(Struct, frozen=True):
    """This is the shape of `tagwire profile --json`."""

    summary: str
    seconds: float
    holdups: list[ProfileHoldup]
    """The largest gain first."""
    ranks: list[RankProfile]
    lines: list[LineProfile]
    """The longest first."""
    has_lines: bool
    """The job was run with `--profile`."""


class Diagnosis(Struct, frozen=True):
    verdict: Verdict
    summary: str
    """The cause in a sentence, fit for a job's `reason`."""
    findings: list[Finding] = []
    """The most telling first."""
    deadlocked: list[int] = []
    """The ranks that are proven never to go on."""
    waited_for: list[int] = []
    """The ranks that are not blocked and that others wait for, the most awaited first."""
    groups: list[Group] = []
    ranks: list[RankReport] = []
    graph: list[Edge] = []
    stacks: list[Stack] = []
    """The threads of the most awaited ranks."""
    unreceived: list[Unreceived] = []
    still_running: list[int] = []
    """The ranks that are outside a deadlock and have not ended. While there are any, it does not end the job."""
    ways_out: list[str] = []
    """Why those of them that wait are not stuck too."""
    hung: list[int] = []
    """The ranks that seem never to go on, although that is not proven."""
    profile: Profile | None = None
    spawned: list[str] = []
    """What the spawned ranks in it are, such as "ranks 2-5 are ranks 0-3 of child.py, spawned by rank 0"."""
