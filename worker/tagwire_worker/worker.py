"""The worker: it carries out its broker's orders, over whatever uplink it is given."""

import os
import signal
import sys
from collections.abc import Callable

from tagwire_common.protocol import messages
from tagwire_common.protocol.messages import JobDone, Joining, Prepare, Register, Release, StopMode, ToWorker
from tagwire_common.system.cpus import usable_cores
from tagwire_common.system.machine import machine_id
from tagwire_common.version import VERSION
from tagwire_worker.context import WorkerContext
from tagwire_worker.host.probing import probe
from tagwire_worker.job import Job

JobOrder = (messages.Collect | messages.Start | messages.Signal | messages.Sample | messages.TellRanks) | (
    messages.Listen | messages.Debug | Release
)


class Worker:
    def __init__(
        self, context: WorkerContext, name: str, *, encrypt: bool = True, joining: Joining | None = None
    ) -> None:
        self.id = os.urandom(8).hex()
        self.name = name
        self.metrics_address: str | None = None
        self.draining = False
        self.jobs: dict[str, Job] = {}
        """Those that the broker has not released."""
        self.on_job_done: Callable[[], None] = lambda: None
        self._context = context
        self._encrypt = encrypt
        self._joining = joining
        self._running: set[Job] = set()
        self._waiting_for_slots: list[Prepare] = []

    @property
    def running(self) -> int:
        return len(self._running)

    def registration(self) -> Register:
        return Register(
            worker=self.id,
            name=self.name,
            version=VERSION,
            slots=self._context.slots,
            host=self._context.network.host,
            machine=machine_id(),
            cpus=sorted(os.sched_getaffinity(0)),
            cores=usable_cores(),
            is_elastic=self._context.foreground is not None,
            hostname=os.uname().nodename,
            pid=os.getpid(),
            python=sys.version.split()[0],
            encrypt=self._encrypt,
            metrics=self.metrics_address,
            draining=self.draining,
            jobs=[job.report() for job in self.jobs.values()],
            joining=self._joining,
        )

    def handle(self, message: ToWorker) -> None:
        match message:
            case messages.Registered():
                for job_id in message.forget:
                    self._forget(job_id)
            case Prepare():
                self._prepare(message)
            case messages.Rejected():
                self.stop_jobs("kill")
            case messages.Drain():
                self.drain()
            case messages.Probe():
                probe(self._context, message)
            case messages.Stop():
                self._stop(message)
            case _ if message.job in self.jobs:
                self._order(self.jobs[message.job], message)
            case messages.Sample():
                self._context.send(messages.Snapshot(message.job, message.nonce, []))

    def uplink_cleared(self) -> None:
        self._context.resume_output()

    def drain(self) -> None:
        self.draining = True
        self._context.send(messages.Draining())

    def stop_jobs(self, mode: StopMode) -> None:
        for job in list(self._running):
            job.stop(mode)

    def offer_checkpoints(self) -> None:
        """The broker then does the same with these jobs' ranks elsewhere, unless a job carries on without ours."""
        self.draining = True
        self._context.send(messages.Stopping())
        for job in list(self._running):
            job.stop("checkpoint" if job.options.grace else "terminate")
        self.wind_down(lambda job: job.options.on_failure == "continue")

    def wind_down(self, which: Callable[[Job], bool] = lambda _: True) -> None:
        """After `offer_checkpoints`, for jobs of which the broker will say no more."""
        for job in filter(which, list(self._running)):
            job.wind_down()

    def signal_ranks(self, number: int, relayed: bool = False) -> None:
        for job in list(self._running):
            job.signal(number, relayed)

    def resize_terminals(self, rows: int, columns: int) -> None:
        for job in list(self._running):
            job.resize(rows, columns)

    def _prepare(self, order: Prepare) -> None:
        job = self.jobs.get(order.job)
        if job is not None and job.share != order.share:
            job = None
        taken = {slot for each in self._running for slot in each.slots}
        slots = max(self._context.slots, len(taken) + order.slots if self._context.foreground else 0)
        free = [slot for slot in range(slots) if slot not in taken]
        is_repeated = job is not None and (job.done or job.has_world(order.world))
        if not is_repeated and len(free) < order.slots and any(each.id not in self.jobs for each in self._running):
            self._waiting_for_slots.append(order)  # The ranks of a forgotten job are still dying.
            return
        if job is None:
            job = self.jobs[order.job] = Job(self._context, order, self._job_changed)
            self._running.add(job)
        job.prepare(order, free[: order.slots])
        self._count_slots()

    def _stop(self, order: messages.Stop) -> None:
        self._waiting_for_slots = [
            each for each in self._waiting_for_slots if each.job != order.job or order.world not in (None, each.world)
        ]
        if (job := self.jobs.get(order.job)) is None:
            self._context.send(JobDone(order.job))
        elif order.world is None:
            job.stop(order.mode)
        else:
            job.stop_world(order.world, order.mode)

    def _order(self, job: Job, message: JobOrder) -> None:
        match message:
            case messages.Collect():
                job.collect(message)
            case messages.Listen():
                job.listen(message.hosts)
            case messages.Start():
                job.start(message)
            case messages.Signal():
                job.signal(signal.Signals[message.name])
            case messages.Sample():
                job.inspector.sample(message)
            case messages.TellRanks():
                job.relay.from_broker(message.message)
            case messages.Debug():
                job.debugging.handle(message)
            case Release():
                self._forget(job.id)

    def _forget(self, job_id: str) -> None:
        job = self.jobs.pop(job_id, None)
        if job in self._running:
            job.stop("kill")

    def _count_slots(self) -> None:
        self._context.busy_slots = sum(len(each.slots) for each in self._running)

    def _job_changed(self, job: Job) -> None:
        if job.done is not None:
            self._running.discard(job)
            if self.jobs.get(job.id) is job:
                self._context.send(job.done)
        self._count_slots()
        waiting, self._waiting_for_slots = self._waiting_for_slots, []
        for order in waiting:
            self._prepare(order)
        if job.done is not None:
            self.on_job_done()
