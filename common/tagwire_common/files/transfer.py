"""Moves blobs to and from the broker a part at a time, with small ones in batches."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from tagwire_common.errors import Error
from tagwire_common.protocol.files import (
    BATCH,
    MISMATCH,
    PART_BYTES,
    Call,
    Download,
    FilePage,
    ListFiles,
    Part,
    StoredFile,
    Upload,
)


class Damaged(Error):
    def __init__(self) -> None:
        super().__init__("the job store's copy is missing, or does not match its checksum")


class Source(NamedTuple):
    sha256: str
    nbytes: int
    read: Callable[[int, int], bytes]
    """Takes an offset and a length."""


def upload(
    call: Call, sources: Iterable[Source], *, if_room: bool = False, progress: Callable[[int], object] = lambda _: None
) -> dict[str, int]:
    """Returns `NO_ROOM` or `MISMATCH` for each blob that is not stored. `progress` gets the offset in the latest."""
    failures: dict[str, int] = {}
    pending = deque((source, 0) for source in {each.sha256: each for each in sources if each.nbytes}.values())
    while pending:
        batch: list[tuple[Source, Part]] = []
        room = PART_BYTES
        while pending and len(batch) < BATCH:
            source, offset = pending[0]
            if (length := min(PART_BYTES, source.nbytes - offset)) > room:
                break
            pending.popleft()
            if len(data := source.read(offset, length)) < length:
                failures[source.sha256] = MISMATCH
            else:
                batch.append((source, Part(source.sha256, source.nbytes, offset, data)))
                room -= length
        replies = call(Upload([part for _, part in batch], if_room), list[int]) if batch else []
        for (source, _), stored in zip(batch, replies, strict=True):
            if stored < 0:
                failures[source.sha256] = stored
                continue
            progress(stored)
            if stored < source.nbytes:
                pending.appendleft((source, stored))
    return failures


class Downloads:
    """Reads the blobs that it is given, each as a checksum and a size. They must be read in that order."""

    def __init__(self, call: Call, blobs: Iterable[tuple[str, int]]) -> None:
        self._call = call
        self._unasked = deque(blobs)
        self._beginnings: deque[bytes] = deque()
        self._asked: deque[tuple[str, int]] = deque()

    def next(self) -> Iterator[bytes]:
        """The parts of the next blob, which may be abandoned. `Damaged` is raised in place of the last."""
        if not self._asked:
            self._beginnings.extend(self._fetch([(sha256, 0) for sha256, _ in islice(self._unasked, BATCH)]))
            self._asked.extend(self._unasked.popleft() for _ in self._beginnings)
        return self._parts(*self._asked.popleft(), self._beginnings.popleft())

    def _parts(self, sha256: str, nbytes: int, part: bytes) -> Iterator[bytes]:
        digest, offset = hashlib.sha256(part), len(part)
        while part and offset < nbytes:
            yield part
            (part,) = self._fetch([(sha256, offset)])
            digest.update(part)
            offset += len(part)
        if digest.hexdigest() != sha256:
            raise Damaged
        yield part

    def _fetch(self, wanted: list[tuple[str, int]]) -> list[bytes]:
        return self._call(Download(wanted), list[bytes])


def stored_files(call: Call, job: str, folder: str | None = None) -> Iterator[StoredFile]:
    after: int | None = 0
    while after is not None:
        page = call(ListFiles(job, after, folder), FilePage)
        yield from page.files
        after = page.next
