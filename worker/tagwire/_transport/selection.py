"""Chooses each peer's transport, and moves packets between the transports and the engine."""

from collections import deque

from tagwire._engine.engine import Engine
from tagwire._engine.operation import Operation
from tagwire._engine.peers import Closed, Connection, Connector
from tagwire._native import headers, metrics, states
from tagwire._native.headers import Packet
from tagwire._transport.frames import FramedTransport
from tagwire._transport.send_queue import Backlog
from tagwire._transport.shm import ShmTransport


class Loopback(Connection):
    """From a rank to itself. `Transports.settle` delivers before the call returns, so no payload needs a copy here."""

    def __init__(self) -> None:
        self.transport = metrics.SELF
        self.speculative_limit = -1
        self.packets: deque[Packet] = deque()

    def send(self, packet: Packet) -> None:
        packet.flags |= headers.FIRST | headers.LAST
        self.packets.append(packet)
        self.queued += 1

    def delivered(self) -> bool:
        return not self.queued


class Transports(Connector):
    def __init__(self, rank: int, backlog: Backlog, shm: ShmTransport | None, framed: FramedTransport | None) -> None:
        self.rank = rank
        self.backlog = backlog
        self.shm = shm
        self.framed = framed
        self.loopback = Loopback()

    def connection_to(self, rank: int) -> Connection:
        if rank == self.rank:
            return self.loopback
        if self.shm is not None and rank in self.shm.connections:
            return self.shm.connections[rank]
        if self.framed is not None and rank in self.framed.windows:
            return self.framed.connection_to(rank)
        return Closed(metrics.ZMQ)

    def open(self, shm: ShmTransport | None, framed: FramedTransport | None) -> None:
        """A rank may need a transport only once its job has grown."""
        self.shm, self.framed = shm, framed

    def progress(self, engine: Engine, goal: Operation | None, now: int) -> bool:
        """Takes in packets, fires timers and sends what is queued. False if there was nothing to do."""
        busy = False
        self.backlog.now = now
        self.backlog.handling = True
        try:
            if self.shm is not None:
                busy |= self.shm.poll(engine, goal, now)
            if self.framed is not None:
                busy |= self.framed.poll(engine, goal, now)
            if now >= engine.wheel.earliest:
                busy |= engine.wheel.sweep(now) > 0
            if engine.peers.wishes:
                engine.peers.pay_wishes()
        finally:
            self.backlog.handling = False
        if self.backlog.connections:
            busy |= self.backlog.flush()
        if self.loopback.queued or engine.receiver.transfers.copies:
            self.settle(engine, now)
        if now >= engine.sender.loans.earliest and not (goal is not None and goal.done):
            busy |= engine.sender.recall_overdue(now)
        return busy or engine.receiver.transfers.fetch_unmatched()

    def settle(self, engine: Engine, now: int) -> None:
        """Does what a call into the engine has left to do."""
        while self.loopback.queued:
            self.loopback.queued -= 1
            engine.handle(self.rank, self.loopback.packets.popleft(), now)
        engine.receiver.transfers.make_copies()

    def peer_ended(self, engine: Engine, rank: int, died: bool, now: int) -> None:
        """What the peer sent before it ended is taken in first."""
        self.backlog.now = now
        if self.shm is not None:
            self.shm.take_all_from(engine, rank, now)
        for _ in range(64):  # Others may be streaming, so there may never be a pause.
            if not self.progress(engine, None, now):
                break
        if died:
            engine.failures.peer_died(engine.peers.get(rank), now)
        else:
            engine.failures.peer_left(engine.peers.get(rank))
        engine.one_sided.lose(engine.peers.get(rank))

    def world_ended(self, engine: Engine, first: int, end: int, now: int) -> None:
        """Lets go of all that was kept for those ranks, whose processes have ended."""
        for rank in range(first, end):
            if engine.peers.get(rank).state < states.LEFT:
                self.peer_ended(engine, rank, False, now)
            if self.shm is not None:
                self.shm.remove(rank)
            if self.framed is not None:
                self.framed.remove(rank)
        engine.remove_world(first)
