"""The send queue: a packet goes at once if it can, and otherwise waits its turn, in fragments if it is long."""

from __future__ import annotations

from collections import deque

from tagwire._engine.peers import Connection
from tagwire._native import headers, metrics
from tagwire._native.headers import Packet
from tagwire._native.metrics import Metrics


class Backlog:
    """The connections of one rank that have packets queued."""

    def __init__(self, counts: Metrics, now: int) -> None:
        self.metrics = counts
        self.connections: list[QueuedConnection] = []
        self.handling = False
        """Set while packets are handled. Their answers wait, and then leave together."""
        self.now = now

    def flush(self) -> bool:
        """True if anything left."""
        moved = False
        connections, self.connections = self.connections, []
        for connection in connections:
            moved |= connection.flush()
            connection.listed = connection.queued > 0
            if connection.listed:
                self.connections.append(connection)
        return moved


class QueuedConnection(Connection):
    """A connection whose transport takes fragments with `put`, and sends what it has taken at `commit`."""

    def __init__(self, backlog: Backlog, transport: int, speculative_limit: int) -> None:
        self.backlog = backlog
        self.transport = transport
        self.speculative_limit = speculative_limit
        self.ordered: deque[Packet] = deque()
        self.bulk: deque[Packet] = deque()
        """Rendezvous data has a queue of its own, so that a long transfer holds up nothing else."""
        self.listed = False

    def put(self, packet: Packet, flags: int) -> int:
        """Takes a fragment from the packet's `offset`, flagged LAST if it is. Returns its length, or -1 if full."""
        raise NotImplementedError

    def commit(self) -> None:
        raise NotImplementedError

    def send(self, packet: Packet) -> None:
        packet.flags |= headers.FIRST
        if not self.queued and not self.backlog.handling:
            whole = self._put_fragments(packet)
            self.commit()
            if whole:
                return
        if packet.must_copy and packet.length:
            packet.payload = packet.payload.copy(packet.offset, packet.length)
            packet.offset = 0
        (self.bulk if packet.kind == headers.DATA else self.ordered).append(packet)
        self._count(packet, 1)
        if not self.listed:
            self.listed = True
            self.backlog.connections.append(self)

    def flush(self) -> bool:
        moved = False
        while self.queued:
            queue = self.ordered if self.ordered else self.bulk
            packet = queue[0]
            length = packet.length
            whole = self._put_fragments(packet)
            moved |= whole or packet.length < length
            if not whole:
                break
            queue.popleft()
            self._count(packet, -1)
        if moved:
            self.commit()
        return moved

    def delivered(self) -> bool:
        return not self.queued

    def close(self) -> None:
        for queue in (self.ordered, self.bulk):
            while queue:
                self._count(queue.popleft(), -1)

    def _put_fragments(self, packet: Packet) -> bool:
        while True:
            taken = self.put(packet, packet.flags)
            if taken < 0:
                return False
            packet.flags &= ~headers.FIRST
            packet.offset += taken
            packet.length -= taken
            if packet.kind == headers.DATA:
                packet.tag += taken
            if not packet.length:
                return True

    def _count(self, packet: Packet, change: int) -> None:
        self.queued += change
        if packet.must_copy:  # The others are counted as long as their sends are unfinished.
            self.backlog.metrics.queued(metrics.SEND, change, change * packet.size)
