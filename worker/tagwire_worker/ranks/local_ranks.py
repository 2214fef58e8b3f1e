"""The running ranks of one of a job's worlds on one worker."""

import contextlib
import os
import signal
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Protocol

from tagwire._rank.segment import Segment
from tagwire_common.protocol import control
from tagwire_common.protocol.control import (
    Failing,
    FromRank,
    Hello,
    Leaving,
    Neighbours,
    PeerDied,
    RankConfig,
    Refused,
    Report,
    Trace,
    World,
)
from tagwire_common.protocol.messages import (
    CollectivesCalled,
    Joined,
    Output,
    Prepare,
    RankExited,
    RankFailing,
    StopMode,
    TraceBatch,
    Usage,
)
from tagwire_common.protocol.requests import Request
from tagwire_common.protocol.views import Telemetry
from tagwire_common.system.cpus import usable_cores
from tagwire_common.system.loop import Loop, Timer
from tagwire_common.system.machine import explain
from tagwire_worker.context import WorkerContext
from tagwire_worker.host import procfs
from tagwire_worker.host.oom import OomKills
from tagwire_worker.launch import preloading
from tagwire_worker.launch.plan import Plan, Setting
from tagwire_worker.launch.processes import ForkedProcesses, Processes
from tagwire_worker.launch.template import Template
from tagwire_worker.ranks import admission
from tagwire_worker.ranks.connection import Connection, RankListener
from tagwire_worker.ranks.debugging import Debugging
from tagwire_worker.ranks.inspection import Inspector
from tagwire_worker.ranks.introductions import Introductions
from tagwire_worker.ranks.rank import Rank
from tagwire_worker.ranks.relay import Relay
from tagwire_worker.ranks.shutdown import Shutdown

if TYPE_CHECKING:
    from tagwire_worker.ranks.sampling import Sampler

_LINGER_SECONDS = 0.5
_NEWS_SECONDS = 0.5
_SPARE_CONNECTIONS = 128


class JobParts(Protocol):
    """What the worlds of one job have in common on a worker."""

    ranks: dict[int, Rank]
    relay: Relay
    inspector: Inspector
    debugging: Debugging
    introductions: Introductions
    template: Template

    def tell(self, event: Joined | RankFailing | RankExited) -> None: ...

    def ask(self, rank: Rank, request: Request) -> None: ...

    def stop(self, mode: StopMode) -> None: ...


class LocalRanks:
    def __init__(
        self, context: WorkerContext, job: JobParts, order: Prepare, slots: list[int], on_gone: Callable[[str], None]
    ) -> None:
        """`on_gone` is called once nothing runs any more, with the worker's own failure, if any."""
        self._context = context
        self._loop: Loop = context.loop
        self._job = job
        self._order = order
        self._on_gone = on_gone
        self.slots = slots
        self.endpoints: list[str] = []
        each = order.spec.options.slots_per_rank
        self.ranks = [
            Rank(order.job, number, local_rank, slots[local_rank * each :][:each], self._read_telemetry)
            for local_rank, number in enumerate(order.ranks)
        ]
        job.introductions.assign_places(self.ranks, job.ranks.values())
        self._elders = [rank.number for rank in job.ranks.values() if rank.exit is None]
        self._adoptee = None if order.spawned else context.adoptee
        self._segment = self._adoptee.segment if self._adoptee else Segment.create(len(self.ranks), len(self._elders))
        job.ranks.update((rank.number, rank) for rank in self.ranks)
        self._world: World | None = None
        self._rank_listener: RankListener | None = None
        self._processes: Processes | None = None
        self._shutdown: Shutdown | None = None
        self._sampler: Sampler | None = None
        self._oom_kills = OomKills(context.loop)
        self._timers: list[Timer] = []
        self._error = ""
        self.gone = False
        self._oversubscribed = False

    @property
    def started(self) -> bool:
        return self._world is not None

    @property
    def is_stopping(self) -> bool:
        return self._shutdown is not None and self._shutdown.mode is not None

    @property
    def checkpointing(self) -> list[int]:
        return [rank.number for rank in self._shutdown.checkpointing] if self._shutdown else []

    def listen(self, hosts: list[str]) -> None:
        if not (self.endpoints or self.gone):
            listeners = self._context.network.listen(len(self.ranks), hosts)
            for rank, (listener, endpoint) in zip(self.ranks, listeners, strict=True):
                rank.listener = listener
                self.endpoints.append(endpoint)
                if rank.exit:
                    listener.close()

    def start(self, world: World, setting: Setting) -> None:
        self._world = world
        if self._order.spec.options.profile:
            self._start_sampling()
        self._oversubscribed = self._context.is_oversubscribed(self._order.machine_slots)
        places = [rank.place for rank in self.ranks]
        neighbours = Neighbours(world.first, self._order.ranks, self._elders, places, self._oversubscribed)
        self._job.introductions.add_segment(neighbours, self._segment)
        try:
            capacity = len(self.ranks) + _SPARE_CONNECTIONS
            self._rank_listener = RankListener(
                self._loop, capacity, self._admit, self._context.count_refusal, self.processes_unstartable
            )
            if self._adoptee:
                self._processes = self._adoptee.adopt(self, f"{self._rank_listener.name}:{self.ranks[0].key}")
                self.ranks[0].started_pid = self._adoptee.fork_server_pid
            else:
                self._processes = self._launch(world, setting, self._rank_listener.name)
        except (OSError, ValueError) as error:
            self.fail(f"cannot start the ranks: {explain(error)}")
            return
        say = partial(self.ranks[0].say, self._context.send)
        self._shutdown = Shutdown(self._loop, self.ranks, self._processes, self._order.spec.options.grace, say)

    def stop(self, mode: StopMode) -> None:
        if self.gone:
            return
        if self._shutdown is None:
            self.processes_gone()
        else:
            self._shutdown.begin(mode)
            if self.checkpointing:  # A rank that stayed at its prompt could not save its work.
                self._job.debugging.close()

    def fail(self, error: str) -> None:
        self._error = self._error or error
        self.stop("kill")

    def signal(self, number: int, relayed: bool = False) -> None:
        if self._processes is None or self.gone:
            return
        self._processes.read_reports()
        targets: list[int | None] = []
        for rank in self.ranks:
            if rank.exit is None:
                is_job_control = number in (signal.SIGSTOP, signal.SIGCONT)
                targets += (not is_job_control and rank.handling(number)) or rank.groups()
        # Ranks whose start has yet to be reported have no handlers either.
        is_starting = not all(rank.started_pid for rank in self.ranks)
        self._processes.signal(number, [None] if is_starting else targets, relayed)

    def resize(self, rows: int, columns: int) -> None:
        for rank in self.ranks:
            for pipe in rank.pipes:
                pipe.resize(rows, columns)
        self.signal(signal.SIGWINCH)

    def process_started(self, local_rank: int, pid: int, stdout: int, stderr: int) -> None:
        rank = self.ranks[local_rank]
        rank.started_pid, rank.started_at = pid, time.monotonic()
        self._context.slot_table.occupy(rank.slots[0], self._order.spec.name, rank)
        rank.watch_output(self._loop, stdout, stderr, partial(self._output, rank))
        for pipe in rank.pipes:
            pipe.on_close = partial(self._loop.call_soon, self._conclude_if_over, rank)

    def process_failed(self, local_rank: int, why: str) -> None:
        self.ranks[local_rank].error = why

    def process_exited(self, local_rank: int, code: int, peak_bytes: int, cpu_seconds: float) -> None:
        rank = self.ranks[local_rank]
        rank.note_usage(Usage(cpu_seconds, rank.usage.memory_bytes or peak_bytes, peak_bytes))
        for connection in (rank.provisional, rank.connection):
            if connection is not None:
                connection.drain()
        rank.drain_output()
        rank.started_code = code
        self._conclude_if_over(rank)
        if rank.exit is None:
            self._timers.append(self._loop.call_later(self._order.spec.options.grace, self._stop_expecting, rank))

    def processes_unstartable(self, error: OSError) -> None:
        self.fail(f"cannot start the ranks: {explain(error)}")

    def processes_gone(self) -> None:
        self.gone = True
        for rank in self.ranks:
            if rank.exit is None and self._shutdown is not None:
                if rank.started_code is None and self._shutdown.mode is None:
                    self._error = "the process that watched over the ranks has died; any last words are on stderr there"
                    self._shutdown.begin("kill")
                if rank.connection is not None:
                    rank.connection.drain()
                self._conclude(rank)
            rank.exit = rank.exit or rank.conclude(-signal.SIGKILL, stopping=True)
            rank.drain_output()
            for pipe in rank.pipes:
                pipe.close()
        for timer in self._timers:
            timer.cancel()
        self._job.introductions.remove_segment(self._order.world)
        for part in (self._shutdown, self._rank_listener, self._oom_kills, self._sampler, self._segment):
            if part is not None:
                part.close()
        self._on_gone(self._error)

    def _start_sampling(self) -> None:
        from tagwire_worker.ranks.sampling import Sampler

        self._sampler = Sampler(self._loop, self.ranks, self._segment.is_waiting, self._job.inspector.layout_of)
        for rank in self.ranks:
            rank.samples = partial(self._sampler.samples_of, rank)

    def _launch(self, world: World, setting: Setting, listener_name: str) -> Processes:
        plan = Plan(self._order, world, setting, self._context.foreground)
        launches = [plan.launch(rank, listener_name) for rank in self.ranks]
        modules = preloading.modules(launches, plan.env, self._order.listen)
        if self._order.spawned and modules:
            fork_server = self._job.template.clone(plan, modules)
        else:
            fork_server = self._context.fork_server(plan.env, modules)
        fork_server.start(launches)
        if preloading.looks_like_spawning(launches[0]):
            with contextlib.suppress(OSError):  # A spawn would meet the same trouble, and explain it.
                self._job.template.start(plan)
        return ForkedProcesses(self._loop, self, fork_server)

    def _read_telemetry(self, local_rank: int) -> Telemetry:
        start = self._job.introductions.start
        return self._segment.read(local_rank, start.size if start else 0)

    def _act_on_failure(self, failure: RankFailing | RankExited) -> None:
        """A broker gives the same orders, but one that is away must not hold up the ranks that are here."""
        if self._order.spawned and not failure.has_joined:  # It is the spawn that fails, and not the job.
            return
        if failure.abort or (failure.status and self._order.spec.options.on_failure == "abort"):
            self._loop.call_soon(self.stop if self._context.uplink.responsive else self._job.stop, "settle")
        elif failure.status:
            self._timers.append(self._loop.call_later(_NEWS_SECONDS, self._announce_death, failure.rank))

    def _announce_death(self, rank: int) -> None:
        if not self.is_stopping:
            self._job.relay.from_broker(PeerDied(rank))

    def _conclude_if_over(self, rank: Rank) -> None:
        """A rank may outlive the started process, as it does under `setsid`, or when SIGTERM has ended its wrapper.

        If none has joined yet, one still may, while some process has the rank's output or its key.
        """
        if rank.exit is not None or rank.started_code is None or self._shutdown is None:
            return
        if rank.connected:
            is_over = rank.started_code != 0 and self._shutdown.mode not in ("checkpoint", "wind_down")
        elif rank.started_code or rank.connection:
            is_over = True
        elif (is_over := all(pipe.closed for pipe in rank.pipes)) and self._has_orphan(rank):
            is_over = False
            self._timers.append(self._loop.call_later(_LINGER_SECONDS, self._conclude_if_over, rank))
        if is_over:
            self._conclude(rank)
        self._shutdown.review()

    def _has_orphan(self, rank: Rank) -> bool:
        assert self._processes is not None
        orphans = set(procfs.children(self._processes.fork_server_pid)) - {each.started_pid for each in self.ranks}
        return any(rank.key.encode() in found or not found for found in map(procfs.environment, orphans))

    def _stop_expecting(self, rank: Rank) -> None:
        if rank.exit is None and rank.connection is None:
            self._conclude(rank)

    def _conclude(self, rank: Rank) -> None:
        assert self._shutdown is not None and self._processes is not None
        code = -signal.SIGKILL if rank.started_code is None else rank.started_code
        rank.drain_output()
        if code and self._shutdown.mode is None:  # In a job that carries on, nothing else would end its children.
            self._timers.append(self._loop.call_later(_LINGER_SECONDS, self._end_children, rank))
        if code in (-signal.SIGKILL, 128 + signal.SIGKILL) or rank.disappearance():
            self._check_memory(rank)
        exited = rank.conclude(code, self._shutdown.signalled)
        if not self._error:  # That is the cause, and `JobDone` will give it.
            self._job.tell(exited)
            if not exited.stopped:
                self._act_on_failure(exited)
        self._job.inspector.exited(rank)
        self._context.slot_table.vacate(rank.slots[0], exited.telemetry, rank.usage)

    def _end_children(self, rank: Rank) -> None:
        assert self._processes is not None
        self._processes.signal(signal.SIGKILL, rank.groups())

    def _check_memory(self, rank: Rank) -> None:
        rank.out_of_memory = rank.out_of_memory or (rank.told_status is None and self._oom_kills.claim())

    def _output(self, rank: Rank, message: Output) -> None:
        self._context.send(message)
        self._job.debugging.copy(message)
        for pipe in rank.pipes:
            self._context.pause_if_congested(pipe)

    def _admit(self, connection: Connection, hello: Hello) -> None:
        assert self._processes is not None
        self._processes.read_reports()
        rank = next((rank for rank in self.ranks if rank.key == hello.key), None)
        if rank is None:
            self._context.count_refusal()
        elif rank.provisional is not None:
            rank.provisional.drain()  # Its process may have executed this one.
        refusal = admission.refusal(rank, hello, connection.pid, self._processes.fork_server_pid) if rank else Refused()
        if rank is None or refusal is not None:
            connection.send(refusal or Refused())
            connection.close()
            return
        if hello.debugger:
            self._job.debugging.admit(rank, connection)
            return
        connection.on_message = partial(self._heard, rank, connection)
        rank.wrappers = admission.wrappers_of(connection.pid, self._processes.fork_server_pid)
        try:
            stacks = self._job.inspector.open_stack_pipe(rank)
            try:
                (self._attach if hello.provisional else self._configure)(rank, connection, stacks)
            finally:
                os.close(stacks)
        except OSError as error:
            self.fail(f"rank {rank.number} cannot join: {explain(error)}")
        self._job.inspector.reconnected(rank)
        rank.answer_read_ahead()

    def _attach(self, rank: Rank, connection: Connection, stacks: int) -> None:
        rank.provisional = connection
        connection.admit(control.Attached(), [stacks])

    def _configure(self, rank: Rank, connection: Connection, stacks: int) -> None:
        options, spawned, start = self._order.spec.options, self._order.spawned, self._job.introductions.start
        assert start is not None and self._world is not None
        config = RankConfig(
            job=rank.job,
            rank=rank.number,
            world=self._world,
            local_ranks=self._order.ranks,
            elders=self._elders,
            places=[each.place for each in self.ranks],
            parents=spawned.parents if spawned else [],
            universe_size=start.universe_size,
            transport=options.transport,
            secret=start.secret,
            eager_limit=options.eager_limit,
            receive_budget=options.receive_budget,
            cores=usable_cores(),
            oversubscribed=self._oversubscribed,
            trace=options.trace,
            check=options.check,
            profile=options.profile,
            worker_pid=os.getpid(),
        )
        rank.connection = connection
        connection.on_close = partial(self._hung_up, rank)
        connection.admit(config, [self._segment.memory, stacks, *self._segment.eventfds])
        self._job.introductions.welcome(rank, self._world)
        self._job.relay.catch_up(rank)
        if spawned and all(each.connection for each in self.ranks):
            self._job.tell(Joined(rank.job, self._world.first))

    def _heard(self, rank: Rank, connection: Connection, message: FromRank) -> None:
        match message:
            case Failing() if rank.failing is None:
                rank.reported_failure = True
                self._failing(rank, message)
            case Report() if connection is rank.inspected:
                self._job.inspector.reported(rank, message)
            case control.Exiting():
                rank.told_status = message.status
            case control.ReadAhead():
                rank.answer_read_ahead(message.line)
            case Leaving():
                rank.leaving, rank.left_at = message, time.monotonic()
            case control.Observed():
                rank.observations = message.observations or rank.observations
                if message.collectives:
                    self._context.send(CollectivesCalled(rank.job, rank.number, message.collectives))
            case control.Revoke() | control.Vote():
                self._context.send(self._job.relay.from_rank(rank, message))
            case Request():
                self._job.ask(rank, message)
            case Trace():
                self._context.send(TraceBatch(rank.job, rank.number, rank.trace_batches, message.events))
                rank.trace_batches += 1
                self._context.pause_if_congested(connection)

    def _hung_up(self, rank: Rank) -> None:
        def blame() -> None:
            assert rank.connection is not None
            if rank.exit is None and (failing := rank.disappearance()):
                if (stat := procfs.stat(rank.connection.pid)) and stat.alive:  # It has executed another program.
                    rank.told_status = 0
                else:
                    self._check_memory(rank)
                    self._failing(rank, failing, _LINGER_SECONDS)

        self._loop.call_soon(self._conclude_if_over, rank)
        if rank.disappearance():  # A wrapper that passes on the true status gets the time to do so.
            self._timers.append(self._loop.call_later(_LINGER_SECONDS, blame))

    def _failing(self, rank: Rank, failing: Failing, seconds_ago: float = 0.0) -> None:
        rank.failing = failing
        if self._shutdown is None or self._shutdown.signalled:  # `RankExited` will say it, as no cause of anything.
            return
        rank.failed_by_itself = True
        rank.drain_output()
        details = (failing.status, failing.traceback, failing.abort, rank.vanished, rank.memory_report())
        self._job.tell(failure := RankFailing(rank.job, rank.number, *details, rank.connection is not None))
        self._act_on_failure(failure)
        self._shutdown.rank_failed(rank, seconds_ago)
