"""What a rank and its worker say to each other, over a Unix stream socket.

The worker names the socket (abstract, so without its leading NUL) and a key for the rank in `JOIN_VARIABLE`, as
`NAME:KEY`. A process sends `Hello`, and the worker decides from the key and SO_PEERCRED whether it is that rank.

The rank is the first process to join, which need not be the program that the worker started: that may execute another
or start one. Until then the started program has a provisional connection, on which it reports a failure and answers
`Inspect`, but which claims nothing. To join, it opens another.

A thread that stops in the debugger, in any process of the rank, opens one more. It lasts until the thread continues.
If the worker closes it, the process goes on and ignores its breakpoints from then on.

A job's ranks are numbered in the order in which they were started, and no number is used twice. Those that were started
together are a *world*, with a COMM_WORLD of their own. Every rank number here is one of the job's.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from tagwire_common.limits import DEFAULT_EAGER_LIMIT, DEFAULT_RECEIVE_BUDGET
from tagwire_common.protocol.observations import CollectiveLog, Observations
from tagwire_common.protocol.requests import Answer, Request
from tagwire_common.protocol.views import Envelope, Frame, RankView, TraceEvent
from tagwire_common.version import VERSION

BUILD = f"{VERSION} (rank protocol 6)"
"""A rank joins only a worker with the same. Raise the number with any change to these messages or to shared memory."""
JOIN_VARIABLE = "TAGWIRE_JOIN"
MAX_MESSAGE_BYTES = 64 << 20
LENGTH = struct.Struct("<I")

_DESCRIPTORS_AT_ONCE = 200  # The kernel takes 253.


class _Message(Struct, frozen=True, tag=True):
    pass


class Hello(_Message, frozen=True):
    key: str
    version: str
    provisional: bool = False
    debugger: bool = False


class Failing(_Message, frozen=True):
    """The rank has failed with this exit status, though its process may linger. Its output is flushed.

    `traceback` has not been printed: whoever reports the failure shows it. `abort` ends the job whatever its policy.
    """

    status: int
    traceback: str = ""
    abort: bool = False


class Exiting(_Message, frozen=True):
    """The rank has called `os._exit`. Under a wrapper, the worker has no other way to learn its status."""

    status: int


class Leaving(_Message, frozen=True):
    """The rank has drained. It lists the oldest messages that it never received, and its sends to ranks that left."""

    unreceived: list[Envelope]


class Report(_Message, frozen=True):
    nonce: int
    view: RankView | None
    """None if the rank could not describe itself this time."""


class Revoke(_Message, frozen=True):
    """From a rank, and then to every rank of the job."""

    context: int


class Vote(_Message, frozen=True):
    """One member's part in an agreement, which is decided once every member has voted, died or left."""

    context: int
    round: int
    members: list[int]
    flag: int
    known_failed: list[int] = []


class Trace(_Message, frozen=True):
    events: list[TraceEvent]


class Observed(_Message, frozen=True):
    """Sent about once a second by a rank that has something new, and when it leaves."""

    observations: Observations | None
    collectives: list[CollectiveLog] = []
    """Those since the last of these."""


class Paused(_Message, frozen=True):
    at: Frame


class Stepping(_Message, frozen=True):
    """The thread runs, and will be `Paused` again."""


class DebuggerOutput(_Message, frozen=True):
    """`DebuggerInput` answers it: a prompt when it has a line, and other text once it has been shown."""

    text: str
    is_prompt: bool


class DebuggerInput(_Message, frozen=True):
    line: str
    """With its newline. Empty stands for Ctrl-D."""


class ReadAhead(_Message, frozen=True):
    """From the worker, asks for a line that `sys.stdin` has buffered and the program has not read. It comes back so."""

    line: str = ""


class World(Struct, frozen=True):
    first: int
    size: int
    crowd: int
    """How many of the job's ranks were running when it started, with its own."""
    first_ranks: list[int] = []
    """Where each run of its ranks on one worker begins."""
    workers: list[int] = []
    """A number for the worker of each run, which is the same in all of the job's worlds."""
    endpoints: list[str] = []
    """Every rank's `tcp://host:port`. Empty while all of the job's ranks talk through shared memory."""

    @property
    def ranks(self) -> range:
        return range(self.first, self.first + self.size)


class Roster(_Message, frozen=True):
    """How the job's live worlds have changed. What it takes to reach their ranks has come before."""

    size: int
    """How many ranks the job has had. One that is in no live world has ended."""
    worlds: list[World]
    """Those that are new, or have come to have endpoints."""
    ended: list[int]
    """The first ranks of those that are over."""
    oversubscribed: bool
    """The ranks that share this worker's cores now outnumber them."""


class Neighbours(_Message, frozen=True):
    """Another world's ranks on this worker. Its `Segment` follows on the socket: the memory, and then the eventfds."""

    first: int
    """Of that world."""
    local_ranks: list[int]
    elders: list[int]
    places: list[int]
    oversubscribed: bool
    """These four are as in their own `RankConfig`."""


class Listener(_Message, frozen=True):
    """A listening TCP socket follows. The worker binds it, so a rank's endpoint is known before the rank starts."""

    encrypt: bool
    """CURVE in place of PLAIN. The same for every rank of a job."""


class RankConfig(_Message, frozen=True, kw_only=True):
    """On the socket follow the `Segment`'s memory, a pipe on which the rank says how its stacks can be read, and the
    `Segment`'s eventfds. Then comes the job's news so far, up to and including a `Roster`.
    """

    job: str
    rank: int
    world: World
    local_ranks: list[int]
    """Those of its world on this worker, in the order of their parts of the `Segment`."""
    elders: list[int] = []
    """The ranks of older worlds that the `Segment` has rings for."""
    places: list[int] = []
    """For each local rank, a number that no other live rank of the job has on this worker. It finds a ring's bit."""
    parents: list[int] = []
    """The ranks that spawned its world."""
    universe_size: int = 0
    transport: Literal["auto", "zmq"] = "auto"
    secret: bytes = b""
    """32 random bytes of the job's own."""
    eager_limit: int = DEFAULT_EAGER_LIMIT
    receive_budget: int = DEFAULT_RECEIVE_BUDGET
    cores: int = 1
    oversubscribed: bool = False
    """When its world started, the ranks that shared this worker's cores outnumbered them."""
    trace: bool = False
    check: bool = False
    profile: bool = False
    worker_pid: int = 0


class Attached(_Message, frozen=True):
    """Accepts a provisional connection. The pipe for its stacks follows on the socket. It also accepts a debugger."""


class Refused(_Message, frozen=True):
    """The process is not the rank. It gets a world of one, unless there is an `error` to raise."""

    error: str = ""
    warning: str = ""


class Inspect(_Message, frozen=True):
    nonce: int


class PeerLeft(_Message, frozen=True):
    """A rank has exited with status 0. Like `PeerDied` and `Revoke`, it is replayed to a rank that joins later."""

    rank: int


class PeerDied(_Message, frozen=True):
    """Sent only in a job that carries on after a failure."""

    rank: int


class PeersEnded(_Message, frozen=True):
    """For a rank that has failed and is still on its way out: an exit handler must not wait for the other ranks."""


class Decision(_Message, frozen=True):
    """The same for every voter."""

    context: int
    round: int
    flag: int
    """The bitwise AND of the votes."""
    absent: list[int]
    """Members known to be dead at the decision, and those that left without voting."""
    unacknowledged: list[int] = []
    """Those of `absent` that were missing from some vote's `known_failed`."""


_FromDebugger = Paused | Stepping | DebuggerOutput | ReadAhead
_ToDebugger = DebuggerInput | ReadAhead
_News = PeerLeft | PeerDied | PeersEnded | Revoke | Decision | Roster | Neighbours | Listener | Answer
FromRank = Hello | Failing | Exiting | Leaving | Report | Revoke | Vote | Request | Trace | Observed | _FromDebugger
ToRank = RankConfig | Attached | Refused | Inspect | _News | _ToDebugger


def frame(message: FromRank | ToRank) -> bytes:
    body = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(body)) + body


def descriptors_after(message: ToRank) -> int:
    """How many follow a piece of news."""
    return 1 + len(message.local_ranks) if isinstance(message, Neighbours) else isinstance(message, Listener)


def batches(descriptors: Sequence[int]) -> Iterator[Sequence[int]]:
    """Each travels with one byte."""
    for start in range(0, len(descriptors), _DESCRIPTORS_AT_ONCE):
        yield descriptors[start : start + _DESCRIPTORS_AT_ONCE]
