"""One job on one worker, from `Prepare` to `Release`."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tagwire_common.protocol.messages import (
    CannotListen,
    Checkpointing,
    Collect,
    Collected,
    JobDone,
    JobReport,
    Joined,
    Prepare,
    Prepared,
    RankExited,
    RankFailing,
    Start,
    Started,
    StopMode,
    TimeIsUp,
    WorldDone,
)
from tagwire_common.protocol.requests import Request, Spawn
from tagwire_common.system.machine import explain
from tagwire_worker.context import WorkerContext
from tagwire_worker.launch.plan import Setting
from tagwire_worker.launch.template import Template
from tagwire_worker.ranks.debugging import Debugging
from tagwire_worker.ranks.inspection import Inspector
from tagwire_worker.ranks.introductions import Introductions
from tagwire_worker.ranks.local_ranks import LocalRanks
from tagwire_worker.ranks.rank import Rank
from tagwire_worker.ranks.relay import Relay
from tagwire_worker.ranks.time_limit import TimeLimit

if TYPE_CHECKING:
    from tagwire_worker.folders.workspace import Workspace

Event = Started | Joined | RankFailing | RankExited | TimeIsUp


class Job:
    """It ends here with its first world. Once it has been given a spawned one, it stays until it is stopped, so that
    the worlds that come and go find one folder and one environment.
    """

    def __init__(self, context: WorkerContext, order: Prepare, on_change: "Callable[[Job], None]") -> None:
        """`on_change` is called when slots have become free, and when it is `done`."""
        self.id = order.job
        self.share = order.share
        self.options = order.spec.options
        self.done: JobDone | None = None
        self.ranks: dict[int, Rank] = {}
        """Those of the worlds that the broker still lists."""
        self.relay = Relay(order.job, self.ranks)
        self.inspector = Inspector(context.loop, self.ranks, context.send)
        self.debugging = Debugging(context, order.job)
        self.introductions = Introductions()
        self.template = Template(context)
        self._context = context
        self._order = order
        self._on_change = on_change
        self._worlds: dict[int, LocalRanks] = {}
        self._events: list[Event] = []
        """What a broker that comes back must hear again."""
        self._workspace: Workspace | None = None
        self._time_limit: TimeLimit | None = None
        self._started_at: float | None = None
        self._ended_at = 0.0
        self._neighbours_slots = 0
        """Those in use on other workers that share this one's CPUs, as the broker last said."""
        self._error = ""
        self._is_ready = self._is_kept = self._is_over = False

    @property
    def slots(self) -> list[int]:
        return [slot for world in self._live_worlds for slot in world.slots]

    def has_world(self, first: int) -> bool:
        return first in self._worlds

    def prepare(self, order: Prepare, slots: list[int]) -> None:
        """Also answers a repeated order."""
        if self._is_over:
            if self.done and order.world == self._order.world:
                self._context.send(self.done)
            return
        if order.world in self._worlds:
            self._say_prepared()
            return
        self._is_kept |= order.spawned is not None
        try:
            if len(slots) < order.slots:
                raise ValueError(f"its ranks need {order.slots} slots, and {len(slots)} are free")
            world = LocalRanks(self._context, self, order, slots, partial(self._world_ended, order.world))
        except (OSError, ValueError) as error:
            self._is_kept &= self._is_ready
            self._world_ended(order.world, f"cannot prepare the job: {explain(error)}")
            return
        self._worlds[order.world] = world
        self._neighbours_slots = max(order.machine_slots - self._context.busy_slots - order.slots, 0)
        try:
            if order.listen:
                world.listen(order.hosts)
            if self._is_ready:
                self._say_prepared()
            else:
                self._open_workspace()
        except OSError as error:
            self._ready(f"cannot prepare the job: {explain(error)}")

    def listen(self, hosts: list[str]) -> None:
        try:
            for world in self._live_worlds:
                world.listen(hosts)
        except OSError as error:
            self._context.send(CannotListen(self.id, explain(error)))
        else:
            self._say_prepared()

    def collect(self, order: Collect) -> None:
        if self._workspace is not None and not self._is_over:
            self._workspace.collect(order, partial(self._context.send, Collected(self.id, order.key)))

    def start(self, order: Start) -> None:
        if self._is_over or not self._is_ready:
            return
        listed, earlier = {world.first: world for world in order.worlds}, self.introductions.start
        for world in earlier.worlds if earlier else ():
            if world.first not in listed:
                self.relay.forget(world.ranks)
        for first in [first for first in self._worlds if 0 < first < order.size and first not in listed]:
            self._worlds[first].stop("kill")
            self._forget_if_unlisted(first, order)
        for first, local in list(self._worlds.items()):
            if first in listed and not (local.started or local.gone):
                self._note_start(order)
                local.start(listed[first], self._setting)
        machine_slots = self._context.busy_slots + self._neighbours_slots
        self.introductions.update_all(order, self._context.is_oversubscribed(machine_slots))

    def stop(self, mode: StopMode) -> None:
        if self.done is not None:
            self._context.send(self.done)
            return
        self._is_kept = False
        for world in self._live_worlds:
            world.stop(mode)
        self._finish_if_idle()
        if mode == "checkpoint" and self.done is None:
            handling = [rank for world in self._worlds.values() for rank in world.checkpointing]
            self._context.send(Checkpointing(self.id, handling))

    def stop_world(self, first: int, mode: StopMode) -> None:
        if (world := self._worlds.get(first)) and not world.gone:
            world.stop(mode)
        elif not self._is_over:
            self._context.send(WorldDone(self.id, first))

    def wind_down(self) -> None:
        """After the offer of a checkpoint, where no broker will say how to go on."""
        self.stop("wind_down" if any(world.checkpointing for world in self._worlds.values()) else "terminate")

    def signal(self, number: int, relayed: bool = False) -> None:
        for world in self._live_worlds:
            world.signal(number, relayed)

    def resize(self, rows: int, columns: int) -> None:
        for world in self._live_worlds:
            world.resize(rows, columns)

    def report(self) -> JobReport:
        return JobReport(
            self.id,
            self._order.ranks,
            self._prepared(),
            list(self._events),
            self.done,
            self.relay.pending(),
            self.relay.decisions(),
            self.debugging.breakpoints(),
        )

    def tell(self, event: Event) -> None:
        self._events.append(event)
        self._context.send(event)

    def ask(self, rank: Rank, request: Request) -> None:
        if isinstance(request.call, Spawn):
            folder = os.path.realpath(self._setting.folder) if self._order.spec.bundle else ""
            request = replace(request, call=replace(request.call, folder=folder, python=self._setting.python))
        self._context.send(self.relay.from_rank(rank, request))

    @property
    def _live_worlds(self) -> list[LocalRanks]:
        return [world for world in self._worlds.values() if not world.gone]

    @property
    def _setting(self) -> Setting:
        return self._workspace.setting if self._workspace else Setting()

    def _open_workspace(self) -> None:
        spec = self._order.spec
        if not (spec.bundle or spec.python or spec.requirements):
            self._ready("")
        elif self._context.workspaces is None:
            self._ready("this worker takes no submitted jobs")
        else:
            from tagwire_worker.folders.workspace import Workspace  # `tagwire run` need not load it.

            self._workspace = Workspace(self._context.loop, self._context.workspaces, self._order)
            self._workspace.prepare(self._ready)

    def _ready(self, problem: str) -> None:
        if self._is_over:
            return
        if problem:
            self._is_kept &= self._is_ready
            for world in self._live_worlds:
                if not world.started:
                    world.fail(problem)
        else:
            self._is_ready = True
            self._say_prepared()

    def _prepared(self) -> list[Prepared]:
        folder = self._workspace.folder if self._workspace else ""
        live = ((first, world) for first, world in self._worlds.items() if self._is_ready and not world.gone)
        return [Prepared(self.id, world.endpoints, folder, first) for first, world in live]

    def _say_prepared(self) -> None:
        for prepared in self._prepared():
            self._context.send(prepared)

    def _note_start(self, order: Start) -> None:
        if self._started_at is not None:
            return
        self._started_at = self._context.loop.time()
        self.tell(Started(self.id, time.time()))
        if self.options.timeout:
            self._time_limit = TimeLimit(
                self._context.loop,
                self._context.uplink,
                self.options.timeout - (order.seconds if self._order.spawned else 0),
                need_broker=self._need_broker,
                announce=partial(self.tell, TimeIsUp(self.id)),
                enforce=self._stop_unasked,
            )

    def _need_broker(self) -> bool:
        running = {rank for rank in self.ranks.values() if rank.exit is None}
        blocked, start = self.relay.askers(), self.introductions.start
        if self.options.on_failure == "continue" and start and len(self.ranks) < sum(w.size for w in start.worlds):
            # They may be waiting to hear of a death on another worker.
            blocked |= {rank for rank in running if rank.connected and rank.telemetry().wait}
        return self._context.uplink.congested or bool(running and running <= blocked)

    def _stop_unasked(self) -> None:
        if not all(world.is_stopping for world in self._live_worlds):
            self.stop("checkpoint" if self.options.grace else "terminate")
            self.wind_down()

    def _world_ended(self, first: int, error: str) -> None:
        self._ended_at = self._context.loop.time()
        if first or self._is_kept or self._live_worlds:
            self._context.send(WorldDone(self.id, first, error))
        else:
            self._error = error
        if self.introductions.start:
            self._forget_if_unlisted(first, self.introductions.start)
        self._on_change(self)
        self._finish_if_idle()

    def _forget_if_unlisted(self, first: int, order: Start) -> None:
        """The broker has stored how its ranks ended, or it never started them."""
        world = self._worlds.get(first)
        if not (world and world.gone and first) or any(each.first == first for each in order.worlds):
            return
        del self._worlds[first]
        for rank in world.ranks:
            del self.ranks[rank.number]
            self.inspector.forget(rank)
            self.introductions.forget(rank)
        ranks = {rank.number for rank in world.ranks}
        self._events = [each for each in self._events if not _is_about(each, first, ranks)]

    def _finish_if_idle(self) -> None:
        if self._is_over or self._is_kept or self._live_worlds:
            return

        def report(has_results: bool) -> None:
            seconds = 0.0 if self._started_at is None else self._ended_at - self._started_at
            self.done = JobDone(self.id, self._error, seconds, has_results)
            self._on_change(self)

        self._is_over = True
        for part in (self._time_limit, self.inspector, self.debugging, self.template):
            if part is not None:
                part.close()
        if self._workspace is None:
            report(has_results=False)
        else:
            self._workspace.close(self._started_at is not None, report)


def _is_about(event: Event, world: int, ranks: set[int]) -> bool:
    return event.world == world if isinstance(event, Joined) else getattr(event, "rank", None) in ranks
