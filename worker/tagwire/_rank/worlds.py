"""The job's live worlds as one rank knows them, and its ways to their ranks."""

import _thread
import mmap
import os
from bisect import bisect, insort
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tagwire import _tuning as tuning
from tagwire._native.allocator import keep_freed_memory
from tagwire._native.rings import Ring
from tagwire._progress import placement, threads
from tagwire._progress.cores import Cores
from tagwire._progress.loop import ProgressLoop
from tagwire._rank.layout import Layout
from tagwire._transport.frames import FramedTransport, window_for
from tagwire._transport.shm import Policy, ShmConnection, ShmTransport
from tagwire_common.protocol.control import Neighbours, RankConfig, Roster, World

if TYPE_CHECKING:
    from tagwire._transport.zmq import Sockets

_NEWS_SECONDS = 0.0005


class Mapped(NamedTuple):
    """A world's `Segment` on this worker."""

    local_ranks: list[int]
    layout: Layout
    memory: mmap.mmap
    eventfds: Sequence[int]
    oversubscribed: bool


class Placement(NamedTuple):
    """How a communicator's members lie. Each of them works out the same, as collectives choose algorithms by it."""

    shares_memory: bool
    shared_cores: int
    boundaries: tuple[int, ...]


class Worlds:
    """Only the thread that listens to the worker changes it.

    Where a world's ranks were is remembered after its end. A slow rank may make a communicator only when other members
    have already used it and gone, and must still choose the algorithms that they chose.
    """

    def __init__(self, config: RankConfig, own: Mapped, loop: ProgressLoop, cores: Cores) -> None:
        self.config = config
        self.sockets: Sockets | None = None
        self.encrypts = False
        self._loop = loop
        self._cores = cores
        self._own = own
        self._size = config.world.ranks.stop
        self._live = {config.world.first: config.world}
        self._mapped = {config.world.first: own}
        self._own_ranks = frozenset(own.local_ranks)
        self._parts: list[tuple[int, int, bool]] = []
        """Of each world on each of its workers: the first rank, the worker, and whether it was oversubscribed."""
        self._note_parts(config.world)
        self.worker = self._part_with(config.rank)[1]
        loop.change(loop.engine.add_world, config.world.first, self._size, config.world.crowd)
        loop.choose_waiting(-1, config.oversubscribed)
        if config.transport == "auto" and len(own.local_ranks) > 1:
            self._open_shared_memory()

    @property
    def ranks(self) -> list[int]:
        return [rank for world in self._live.values() for rank in world.ranks]

    def placement_of(self, members: Sequence[int]) -> Placement:
        """It waits until their worlds are known."""
        if self._own_ranks.issuperset(members):
            oversubscribed = self._own.oversubscribed
        else:
            self._await_news_of(max(members))
            workers = [self._part_with(member)[1] for member in members]
            if workers.count(self.worker) < len(members):
                return Placement(False, 0, placement.node_boundaries(workers))
            oversubscribed = self._part_with(max(members))[2]
        shares_memory = self.config.transport == "auto" and len(members) > 1
        return Placement(shares_memory, self.config.cores if shares_memory and oversubscribed else 0, ())

    def is_local(self, rank: int) -> bool:
        """Whether it runs, or ran, on this rank's worker."""
        return self._part_with(rank)[1] == self.worker

    @property
    def is_on_one_worker(self) -> bool:
        return all(world.workers == [self.worker] for world in self._live.values())

    def counters_of(self, rank: int) -> memoryview | None:
        """Memory for a rank to divide up, if this one shares memory with it."""
        mapped = self._mapped_with(rank) if self.config.transport == "auto" else None
        return mapped and memoryview(mapped.memory)[mapped.layout.counters(mapped.local_ranks.index(rank))]

    def take_neighbours(self, news: Neighbours, descriptors: Sequence[int]) -> None:
        config, own = self.config, self._own
        layout, is_younger = Layout(len(news.local_ranks), len(news.elders)), news.first > config.world.first
        memory = mmap.mmap(descriptors[0], layout.rings_end if is_younger else layout.rings_start)
        os.close(descriptors[0])
        theirs = Mapped(news.local_ranks, layout, memory, descriptors[1:], news.oversubscribed)
        self._mapped[news.first] = theirs
        if config.transport != "auto":
            return
        shm = self._loop.transports.shm or self._open_shared_memory()
        younger, local_rank = theirs if is_younger else own, own.local_ranks.index(config.rank)
        here = layout.local_size + news.elders.index(config.rank) if is_younger else local_rank
        policy, connections = Policy(younger.oversubscribed), {}
        for at, rank in enumerate(news.local_ranks):
            if is_younger or rank in config.elders:  # One that had ended by then has no rings.
                there = at if is_younger else own.layout.local_size + config.elders.index(rank)
                far_end = memory, layout.control_block(at), theirs.eventfds[at]
                bit = layout.local_size + config.places[local_rank]
                incoming = Ring(younger.memory, younger.layout, younger.layout.ring(there, here), *far_end, -1)
                outgoing = Ring(younger.memory, younger.layout, younger.layout.ring(here, there), *far_end, bit)
                index = own.layout.local_size + news.places[at]
                backlog = self._loop.transports.backlog
                connections[rank] = ShmConnection(backlog, shm.inbox, incoming, outgoing, index, policy)
        self._loop.change(shm.add, connections)

    def take_listener(self, listener: int, encrypt: bool) -> None:
        from tagwire._transport.zmq import Sockets, incarnation_of, io_threads, stripes_for

        config, loop, crowd = self.config, self._loop, self.config.world.crowd
        self.encrypts = encrypt
        keep_freed_memory()
        count = io_threads(config.cores, len(config.local_ranks))
        sockets = self.sockets = Sockets(listener, crowd, config.secret, encrypt, count, loop.engine.metrics)
        threads.start(sockets.authenticate)
        threads.start(sockets.wire.run_flusher)
        self._cores.note_wire_threads(sockets.threads)
        # Short chunks let one end decrypt while the other still encrypts, and stay in the cache for libzmq's copies.
        chunk = tuning.ENCRYPTED_CHUNK_BYTES if encrypt else tuning.CHUNK_BYTES
        chunk = min(chunk, window_for(config.receive_budget, crowd) // 2)
        backlog, wheel, incarnation = loop.transports.backlog, loop.engine.wheel, incarnation_of(config.secret)
        framed = FramedTransport(
            backlog, wheel, sockets.wire, config.rank, incarnation, chunk, stripes_for(count, crowd)
        )
        loop.change(loop.transports.open, loop.transports.shm, framed)

    def take_roster(self, roster: Roster) -> None:
        loop, live = self._loop, dict(self._live)
        loop.change(loop.engine.grow, roster.size)
        for first in roster.ended:
            self._forget(live.pop(first))
        for world in roster.worlds:
            if world.first not in live:
                loop.change(loop.engine.add_world, world.first, world.ranks.stop, world.crowd)
                self._note_parts(world)
            live[world.first] = world
            if self.sockets and loop.transports.framed and world.endpoints:
                self.sockets.wire.endpoints.update(zip(world.ranks, map(str.encode, world.endpoints), strict=True))
                crowd = (world if world.first > self.config.rank else self.config.world).crowd
                window = window_for(self.config.receive_budget, crowd)
                loop.change(loop.transports.framed.add, world.first, world.ranks.stop, window)
        loop.choose_waiting(self.sockets.descriptor if self.sockets else -1, roster.oversubscribed)
        self._live, self._size = live, max(self._size, roster.size)

    def _await_news_of(self, rank: int) -> None:
        """Another rank may have heard of a new world, and passed that on, before this one's worker has told it."""
        pause = _thread.allocate_lock()  # A program may have replaced time.sleep.
        pause.acquire()
        while rank >= self._size:
            pause.acquire(timeout=_NEWS_SECONDS)

    def _forget(self, world: World) -> None:
        # Memory that loses its last reference under the engine's lock is let go of only at the program's next call.
        shm = self._loop.transports.shm
        connections = [shm.connections.get(rank) for rank in world.ranks] if shm else []
        self._loop.world_ended(world.first, world.ranks.stop)
        connections.clear()
        if mapped := self._mapped.pop(world.first, None):
            for eventfd in mapped.eventfds:
                os.close(eventfd)

    def _note_parts(self, world: World) -> None:
        mapped = self._mapped.get(world.first)
        for first, worker in zip(world.first_ranks, world.workers, strict=True):
            insort(self._parts, (first, worker, bool(mapped and mapped.oversubscribed)))

    def _part_with(self, rank: int) -> tuple[int, int, bool]:
        return self._parts[bisect(self._parts, (rank + 1,)) - 1]

    def _mapped_with(self, rank: int) -> Mapped | None:
        found = (each for each in list(self._mapped.values()) if rank in each.local_ranks)
        return next(found, None)

    def _open_shared_memory(self) -> ShmTransport:
        from tagwire._native.remote import open_memory

        config, own, transports = self.config, self._own, self._loop.transports
        policy = Policy(config.oversubscribed)
        shm = ShmTransport(
            transports.backlog, own.memory, own.layout, own.local_ranks, config.rank, own.eventfds, policy
        )
        if policy.single_copy:
            open_memory(shm.inbox, config.worker_pid)
        self._loop.change(transports.open, shm, transports.framed)
        return shm
