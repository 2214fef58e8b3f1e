"""A job's results, as a client lists, reads and fetches them."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from msgspec import structs

from tagwire_broker.api import protocol
from tagwire_broker.api.errors import FetchIncomplete, Rejected, StoreError
from tagwire_broker.api.models import Job, ResultFile
from tagwire_common.files import names
from tagwire_common.files.saving import save
from tagwire_common.files.transfer import Damaged, Downloads, stored_files
from tagwire_common.protocol.files import BATCH, Call, Entry


class JobResults:
    """Those that the store has when it is made. Names are from the job's working directory."""

    def __init__(self, call: Call, job: Job) -> None:
        self._call = call
        self._job = job
        stored = stored_files(call, job.id) if job.folders or job.resumed else []
        self._files = names.assign(stored, directory=job.directory)
        self._by_text = {names.as_text(name): name for name in self._files}

    def matching(self, patterns: Sequence[str]) -> dict[bytes, Entry]:
        """A pattern for a name also finds the other workers' files of that name."""
        return {
            name: file.entry
            for name, file in self._files.items()
            if names.matches(name, patterns) or names.matches(names.own_name(file, self._job.directory), patterns)
        }

    def described(self, name: bytes) -> ResultFile:
        file = self._files[name]
        entry, own_name = file.entry, names.own_name(file, self._job.directory)
        return ResultFile(
            name=names.as_text(name),
            nbytes=entry.nbytes,
            sha256=None if entry.link else entry.sha256,
            worker=file.worker,
            modified_at=entry.modified_at,
            link=names.as_text(self._seen(entry.link)) if entry.link else None,
            renamed_from=None if name == own_name else names.as_text(own_name),
            fetched=file.fetched,
            problem=entry.problem,
        )

    def named(self, text: str) -> ResultFile | None:
        return self.described(self._by_text[text]) if text in self._by_text else None

    def link_text(self, name: bytes, link: bytes) -> bytes:
        """From the link's own folder."""
        return posixpath.relpath(b"/" + self._seen(link), b"/" + posixpath.dirname(name))

    def read(self, text: str) -> Iterator[bytes]:
        if (file := self.named(text)) is None:
            raise Rejected(f"job {self._job.id} has no result named {text!r}")
        if file.sha256 is None:
            raise Rejected(f"{text} is a link to {file.link}" if file.link else f"{text} is not stored: {file.problem}")
        return chain.from_iterable(self.contents([self._files[self._by_text[text]].entry]))

    def contents(self, entries: Sequence[Entry]) -> Iterator[Iterator[bytes]]:
        """The parts of each. They count as fetched only once all have been read."""
        downloads = Downloads(self._call, [(each.sha256 or "", each.nbytes) for each in entries if not each.link])

        def parts(entry: Entry) -> Iterator[bytes]:
            try:
                yield from () if entry.link else downloads.next()
            except Damaged as error:
                raise StoreError(f"{names.as_text(entry.name)}: {error}") from None

        yield from map(parts, entries)
        self._mark_fetched(entries)

    def fetch(
        self, folder: Path, patterns: Sequence[str], force: bool, progress: Callable[[int, int], object] | None
    ) -> list[Path]:
        wanted = self.matching(patterns)
        entries = {
            name: structs.replace(entry, link=self._seen(entry.link)) if entry.link else entry
            for name, entry in wanted.items()
            if entry.sha256
        }
        fetched: list[bytes] = []
        problems = []
        for name, problem in save(self._call, entries, folder, force=force, progress=progress):
            if problem:
                problems.append(f"{names.as_text(name)}: {problem}")
            else:
                fetched.append(name)
        self._mark_fetched([entries[name] for name in fetched])
        paths = [folder / os.fsdecode(name) for name in sorted(fetched)]
        # What was left for its number has no entry of its own, so any pattern may miss some.
        lacks_some = any(file.entry.is_left and (name in wanted or name == b".") for name, file in self._files.items())
        if lacks_some or any(each.state == "undelivered" for each in self._job.folders):
            problems[:0] = self._job.results.notes
        if problems:
            raise FetchIncomplete(self._job.id, problems, paths)
        return paths

    def _seen(self, name: bytes) -> bytes:
        return names.seen_from(self._job.directory, name)

    def _mark_fetched(self, entries: Sequence[Entry]) -> None:
        """If the store cannot note it, the job is only kept for longer."""
        with contextlib.suppress(StoreError):
            for start in range(0, len(entries), BATCH):
                versions = [(each.name, each.sha256) for each in entries[start : start + BATCH]]
                self._call(protocol.MarkFetched(self._job.id, versions, start + BATCH >= len(entries)), type(None))
