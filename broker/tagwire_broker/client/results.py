"""A job's results, as a client lists, reads and fetches them."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from tagwire_broker.api import protocol
from tagwire_broker.api.errors import FetchIncomplete, Rejected, StoreError
from tagwire_broker.api.models import Job, ResultFile
from tagwire_common.files import names
from tagwire_common.files.saving import save
from tagwire_common.files.transfer import Damaged, Downloads, stored_files
from tagwire_common.protocol.files import BATCH, Call, Entry, StoredFile


class JobResults:
    """Those that the store has when it is made. Names are from the job's working directory."""

    def __init__(self, call: Call, job: Job, patterns: Sequence[str] = ()) -> None:
        self._call = call
        self._job = job
        stored = stored_files(call, job.id) if job.folders or job.resumed else []
        named = names.assign(stored, directory=job.directory)
        self._files = {
            name: file
            for name, file in named.items()
            if names.matches(name, patterns) or names.matches(names.own_name(file, job.directory), patterns)
        }
        self._by_text = {names.as_text(name): file for name, file in self._files.items()}

    def listing(self) -> list[ResultFile]:
        return [self._describe(name, file) for name, file in self._by_text.items()]

    def has(self, file: ResultFile) -> bool:
        return file.name in self._by_text and self._by_text[file.name].entry.sha256 == file.sha256

    def read(self, name: str) -> Iterator[bytes]:
        if name not in self._by_text:
            raise Rejected(f"job {self._job.id} has no result named {name!r}")
        entry = self._by_text[name].entry
        if entry.sha256 is None:
            raise Rejected(f"{name} is not stored: {entry.problem}")
        if entry.link is not None:
            raise Rejected(f"{name} is a link to {names.as_text(self._seen(entry.link))}")
        return self._parts(name, entry, entry.sha256)

    def fetch(self, folder: Path, force: bool, progress: Callable[[int, int], object] | None) -> list[Path]:
        entries = {name: file.entry for name, file in self._files.items() if file.entry.sha256}
        linked = {
            name: structs.replace(each, link=self._seen(each.link)) for name, each in entries.items() if each.link
        }
        fetched: list[bytes] = []
        problems = []
        for name, _, problem in save(self._call, entries | linked, folder, force=force, progress=progress):
            if problem:
                problems.append(f"{names.as_text(name)}: {problem}")
            else:
                fetched.append(name)
        self._mark_fetched([entries[name] for name in fetched])
        paths = [folder / os.fsdecode(name) for name in sorted(fetched)]
        lacks_some = any(file.entry.is_left for file in self._files.values())
        if lacks_some or any(each.state == "undelivered" for each in self._job.folders):
            problems[:0] = self._job.results.notes
        if problems:
            raise FetchIncomplete(self._job.id, problems, paths)
        return paths

    def _seen(self, name: bytes) -> bytes:
        return names.seen_from(self._job.directory, name)

    def _describe(self, name: str, file: StoredFile) -> ResultFile:
        entry = file.entry
        own_name = names.as_text(names.own_name(file, self._job.directory))
        return ResultFile(
            name=name,
            nbytes=entry.nbytes,
            sha256=None if entry.link else entry.sha256,
            worker=file.worker,
            modified_at=entry.modified_at,
            link=names.as_text(self._seen(entry.link)) if entry.link else None,
            renamed_from=None if name == own_name else own_name,
            fetched=file.fetched,
            problem=entry.problem,
        )

    def _parts(self, name: str, entry: Entry, sha256: str) -> Iterator[bytes]:
        try:
            yield from Downloads(self._call, [(sha256, entry.nbytes)]).next()
        except Damaged as error:
            raise StoreError(f"{name}: {error}") from None
        self._mark_fetched([entry])

    def _mark_fetched(self, entries: list[Entry]) -> None:
        """If the store cannot note it, the job is only kept for longer."""
        with contextlib.suppress(StoreError):
            for start in range(0, len(entries), BATCH):
                versions = [(each.name, each.sha256) for each in entries[start : start + BATCH]]
                self._call(protocol.MarkFetched(self._job.id, versions, start + BATCH >= len(entries)), type(None))
