"""Finds the files that a job has made or changed in its folder, and has the broker store them."""

import contextlib
import hashlib
import heapq
import os
import stat
from collections.abc import Callable, Iterable, Iterator

from msgspec import structs

from tagwire_common.files import names
from tagwire_common.files.transfer import Source, stored_files, upload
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

    def __init__(self, folder: JobFolder, job: str, call: Call, carrier: str, is_adopted: bool) -> None:
        self._folder = folder
        self._call = call
        self._request = Deliver(job, folder.path.name, carrier)
        self._sent: dict[bytes, Entry] = {}
        self._is_adopted = is_adopted
        self._has_uncounted = False  # The broker counts a job's files only when a round or the delivery ends.

    def offer(self) -> Receipt:
        return self._call(self._request, Receipt)

    def send_round(self, receipt: Receipt, is_wanted: Callable[[bytes], bool]) -> None:
        self._send_changes(receipt, is_wanted)
        self._tell(structs.replace(self._request, ends="round"))

    def send_all(self, receipt: Receipt) -> bool:
        """Whether any file is left here. It can be called again, to send what the store has not taken."""
        if self._is_adopted:
            files = stored_files(self._call, self._request.job, self._request.folder)
            self._sent = {file.entry.name: file.entry for file in files}
            self._is_adopted = False
        if receipt.is_delivered:
            self._send_rest(receipt)
        else:
            self._send_changes(receipt, lambda _: True)
        if self._has_uncounted or not receipt.is_delivered:
            self._tell(structs.replace(self._request, ends="delivery"))
        return any(entry.is_left for entry in self._sent.values())

    def _tell(self, news: Deliver) -> None:
        self._call(news, Receipt)
        self._has_uncounted = news.ends is None

    def _send_changes(self, receipt: Receipt, is_wanted: Callable[[bytes], bool]) -> None:
        originals = self._folder.originals
        intact: set[bytes] = set()

        def changed() -> Iterator[Found]:
            for found in filter(lambda each: is_wanted(each.name), self._folder.walk()):
                if self._folder.is_original(found):
                    intact.add(found.name)
                else:
                    yield found

        present = self._send(_within(changed(), MAX_RESULT_FILES, receipt, 0, receipt.room + receipt.stored))
        if not self._folder.path.is_dir():  # Somebody has removed it, so the store's copies are the only ones.
            return
        self._retract([name for name in self._sent if name not in present and is_wanted(name)])
        # An inherited file that was once seen changed counts as new from then on, since the store has let it go.
        current = {(name, entry.sha256) for name, entry in self._sent.items()}
        inherited = {name: each.inherited_as for name, each in originals.items() if name not in intact}
        outdated = {name: each for name, each in inherited.items() if each and each not in current and is_wanted(name)}
        self._say_gone(list(outdated.values()))
        for name in outdated:
            del originals[name]

    def _send_rest(self, receipt: Receipt) -> None:
        """The limit may have been raised, room made, or files moved or compressed."""

        def is_settled(found: Found) -> bool:
            if (sent := self._sent.get(found.name)) is None:
                return self._folder.is_original(found, verify=False)
            state = found.stat and (_size(found), found.stat.st_mtime)
            return not sent.is_left and state == (sent.nbytes, sent.modified_at)

        rest = (found for found in self._folder.walk() if not is_settled(found))
        most = MAX_RESULT_FILES - sum(not entry.is_left for entry in self._sent.values())
        present = self._send(_within(rest, most, receipt, receipt.stored, receipt.room))
        self._retract([name for name, entry in self._sent.items() if entry.is_left and name not in present])

    def _send(self, results: list[Found]) -> set[bytes]:
        """Returns the names of those that are still there."""
        present: set[bytes] = set()
        for batch in _batches(results):
            entries = self._store(batch)
            present.update(entry.name for entry in entries)
            if fresh := [entry for entry in entries if entry != self._sent.get(entry.name)]:
                self._tell(structs.replace(self._request, changed=fresh))
                self._sent.update((entry.name, entry) for entry in fresh)
        return present

    def _retract(self, vanished: list[bytes]) -> None:
        self._say_gone([(name, self._sent[name].sha256) for name in vanished])
        for name in vanished:
            del self._sent[name]

    def _say_gone(self, gone: list[Version]) -> None:
        for start in range(0, len(gone), BATCH):
            self._tell(structs.replace(self._request, gone=gone[start : start + BATCH]))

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


def _within(candidates: Iterator[Found], most: int, receipt: Receipt, taken: int, room: int) -> list[Found]:
    """Gives a problem to those over a limit. The smallest come first, so that one huge file costs the job no other."""
    results = heapq.nsmallest(max(0, most) + 1, candidates, key=lambda found: (_size(found), found.name))
    if len(results) > most:
        results[-1] = Found(_WHOLE_FOLDER, None, f"over the limit of {MAX_RESULT_FILES:,} files")
    for index, found in enumerate(results):
        if found.stat and _size(found) > receipt.limit - taken:
            results[index] = found._replace(
                problem=f"over the broker's --result-limit of {rounded_size(receipt.limit)}"
            )
        elif _size(found) > room:
            results[index] = found._replace(problem=_NO_ROOM)
        else:
            taken, room = taken + _size(found), room - _size(found)
    return results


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
