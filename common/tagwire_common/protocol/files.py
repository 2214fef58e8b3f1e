"""What workers and clients ask of the broker about jobs' files.

These are a client's requests, on a connection of their own, also when a worker makes them. So a large file holds up no
heartbeat or output, and a worker can deliver the files of a job that it never ran. Contents travel as blobs, which are
named by their SHA-256. Any request may be repeated without harm.
"""

from typing import Annotated, Literal, Protocol, TypeVar

from msgspec import Meta, Struct

PART_BYTES = 1 << 20
"""The contents that one request or reply carries."""
BATCH = 100
"""The files in one request. With the longest names, they still fit into it."""
NO_ROOM, MISMATCH = -1, -2

Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Name = Annotated[bytes, Meta(min_length=1, max_length=8192)]
"""A path from the job's folder, as the file system has it."""
Count = Annotated[int, Meta(ge=0, le=1 << 62)]
Word = Annotated[str, Meta(max_length=500)]

_T = TypeVar("_T")


class Request(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Call(Protocol):
    def __call__(self, request: Request, shape: type[_T], /) -> _T:
        """The broker's reply. Raises `tagwire.Error`."""


class Part(Struct, frozen=True, array_like=True):
    sha256: Sha256
    nbytes: Count
    """Of the whole blob."""
    offset: Count
    data: bytes


class Upload(Request, frozen=True):
    """Answered with how many bytes of each blob the broker has. If that is all, they match their checksum.

    A blob that does not is deleted, and gets `MISMATCH`. With `if_room`, one that would nearly fill the broker's disk
    gets `NO_ROOM`.
    """

    parts: Annotated[list[Part], Meta(max_length=BATCH)]
    if_room: bool = False


class Download(Request, frozen=True):
    """Answered with some bytes from each offset, for as many of the blobs as fit. None come of a blob that is lost."""

    wanted: Annotated[list[tuple[Sha256, Count]], Meta(max_length=BATCH)]


class Entry(Struct, frozen=True, omit_defaults=True):
    """A file or a symbolic link that a job has made or changed."""

    name: Name
    nbytes: Count = 0
    sha256: Sha256 | None = None
    """None if it is not stored. A link has that of its target's name, and no blob."""
    modified_at: float = 0.0
    mode: Annotated[int, Meta(ge=0, le=0o777)] = 0o644
    link: Name | None = None
    problem: Word = ""
    """Why it is not stored."""
    is_left: bool = False
    """It is not stored, so the worker has its only copy."""


Version = tuple[Name, Sha256 | None]


class Deliver(Request, frozen=True):
    """Changes to what the store has from one worker's folder of a job. `carrier` is the id of the worker that asks."""

    job: Word
    folder: str
    carrier: Word
    changed: Annotated[list[Entry], Meta(max_length=BATCH)] = []
    gone: Annotated[list[Version], Meta(max_length=BATCH)] = []
    """Delivered before, or inherited from the job that this one resumes."""
    ends: Literal["round", "delivery"] | None = None
    """A round is made on request while the job runs. After the delivery, the store has all that it can take."""


class Receipt(Struct, frozen=True):
    outcome: Literal["taken", "in_use", "deleted", "unknown"]
    """`in_use`: another worker may still run ranks there. `unknown`: no job of this store has run there."""
    limit: int = 0
    """The bytes that the store takes of one folder."""
    room: int = 0
    """The bytes that its disk can spare."""
    stored: int = 0
    """The bytes that it has of this folder. Only a request with no changes is told."""
    is_delivered: bool = False


class ListFiles(Request, frozen=True):
    job: Word
    after: Count = 0
    folder: str | None = None
    """Only those that were delivered from there."""


class StoredFile(Struct, frozen=True):
    entry: Entry
    worker: str
    first_rank: int
    """The lowest that the worker ran."""
    inherited: bool = False
    fetched: bool = False


class FilePage(Struct, frozen=True):
    files: list[StoredFile]
    next: int | None
