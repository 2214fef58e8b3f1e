"""One job on one worker, from `Prepare` to `Release`."""

from functools import partial
from typing import TYPE_CHECKING

from tagwire_common.protocol.messages import (
    Checkpointing,
    Collect,
    Collected,
    JobDone,
    JobReport,
    Prepare,
    Prepared,
    Start,
    StopMode,
)
from tagwire_common.system.machine import explain
from tagwire_worker.context import WorkerContext
from tagwire_worker.launch.plan import Setting
from tagwire_worker.ranks.local_ranks import LocalRanks

if TYPE_CHECKING:
    from collections.abc import Callable

    from tagwire_worker.folders.workspace import Workspace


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
        self._workspace: Workspace | None = None
        self._is_over = False
        self._endpoints: list[str] = []
        self._prepared: Prepared | None = None

    def prepare(self) -> None:
        """Also answers a repeated order."""
        if answer := self.done or self._prepared:
            self._context.send(answer)
        elif self.local_ranks is not None:
            return
        elif len(self.slots) < self._order.slots:
            self._finish(f"its ranks need {self._order.slots} slots, and {len(self.slots)} are free")
        else:
            try:
                self._reserve()
            except OSError as error:
                self._fail(f"cannot prepare the job: {explain(error)}")

    def collect(self, order: Collect) -> None:
        if self._workspace is not None and not self._is_over:
            self._workspace.collect(order, partial(self._context.send, Collected(self.id, order.key)))

    def start(self, order: Start) -> None:
        if (
            self.local_ranks is not None
            and self._prepared is not None
            and not self.local_ranks.started
            and not self._is_over
        ):
            self.local_ranks.start(order, self._workspace.setting if self._workspace else Setting())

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
            self.local_ranks.debugging.breakpoints(),
        )

    def _reserve(self) -> None:
        order = self._order
        self.local_ranks = LocalRanks(self._context, order, self.slots, self._finish)
        if order.listen:
            listeners = self._context.network.listen(len(order.ranks), order.hosts)
            for rank, (listener, endpoint) in zip(self.local_ranks.ranks, listeners, strict=True):
                rank.listener = listener
                self._endpoints.append(endpoint)
        if not (order.spec.bundle or order.spec.python or order.spec.requirements):
            self._ready("")
        elif self._context.workspaces is None:
            self._fail("this worker takes no submitted jobs")
        else:
            from tagwire_worker.folders.workspace import Workspace  # `tagwire run` need not load it.

            self._workspace = Workspace(self._context.loop, self._context.workspaces, order)
            self._workspace.prepare(self._ready)

    def _ready(self, problem: str) -> None:
        if self._is_over:
            return
        if problem:
            self._fail(problem)
        else:
            self._prepared = Prepared(self.id, self._endpoints, self._workspace.folder if self._workspace else "")
            self._context.send(self._prepared)

    def _fail(self, error: str) -> None:
        if self.local_ranks is None:
            self._finish(error)
        else:
            self.local_ranks.fail(error)

    def _finish(self, error: str) -> None:
        seconds = self.local_ranks.seconds if self.local_ranks else 0.0

        def report(has_results: bool) -> None:
            self.done = JobDone(self.id, error, seconds, has_results)
            self._on_done(self)

        self._is_over = True
        if self._workspace is None:
            report(has_results=False)
        else:
            self._workspace.close(bool(self.local_ranks and self.local_ranks.started), report)
