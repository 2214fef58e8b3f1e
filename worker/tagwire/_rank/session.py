"""The running engine of one rank: put together from its RankConfig, told of its peers' fates, and wound up."""

import contextlib
import mmap
import os
import time
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from tagwire import _tuning as tuning
from tagwire._engine.engine import Engine
from tagwire._engine.operation import Operation
from tagwire._engine.wheel import TimerWheel
from tagwire._native import sites
from tagwire._native.allocator import keep_freed_memory
from tagwire._native.metrics import Metrics
from tagwire._progress import calls, exceptions, threads
from tagwire._progress.background import Background
from tagwire._progress.communicator import Communicator
from tagwire._progress.cores import Cores
from tagwire._progress.loop import ProgressLoop
from tagwire._progress.waiters import Waiter
from tagwire._rank import OWN_FILES, inspection, reports
from tagwire._rank.layout import Layout
from tagwire._rank.membership import Membership
from tagwire._rank.observer import Observer
from tagwire._rank.tracing import Tracer
from tagwire._transport.frames import FramedTransport, window_for
from tagwire._transport.selection import Transports
from tagwire._transport.send_queue import Backlog
from tagwire._transport.shm import Policy, ShmTransport
from tagwire_common.protocol import control

if TYPE_CHECKING:
    from tagwire._transport.zmq import Sockets

_ALONE = control.RankConfig(job="", rank=0, size=1, local_ranks=[0])


class Session:
    def __init__(self, membership: Membership | None) -> None:
        self._membership = membership
        self.config = config = membership.config if membership else _ALONE
        self._sockets: Sockets | None = None
        self._tracer = Tracer(membership) if membership and config.trace else None
        self._votes: dict[tuple[int, int], Operation] = {}
        self.comms: weakref.WeakValueDictionary[int, Communicator] = weakref.WeakValueDictionary()
        self.schedules: set[Any] = set()

        local_rank = config.local_ranks.index(config.rank)
        layout = Layout(len(config.local_ranks), config.size)
        memory = mmap.mmap(membership.descriptors.memory if membership else -1, layout.total_bytes)
        self._memory, self._layout = memory, layout
        eventfds = membership.descriptors.eventfds if membership else [os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)]
        telemetry = memoryview(memory)[layout.telemetry(local_rank) :][: layout.telemetry_bytes]
        counts = Metrics(config.size, telemetry)
        now = time.monotonic_ns()
        wheel, backlog = TimerWheel(counts, now), Backlog(counts, now)
        shm = self._open_shared_memory(backlog, memory, layout, eventfds)
        transports = Transports(config.rank, backlog, shm, self._open_sockets(backlog, wheel, counts))
        engine = Engine(config.rank, config.size, transports, wheel, counts, config.eager_limit, config.receive_budget)

        wire_descriptor = self._sockets.descriptor if self._sockets else -1
        cores = Cores(local_rank, layout.local_size, config.cores, self._sockets.threads if self._sockets else [])
        self.loop = ProgressLoop(
            engine, transports, cores, eventfds[local_rank], wire_descriptor, config.oversubscribed
        )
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
        self.world = Communicator(self, 0, range(config.size), "world")
        threads.start(self.background.run)

    def hear(self, news: control.ToRank) -> None:
        if isinstance(news, control.PeerLeft | control.PeerDied) and news.rank != self.config.rank:
            self.loop.peer_ended(news.rank, isinstance(news, control.PeerDied))
        elif isinstance(news, control.PeersEnded):
            for rank in range(self.config.size):
                self.hear(control.PeerDied(rank))
        elif isinstance(news, control.Revoke):
            self.loop.revoke(news.context)
        elif isinstance(news, control.Decision) and (vote := self._votes.pop((news.context, news.round), None)):
            self.loop.decide(vote, news)

    def counters_of(self, rank: int) -> memoryview | None:
        """Memory for a world rank to divide up, if this one shares memory with it."""
        if self.loop.transports.shm is None or rank not in self.config.local_ranks:
            return None
        return memoryview(self._memory)[self._layout.counters(self.config.local_ranks.index(rank))]

    def revoke(self, context: int) -> None:
        if self._membership:
            self._membership.tell(control.Revoke(context))
        self.hear(control.Revoke(context))

    def vote(self, decision: Operation, round: int, members: Sequence[int], flag: int, known_failed: list[int]) -> None:
        self._votes[decision.context, round] = decision
        if self._membership and len(members) > 1:
            self._membership.tell(control.Vote(decision.context, round, list(members), flag, known_failed))
        else:
            self.hear(control.Decision(decision.context, round, flag, []))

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
            if self._sockets and self.loop.transports.framed:
                self.loop.transports.framed.acknowledge_all()
                self._sockets.close()

    def _open_shared_memory(
        self, backlog: Backlog, memory: mmap.mmap, layout: Layout, eventfds: list[int]
    ) -> ShmTransport | None:
        config = self.config
        if config.transport == "zmq" or layout.local_size == 1:
            return None
        from tagwire._native.remote import open_memory

        policy = Policy(config.oversubscribed)
        shm = ShmTransport(backlog, memory, layout, config.local_ranks, config.rank, eventfds, policy)
        if policy.single_copy:
            open_memory(shm.inbox, config.worker_pid)
        return shm

    def _open_sockets(self, backlog: Backlog, wheel: TimerWheel, counts: Metrics) -> FramedTransport | None:
        config = self.config
        if self._membership is None or (listener := self._membership.descriptors.listener) is None:
            return None
        from tagwire._transport.zmq import Sockets, incarnation_of, io_threads

        keep_freed_memory()
        stripes = io_threads(config.cores, len(config.local_ranks))
        self._sockets = Sockets(listener, config.endpoints, config.secret, config.encrypt, stripes, counts)
        threads.start(self._sockets.authenticate)
        threads.start(self._sockets.wire.run_flusher)
        window = window_for(config.receive_budget, config.size)
        incarnation = incarnation_of(config.secret)
        # Short chunks let one end decrypt while the other still encrypts, and stay in the cache for libzmq's copies.
        chunk = tuning.ENCRYPTED_CHUNK_BYTES if config.encrypt else tuning.CHUNK_BYTES
        wire = self._sockets.wire
        return FramedTransport(backlog, wheel, wire, config.rank, config.size, incarnation, window, chunk, stripes)

    def _describe_wait(self, waiter: Waiter) -> bytes:
        return reports.attempt(lambda: self._note_long_wait(waiter)) or b""

    def _note_long_wait(self, waiter: Waiter) -> bytes:
        if self._tracer:
            self._tracer.note_long_wait(waiter)
        return msgspec.msgpack.encode(inspection.own_wait(waiter))

    def send_trace(self) -> None:
        if self._tracer:
            self._tracer.send()
