"""Packets through slot rings, between the ranks of one worker."""

from collections.abc import Sequence

from tagwire import _tuning as tuning
from tagwire._engine.engine import Engine
from tagwire._engine.operation import Operation
from tagwire._native import headers, metrics
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet
from tagwire._native.remote import RemoteMemory
from tagwire._native.rings import Inbox, Ring, own_ring
from tagwire._transport.send_queue import Backlog, QueuedConnection

PACKETS_IN_A_TURN = 64
FRAGMENTS_SENT_ALONG = 8
"""Half a ring."""
SHARED_COPY_FROM = tuning.SHARED_COPY_FROM
WAKING_COPY_FROM = tuning.WAKING_COPY_FROM


class Policy:
    """What depends on the job. Where ranks share cores, the other one is seldom running, so nothing waits for it."""

    def __init__(self, shares_cores: bool) -> None:
        self.single_copy = bool(tuning.SINGLE_COPY)
        self.single_copy_from = 1 << 62 if shares_cores else tuning.SINGLE_COPY_FROM
        self.full_ring_ns = 0 if shares_cores else tuning.FULL_RING_SPIN_NS


class ShmConnection(QueuedConnection):
    def __init__(
        self, backlog: Backlog, inbox: Inbox, incoming: Ring, outgoing: Ring, index: int, policy: Policy
    ) -> None:
        """`index` is that of `incoming` in the inbox."""
        QueuedConnection.__init__(self, backlog, metrics.SHM, FRAGMENTS_SENT_ALONG * outgoing.fragment_bytes)
        self.outgoing = outgoing
        self.incoming = incoming
        self.index = index
        self.remote = RemoteMemory(inbox, outgoing, self.incoming)
        self.policy, self.single_copy_from = policy, policy.single_copy_from

    def put(self, packet: Packet, flags: int) -> int:
        """A payload that would have to be copied into the queue waits a moment for room."""
        length = min(packet.length, self.outgoing.fragment_bytes)
        patience_ns = self.policy.full_ring_ns if packet.must_copy and not self.queued else 0
        taken = self.outgoing.put(packet, length, flags | (headers.LAST if length == packet.length else 0), patience_ns)
        return length if taken else -1

    def commit(self) -> None:
        self.outgoing.notify()

    def describe(self, buffer: Buffer) -> Buffer | None:
        return self.remote.describe(buffer) if self.policy.single_copy else None

    def copy(self, local: Buffer, description: Buffer, offset: int, length: int, outwards: bool) -> bool:
        return self.remote.copy(local, description, offset, length, outwards)

    def can_share_copy(self, nbytes: int) -> bool:
        return (
            nbytes >= SHARED_COPY_FROM
            and self.outgoing.reader_can_help(nbytes >= WAKING_COPY_FROM)
            and self.remote.reachable()
        )

    def can_copy(self) -> bool:
        return self.remote.reachable()

    def process(self) -> int:
        return self.remote.process() if self.policy.single_copy else 0

    def fetch(self, local: Buffer, description: Buffer, number: int, length: int) -> bool:
        return self.remote.fetch(local, description, number, length)

    def will_fetch(self, number: int) -> bool:
        return self.outgoing.reader_can_help(False) or self.remote.is_fetching(number)

    def recall(self, number: int) -> None:
        self.remote.recall(number)


class ShmTransport:
    def __init__(
        self,
        backlog: Backlog,
        memory: object,
        layout: object,
        local_ranks: Sequence[int],
        rank: int,
        eventfds: Sequence[int],
        policy: Policy,
    ) -> None:
        local_rank = local_ranks.index(rank)
        self.inbox = Inbox(memory, layout, local_rank, eventfds)
        self.connections: dict[int, ShmConnection] = {}
        for index, peer in enumerate(local_ranks):
            if peer != rank:
                outgoing = own_ring(memory, layout, local_rank, index, index, eventfds[index])
                incoming = self.inbox.rings[index]
                incoming.writer = peer
                self.connections[peer] = ShmConnection(backlog, self.inbox, incoming, outgoing, index, policy)
        self.packet = Packet()

    def add(self, connections: dict[int, ShmConnection]) -> None:
        """To ranks of another world."""
        for rank, connection in connections.items():
            self.connections[rank], connection.incoming.writer = connection, rank
            self.inbox.put_ring(connection.index, connection.incoming)

    def remove(self, rank: int) -> None:
        connection = self.connections.pop(rank, None)
        if connection is not None:
            self.inbox.put_ring(connection.index, None)

    def poll(self, engine: Engine, goal: Operation | None, now: int) -> bool:
        """Gives each ring a turn, and stops early once `goal` is done: what follows it may then find its receive."""
        busy = False
        if goal is not None and len(self.connections) > 1:
            connection = self.connections.get(goal.peer)
            if connection is not None:
                self.inbox.prefer(connection.index)
        for _ in range(len(self.connections) + 1):
            index = self.inbox.next_ready()
            if index < 0:
                break
            busy = True
            ring = self.inbox.rings[index]
            for _ in range(PACKETS_IN_A_TURN):
                if not ring.read(self.packet):
                    break
                try:
                    engine.handle(ring.writer, self.packet, now)
                finally:
                    ring.consume()
                if goal is not None and goal.done:
                    self.inbox.look_again(index)
                    return True
            else:
                self.inbox.look_again(index)
        return busy

    def take_all_from(self, engine: Engine, rank: int, now: int) -> None:
        """A rank that dies between writing a slot and marking the bitmap has still sent that packet."""
        connection = self.connections.get(rank)
        while connection is not None and connection.incoming.read(self.packet):
            engine.handle(rank, self.packet, now)
            connection.incoming.consume()
