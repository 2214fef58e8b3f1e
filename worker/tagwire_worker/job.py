"""One job on one worker, from `Prepare` to `Release`."""

import os
from typing import TYPE_CHECKING

from tagwire_common.protocol.messages import (
    BundleChunk,
    Checkpointing,
    FetchBundle,
    JobDone,
    JobReport,
    Prepare,
    Prepared,
    Start,
    StopMode,
)
from tagwire_common.system.machine import explain
from tagwire_worker.context import WorkerContext
from tagwire_worker.ranks.local_ranks import LocalRanks

if TYPE_CHECKING:
    from collections.abc import Callable

    from tagwire_worker.host.job_folders import JobFolder


class Job:
    def __init__(
        self, context: WorkerContext, order: Prepare, slots: list[int], on_done: "Callable[[Job], None]"
    ) -> None:
        self.id = order.job
        self.slots = slots
        self.options = order.spec.options
        self.local_ranks: LocalRanks | None = None
        self.done: JobDone | None = None
        self._context = context
        self._order = order
        self._on_done = on_done
        self._folder: JobFolder | None = None
        self._endpoints: list[str] = []
        self._prepared: Prepared | None = None

    def prepare(self) -> None:
        """Also answers a repeated order."""
        if answer := self.done or self._prepared:
            self._context.send(answer)
        elif self.local_ranks is not None:
            self.fetch()
        elif len(self.slots) < self._order.slots:
            self._finish(f"its ranks need {self._order.slots} slots, and {len(self.slots)} are free")
        else:
            try:
                self._reserve()
            except OSError as error:
                self._fail(f"cannot prepare the job: {explain(error)}")

    def fetch(self) -> None:
        if self._folder is not None and not self._folder.complete and self.done is None:
            self._context.send(FetchBundle(self.id, self._folder.received))

    def take_chunk(self, chunk: BundleChunk) -> None:
        folder = self._folder
        if folder is None or folder.complete or self.done is not None or chunk.offset != folder.received:
            return
        try:
            folder.receive(chunk.data)
        except (OSError, ValueError) as error:
            self._unpacked(error)
            return
        if folder.complete:
            folder.unpack(lambda error: self._context.loop.call_soon_threadsafe(self._unpacked, error))
        self.fetch()

    def start(self, order: Start) -> None:
        if (
            self.local_ranks is not None
            and self._prepared is not None
            and not self.local_ranks.started
            and self.done is None
        ):
            self.local_ranks.start(order, self._folder.path if self._folder else os.curdir)

    def stop(self, mode: StopMode) -> None:
        if self.done is not None:
            self._context.send(self.done)
        elif self.local_ranks is not None:
            self.local_ranks.stop(mode)
            if mode == "checkpoint" and self.done is None:
                self._context.send(Checkpointing(self.id, self.local_ranks.checkpointing))

    def report(self) -> JobReport:
        if self.local_ranks is None:
            return JobReport(self.id, self._order.ranks, started=False, done=self.done)
        return JobReport(
            self.id,
            self._order.ranks,
            self.local_ranks.started,
            self._prepared,
            list(self.local_ranks.events),
            self.done,
            self.local_ranks.relay.pending(),
            self.local_ranks.relay.decisions(),
        )

    def _reserve(self) -> None:
        order = self._order
        self.local_ranks = LocalRanks(self._context, order, self.slots, self._finish)
        if order.listen:
            listeners = self._context.network.listen(len(order.ranks), order.hosts)
            for rank, (listener, endpoint) in zip(self.local_ranks.ranks, listeners, strict=True):
                rank.listener = listener
                self._endpoints.append(endpoint)
        if order.spec.bundle is None:
            self._ready()
        elif self._context.folders is None:
            self._fail("this worker takes no bundles")
        else:
            self._folder = self._context.folders.create(self.id, order.spec.bundle)
            self.fetch()

    def _unpacked(self, error: Exception | None) -> None:
        if self.done is not None:
            return
        if error is None:
            self._ready()
        else:
            assert self._folder is not None
            self._fail(f"cannot unpack the job's files in {self._folder.path}: {explain(error)}")

    def _ready(self) -> None:
        self._prepared = Prepared(self.id, self._endpoints)
        self._context.send(self._prepared)

    def _fail(self, error: str) -> None:
        if self.local_ranks is None:
            self._finish(error)
        else:
            self.local_ranks.fail(error)

    def _finish(self, error: str) -> None:
        self.done = JobDone(self.id, error, self.local_ranks.seconds if self.local_ranks else 0.0)
        if self._folder is not None:
            self._folder.tidy()
        self._on_done(self)
