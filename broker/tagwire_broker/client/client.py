"""The typed client that the command line and the dashboard use."""

import contextlib
import glob
import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

from msgspec import structs

from tagwire_broker.api import protocol
from tagwire_broker.api.addresses import Address
from tagwire_broker.api.errors import BrokerError, NoSuchJob, Rejected, StoreError, Unauthorized, Unreachable
from tagwire_broker.api.home import check_token, find_broker, find_token
from tagwire_broker.api.limits import MAX_PAGE_JOBS, MAX_WAIT_SECONDS
from tagwire_broker.api.models import (
    Cluster,
    Job,
    JobMetrics,
    JobOrder,
    JobPage,
    JobSpec,
    JobState,
    LogChunk,
    LogPage,
    ResultFile,
    Worker,
)
from tagwire_broker.client.bundle import Bundle
from tagwire_broker.client.calls import TRANSFER_SECONDS, Calls
from tagwire_broker.client.connection import no_broker
from tagwire_broker.client.debugger import Debugger
from tagwire_broker.client.holds import Holds
from tagwire_broker.client.results import JobResults
from tagwire_broker.diagnosis.report import Diagnosis, Profile
from tagwire_common.errors import Timeout
from tagwire_common.files.transfer import Source, upload
from tagwire_common.protocol.debugging import Breakpoint, DebugPage, DebugRequest
from tagwire_common.protocol.files import Request
from tagwire_common.protocol.views import TraceEvent
from tagwire_common.spec import BundleRef, Terminal
from tagwire_common.system.user import user_name

_POLL_SECONDS = 10.0
_INSPECTION_SECONDS = 7.0
_STORING_SECONDS = 0.05
_HELD_BYTES = 1 << 20  # Holding a job costs a connection, which takes longer than fetching less.
_DRAIN_SECONDS = 4.0
_DEBUG_SECONDS = 2.0  # The broker waits so long for the rank's worker.
_WRITE_SECONDS = 2.0  # The broker waits about so long for a store that is locked.

_T = TypeVar("_T")


class Client:
    """Calls block, and may come from any number of threads. A job is a `Job`, its id or a unique prefix of that.

    A call raises `Unreachable` after `timeout` seconds with no broker. Once `wait` or `follow` has reached the broker,
    it rides out an absence of up to `patience` seconds, and calls `on_outage` as each one begins.
    """

    def __init__(
        self,
        address: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 4.0,
        patience: float = 300.0,
        on_outage: Callable[[], object] | None = None,
    ) -> None:
        self._address = find_broker(address)
        token = _find_token(self._address) if token is None else check_token(token, "the call")
        self._calls = Calls(self._address, token, timeout, patience, on_outage)
        self._holds = Holds(self._address, token)

    @property
    def address(self) -> str:
        """The broker's `HOST:PORT`."""
        return str(self._address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Calls that are under way in other threads finish first, in their own time."""
        self._holds.close()
        self._calls.close()

    def submit(
        self,
        spec: JobSpec,
        bundle: Bundle | None = None,
        *,
        key: str | None = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> Job:
        """Returns once the job is on the broker's disk. Equal submissions with one `key` make one job.

        `progress` gets the bytes uploaded so far, and in all.
        """
        uploaded = self._upload(bundle, progress) if bundle else None
        owned = structs.replace(spec, owner=spec.owner or user_name())
        return self._calls(protocol.Submit(key or os.urandom(16).hex(), owned, uploaded), Job, patient=bool(bundle))

    def rerun(
        self,
        job: Job | str,
        *,
        ranks: int | None = None,
        args: Iterable[str] | None = None,
        resume: bool = False,
        env: Mapping[str, str] | None = None,
        key: str | None = None,
        owner: str = "",
        terminal: Terminal | None = None,
    ) -> Job:
        """Submits a job again from its stored files. With `resume`, each worker first gets that job's results.

        The values of its variables were not kept. They come from `env`, or without that from this process's own.
        """
        found = self.job(job)
        if resume and found.finished:
            self._settled(found)
        values = {name: os.environ[name] for name in found.variables if name in os.environ} if env is None else env
        request = protocol.Rerun(
            key or os.urandom(16).hex(),
            found.id,
            owner or user_name(),
            ranks,
            None if args is None else list(args),
            resume,
            dict(values),
            terminal or Terminal(),
        )
        return self._calls(request, Job)

    def delete(self, job: Job | str) -> Job:
        """Removes a finished job with its output and results, fetched or not. Returns the job as it was."""
        found = self.job(job)
        self._call(protocol.Delete(found.id), type(None), _WRITE_SECONDS)
        return found

    def files(self, job: Job | str, only: str | Iterable[str] = (), *, collect: bool = True) -> list[ResultFile]:
        """The job's results, or those that match one of the patterns in `only`.

        With `collect`, it waits for those that are on their way, and has a running job's workers deliver theirs first.
        """
        patterns = _patterns(only)
        results = JobResults(self._calls.transfer, self._settled(job, patterns, collect))
        return [results.described(name) for name in results.matching(patterns)]

    def read(self, job: Job | str, file: ResultFile | str) -> Iterator[bytes]:
        """One result, in parts. Once all are read and verified, it counts as fetched. For many, `fetch` is quicker."""
        name = file.name if isinstance(file, ResultFile) else file
        return JobResults(self._calls.transfer, self._settled(job, [glob.escape(name)], isinstance(file, str))).read(
            name
        )

    def fetch(
        self,
        job: Job | str,
        to: str | os.PathLike[str] = ".",
        only: str | Iterable[str] = (),
        *,
        force: bool = False,
        progress: Callable[[int, int], object] | None = None,
    ) -> list[Path]:
        """Writes the job's results into a folder, and returns their paths. `progress` is as for `submit`.

        Only with `force` does it replace a file that differs. If any is not fetched, it raises `FetchIncomplete` after
        it has fetched the rest.
        """
        patterns = _patterns(only)
        found = self._settled(job, patterns)
        with self.reading(found) if found.results.nbytes > _HELD_BYTES else contextlib.nullcontext():
            return JobResults(self._calls.transfer, found).fetch(Path(to), patterns, force, progress)

    def job(self, job: Job | str) -> Job:
        """The job as it is now."""
        return self._call(protocol.GetJob(_id_of(job)), Job)

    def jobs(
        self,
        *,
        states: JobState | Iterable[JobState] = (),
        search: str = "",
        limit: int = 50,
        cursor: str | None = None,
        order: JobOrder = "submitted",
        owner: str | None = None,
        since: float | None = None,
        unfetched: bool = False,
        count: bool = False,
    ) -> JobPage:
        """Newest first. Each word of `search` must be in a job's id, name, state, cause, reason, command or owner.

        In the order `finished` there are only finished jobs, with the latest to end first. `since` is the earliest
        Unix time of submission. With `count`, the page has its `total`, `newer` and `previous`.
        """
        wanted = [states] if isinstance(states, str) else list(states)
        limit = min(limit, MAX_PAGE_JOBS)
        request = protocol.ListJobs(wanted, search, limit, cursor, order, owner, since, unfetched, count)
        return self._call(request, JobPage)

    def workers(self, *, lost: bool = False) -> list[Worker]:
        """With `lost`, also those that the broker has given up."""
        return self._call(protocol.ListWorkers(lost), list[Worker])

    def drain(self, worker: Worker | str) -> Worker:
        """Has a worker, or the one with that name or id, finish its jobs and exit. It does not wait."""
        return self._call(protocol.Drain(_id_of(worker)), Worker, _DRAIN_SECONDS)

    def cluster(self) -> Cluster:
        """Counts of jobs, workers and slots, and recent throughput."""
        return self._call(protocol.GetCluster(), Cluster)

    def cancel(self, job: Job | str, *, force: bool = False) -> Job:
        """Returns before the ranks end. Those that handle SIGTERM have the job's grace, unless `force`."""
        return self._call(protocol.Cancel(_id_of(job), force), Job, _WRITE_SECONDS)

    def signal(self, job: Job | str, name: str | int) -> Job:
        """Sends every rank of a running job a signal, such as "USR1" or `signal.SIGUSR1`."""
        return self._call(protocol.Signal(os.urandom(16).hex(), _id_of(job), getattr(name, "name", str(name))), Job)

    def why(self, job: Job | str) -> Diagnosis:
        """What the job's ranks are waiting for, or how it ended."""
        return self._call(protocol.Why(_id_of(job)), Diagnosis, _INSPECTION_SECONDS)

    def profile(self, job: Job | str) -> Profile:
        """Where the job's time has gone so far. It has lines only if the job has the option `profile`."""
        if (profile := self.why(job).profile) is None:
            raise Rejected(f"job {_id_of(job)} has no profile: its ranks have not run, or it is from an older release")
        return profile

    def breakpoints(self, job: Job | str) -> list[Breakpoint]:
        """The job's threads that are stopped in the debugger. The one that has waited longest comes first."""
        return self._breakpoints(protocol.ListBreakpoints(_id_of(job))) or []

    def debug(self, job: Job | str, rank: int | None = None) -> Debugger:
        """A session with the job's ranks that stop in `breakpoint()`, or only with `rank`. Call its `attach` next."""
        name = self.job(job).id

        def exchange(request: DebugRequest) -> DebugPage:
            patient = request.action != "detach"
            return self._calls(protocol.Debug(name, request), DebugPage, _DEBUG_SECONDS, patient=patient)

        return Debugger(lambda: self._breakpoints(protocol.ListBreakpoints(name, rank), patient=True), exchange, rank)

    def metrics(self, job: Job | str, since: float = 0.0) -> JobMetrics:
        """The job's time series after the Unix time `since`, and the traffic between its ranks."""
        return self._call(protocol.GetMetrics(_id_of(job), since), JobMetrics)

    def wait(self, job: Job | str, timeout: float | None = None, *, results: bool = True) -> Job:
        """The finished job, however it ended. Raises `tagwire.Timeout`, and leaves the job alone.

        With `results`, it also waits for those to be stored, as far as the time allows.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        found = self.job(job)
        while not found.finished or (results and found.results.storing):
            wait = min(1.0 if found.finished else _POLL_SECONDS, deadline - time.monotonic())
            if wait <= 0 and found.finished:
                break
            if wait <= 0:
                raise Timeout(f"job {found.id} is still {found.state} after {timeout:g} s")
            found = self._calls(
                protocol.GetJob(found.id, wait, found.finished), Job, wait, patient=True, deadline=deadline
            )
        return found

    def logs(
        self, job: Job | str, *, after: int = 0, rank: int | None = None, tail: int | None = None, wait: float = 0.0
    ) -> LogPage:
        """One page of output, from the last `tail` lines if given. It waits up to `wait` seconds for any to come."""
        wait = min(wait, MAX_WAIT_SECONDS)
        return self._logs(protocol.GetLogs(_id_of(job), after, rank, tail, wait))

    def reading(self, job: Job | str, *others: Job | str) -> contextlib.AbstractContextManager[None]:
        """Within it, the jobs are not pruned, and a reader who lags by less than the log's limit misses nothing."""
        return self._holds.holding(tuple(map(_id_of, (job, *others))))

    def follow(self, job: Job | str, rank: int | None = None, *, tail: int | None = None) -> Iterator[LogChunk]:
        """All of a job's output, as it comes, until the job has ended."""
        job = self.job(job).id
        request = protocol.GetLogs(job, 0, rank, tail, _POLL_SECONDS)
        with self.reading(job):
            while True:
                try:
                    page = self._logs(request, patient=True)
                except NoSuchJob:  # The hold cannot be renewed with a restarted broker while this process is stopped.
                    raise BrokerError(f"job {job} was pruned before all its output had been read") from None
                yield from page.chunks
                if page.finished:
                    return
                request = protocol.GetLogs(job, page.next, rank, None, _POLL_SECONDS)

    def trace(self, job: Job | str) -> Iterator[tuple[int, list[TraceEvent]]]:
        """The events so far of a job with the `trace` option, by rank. An empty batch marks where some were dropped."""
        after: int | None = 0
        while after is not None:
            page = self._call(protocol.GetTrace(_id_of(job), after), protocol.TracePage, TRANSFER_SECONDS)
            yield from page.batches
            after = page.next

    def _logs(self, request: protocol.GetLogs, patient: bool = False) -> LogPage:
        """Finding a tail may take the broker through the whole log."""
        return self._calls(request, LogPage, request.wait + TRANSFER_SECONDS * bool(request.tail), patient=patient)

    def _breakpoints(self, request: protocol.ListBreakpoints, patient: bool = False) -> list[Breakpoint] | None:
        return self._calls(request, list[Breakpoint] | None, 0.0, patient=patient)  # type: ignore[arg-type]

    def _upload(self, bundle: Bundle, progress: Callable[[int, int], object] | None) -> BundleRef:
        has_begun = False

        def call(request: Request, shape: type[_T], /) -> _T:
            return self._calls(request, shape, patient=has_begun)

        def advance(stored: int) -> None:
            nonlocal has_begun
            has_begun = True
            if progress:
                progress(stored, bundle.nbytes)

        for _ in range(2):  # A damaged copy in the store is deleted at the first try.
            if not upload(call, [Source(bundle.sha256, bundle.nbytes, bundle.read)], progress=advance):
                return BundleRef(bundle.sha256, bundle.nbytes, bundle.path)
        raise StoreError("the store's copy of the job's files does not match its checksum; submit it again")

    def _call(self, request: Request, shape: type[_T], wait: float = 0.0) -> _T:
        return self._calls(request, shape, wait)

    def _settled(self, job: Job | str, only: Sequence[str] = (), collect: bool = True) -> Job:
        """The job, once the store has the files that its workers are in a position to give."""
        found = self.job(job)
        if collect and found.state == "running":
            request = protocol.Collect(os.urandom(16).hex(), found.id, list(only))
            while not self._calls.transfer(request, bool):
                pass
            found = self.job(found)
        while collect and found.results.storing:
            time.sleep(_STORING_SECONDS)
            found = self._calls.transfer(protocol.GetJob(found.id), Job)
        return found


def _patterns(only: str | Iterable[str]) -> list[str]:
    return [only] if isinstance(only, str) else list(only)


def _id_of(named: Job | Worker | str) -> str:
    return named.id if isinstance(named, Job | Worker) else named


def _find_token(address: Address) -> str:
    """Someone who has no token because they have never started a broker needs to hear about the broker."""
    try:
        return find_token()
    except Unauthorized as error:
        try:
            socket.create_connection(address, timeout=2.0).close()
        except OSError:
            raise Unreachable(f"{no_broker(address)} (also, {error})") from None
        raise
