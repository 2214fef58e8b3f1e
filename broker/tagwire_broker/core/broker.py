"""The broker proper. It has no socket and needs no store, so `tagwire run` embeds it as it is."""

import os
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from msgspec import structs

from tagwire_broker import diagnosis
from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.models import Job
from tagwire_broker.core.archive import Archive
from tagwire_broker.core.debug_relay import DebugRelay
from tagwire_broker.core.job_monitor import Asker, JobMonitor
from tagwire_broker.core.reachability import Reachability
from tagwire_broker.core.settings import Settings
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.scheduling.endings import CANCELLED
from tagwire_broker.scheduling.instructions import (
    Changed,
    Dismiss,
    Finished,
    Launched,
    Removed,
    Send,
    TimedOut,
    WorldEnded,
)
from tagwire_broker.scheduling.record import Ending, Record, job_of
from tagwire_broker.scheduling.scheduler import Scheduler
from tagwire_common import statuses
from tagwire_common.protocol import messages
from tagwire_common.protocol.control import Revoke
from tagwire_common.protocol.messages import FromWorker, RankSnapshot, StopMode, ToWorker
from tagwire_common.session.ends import WorkerPeer
from tagwire_common.spec import RunSpec
from tagwire_common.system.containment import contained
from tagwire_common.system.loop import Loop
from tagwire_common.version import VERSION

_STALL_SECONDS = 2.0
_ANSWER_SECONDS = 2.0
_REMEMBERED_ANSWERS = 5000
_GRACE_SECONDS = 2.5  # A partition begins up to a heartbeat after the last word, and redialling takes a second.


class Broker:
    """Drives the scheduler from a loop. Workers are given up only if somebody calls `tick`.

    No order about a job leaves before the archive has that job's state, so nothing is ever done that a restarted broker
    would not know of: above all, no rank starts twice, and no worker forgets a result that is not on disk. Likewise, a
    worker's word that it is done counts only once its output is stored. Whoever commits must call `resume` afterwards.
    """

    def __init__(
        self,
        loop: Loop,
        on_finished: Callable[[Job, Diagnosis], object] | None = None,
        archive: Archive | None = None,
        failure_timeout: float = Settings().failure_timeout,
    ) -> None:
        self.scheduler = Scheduler(failure_timeout + _GRACE_SECONDS, os.urandom, _wall_time, VERSION)
        self.on_deadlock: Callable[[Diagnosis | None], object] = lambda _: None
        """Told of a deadlock that does not end its job at once, and with None if its ranks go on after all."""
        self.on_hang: Callable[[Diagnosis], object] = lambda _: None
        """Told once of each hang that cannot be proven."""
        self.scheduler.count_mistakes = self._count_mistakes
        self.debug_relay = DebugRelay(loop, self._send)
        self._loop = loop
        self._on_finished = on_finished
        self._archive = archive or Archive()
        self._peers: dict[str, WorkerPeer] = {}
        self._workers: dict[WorkerPeer, str] = {}
        self._monitors: dict[str, JobMonitor] = {}
        self._reachability: dict[str, Reachability] = {}
        self._failure_timeout = failure_timeout
        self._held_orders: dict[str, list[Send | Dismiss]] = {}
        self._held_ends: list[tuple[str, messages.JobDone]] = []
        self._collected: deque[tuple[str, str]] = deque(maxlen=_REMEMBERED_ANSWERS)
        self._asked_at: dict[tuple[str, str], float] = {}
        self._ticked_at = self._loop.time()

    def restore(self, records: list[Record]) -> None:
        self.scheduler.restore(records, self._loop.time())
        for record in records:
            if record.launched:
                self._start_monitor(record)

    def submit(self, spec: RunSpec, key: str | None = None, fingerprint: str | None = None) -> str:
        record = self.scheduler.draft(spec, self._loop.time())
        self._archive.submitted(record, key, fingerprint)
        self.scheduler.submit(record, self._loop.time())
        self._obey()
        return record.id

    def cancel(self, job: str, mode: StopMode, graceful: bool = False) -> None:
        """If `graceful`, `mode` is for a job none of whose ranks handles SIGTERM."""
        self._stop(job, CANCELLED, mode, graceful=graceful)

    def signal(self, job: str, name: str) -> None:
        record = self.scheduler.records[job]
        if not record.launched:
            raise Rejected(f"job {job} has yet to start its ranks")
        # An order to a worker that is out of touch might be lost, and cannot be repeated.
        for share in record.shares:
            if not share.done and self.scheduler.members[share.worker].state(self._loop.time()) == "silent":
                raise Rejected(f"no rank was signalled, because worker {share.name} is not answering")
        self.scheduler.signal(job, name)
        self._obey()

    def why(self, record: Record, asker: Asker) -> None:
        """Calls `asker` once, within a few seconds."""
        if record.stop is not None and record.report and record.report.deadlocked:
            asker(record.report)  # Stopping the ranks has since broken it up.
        elif monitor := self._monitors.get(record.id):
            monitor.ask(asker)
        elif record.state == "queued":
            asker(diagnosis.queued(self.scheduler.view(record, self._loop.time()).reason))
        else:
            asker(Diagnosis("running", "its workers are getting ready to start the ranks"))

    def collect(self, job: str, key: str, only: list[str]) -> list[str]:
        """Asks the workers that run the job for its files so far. Returns those that have yet to answer."""
        record, now = self.scheduler.records.get(job), self._loop.time()
        if record is None or not record.launched:
            return []
        running = [share.worker for share in record.shares if share.folder and not share.done]
        awaited = [worker for worker in running if (worker, key) not in self._collected]
        for worker in awaited:
            if now - self._asked_at.get((worker, key), -_ANSWER_SECONDS) >= _ANSWER_SECONDS:
                self._asked_at[worker, key] = now
                self._send(worker, messages.Collect(record.attempt, key, only))
        self._asked_at = {asked: when for asked, when in self._asked_at.items() if now - when < _ANSWER_SECONDS}
        return awaited

    def drain(self, worker: str) -> None:
        self.scheduler.ask_to_drain(worker, self._loop.time())
        self._obey()

    def resume(self) -> None:
        """Goes on with what was waiting for the archive."""
        for job in [job for job in self._held_orders if self._archive.has_state_of(job)]:
            for order in self._held_orders.pop(job):
                self._order(job, order)
        ends, self._held_ends = self._held_ends, []
        for worker, done in ends:
            self._take_end(worker, done)
        self._obey()

    def tick(self) -> None:
        now = self._loop.time()
        if now - self._ticked_at > _STALL_SECONDS:
            self.scheduler.restart_clocks(now)
        self._ticked_at = now
        self._note_signs_of_life()
        for worker in self.scheduler.silent_tasks(now):
            if task := self._peers.get(worker):
                self.scheduler.acknowledged(worker, task.last_acknowledged())
        self.scheduler.tick(now)
        self._obey()

    def worker_said(self, peer: WorkerPeer, message: FromWorker) -> None:
        now = self._loop.time()
        if isinstance(message, messages.Register):
            self._register(peer, message, now)
        elif (worker := self._workers.get(peer)) is None:
            return
        elif isinstance(message, messages.Draining):
            self.scheduler.drain(worker, now)
        elif isinstance(message, messages.Stopping):
            for job in self.scheduler.members[worker].busy:
                self._await_answers(job)
            self.scheduler.worker_stopping(worker, now, message.force)
        elif isinstance(message, messages.Goodbye):
            self.scheduler.leave(worker, now)
        elif isinstance(message, messages.Debugged):
            self.debug_relay.take_answer(worker, message)
        elif part := self.scheduler.part(worker, message.job):
            record, share = part
            match message:
                case messages.Output():
                    self._archive.produced(record.id, message)
                case messages.TraceBatch():
                    with contained("keep a part of a trace"):
                        self._archive.produced(record.id, message)
                case messages.JobDone():
                    self._take_end(worker, message)
                case messages.Collected():
                    self._collected.append((worker, message.key))
                case messages.Snapshot():
                    if monitor := self._monitors.get(record.id):
                        monitor.take_snapshot(share, message)
                case messages.Breakpoints():
                    self.debug_relay.take_breakpoints(record.id, worker, message.stopped)
                case messages.CollectivesCalled():
                    if monitor := self._monitors.get(record.id):
                        monitor.findings.take_collectives(message)
                case messages.Probed():
                    if routes := self._reachability.get(record.id):
                        routes.take_answer(share, message, self._loop.time())
                        self._stop_if_cut_off(record.id, routes)
                case _:
                    if isinstance(message, messages.RankExited):
                        self._note_exit(worker, message)
                    self._note_way_out(record, message)
                    self.scheduler.handle(worker, message, now)
        self._obey()

    def _note_signs_of_life(self) -> None:
        for worker, peer in self._peers.items():
            self.scheduler.heard(worker, peer.last_heard, peer.is_connected())

    def _take_end(self, worker: str, done: messages.JobDone) -> None:
        if self._archive.store_output_of(job_of(done.job)):
            self.scheduler.handle(worker, done, self._loop.time())
        else:
            self._held_ends.append((worker, done))

    def _register(self, peer: WorkerPeer, offer: messages.Register, now: float) -> None:
        if self._peers.get(offer.worker) is not peer:
            self._hang_up(offer.worker)
        self._peers[offer.worker] = peer
        self._workers[peer] = offer.worker
        for report in offer.jobs:
            if part := self.scheduler.part(offer.worker, report.job):
                self.debug_relay.take_breakpoints(part[0].id, offer.worker, report.breakpoints)
                if monitor := self._monitors.get(part[0].id):
                    monitor.findings.note_outage()
            for event in report.events:
                if isinstance(event, messages.RankExited):
                    self._note_exit(offer.worker, event)
                if part := self.scheduler.part(offer.worker, event.job):
                    self._note_way_out(part[0], event)
        self._archive.worker_joined(offer)
        self._note_signs_of_life()
        self.scheduler.register(offer, now)

    def _note_exit(self, worker: str, exited: messages.RankExited) -> None:
        part = self.scheduler.part(worker, exited.job)
        if part and exited.rank in part[1].ranks and (monitor := self._monitors.get(part[0].id)):
            monitor.take_exit(exited)

    def _note_way_out(self, record: Record, news: FromWorker) -> None:
        """The job may be over before another round shows that its deadlock was broken."""
        monitor = self._monitors.get(record.id)
        if monitor is None or record.stop is not None:
            return
        match news:
            case messages.RankSaid(message=Revoke(context)):
                monitor.take_revocation(context)
            case messages.RankExited() | messages.RankFailing():
                monitor.take_end(news.rank, failed=news.status != 0)
            case _:
                return
        self._note_deadlock(record)

    def _note_deadlock(self, record: Record) -> None:
        standing = self._monitors[record.id].deadlock
        known, summary = record.deadlock, standing.report.summary if standing else ""
        if summary != known and record.ending is None:
            record.deadlock = summary
            self._archive.changed(record)
            if not (known and summary):
                with contained("show a deadlock"):
                    self.on_deadlock(standing.report if standing else None)

    def _note_hang(self, record: Record) -> None:
        monitor = self._monitors[record.id]
        if record.ending is None and (monitor.new_hang or record.hanging != monitor.hangs.is_hanging):
            record.hanging, record.hangs = monitor.hangs.is_hanging, record.hangs + bool(monitor.new_hang)
            self._archive.changed(record)
            if monitor.new_hang:
                with contained("show a hang"):
                    self.on_hang(monitor.new_hang)

    def _count_mistakes(self, record: Record) -> int:
        monitor = self._monitors.get(record.id)
        return len(monitor.findings.final_mistakes()) if monitor else 0

    def _send(self, worker: str, message: ToWorker) -> None:
        if peer := self._peers.get(worker):
            peer.send(message)

    def _hang_up(self, worker: str) -> None:
        if peer := self._peers.pop(worker, None):
            self._workers.pop(peer, None)
            peer.close()

    def _stop(
        self,
        job: str,
        ending: Ending,
        mode: StopMode = "terminate",
        report: Diagnosis | None = None,
        graceful: bool = False,
    ) -> None:
        record = self.scheduler.records.get(job)
        if record and record.stop is None and record.ending in (None, ending) and (monitor := self._monitors.get(job)):
            record.report = report or (monitor.deadlock.report if monitor.deadlock else monitor.diagnosis)
        self.scheduler.stop(job, ending, mode, self._loop.time(), graceful)
        if graceful:
            self._await_answers(job)
        self._obey()

    def _await_answers(self, job: str) -> None:
        def give_up() -> None:
            self.scheduler.stop_awaiting_answers(job)
            self._obey()

        self._loop.call_later(_ANSWER_SECONDS, give_up)

    def _obey(self) -> None:
        while self.scheduler.instructions:
            match self.scheduler.instructions.popleft():
                case Send(worker, messages.Registered(forget)):
                    unsettled = [each for each in forget if not self._is_settled(job_of(each))]
                    self._send(worker, messages.Registered([each for each in forget if each not in unsettled]))
                    for each in unsettled:
                        self._order(job_of(each), Send(worker, messages.Registered([each])))
                case Send(_, message) as order:
                    self._order(job_of(getattr(message, "job", "")), order)
                case Dismiss(_, job) as order:
                    self._order(job_of(job), order)
                case TimedOut(record):
                    self._loop.call_soon(self._time_out, record)
                case Changed(record):
                    self._archive.changed(record)
                case Launched(record):
                    self._archive.launched(record)
                    self._start_monitor(record)
                case WorldEnded(record, ranks):
                    if monitor := self._monitors.get(record.id):
                        monitor.take_world_end(ranks)
                case Finished(record):
                    self._finish(record)
                case Removed(worker, name, lost):
                    self._archive.worker_left(name, lost)
                    self._hang_up(worker)

    def _is_settled(self, job: str) -> bool:
        return job not in self._held_orders and self._archive.has_state_of(job)

    def _order(self, job: str, order: Send | Dismiss) -> None:
        if not self._is_settled(job):
            self._held_orders.setdefault(job, []).append(order)
        elif isinstance(order, Send):
            self._send(order.worker, order.message)
        elif (ended := self._archive.job(job)) and ended.exit_code is not None:
            self._send(order.worker, messages.Release(order.job, ended.exit_code, ended.reason))

    def _start_monitor(self, record: Record) -> None:
        self._monitors[record.id] = JobMonitor(self._loop, record, self._send, partial(self._take_round, record))
        self._reachability[record.id] = Reachability(record, self._failure_timeout)

    def _time_out(self, record: Record) -> None:
        if record.state == "running" and (ending := record.ending):
            self.why(record, lambda report: self._stop(record.id, ending, report=report, graceful=True))

    def _take_round(self, record: Record, snapshots: list[RankSnapshot], report: Diagnosis | None) -> None:
        if record.state != "running":
            return
        for snapshot in snapshots:
            record.note_usage(snapshot.rank, snapshot.usage)
            rank = record.ranks[snapshot.rank]
            if snapshot.pid and rank.pid != snapshot.pid:
                record.ranks[rank.rank] = structs.replace(rank, pid=snapshot.pid, slot=snapshot.slot)
                self._archive.changed(record)
        if snapshots:
            self._measure(record, self._monitors[record.id])
        # A rank outside the deadlock may be saving results, or about to revoke.
        if report and report.deadlocked and not report.still_running and record.spec.options.on_deadlock == "abort":
            if record.ending is None:
                record.deadlock = report.summary
            self._stop(record.id, Ending("deadlock", f"deadlock: {report.summary}", statuses.DEADLOCK), report=report)
            return
        self._note_deadlock(record)
        self._note_hang(record)
        if routes := self._reachability.get(record.id):
            for worker, order in routes.take_round(snapshots, self._loop.time()):
                self._send(worker, order)
            self._stop_if_cut_off(record.id, routes)

    def _measure(self, record: Record, monitor: JobMonitor) -> None:
        with contained("record a job's metrics"):
            self._archive.measured(record, monitor.telemetry)

    def _stop_if_cut_off(self, job: str, routes: Reachability) -> None:
        if routes.ending:  # The ranks' own waits would only blame the program.
            self._stop(job, routes.ending, report=Diagnosis("waiting", routes.ending.reason))

    def _finish(self, record: Record) -> None:
        self._reachability.pop(record.id, None)
        self.debug_relay.forget(record.id)
        monitor = self._monitors.pop(record.id, None)
        job = record.view()
        unreceived = []
        if monitor and record.stop is None:
            with contained("list the messages that were never received"):
                unreceived = diagnosis.never_received(record.unstopped(monitor.exits.values()))
        job = structs.replace(job, unreceived=unreceived)
        if record.report and job.cause == "deadlock":
            report = record.report
        else:
            report = diagnosis.finished(job.reason, record.report, unreceived)
        if monitor:
            report = monitor.findings.add_to(report, is_final=True)
            self._measure(record, monitor)
            monitor.close(report)
        self._archive.finished(job, report)
        if self._on_finished:
            self._on_finished(job, report)


def _wall_time(monotonic: float) -> float:
    return time.time() - (time.monotonic() - monotonic)
