"""The running ranks of one job on one worker."""

import contextlib
import os
import signal
from collections.abc import Callable
from functools import partial

from tagwire._version import VERSION
from tagwire.runtime import control
from tagwire.runtime.control import Descriptors, Failing, Farewell, FromRank, Hello, Refused, Report, Trace, Welcome
from tagwire.runtime.segment import Segment
from tagwire_worker.loop import Loop, Timer
from tagwire_worker.machine import explain, usable_cores
from tagwire_worker.messages import Output, Prepare, RankExited, RankFailing, Start, StopMode, TraceBatch
from tagwire_worker.ranks import command, preloading, procfs
from tagwire_worker.ranks.connection import Connection, Door
from tagwire_worker.ranks.inspection import Inspector
from tagwire_worker.ranks.plan import launch_of
from tagwire_worker.ranks.processes import Processes
from tagwire_worker.ranks.rank import Rank
from tagwire_worker.ranks.relay import Relay
from tagwire_worker.site import Site

_INTERRUPT_SECONDS = 3.0
_TERMINATE_SECONDS = 0.7
_LINGER_SECONDS = 0.5
_SPARE_CONNECTIONS = 128


class Crew:
    def __init__(self, site: Site, order: Prepare, slots: list[int], on_gone: Callable[[str], None]) -> None:
        """`on_gone` is called once nothing runs any more, with the worker's own failure, if any."""
        self._site = site
        self._loop: Loop = site.loop
        self._order = order
        self._on_gone = on_gone
        self._segment = Segment(len(order.ranks), order.spec.size)
        self.ranks = [
            Rank(order.job, number, place, slot, self._segment.read)
            for place, (number, slot) in enumerate(zip(order.ranks, slots, strict=True))
        ]
        self.relay = Relay(order.job, self.ranks)
        self.inspector = Inspector(site.loop, self.ranks, site.send)
        self.ended: list[RankExited] = []
        self._start: Start | None = None
        self._door: Door | None = None
        self._processes: Processes | None = None
        self._timers: list[Timer] = []
        self._stopping: set[StopMode] = set()
        self._error = ""
        self._gone = False
        self._machine_ranks = max(order.machine_ranks, len(order.ranks))

    @property
    def started(self) -> bool:
        return self._start is not None

    def start(self, order: Start, folder: str) -> None:
        self._start = order
        spec = self._order.spec
        env = command.job_environment(spec.options.env, self._machine_ranks)
        stdin = self._site.shares_stdin and self.ranks[0].number == 0
        try:
            capacity = len(self.ranks) + _SPARE_CONNECTIONS
            self._door = Door(self._loop, capacity, self._admit, self._site.count_refusal, self.processes_unstartable)
            launches = [launch_of(self._order, rank, self._door.name, env, folder) for rank in self.ranks]
            keeper = self._site.keeper(env, preloading.modules(launches, env, self._order.listen), stdin)
            keeper.start(launches)
            self._processes = Processes(self._loop, self, keeper)
        except (OSError, ValueError) as error:
            self.fail(f"cannot start the ranks: {explain(error)}")

    def stop(self, mode: StopMode, error: str = "") -> None:
        self._error = self._error or error
        if mode in self._stopping or self._gone:
            return
        self._stopping.add(mode)
        if self._processes is None:
            self.processes_gone()
        elif mode == "interrupt":
            self._processes.signal(signal.SIGINT)
            self._timers.append(self._loop.call_later(_INTERRUPT_SECONDS, self.stop, "terminate"))
        elif mode == "terminate":
            self._processes.signal(signal.SIGTERM)
            self._timers.append(self._loop.call_later(_TERMINATE_SECONDS, self.stop, "kill"))
        else:
            self._processes.kill_all()

    def fail(self, error: str) -> None:
        self.stop("kill", error)

    def signal(self, number: int) -> None:
        if self._processes is not None:
            self._processes.signal(number)

    def process_started(self, place: int, pid: int, stdout: int, stderr: int) -> None:
        rank = self.ranks[place]
        rank.started_pid = pid
        self._site.ledger.occupy(rank.slot, rank.job, self._order.spec.name, rank.number, rank.telemetry)
        rank.watch_output(self._loop, stdout, stderr, partial(self._output, rank))

    def process_failed(self, place: int, why: str) -> None:
        self.ranks[place].error = why

    def process_exited(self, place: int, code: int) -> None:
        rank = self.ranks[place]
        if rank.connection is not None:
            rank.connection.drain()
        rank.drain_output()
        if code and rank.started_pid:
            with contextlib.suppress(OSError):
                os.killpg(rank.started_pid, signal.SIGKILL)
        exited = rank.conclude(code, bool(self._stopping))
        if not self._error:  # That is the cause, and `JobDone` will give it.
            self.ended.append(exited)
            self._site.send(exited)
        self.inspector.exited(rank)
        self._site.ledger.vacate(rank.slot, exited.telemetry)

    def processes_unstartable(self, error: OSError) -> None:
        self.fail(f"cannot start the ranks: {explain(error)}")

    def processes_gone(self) -> None:
        self._gone = True
        for rank in self.ranks:
            if rank.exit is None and self._processes is not None:
                if not self._stopping:
                    self._error = "the process that watched over the ranks has died; any last words are on stderr there"
                    self._stopping.add("kill")
                self.process_exited(rank.place, -signal.SIGKILL)
            rank.exit = rank.exit or rank.conclude(-signal.SIGKILL, stopping=True)
            rank.drain_output()
            for pipe in rank.pipes:
                pipe.close()
        for timer in self._timers:
            timer.cancel()
        if self._door is not None:
            self._door.close()
        self.inspector.close()
        self._segment.close()
        self._on_gone(self._error)

    def _output(self, rank: Rank, message: Output) -> None:
        self._site.send(message)
        for pipe in rank.pipes:
            self._site.pause_if_congested(pipe)

    def _admit(self, connection: Connection, hello: Hello) -> None:
        assert self._processes is not None
        self._processes.read_reports()
        rank = next((rank for rank in self.ranks if rank.key == hello.key), None)
        if rank is None:
            self._site.count_refusal()
        if rank is None or not self._is_the_rank(rank, connection.pid):
            connection.send(Refused())
            connection.close()
        elif hello.version != VERSION:
            connection.send(Refused(f"this program imports tagwire {hello.version}, but its worker runs {VERSION}"))
            connection.close()
        else:
            try:
                self._welcome(rank, connection)
            except OSError as error:
                self.fail(f"rank {rank.number} cannot join: {explain(error)}")

    def _is_the_rank(self, rank: Rank, pid: int) -> bool:
        assert self._processes is not None
        if rank.connection is not None or rank.exit is not None:
            return False
        if rank.wrapped:
            return procfs.descends_from(pid, [self._processes.keeper_pid])
        if rank.started_pid:
            return pid == rank.started_pid
        stat = procfs.stat(pid)  # It has outrun the report of its start.
        return stat is not None and stat.parent == self._processes.keeper_pid

    def _welcome(self, rank: Rank, connection: Connection) -> None:
        assert self._start is not None
        options = self._order.spec.options
        welcome = Welcome(
            job=rank.job,
            rank=rank.number,
            size=self._order.spec.size,
            local_ranks=self._order.ranks,
            first_ranks=self._start.first_ranks,
            transport=options.transport,
            endpoints=self._start.endpoints,
            secret=self._start.secret,
            encrypt=self._start.encrypt,
            eager_limit=options.eager_limit,
            receive_budget=options.receive_budget,
            cores=usable_cores(),
            oversubscribed=self._machine_ranks > usable_cores(),
            trace=options.trace,
            worker_pid=os.getpid(),
        )
        rank.connection = connection
        connection.on_message = partial(self._heard, rank)
        connection.on_close = partial(self._hung_up, rank)
        listener = rank.listener.fileno() if rank.listener else None
        stacks = self.inspector.open_stack_pipe(rank)
        try:
            connection.welcome(welcome, Descriptors(self._segment.memory, stacks, self._segment.doorbells, listener))
        finally:
            os.close(stacks)
        if rank.listener is not None:
            rank.listener.close()
        self.relay.catch_up(rank)

    def _heard(self, rank: Rank, message: FromRank) -> None:
        match message:
            case Failing() if rank.failing is None:
                rank.reported_failure = True
                self._failing(rank, message)
            case Farewell():
                rank.farewell = message
            case Report():
                self.inspector.reported(rank, message)
            case control.Revoke() | control.Vote():
                self._site.send(self.relay.from_rank(rank, message))
            case Trace() if rank.connection is not None:
                self._site.send(TraceBatch(rank.job, rank.number, rank.trace_batches, message.events))
                rank.trace_batches += 1
                self._site.pause_if_congested(rank.connection)

    def _hung_up(self, rank: Rank) -> None:
        def blame(failing: Failing) -> None:
            if rank.exit is None:
                self._failing(rank, failing)

        if failing := rank.disappearance():  # A wrapper that passes on the true status gets the time to do so.
            self._timers.append(self._loop.call_later(_LINGER_SECONDS, blame, failing))

    def _failing(self, rank: Rank, failing: Failing) -> None:
        rank.failing = failing
        if self._stopping or self._processes is None:
            return
        rank.failed_by_itself = True
        rank.drain_output()
        details = (failing.status, failing.traceback, failing.abort, rank.vanished)
        self._site.send(RankFailing(rank.job, rank.number, *details))
        self._timers.append(self._loop.call_later(_LINGER_SECONDS, self._processes.signal, signal.SIGKILL, rank.place))
