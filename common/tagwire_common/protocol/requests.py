"""What a rank asks of its job as a whole: new processes, ports and names. The broker answers."""

from itertools import zip_longest
from typing import Annotated, Literal

from msgspec import Meta, Struct

LONGEST_NAME = 4096
"""Of a port or a service."""
MOST_NAMES = 65536
"""A job may have so many ports open, and so many services published."""

INTERRUPTED = "the root's call was interrupted"

Refusal = Literal["spawn", "port", "name", "service"]
"""After the error classes of MPI."""


class _Call(Struct, frozen=True, tag=True):
    pass


class Command(Struct, frozen=True):
    """One program of a spawned world."""

    argv: Annotated[list[str], Meta(min_length=1)]
    most: int
    counts: Annotated[list[Annotated[int, Meta(ge=0)]], Meta(min_length=1)]
    """The numbers of ranks that would do, the best first."""
    cwd: str
    appnum: int
    env: dict[str, str] = {}
    inherit: list[str] | None = None
    """As in `Program`."""
    hosts: list[str] = []
    """If there are any, it runs on these only."""


class Spawn(_Call, frozen=True):
    """It is answered once all the new ranks have joined the job, or none is left."""

    commands: list[Command]
    parents: list[int]
    folder: str = ""
    python: str = ""
    """The job's own on the asker's worker, which fills them in. Another worker puts its own in their place."""


class OpenPort(_Call, frozen=True):
    pass


class ClosePort(_Call, frozen=True):
    port: str


class Meet(_Call, frozen=True):
    """It is answered when one group accepts at a port and another connects to it."""

    port: str
    accepts: bool
    members: list[int]


class Withdraw(_Call, frozen=True):
    """The asker no longer waits for the `Meet` or the `Spawn` that had this number."""

    number: int


class Publish(_Call, frozen=True):
    service: str
    port: str


class Unpublish(_Call, frozen=True):
    service: str
    port: str


class Lookup(_Call, frozen=True):
    service: str


Call = Spawn | OpenPort | ClosePort | Meet | Withdraw | Publish | Unpublish | Lookup


class Request(Struct, frozen=True, tag=True):
    number: int
    """Counts the rank's requests, so that one that is repeated to a restarted broker is carried out once."""
    call: Call


class Answer(Struct, frozen=True, tag=True):
    rank: int
    number: int
    refusal: Refusal | None = None
    text: str = ""
    """Why it is refused, a port's name, or what both groups of a meeting derive their communicator from."""
    members: list[int] = []
    """The ranks that were spawned, or met."""
    counts: list[tuple[int, int]] = []
    """How many ranks each command has got, and the most that it asked for."""


def answer_to_spawn(rank: int, request: Request, counts: list[int], members: list[int], why_not: str = "") -> Answer:
    assert isinstance(request.call, Spawn)
    pairs = list(zip_longest(counts, (command.most for command in request.call.commands), fillvalue=0))
    return Answer(rank, request.number, "spawn" if why_not else None, why_not, members, pairs)


def port_name(job: str, rank: int, number: int) -> str:
    return f"tagwire://{job}/{rank}/{number}"


def job_of_port(name: str) -> str | None:
    """None if it is no port's name."""
    scheme, _, rest = name.partition("://")
    return rest.partition("/")[0] if scheme == "tagwire" and rest.count("/") == 2 else None
