"""Lists of jobs' results, which are remembered for a while if they are slow to get."""

import threading

from msgspec import structs

from tagwire_broker.api.models import Job, Results
from tagwire_broker.client.results import JobResults
from tagwire_common.protocol.files import Call

REMEMBERED_FILES = 1000
_REMEMBERED_SECONDS = 120


class Listings:
    """Keeps the latest long list of a finished job, so that paging through it asks the broker only once."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._lock = threading.Lock()
        self._latest: tuple[str, Results, JobResults] | None = None
        self._expiry: threading.Timer | None = None

    def of(self, job: Job, *, with_fetched: bool = False) -> JobResults:
        """Only `with_fetched` is it sure to know which files have been fetched."""
        if not job.finished or job.results.storing or job.results.files < REMEMBERED_FILES:
            return JobResults(self._call, job)
        with self._lock:
            if latest := self._latest:
                its_job, counts, results = latest
                counts = counts if with_fetched else structs.replace(counts, unfetched=job.results.unfetched)
                if (its_job, counts) == (job.id, job.results):
                    return results
            self.forget()
            results = JobResults(self._call, job)
            self._latest = job.id, job.results, results
            self._expiry = threading.Timer(_REMEMBERED_SECONDS, self.forget)
            self._expiry.daemon = True
            self._expiry.start()
            return results

    def forget(self) -> None:
        self._latest = None
        if self._expiry:
            self._expiry.cancel()
