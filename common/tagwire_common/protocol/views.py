"""The state of a rank, for metrics, diagnosis and the dashboard. Every rank number here is one of the job's.

The structs that a rank makes many of have `gc=False`, so that they bring no garbage collection nearer.
"""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from tagwire_common.text import printable

LISTED_ENVELOPES = 100
"""Lists of envelopes are cut to their oldest entries; `Telemetry.gauges` has the true depths."""
LISTED_THREADS = 1024
LISTED_STACKS = 64
"""Of further threads, only the innermost frame is given."""
DEEPEST_STACK = 40
DEEPEST_SEARCH = 200
"""How many of a thread's frames are looked at, with tagwire's own."""
LONGEST_TEXT = 300
LIBRARY_FILE = re.compile(r"/lib(?:64)?/python3[\d.t]*/")
"""Reports cite the line that called a library, and not a line deep inside that."""
LAST_PREADY = "the last Pready"
"""The `part` that a partitioned send waits for, as if from its own rank, until all its partitions are ready."""
GENERALIZED_REQUESTS = "generalized requests"
"""The name of the communicator whose receives stand for them. Anything may complete one, so they are `unknown`."""
NO_ROOT = -1
"""What a rank knows of the root if it has given PROC_NULL."""
WAKEUPS = {"a Semaphore": ("acquire", "release"), "a Condition": ("wait", "notify")}
"""The names of the communicators whose receives stand for the first call, and end when a rank makes the second."""

WHOLE_JOB = -1
"""In place of a context, for what any rank of the job could bring about."""

Protocol = Literal["eager", "sync", "rendezvous"]
PROTOCOLS: tuple[Protocol, ...] = ("eager", "sync", "rendezvous")


def clipped(text: str) -> str:
    return printable(text, most_bytes=LONGEST_TEXT)


class Collective(Struct, frozen=True, gc=False):
    """The `number`-th collective on a communicator, counted from 1."""

    number: int
    operation: str
    root: int | None
    is_inter: bool = False
    """It has a root on an inter-communicator, and `root` is a job rank or NO_ROOT."""


class Frame(Struct, frozen=True, gc=False):
    file: str
    line: int
    function: str
    code: str = ""


def cited_frame(frames: list[Frame]) -> Frame | None:
    """Of frames that begin with the innermost, the program's line: the one that called a library, if there is one."""
    return next((frame for frame in frames if not LIBRARY_FILE.search(frame.file)), frames[0] if frames else None)


class WantedLock(Struct, frozen=True, omit_defaults=True, gc=False):
    """The lock on `target`'s part of a window. The envelope's peer is a rank in its way, or else the target."""

    target: int
    is_exclusive: bool
    is_held: bool = False
    """The peer holds it. Otherwise a peer in its way has asked first."""
    taken_at: Frame | None = None


class Envelope(Struct, frozen=True, omit_defaults=True, gc=False):
    """A pending receive, probe or send, an unexpected message, or a vote that awaits its decision."""

    kind: Literal[
        "receive", "probe", "send", "message", "agree", "access", "lock", "epoch", "exposure", "port", "unknown"
    ]
    """Of a window, an `access` awaits its answer, and an `epoch` the peer's call that `part` names. In an `exposure`,
    a rank that has not freed the window serves it until the peer leaves too.

    At a `port`, whose number is the tag, it awaits any rank's call that `part` names.

    `unknown` is anything else that a call waits for. It counts as ending by itself, and has no other fields.
    """
    context: int
    peer: int | None
    """None is ANY_SOURCE."""
    tag: int | None
    """None is ANY_TAG, or internal traffic."""
    state: Literal["unmatched", "moving", "held"] = "unmatched"
    """`moving` has matched and needs no call by anyone; `held` is a send that waits for envelope credit."""
    mask: int | None = None
    nbytes: int | None = None
    protocol: Protocol | None = None
    out_of_credit: bool = False
    """A send that would have been eager, had the receiver's budget allowed."""
    collective: Collective | None = None
    part: str | None = None
    """What to call a piece of a partitioned request, whose tag is not the program's."""
    age: float = 0.0
    site: int = 0
    """Of a message or a send under `--check`: the sender's number for the line that sent it."""
    lock: WantedLock | None = None


class Wait(Struct, frozen=True, gc=False):
    """A blocking call. The drain on leaving is the call `exit`."""

    call: str
    serial: int
    """Differs between any two waits of one rank."""
    mode: Literal["all", "any"]
    needs: list[Envelope]
    """What is still unfinished. Identical entries are listed once, and a long list is cut.

    In mode `any`, a list that is cut ends with an `unknown` need.
    """
    timed: bool
    seconds: float
    where: Frame | None
    """The innermost frame outside tagwire."""


class ThreadView(Struct, frozen=True, gc=False):
    """One of the program's own live Python threads."""

    name: str
    daemon: bool
    stack: list[Frame]
    """Outermost first, without tagwire's frames."""
    wait: Wait | None


class Caught(Struct, frozen=True, gc=False):
    """An exception that reached the program's own code and did not end it."""

    text: str
    """Such as "KeyError: x"."""
    where: Frame
    seconds: float
    """Since then."""
    messages: int
    """Sent or received since then."""


class Polling(Struct, frozen=True, gc=False):
    """Polls that have found nothing, with no message sent or received since the first."""

    asked: list[Wait]
    """What each distinct poll asks for."""
    seconds: float
    idle_seconds: float
    """The part of those in which the rank did no other work."""
    in_main_thread: bool = True


class CommView(Struct, frozen=True, gc=False):
    context: int
    name: str
    members: Sequence[int]
    collectives: list[Collective]
    """The last few that this rank entered, oldest first."""
    first_group: int = 0
    """Of an inter-communicator, whose `members` are those of both groups: the size of the first."""


class LockEntry(Struct, frozen=True, gc=False, array_like=True):
    rank: int
    is_exclusive: bool
    is_holder: bool


class LockTable(Struct, frozen=True, gc=False):
    """The holders of a lock that somebody waits for, and then the waiters in turn."""

    context: int
    target: int
    entries: list[LockEntry]


class HeldLock(Struct, frozen=True, gc=False):
    context: int
    target: int | None
    """None after Lock_all."""
    where: Frame | None


class RankView(Struct, frozen=True):
    """What a rank says of itself when asked. A rank that is stopped, or holds the GIL, does not answer."""

    threads: list[ThreadView]
    comms: list[CommView]
    posted: list[Envelope]
    unexpected: list[Envelope]
    sends: list[Envelope]
    awaited: list[Envelope]
    """What asyncio tasks are awaiting."""
    schedules: int
    """Non-blocking collectives under way. They advance whenever their messages arrive, without a call."""
    alarm_armed: bool
    packets_sent: dict[int, int]
    packets_taken: dict[int, int]
    """As in `Telemetry`, but read at the same instant as the waits and queues above."""
    child_may_signal: bool = False
    """The program handles SIGCHLD, and has a child process that still runs."""
    handled_signals: list[str] = []
    """Those that could be sent from outside."""
    has_native_callers: bool = False
    """A thread that `threading` did not start has called tagwire, and may again."""
    steps: list[Envelope] = []
    """What the `schedules` wait for besides sends and receives."""
    awaited_at: Frame | None = None
    """The line of the latest `await` that is still waiting."""
    polling: Polling | None = None
    caught: list[Caught] = []
    lock_tables: list[LockTable] = []
    """Of its own parts of windows, and of those on its worker that it waits for."""
    locks: list[HeldLock] = []


class FrameLayout(Struct, frozen=True, kw_only=True):
    """How another process finds a rank's Python stacks in its memory. Most fields are offsets in CPython's structs."""

    own_files: tuple[str, ...]
    oldest_thread: int
    """The address of its thread state."""
    thread_newer: int
    thread_frame: list[int]
    """The pointers that lead from a thread state to its innermost frame."""
    frame_previous: int
    frame_code: int
    frame_instruction: int
    frame_owner: int
    last_python_owner: int
    """Frames with a higher owner are the interpreter's own."""
    code_type: int
    """The address of the type of code objects."""
    code_file: int
    code_name: int
    code_first_line: int
    code_lines: int
    code_instructions: int
    ascii_data: int
    unicode_data: int


class Histogram(Struct, frozen=True):
    counts: list[int]
    """One for each of the histogram's bounds in `metric_names.HISTOGRAMS`, then the overflow. Not cumulative."""
    total_seconds: float


class Telemetry(Struct, frozen=True):
    """What a worker reads from a rank's shared memory, whatever state the rank is in.

    The counts by peer leave out those that are 0.
    """

    counters: dict[str, int]
    gauges: dict[str, int]
    histograms: dict[str, Histogram]
    messages_sent: dict[int, int]
    bytes_sent: dict[int, int]
    messages_matched: dict[int, int]
    packets_sent: dict[int, int]
    packets_taken: dict[int, int]
    """Nothing is in flight from a to b when a's `packets_sent[b]` equals b's `packets_taken[a]`."""
    wait: Wait | None
    """A call that has been blocked for more than a few milliseconds."""
    waited_ns: int = 0
    """Blocked, polling or awaiting, with all threads as one. It falls when polls turn out to have been no wait."""
    waited_for_ns: dict[int, int] = {}
    """The parts of `waited_ns` that were spent on one known peer."""
    accesses: dict[int, int] = {}
    """One-sided ones, to the peer's windows."""
    bytes_put: dict[int, int] = {}
    bytes_fetched: dict[int, int] = {}
    """What those took to the peer, and from it."""


class TraceEvent(Struct, frozen=True, array_like=True):
    """A call, or one end of a message. Both ends of a message have the same sender, receiver and `number`."""

    kind: Literal["call", "blocked", "request", "send", "receive", "access"]
    """`blocked` is a call that has lasted, and is followed by its `call` if it ever ends. A `request` is a non-blocking
    operation, from its start until the program learns of its end. Those of one thread can overlap. An `access` is
    one-sided, and only its origin records it.
    """
    name: str
    start_ns: int
    """Since the Unix epoch."""
    end_ns: int
    thread: int
    peer: int = -1
    tag: int = -1
    nbytes: int = 0
    number: int = 0
    where: str = ""
    """Such as "ring.py:12", for a call or a request."""
