"""What a rank finds out about its own program, for profiles and checks. Every rank number here is a world rank.

A *site* is a place in the program that calls MPI. Each rank numbers its own from 1, and 0 is an unknown one. Messages
carry the number alone, so the broker looks it up in the sender's `Observations`.
"""

from typing import Literal

from msgspec import Struct

from tagwire_common.protocol.views import Caught, Frame

MOST_SITES = 4095
STEPS_AT_A_SITE = 1024
STEPS_IN_A_JOB = 1 << 17
PROGRAMS_FUNCTION = "a function of the program's"
"""In place of the name of a predefined reduction."""

MistakeKind = Literal[
    "type_mismatch",
    "order_mismatch",
    "object_into_buffer",
    "count_mismatch",
    "wrong_datatype",
    "send_buffer_changed",
    "overlapping_buffers",
    "request_not_completed",
    "conflicting_accesses",
]


class Site(Struct, frozen=True, gc=False, array_like=True):
    """The figures are kept only for a profile."""

    where: Frame | None
    call: str
    calls: int = 0
    sent_bytes: int = 0
    received_bytes: int = 0
    waiting_ns: int = 0
    computing_ns: int = 0
    """From the previous call until this one, without what was spent waiting."""


class Part(Struct, frozen=True, gc=False, array_like=True):
    """What one site has to do with a mistake, such as "sends float32"."""

    rank: int
    site: int
    role: str


class Mistake(Struct, frozen=True, gc=False):
    kind: MistakeKind
    text: str
    """It names no rank or line, so that ranks that make the same mistake can be reported together."""
    parts: list[Part]
    count: int
    is_collective: bool = False
    """Then other ranks may count the same calls."""


class Step(Struct, frozen=True, gc=False, array_like=True):
    """One end of a message, or a collective. `begun` and `ended` count the rank's events, and so order its steps."""

    kind: Literal["send", "receive", "collective"]
    peer: int
    """For a collective, its communicator's context."""
    number: int
    """Of the message among those from its sender to its receiver, or of the collective on its communicator."""
    site: int
    begun: int
    ended: int
    """When the rank finished waiting for it, or 0 if it did not have to."""
    is_choice: bool
    """A receive that could have taken some other message, had that come first."""
    is_after_choice: bool
    """Its rank has made some such choice, recorded or not, since the last blocking collective of all ranks."""


class Steps(Struct, frozen=True):
    steps: list[Step] = []
    first_gap: int = 0
    """The number of events before the first step that was left out, if any was."""


class Sampled(Struct, frozen=True, gc=False, array_like=True):
    where: Frame
    microseconds: int
    """The time that its samples stand for."""


class Observations(Struct, frozen=True):
    """Each one replaces the one before."""

    sites: dict[int, Site] = {}
    mistakes: list[Mistake] = []
    steps: Steps = Steps()
    """Only once the rank has left its job."""
    has_all_collectives: bool = True
    """None was left out of its logs."""
    samples: list[Sampled] = []
    """Where its worker found it computing."""
    caught: list[Caught] = []


class CollectiveCall(Struct, frozen=True, gc=False, array_like=True):
    """The arguments of a collective that its ranks must agree on."""

    site: int
    operation: str
    root: int | None
    is_blocking: bool
    reduction: str
    sizes: int
    """The signature of its sizes."""
    amount: str
    """That in words, such as "32 bytes"."""
    is_inter: bool = False
    """As in a `Collective`."""


class CollectiveLog(Struct, frozen=True):
    """Successive collectives on one communicator, from the `first`."""

    context: int
    name: str
    size: int
    first: int
    calls: list[CollectiveCall]
    """Each distinct one."""
    order: bytes
    """An index into `calls` for each collective, as an unsigned 16-bit number."""
    group: int = 0
    """Differs between the two groups of an inter-communicator."""
