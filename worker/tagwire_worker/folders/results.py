"""Finds the files that a job has made or changed in its folder, and has the broker store them."""

import contextlib
import hashlib
import heapq
import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Literal

from msgspec import structs

from tagwire_common.files import names
from tagwire_common.files.transfer import Source, upload
from tagwire_common.protocol.files import BATCH, MISMATCH, NO_ROOM, Call, Deliver, Entry, Receipt, Version
from tagwire_common.units import rounded_size
from tagwire_worker.folders.job_folder import Found, JobFolder, checksum

MAX_RESULT_FILES = 100_000
"""Of one job on one worker."""

_WHOLE_FOLDER = b"."
_TRIES = 3
_BATCH_BYTES = 16 << 20
_NO_ROOM = "the broker's disk has no room"


class ResultSender:
    """Its calls raise `tagwire.Error` while the broker is away, and can then be made again.

    A file is read once for its checksum and once for the upload, and the broker takes it only if the two agree. So no
    copy is a mixture of two versions, although the ranks may still be writing.
    """

    def __init__(self, folder: JobFolder, job: str, call: Call, carrier: str) -> None:
        self._folder = folder
        self._call = call
        self._request = Deliver(job, folder.path.name, carrier)
        self._sent: dict[bytes, Entry] = {}

    def offer(self) -> Receipt:
        return self._call(self._request, Receipt)

    def send_round(self, receipt: Receipt, is_wanted: Callable[[bytes], bool]) -> None:
        self._send(is_wanted, receipt.limit, receipt.room + receipt.stored, "round")

    def send_all(self, receipt: Receipt) -> list[bytes]:
        """Returns the names of those that are left here."""
        self._send(lambda _: True, receipt.limit, receipt.room + receipt.stored, "delivery")
        return sorted(name for name, entry in self._sent.items() if entry.is_left)

    def send_left(self, receipt: Receipt, left: Collection[bytes]) -> list[bytes]:
        """The limit may have been raised, room made on the disk, or the files taken away."""
        folders = {name for name in left if os.path.isdir(self._folder.locate(name))}
        files = set(left) - folders
        self._sent = {name: self._sent.get(name) or Entry(name, is_left=True) for name in files}
        self._send(files.__contains__, receipt.limit, receipt.room, None, taken=receipt.stored)
        return sorted(folders | {name for name, entry in self._sent.items() if entry.is_left})

    def _send(
        self,
        is_wanted: Callable[[bytes], bool],
        limit: int,
        room: int,
        ends: Literal["round", "delivery"] | None,
        taken: int = 0,
    ) -> None:
        intact: set[bytes] = set()
        count = 0

        def changed() -> Iterator[Found]:
            nonlocal count
            for found in self._folder.walk():
                if is_wanted(found.name) and self._folder.is_original(found):
                    intact.add(found.name)
                elif is_wanted(found.name):
                    count += 1
                    yield found

        # The smallest come first, so that one huge file costs the job no other.
        results = heapq.nsmallest(MAX_RESULT_FILES, changed(), key=lambda found: (_size(found), found.name))
        if count > len(results):
            results.append(Found(_WHOLE_FOLDER, None, f"over the limit of {MAX_RESULT_FILES:,} files"))
        for index, found in enumerate(results):
            if _size(found) > limit - taken:
                problem = f"over the broker's --result-limit of {rounded_size(limit)}"
                results[index] = found._replace(problem=problem)
            elif _size(found) > room:
                results[index] = found._replace(problem=_NO_ROOM)
            else:
                taken, room = taken + _size(found), room - _size(found)
        present: set[bytes] = set()
        has_news = False
        for batch in _batches(results):
            entries = self._store(batch)
            present.update(entry.name for entry in entries)
            if fresh := [entry for entry in entries if entry != self._sent.get(entry.name)]:
                has_news = True
                self._call(structs.replace(self._request, changed=fresh), Receipt)
                self._sent.update((entry.name, entry) for entry in fresh)
        vanished = [name for name in self._sent if name not in present and is_wanted(name)]
        replaced = [name for name in self._folder.originals if name not in intact and is_wanted(name)]
        if self._retract(vanished, replaced) or has_news or ends:
            self._call(structs.replace(self._request, ends=ends or "delivery"), Receipt)

    def _retract(self, vanished: list[bytes], replaced: list[bytes]) -> bool:
        """An inherited file that was once seen changed counts as new from then on, since the store has let it go."""
        originals = self._folder.originals
        gone: list[Version] = [(name, self._sent[name].sha256) for name in vanished]
        current = {(name, entry.sha256) for name, entry in self._sent.items()}.difference(gone)
        inherited = {name: version for name in replaced if (version := originals[name].inherited_as)}
        outdated = [name for name, version in inherited.items() if version not in current]
        gone += [inherited[name] for name in outdated]
        for start in range(0, len(gone), BATCH):
            self._call(structs.replace(self._request, gone=gone[start : start + BATCH]), Receipt)
        for name in vanished:
            del self._sent[name]
        for name in outdated:
            del originals[name]
        return bool(gone)

    def _store(self, batch: list[Found]) -> list[Entry]:
        """Without the files that have vanished meanwhile."""
        entries: dict[bytes, Entry] = {}
        for _ in range(_TRIES):
            with contextlib.ExitStack() as files:
                described = list(self._describe(batch, files))
                failures = upload(self._call, [source for _, source in described if source], if_room=True)
            for entry, _ in described:
                failure = failures.get(entry.sha256 or "")
                problem = _NO_ROOM if failure == NO_ROOM else "it kept changing as it was read"
                entries[entry.name] = _left(entry, problem) if failure else entry
            changing = {entry.name for entry, _ in described if failures.get(entry.sha256 or "") == MISMATCH}
            batch = [found for found in batch if found.name in changing]
        return list(entries.values())

    def _describe(self, batch: Iterable[Found], files: contextlib.ExitStack) -> Iterator[tuple[Entry, Source | None]]:
        for found in batch:
            entry = Entry(found.name, _size(found), modified_at=found.stat.st_mtime if found.stat else 0.0)
            try:
                if found.stat is None or found.problem:
                    yield _left(entry, found.problem), None
                elif stat.S_ISLNK(found.stat.st_mode):
                    yield self._describe_link(entry), None
                else:
                    file = files.enter_context(self._folder.open(found.name))
                    now = os.fstat(file.fileno())
                    sha256 = checksum(file, now.st_size)
                    entry = Entry(found.name, now.st_size, sha256, now.st_mtime, now.st_mode & 0o777)
                    yield entry, Source(sha256, now.st_size, _reader(file.fileno()))
            except FileNotFoundError:
                pass
            except OSError as error:
                yield _left(entry, f"it cannot be read: {error.strerror}"), None

    def _describe_link(self, entry: Entry) -> Entry:
        top = os.path.realpath(bytes(self._folder.path))
        target = os.path.relpath(os.path.realpath(self._folder.locate(entry.name)), top)
        if target != b"." and not names.is_inside(target):
            return structs.replace(entry, problem="it is a link that leads out of the job's folder")
        return structs.replace(entry, link=target, sha256=hashlib.sha256(b"\0link " + target).hexdigest())


def _batches(results: list[Found]) -> Iterator[list[Found]]:
    """The broker keeps an upload for only some minutes unless it is told the file's name, so batches are short."""
    batch: list[Found] = []
    for found in results:
        if len(batch) == BATCH or (batch and _size(found) * len(batch) > _BATCH_BYTES):
            yield batch
            batch = []
        batch.append(found)
    yield batch


def _size(found: Found) -> int:
    return found.stat.st_size if found.stat and stat.S_ISREG(found.stat.st_mode) else 0


def _left(entry: Entry, problem: str) -> Entry:
    return structs.replace(entry, sha256=None, problem=problem, is_left=True)


def _reader(descriptor: int) -> Callable[[int, int], bytes]:
    def read(offset: int, length: int) -> bytes:
        with contextlib.suppress(OSError):  # The next try's checksum meets the error too, and reports it.
            return os.pread(descriptor, length, offset)
        return b""

    return read
