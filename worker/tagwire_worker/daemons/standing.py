"""A worker that serves a broker in another process, until it is told to stop."""

import logging
import signal
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from tagwire_common.errors import Error
from tagwire_common.protocol.messages import Drain, FromWorker, Goodbye, Joining, Register, Rejected, Stopping, ToWorker
from tagwire_common.statuses import OWN_FAILURE
from tagwire_common.system.loop import Loop, Timer
from tagwire_common.system.machine import explain, raise_descriptor_limit
from tagwire_worker.context import Foreground, WorkerContext
from tagwire_worker.daemons.metrics import WorkerMetrics
from tagwire_worker.foreground.signals import StopSignals
from tagwire_worker.host.network import Network, interface_for
from tagwire_worker.uplink.dialer import Dialer
from tagwire_worker.uplink.file_calls import Connections, FileCalls
from tagwire_worker.uplink.spool import Spool
from tagwire_worker.worker import Worker

log = logging.getLogger("tagwire.worker")

_GOODBYE_SECONDS = 1.0
_WATCH_SECONDS = 0.25


class WorkDir(Struct, frozen=True):
    """Where a worker that takes submitted jobs keeps their folders and environments."""

    root: Path
    connect: Callable[[str, str], Connections]
    keep_days: float | None = None
    """For files that the broker has not taken. By default they stay."""


class WorkerSettings(Struct, frozen=True, kw_only=True):
    endpoint: Callable[[bool], str]
    """It is told whether the worker has jobs, which only their own broker must hear of."""
    token: Callable[[], str]
    name: str
    slots: int
    advertise: str | None = None
    ports: range | None = None
    encrypt: bool = True
    metrics_host: str | None = None
    """By default, the interface that the ranks listen on."""
    metrics_port: int = 0
    work_dir: WorkDir | None = None
    joining: Joining | None = None


class Daemon:
    """It stands between the `Worker` and its `Dialer`, to see to the process's own life."""

    def __init__(self, settings: WorkerSettings, foreground: Foreground | None = None) -> None:
        self.loop = Loop(on_error=lambda error: log.error("unexpected error", exc_info=error))
        self.status = 0
        self._settings = settings
        self._network = Network(settings.advertise, settings.ports)
        spool = Spool(settings.work_dir.root if settings.work_dir else None)
        self._dialer = Dialer(self.loop, self._endpoint, settings.token, self._network, spool)
        self._context = WorkerContext(self.loop, self, self._network, settings.slots, foreground=foreground)
        self._worker = Worker(self._context, settings.name, encrypt=settings.encrypt, joining=settings.joining)
        self._worker.on_job_done = self._dialer.on_heard = self._advance
        self._metrics: WorkerMetrics | None = None
        self._metrics_interface = ""
        self._file_calls: FileCalls | None = None
        self._stop_signals = StopSignals()
        self._recheck: Timer | None = None
        self._signalled = False
        self._stopping = False
        self._leaving = False
        self._patient = True

    def run(self) -> int:
        raise_descriptor_limit()
        try:
            self._serve_metrics()
            for number in (signal.SIGTERM, signal.SIGINT):
                self.loop.add_signal_handler(number, self.signalled, number)
            if self._settings.work_dir:
                self._open_work_dir(self._settings.work_dir)
            self._dialer.open(self)
            self.loop.run_forever()
        finally:
            if self._metrics is not None:
                self._metrics.close()
            if self._file_calls is not None:
                self._file_calls.close_idle()
            self._dialer.close()
            self.loop.close()
        return self.status

    @property
    def responsive(self) -> bool:
        return self._dialer.registered and not self._dialer.paused

    @property
    def congested(self) -> bool:
        return self._dialer.congested

    def send(self, message: FromWorker) -> None:
        if not self._leaving:
            self._dialer.send(message)

    def registration(self) -> Register:
        try:
            self._serve_metrics()
        except Error as error:
            log.warning("%s", error)
        return self._worker.registration()

    def handle(self, message: ToWorker) -> None:
        if isinstance(message, Rejected):
            self._patient = False
            self.fail(message.reason)
        elif not self._leaving:
            self._worker.handle(message)
            if isinstance(message, Drain):
                if message.refusal:
                    log.error("%s", message.refusal)
                    self.status = OWN_FAILURE
                log.info("draining, as the broker asks: exits after its %d running job(s)", len(self._worker.jobs))

    def uplink_cleared(self) -> None:
        if not self.congested:
            self._worker.uplink_cleared()

    def signalled(self, number: int) -> None:
        if self._signalled:
            self.stop(number)
            return
        self._signalled = True
        if self._worker.jobs:
            log.info(
                "draining: exits after its %d running job(s); a second signal stops it now", len(self._worker.jobs)
            )
        self._worker.drain()
        self.loop.call_later(_GOODBYE_SECONDS, self._lose_patience)
        self._advance()

    def stop(self, number: int) -> None:
        """The first time, ranks that handle SIGTERM get their grace. The next, they are killed."""
        if self._stop_signals.is_echo(number):
            return
        if self._stopping:
            self.send(Stopping(force=True))
            self._worker.stop_jobs("kill")
            self.leave()
        elif not self._worker.running and not self._is_delivering():
            log.info("stopping")
            self.leave()
        else:
            log.info("stopping; ranks that handle SIGTERM have their job's grace, and a further signal kills them")
            self._stopping = True
            self._worker.offer_checkpoints()
            self._watch_broker()

    def fail(self, reason: str) -> None:
        if not self._leaving:
            log.error("%s", reason)
            self.status = OWN_FAILURE
            self.leave()

    def leave(self) -> None:
        """Says goodbye first, so that the broker blames the worker's going and not the ranks that it ends."""
        if not self._leaving:
            self.send(Goodbye())
            self._leaving = True
            self._worker.stop_jobs("terminate")
            self.loop.call_later(_GOODBYE_SECONDS, self._lose_patience)
        self._advance()

    def finish(self) -> None:
        self.loop.stop()

    def _endpoint(self) -> str:
        return self._settings.endpoint(bool(self._worker.jobs))

    def _open_work_dir(self, work_dir: WorkDir) -> None:
        from tagwire_worker.folders.deliveries import Deliveries  # `tagwire join` need not load these.
        from tagwire_worker.folders.environments import Environments
        from tagwire_worker.folders.workspace import Workspaces

        calls = self._file_calls = FileCalls(work_dir.connect, self._endpoint, self._settings.token)
        deliveries = Deliveries(work_dir.root, calls, self._worker.id, work_dir.keep_days)
        environments = Environments(work_dir.root / "environments")
        self._context.workspaces = Workspaces(calls, deliveries, environments)
        deliveries.on_sweep = calls.close_idle
        deliveries.start()
        environments.prune_regularly()

    def _is_delivering(self) -> bool:
        """A worker that leaves in good order first stores its jobs' results, if the broker can take them."""
        workspaces = self._context.workspaces
        return workspaces is not None and workspaces.deliveries.busy and self.responsive

    def _watch_broker(self) -> None:
        """Slurm's SIGTERM also ends a broker that the batch script started, and then nobody is left to wait for."""
        if not self._dialer.registered:
            self._worker.wind_down()
            self._advance()
        self.loop.call_later(_WATCH_SECONDS, self._watch_broker)

    def _lose_patience(self) -> None:
        self._patient = False
        self._advance()

    def _advance(self) -> None:
        # Orders come ahead of the acknowledgement of `Draining`, so once it is in, no job is on its way.
        settled = self._dialer.idle or not self._dialer.registered or not self._patient
        if not settled or self._worker.running:
            return
        if self._leaving:
            self.finish()
        elif self._is_delivering():
            self._advance_later()
        elif self._worker.draining and (not self._worker.jobs or (self._stopping and not self._awaits_release())):
            self._patient = True
            self.leave()

    def _advance_later(self) -> None:
        """The broker may go away meanwhile, and then nothing else would happen."""
        if self._worker.draining:
            if self._recheck is not None:
                self._recheck.cancel()
            self._recheck = self.loop.call_later(_WATCH_SECONDS, self._advance)

    def _awaits_release(self) -> bool:
        """Whether a worker that has been told to stop stays until its jobs have ended everywhere."""
        return False

    def _serve_metrics(self) -> None:
        settings = self._settings
        interface = settings.metrics_host or interface_for(self._network.host)
        if interface != self._metrics_interface:
            port = settings.metrics_port
            try:
                server = WorkerMetrics(self._context.slot_table.read, interface, port, read_status=self._status)
            except OSError as error:
                advice = "choose another with --metrics-port"
                raise Error(f"cannot serve /metrics on {interface} port {port}: {explain(error)}; {advice}") from None
            if self._metrics is not None:
                self._metrics.close()
            self._metrics, self._metrics_interface = server, interface
        assert self._metrics is not None
        host = settings.metrics_host if settings.metrics_host not in (None, "0.0.0.0") else self._network.host
        self._worker.metrics_address = f"{host}:{self._metrics.port}"

    def _status(self) -> tuple[bool, int, int]:
        return self._dialer.registered, self._dialer.malformed, self._context.refused_connections
