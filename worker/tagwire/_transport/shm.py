"""Packets through slot rings, between the ranks of one worker."""

from collections.abc import Sequence

from tagwire._engine.engine import Engine
from tagwire._engine.operation import Operation
from tagwire._native import headers, metrics
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet
from tagwire._native.remote import RemoteMemory
from tagwire._native.rings import Inbox, Ring
from tagwire._transport.send_queue import Backlog, QueuedConnection

PACKETS_IN_A_TURN = 64
FRAGMENTS_SENT_ALONG = 8
"""Half a ring. Up to there, two overlapping copies are quicker than one by the kernel."""
SHARED_COPY_FROM = 64 << 10
WORTH_A_WAKING_FROM = 1 << 20


class ShmConnection(QueuedConnection):
    def __init__(self, backlog: Backlog, outgoing: Ring, incoming: Ring, single_copy: bool) -> None:
        QueuedConnection.__init__(self, backlog, metrics.SHM, FRAGMENTS_SENT_ALONG * outgoing.fragment_bytes)
        self.outgoing = outgoing
        self.incoming = incoming
        self.remote = RemoteMemory(outgoing)
        self.single_copy = single_copy

    def put(self, packet: Packet, flags: int) -> int:
        length = min(packet.length, self.outgoing.fragment_bytes)
        taken = self.outgoing.put(packet, length, flags | (headers.LAST if length == packet.length else 0))
        return length if taken else -1

    def commit(self) -> None:
        self.outgoing.notify()

    def describe(self, buffer: Buffer) -> Buffer | None:
        return self.remote.describe(buffer) if self.single_copy else None

    def copy(self, local: Buffer, description: Buffer, offset: int, length: int, outwards: bool) -> bool:
        return self.single_copy and self.remote.copy(local, description, offset, length, outwards)

    def can_share_copy(self, nbytes: int) -> bool:
        return (
            nbytes >= SHARED_COPY_FROM
            and self.outgoing.reader_can_help(nbytes >= WORTH_A_WAKING_FROM)
            and self.remote.reachable()
        )


class ShmTransport:
    def __init__(
        self,
        backlog: Backlog,
        memory: object,
        layout: object,
        local_ranks: Sequence[int],
        rank: int,
        eventfds: Sequence[int],
        single_copy: bool,
    ) -> None:
        local_rank = local_ranks.index(rank)
        self.inbox = Inbox(memory, layout, local_rank, eventfds)
        self.local_ranks = list(local_ranks)
        self.connections = {
            peer: ShmConnection(
                backlog, Ring(memory, layout, local_rank, at, at, eventfds[at]), self.inbox.rings[at], single_copy
            )
            for at, peer in enumerate(local_ranks)
            if peer != rank
        }
        self.packet = Packet()

    def poll(self, engine: Engine, goal: Operation | None, now: int) -> bool:
        """Gives each ring a turn, and stops early once `goal` is done: its successors may then go the direct way."""
        busy = False
        for _ in range(len(self.local_ranks)):
            local_rank = self.inbox.next_ready()
            if local_rank < 0:
                break
            busy = True
            ring = self.inbox.rings[local_rank]
            source = self.local_ranks[local_rank]
            for _ in range(PACKETS_IN_A_TURN):
                if not ring.read(self.packet):
                    break
                try:
                    engine.handle(source, self.packet, now)
                finally:
                    ring.consume()
                if goal is not None and goal.done:
                    self.inbox.look_again(local_rank)
                    return True
            else:
                self.inbox.look_again(local_rank)
        return busy

    def take_all_from(self, engine: Engine, rank: int, now: int) -> None:
        """A rank that dies between writing a slot and marking the bitmap has still sent that packet."""
        connection = self.connections.get(rank)
        while connection is not None and connection.incoming.read(self.packet):
            engine.handle(rank, self.packet, now)
            connection.incoming.consume()
