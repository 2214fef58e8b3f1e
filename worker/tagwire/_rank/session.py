"""The running engine of one rank: put together from its RankConfig, told of its peers' fates, and wound up."""

import contextlib
import itertools
import mmap
import os
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from tagwire._engine.engine import Engine
from tagwire._engine.operation import Operation
from tagwire._engine.wheel import TimerWheel
from tagwire._native import headers, sites, states
from tagwire._native.metrics import Metrics
from tagwire._progress import calls, exceptions, threads
from tagwire._progress.background import Background
from tagwire._progress.communicator import Communicator
from tagwire._progress.cores import Cores
from tagwire._progress.loop import ProgressLoop
from tagwire._progress.waiters import Waiter
from tagwire._rank import OWN_FILES, inspection, reports
from tagwire._rank.layout import TELEMETRY_ROOM, Layout
from tagwire._rank.membership import Membership, News
from tagwire._rank.observer import Observer
from tagwire._rank.segment import Segment
from tagwire._rank.tracing import Tracer
from tagwire._rank.worlds import Mapped, Worlds
from tagwire._transport.selection import Transports
from tagwire._transport.send_queue import Backlog
from tagwire_common.protocol import control
from tagwire_common.protocol.requests import Answer, Call, Request

_ALONE = control.RankConfig(job="", rank=0, world=control.World(0, 1, 1, [0], [0]), local_ranks=[0], places=[0])


class Session:
    def __init__(self, membership: Membership | None) -> None:
        self._membership = membership
        self.config = config = membership.config if membership else _ALONE
        self._tracer = Tracer(membership) if membership and config.trace else None
        self._votes: dict[tuple[int, int], Operation] = {}
        self._requests: dict[int, Operation] = {}
        self._request_numbers = itertools.count(1)
        self.comms: weakref.WeakValueDictionary[int, Communicator] = weakref.WeakValueDictionary()
        self.schedules: set[Any] = set()
        local_rank, layout = config.local_ranks.index(config.rank), Layout(len(config.local_ranks), len(config.elders))
        # A process that runs alone has a memfd too, for the ranks that it may spawn.
        self.segment = Segment(layout, membership.memory, membership.eventfds) if membership else Segment.create(1)
        memory, eventfds = mmap.mmap(self.segment.memory, layout.rings_end), self.segment.eventfds
        counts = Metrics(mmap.mmap(self.segment.memory, TELEMETRY_ROOM, offset=layout.telemetry(local_rank)))
        now = time.monotonic_ns()
        wheel, transports = TimerWheel(counts, now), Transports(config.rank, Backlog(counts, now), None, None)
        engine = Engine(config.rank, transports, wheel, counts, config.eager_limit, config.receive_budget)
        cores = Cores(local_rank, layout.local_size, config.cores)
        self.loop = ProgressLoop(engine, transports, cores, eventfds[local_rank])
        own = Mapped(config.local_ranks, layout, memory, eventfds, config.oversubscribed)
        self.worlds = Worlds(config, own, self.loop, cores)
        for news in membership.first_news if membership else ():
            self.hear(news)
        self.loop.describe_wait = self._describe_wait
        sites.own_files = OWN_FILES
        if self._tracer:
            engine.sender.trace = self._tracer.records
            self.loop.receipts = engine.receiver.transfers.receipts = []
        if config.trace or config.check or config.profile:
            calls.record(engine.sender.trace, self.send_trace)
        self.observer = Observer(membership, config)
        if membership:
            exceptions.watch(engine)
        self.background = Background(self.loop)
        name = f"the world of rank {config.world.first}" if config.world.first else "world"
        # The lowest bits of a context are flags. Those of other communicators are hashes, and hardly ever as small.
        self.world = Communicator(self, config.world.first * 2 * headers.PARTITIONED, config.world.ranks, name)
        threads.start(self.background.run)

    def adopt(self, membership: Membership) -> None:
        """A process that ran alone has become the first rank of a job."""
        self._membership = membership
        self.config = self.worlds.config = membership.config
        for descriptor in (membership.memory, *membership.eventfds):  # They are its own.
            os.close(descriptor)
        for news in membership.first_news:
            self.hear(news)

    def hear(self, news: News) -> None:
        match message := news.message:
            case control.PeerLeft(rank) | control.PeerDied(rank) if self.config.rank != rank < self.loop.engine.size:
                self.loop.peer_ended(rank, isinstance(message, control.PeerDied))
                if isinstance(message, control.PeerDied):
                    self._fail_requests(lambda request: rank in request.scope.members, states.PEER_FAILED, rank)
            case control.PeersEnded():
                for rank in self.worlds.ranks:
                    self.hear(News(control.PeerDied(rank)))
            case control.Revoke(context):
                self.loop.revoke(context)
                self._fail_requests(lambda request: request.scope.context == context, states.REVOKED, -1)
            case control.Decision(context, round) if vote := self._votes.pop((context, round), None):
                self.loop.decide(vote, message)
            case Answer(number=number) if request := self._requests.pop(number, None):
                self.loop.decide(request, message)
            case control.Neighbours():
                self.worlds.take_neighbours(message, news.descriptors)
            case control.Listener(encrypt):
                self.worlds.take_listener(news.descriptors[0], encrypt)
            case control.Roster():
                self.worlds.take_roster(message)

    def ask(self, call: Call, request: Operation | None) -> int:
        """The `request` is done when its result is the `Answer`. Returns its number."""
        assert self._membership is not None
        number = next(self._request_numbers)
        if request is not None:
            self._requests[number] = request
        try:
            self._membership.tell(Request(number, call))
        except Exception:
            self._requests.pop(number, None)
            raise
        return number

    def refuse_requests(self, why: str) -> None:
        """Nobody is left to answer them."""
        for number in list(self._requests):
            self.hear(News(Answer(self.config.rank, number, "spawn", why)))

    def revoke(self, context: int) -> None:
        if self._membership:
            self._membership.tell(control.Revoke(context))
        self.hear(News(control.Revoke(context)))

    def vote(self, decision: Operation, round: int, members: Sequence[int], flag: int, known_failed: list[int]) -> None:
        self._votes[decision.context, round] = decision
        if self._membership and len(members) > 1:
            self._membership.tell(control.Vote(decision.context, round, list(members), flag, known_failed))
        else:
            self.hear(News(control.Decision(decision.context, round, flag, [])))

    def leave(self, drained: bool) -> None:
        assert self._membership is not None
        # Once the engine is closed, a thread that held one of these locks might never let go of it.
        with self.observer.lock, self._tracer.lock if self._tracer else contextlib.nullcontext():
            self.loop.close("this rank has left its job, because its program has ended")
            self.send_trace()
            reports.attempt(lambda: self.observer.leave(drained and not self.loop.engine.failures.any))
        if drained:
            engine = self.loop.engine
            self._membership.report(
                lambda: control.Leaving(inspection.unreceived(engine, self.config.check)), control.Leaving([])
            )
            if self.worlds.sockets and self.loop.transports.framed:
                self.loop.transports.framed.acknowledge_all()
                self.worlds.sockets.close()

    def _fail_requests(self, is_doomed: Callable[[Operation], bool], failure: int, culprit: int) -> None:
        """Those that are part of a collective end as its other steps would."""
        for number, request in list(self._requests.items()):
            is_step = request.context & headers.INTERNAL
            if is_step and is_doomed(request) and self._requests.pop(number, None) is not None:
                self.loop.fail(request, failure, culprit)

    def _describe_wait(self, waiter: Waiter) -> bytes:
        return reports.attempt(lambda: self._note_long_wait(waiter)) or b""

    def _note_long_wait(self, waiter: Waiter) -> bytes:
        if self._tracer:
            self._tracer.note_long_wait(waiter)
        return msgspec.msgpack.encode(inspection.own_wait(waiter))

    def send_trace(self) -> None:
        if self._tracer:
            self._tracer.send()
