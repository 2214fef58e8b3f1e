"""One job on one worker, from `Prepare` to `Release`."""

import os
from typing import TYPE_CHECKING

from tagwire_worker.machine import explain
from tagwire_worker.messages import (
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
from tagwire_worker.ranks.crew import Crew
from tagwire_worker.site import Site

if TYPE_CHECKING:
    from collections.abc import Callable

    from tagwire_worker.folders import JobFolder


class Job:
    def __init__(self, site: Site, order: Prepare, slots: list[int], on_done: "Callable[[Job], None]") -> None:
        self.id = order.job
        self.slots = slots
        self.options = order.spec.options
        self.crew: Crew | None = None
        self.done: JobDone | None = None
        self._site = site
        self._order = order
        self._on_done = on_done
        self._folder: JobFolder | None = None
        self._endpoints: list[str] = []
        self._prepared: Prepared | None = None

    def prepare(self) -> None:
        """Also answers a repeated order."""
        if answer := self.done or self._prepared:
            self._site.send(answer)
        elif self.crew is not None:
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
            self._site.send(FetchBundle(self.id, self._folder.received))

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
            folder.unpack(lambda error: self._site.loop.call_soon_threadsafe(self._unpacked, error))
        self.fetch()

    def start(self, order: Start) -> None:
        if self.crew is not None and self._prepared is not None and not self.crew.started and self.done is None:
            self.crew.start(order, self._folder.path if self._folder else os.curdir)

    def stop(self, mode: StopMode) -> None:
        if self.done is not None:
            self._site.send(self.done)
        elif self.crew is not None:
            self.crew.stop(mode)
            if mode == "checkpoint" and self.done is None:
                self._site.send(Checkpointing(self.id, self.crew.checkpointing))

    def report(self) -> JobReport:
        if self.crew is None:
            return JobReport(self.id, self._order.ranks, started=False, done=self.done)
        return JobReport(
            self.id,
            self._order.ranks,
            self.crew.started,
            self._prepared,
            list(self.crew.events),
            self.done,
            self.crew.relay.pending(),
            self.crew.relay.decisions(),
        )

    def _reserve(self) -> None:
        order = self._order
        self.crew = Crew(self._site, order, self.slots, self._finish)
        if order.listen:
            listeners = self._site.network.listen(len(order.ranks), order.hosts)
            for rank, (listener, endpoint) in zip(self.crew.ranks, listeners, strict=True):
                rank.listener = listener
                self._endpoints.append(endpoint)
        if order.spec.bundle is None:
            self._ready()
        elif self._site.folders is None:
            self._fail("this worker takes no bundles")
        else:
            self._folder = self._site.folders.create(self.id, order.spec.bundle)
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
        self._site.send(self._prepared)

    def _fail(self, error: str) -> None:
        if self.crew is None:
            self._finish(error)
        else:
            self.crew.fail(error)

    def _finish(self, error: str) -> None:
        self.done = JobDone(self.id, error, self.crew.seconds if self.crew else 0.0)
        if self._folder is not None:
            self._folder.tidy()
        self._on_done(self)
