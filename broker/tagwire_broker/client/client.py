"""The typed client that the command line and the dashboard use."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Self, TypeVar

import msgspec
import zmq

from tagwire_broker.api import protocol
from tagwire_broker.api.addresses import Address
from tagwire_broker.api.errors import BrokerError, NoSuchJob, Rejected, Unauthorized, Unreachable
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
    Worker,
)
from tagwire_broker.client.bundle import Bundle
from tagwire_broker.client.connection import Connection, no_broker
from tagwire_broker.client.holds import Holds
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_common.errors import Timeout
from tagwire_common.protocol.messages import BUNDLE_CHUNK_BYTES
from tagwire_common.protocol.views import TraceEvent
from tagwire_common.session.sockets import Context
from tagwire_common.spec import BundleRef

_POLL_SECONDS = 10.0
_INSPECTION_SECONDS = 7.0
_TRANSFER_SECONDS = 30.0  # For a mebibyte over a slow link.
_DRAIN_SECONDS = 4.0
_WRITE_SECONDS = 2.0  # The broker waits about so long for a store that is locked.
_IDLE_CONNECTIONS = 8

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
        self._token = _find_token(self._address) if token is None else check_token(token, "the call")
        self._timeout = timeout
        self._patience = patience
        self._on_outage = on_outage
        self._context: Context = zmq.Context()
        self._holds = Holds(self._address, self._token)
        self._lock = threading.Lock()
        self._idle: list[Connection] = []
        self._busy = 0
        self._closed = False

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
        with self._lock:
            self._closed = True
            self._tidy()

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
        request = protocol.Submit(key or os.urandom(16).hex(), spec, uploaded)
        return self._call(request, Job, _TRANSFER_SECONDS, patient=bundle is not None)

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
    ) -> JobPage:
        """Newest first. Each word of `search` must be in a job's id, name, state, cause, reason or command.

        In the order `finished` there are only finished jobs, with the latest to end first.
        """
        wanted = [states] if isinstance(states, str) else list(states)
        return self._call(protocol.ListJobs(wanted, search, min(limit, MAX_PAGE_JOBS), cursor, order), JobPage)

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

    def metrics(self, job: Job | str, since: float = 0.0) -> JobMetrics:
        """The job's time series after the Unix time `since`, and the traffic between its ranks."""
        return self._call(protocol.GetMetrics(_id_of(job), since), JobMetrics)

    def wait(self, job: Job | str, timeout: float | None = None) -> Job:
        """The finished job, however it ended. Raises `tagwire.Timeout`, and leaves the job alone."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        found = self.job(job)
        while not found.finished:
            wait = min(_POLL_SECONDS, deadline - time.monotonic())
            if wait <= 0:
                raise Timeout(f"job {found.id} is still {found.state} after {timeout:g} s")
            found = self._call(protocol.GetJob(found.id, wait), Job, wait, patient=True, deadline=deadline)
        return found

    def logs(
        self, job: Job | str, *, after: int = 0, rank: int | None = None, tail: int | None = None, wait: float = 0.0
    ) -> LogPage:
        """One page of output, from the last `tail` lines if given. It waits up to `wait` seconds for any to come."""
        wait = min(wait, MAX_WAIT_SECONDS)
        return self._logs(protocol.GetLogs(_id_of(job), after, rank, tail, wait))

    def reading(self, job: Job | str) -> contextlib.AbstractContextManager[None]:
        """Within it, the job is not pruned, and a reader who lags by less than the log's limit misses nothing."""
        return self._holds.holding(_id_of(job))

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
            page = self._call(protocol.GetTrace(_id_of(job), after), protocol.TracePage, _TRANSFER_SECONDS)
            yield from page.batches
            after = page.next

    def _logs(self, request: protocol.GetLogs, patient: bool = False) -> LogPage:
        """Finding a tail may take the broker through the whole log."""
        return self._call(request, LogPage, request.wait + _TRANSFER_SECONDS * bool(request.tail), patient=patient)

    def _upload(self, bundle: Bundle, progress: Callable[[int, int], object] | None) -> BundleRef:
        stored = 0
        while stored < bundle.nbytes:
            part = protocol.Upload(bundle.sha256, stored, bundle.read(stored, BUNDLE_CHUNK_BYTES))
            stored = self._call(part, int, _TRANSFER_SECONDS, patient=stored > 0)
            if progress:
                progress(stored, bundle.nbytes)
        return BundleRef(bundle.sha256, bundle.nbytes)

    def _call(
        self,
        request: protocol.Request,
        shape: type[_T],
        wait: float = 0.0,
        *,
        patient: bool = False,
        deadline: float = float("inf"),
    ) -> _T:
        try:
            body = msgspec.msgpack.encode(request)
        except UnicodeEncodeError as error:
            raise Rejected(f"a name, argument or variable is not valid UTF-8: {error.reason}") from None
        except OverflowError:
            raise Rejected("a number in the request is out of range") from None
        absent_since = None
        while True:
            try:
                return msgspec.msgpack.decode(self._exchange(body, wait), type=shape)
            except msgspec.DecodeError as error:
                raise BrokerError(f"cannot read the broker's reply; is it a newer tagwire? ({error})") from None
            except (Unreachable, Unauthorized):  # A broker that came back with the wrong token may yet be put right.
                now = time.monotonic()
                if not patient or now >= min(deadline, (absent_since or now) + self._patience):
                    raise
                if absent_since is None and self._on_outage:
                    self._on_outage()
                absent_since = absent_since or now

    def _exchange(self, request: bytes, wait: float) -> bytes:
        with self._lock:
            if self._closed:
                raise ValueError("the client is closed")
            connection = self._idle.pop() if self._idle else Connection(self._context, self._address, self._token)
            self._busy += 1
        reusable = False
        try:
            reply = connection.call(request, self._timeout, wait)
            reusable = True
        finally:
            with self._lock:
                self._busy -= 1
                if reusable and len(self._idle) < _IDLE_CONNECTIONS:
                    self._idle.append(connection)
                else:
                    connection.close()
                self._tidy()
        return reply

    def _tidy(self) -> None:
        if self._closed:
            while self._idle:
                self._idle.pop().close()
            if not self._busy:
                self._context.term()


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
