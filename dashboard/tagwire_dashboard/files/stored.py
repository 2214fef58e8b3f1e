"""A job's stored results, read in bulk, and remembered for a while if listing them is slow."""

import posixpath
import threading
from collections.abc import Iterator, Sequence

from msgspec import structs

from tagwire_broker.api.errors import StoreError
from tagwire_broker.api.models import Job, ResultFile, Results
from tagwire_broker.client.results import JobResults
from tagwire_common.files import names
from tagwire_common.files.transfer import Damaged, Downloads
from tagwire_common.protocol.files import Call, Entry

REMEMBERED_FILES = 1000
_REMEMBERED_SECONDS = 120


class StoredResults(JobResults):
    def matching(self, patterns: Sequence[str]) -> dict[bytes, Entry]:
        return {
            name: file.entry
            for name, file in self._files.items()
            if names.matches(name, patterns) or names.matches(names.own_name(file, self._job.directory), patterns)
        }

    def described(self, name: bytes) -> ResultFile:
        return self._describe(names.as_text(name), self._files[name])

    def named(self, text: str) -> ResultFile | None:
        return self._describe(text, self._by_text[text]) if text in self._by_text else None

    def link_text(self, name: bytes, link: bytes) -> bytes:
        """From the link's own folder."""
        return posixpath.relpath(b"/" + self._seen(link), b"/" + posixpath.dirname(name))

    def contents(self, entries: Sequence[Entry]) -> Iterator[Iterator[bytes]]:
        """The parts of each, with small files in batches. They count as fetched only once all have been read."""
        downloads = Downloads(self._call, [(each.sha256 or "", each.nbytes) for each in entries if not each.link])

        def parts(entry: Entry) -> Iterator[bytes]:
            try:
                yield from () if entry.link else downloads.next()
            except Damaged as error:
                raise StoreError(f"{names.as_text(entry.name)}: {error}") from None

        yield from map(parts, entries)
        self._mark_fetched(list(entries))


class Listings:
    """Keeps the latest long list of a finished job, so that paging through it asks the broker only once."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._lock = threading.Lock()
        self._latest: tuple[str, Results, StoredResults] | None = None
        self._expiry: threading.Timer | None = None

    def of(self, job: Job, *, with_fetched: bool = False) -> StoredResults:
        """Only `with_fetched` is it sure to know which files have been fetched."""
        if not job.finished or job.results.storing or job.results.files < REMEMBERED_FILES:
            return StoredResults(self._call, job)
        with self._lock:
            if latest := self._latest:
                its_job, counts, results = latest
                counts = counts if with_fetched else structs.replace(counts, unfetched=job.results.unfetched)
                if (its_job, counts) == (job.id, job.results):
                    return results
            self.forget()
            results = StoredResults(self._call, job)
            self._latest = job.id, job.results, results
            self._expiry = threading.Timer(_REMEMBERED_SECONDS, self.forget)
            self._expiry.daemon = True
            self._expiry.start()
            return results

    def forget(self) -> None:
        self._latest = None
        if self._expiry:
            self._expiry.cancel()
