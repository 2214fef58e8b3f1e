"""What passes between someone who debugs a job and the worker of a rank that has stopped.

The worker holds all the state, and the broker only relays. So a session outlives a restart of the broker, and a rank
outlives its client.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tagwire_common.limits import MAX_RANKS
from tagwire_common.protocol.views import Frame

MAX_LINE_CHARACTERS = 1 << 16
LEASE_SECONDS = 3.0
"""Another session may take over a breakpoint whose own has made no request for this long."""
MAX_WAIT_SECONDS = 1.0

DebugAction = Literal["read", "eof", "detach", "dismiss"]
DebugState = Literal["prompt", "running", "blocked", "ended", "taken", "silent"]

_Count = Annotated[int, Meta(ge=0, le=1 << 62)]


class Breakpoint(Struct, frozen=True):
    """A thread that is stopped in the debugger. It keeps its `id` while it steps, until it continues."""

    rank: int
    id: int
    at: Frame
    since: float
    """The Unix time at which it stopped there."""

    @property
    def place(self) -> str:
        return f"{self.at.file.rpartition('/')[2]}:{self.at.line}"


class DebugRequest(Struct, frozen=True, forbid_unknown_fields=True):
    """Reads the debugger's output, and may answer its prompt. Repeating one does no harm."""

    rank: Annotated[int, Meta(ge=0, lt=MAX_RANKS)]
    id: _Count
    session: Annotated[str, Meta(min_length=1, max_length=64)]
    """Any name that no other client uses."""
    after: _Count = 0
    """The `next` of the page before."""
    line: Annotated[str, Meta(max_length=MAX_LINE_CHARACTERS, pattern=r"\A[^\n]*\Z")] | None = None
    """The answer to the prompt that the page before showed."""
    action: DebugAction = "read"
    """`eof` answers as Ctrl-D does. `detach` leaves the rank to another session. `dismiss` makes its process go on,
    and ignore all breakpoints from then on."""
    wait: Annotated[float, Meta(ge=0, le=MAX_WAIT_SECONDS)] = MAX_WAIT_SECONDS
    """For output, a new prompt or the end."""


class DebugPage(Struct, frozen=True):
    state: DebugState
    """`blocked` is a step that waits for other ranks, and `ended` means that the thread has continued or is gone.
    Another session has one that is `taken`. With `silent`, its worker did not answer: send the request again."""
    next: int
    output: str = ""
    prompt: str = ""


def invitation(job: str, stopped: Breakpoint) -> str:
    return (
        f"rank {stopped.rank} waits in breakpoint() at {stopped.place}; "
        f"attach with `tagwire debug {job} --rank {stopped.rank}`"
    )
