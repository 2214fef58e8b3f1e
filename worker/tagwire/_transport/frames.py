"""Packets in numbered frames over a wire, which is ZeroMQ between ranks that share no memory.

One connection is served by one of libzmq's threads at each end, and where it encrypts, that is what limits a transfer.
So the chunks of a long one can go over further connections to the same peer, called *stripes*. Each has a link of its
own. They carry nothing but rendezvous data, whose fragments say where they belong, and so may come in any order.
"""

from __future__ import annotations

from tagwire import _tuning as tuning
from tagwire._engine.engine import Engine
from tagwire._engine.operation import Operation
from tagwire._engine.wheel import Timer, TimerWheel
from tagwire._native import headers, metrics
from tagwire._native import wire as wires
from tagwire._native.buffers import Buffer
from tagwire._native.headers import FrameHeader, Packet
from tagwire._native.wire import Wire
from tagwire._transport.link import Frame, Link
from tagwire._transport.send_queue import Backlog, QueuedConnection

LARGEST_CHUNK = 1 << 20
HEAD_BYTES = 72 << 10
APART_FROM = 8 << 10
"""A payload of this size is a part of its own in the frame, so that nothing has to copy it along with the headers."""
IN_PLACE_FROM = tuning.IN_PLACE_FROM
FRAMES_IN_A_TURN = 256
BURST_FROM = tuning.BURST_FROM
BURST_GAP_NS = tuning.BURST_GAP_NS
HELD_UP_TO = tuning.BURST_FRAME_BYTES
STREAMING_NS = 1_000_000
ACK_DELAY_NS = 20_000_000
FIRST_PROBE_NS = 200_000_000
SLOWEST_PROBE_NS = 1_600_000_000


def window_for(budget: int, size: int) -> int:
    """How many bytes one sender may have on their way to one receiver."""
    return min(16 << 20, max(16 << 10, budget // 16 // max(1, size - 1)))


class FramedConnection(QueuedConnection):
    def __init__(self, owner: FramedTransport, peer: int, stripe: int) -> None:
        window = owner.windows[peer]
        QueuedConnection.__init__(self, owner.backlog, metrics.ZMQ, min(LARGEST_CHUNK, window // 2))
        self.owner = owner
        self.peer = peer
        self.stripe = stripe
        self.route = peer + stripe * wires.ROUTES_OF_A_STRIPE
        """What the wire knows it by."""
        self.stripes: list[FramedConnection] | None = None
        self.link = Link(window // 2 if stripe else window)
        self.ack_timer = _ConnectionTimer(self, metrics.ACK_TIMER)
        self.probe_timer = _ConnectionTimer(self, metrics.RETRANSMIT_TIMER)
        self.probe_delay = FIRST_PROBE_NS
        self.confirmed_at_arming = 0
        self.has_answered = False
        """A stripe carries nothing until then, as its peer may have no descriptor for it."""
        self.hurried = False
        self.closed = False

    def prepare(self) -> None:
        if not self.closed:
            self.owner.wire.connect(self.route)

    def put(self, packet: Packet, flags: int) -> int:
        owner, carrier = self.owner, self
        owner.reopen_for(self)
        if owner.stripes > 1 and packet.kind == headers.DATA and packet.size > 2 * owner.chunk_bytes:
            self.send_head()
            for stripe in self._open_stripes():
                is_freer = stripe.link.in_flight < carrier.link.in_flight or not carrier.link.has_room()
                if stripe.has_answered and stripe.link.has_room() and is_freer:
                    carrier = stripe
            # Any chunk may be the last to arrive, so each counts as a packet for those who ask what is in flight.
            length = carrier.carry(packet, flags | headers.LAST)
            carrier.send_head()
            if 0 <= length < packet.length:
                self.backlog.metrics.add_for_peer(self.peer, metrics.PACKETS_SENT)
            return length
        return self.carry(packet, flags)

    def carry(self, packet: Packet, flags: int) -> int:
        owner = self.owner
        length = min(packet.length, owner.chunk_bytes)
        contiguous = packet.payload.contiguous_from(packet.offset) if length else 0
        in_place = not packet.must_copy and min(length, contiguous) >= IN_PLACE_FROM
        # A short piece must not take a long one that follows it into a copy.
        length = min(length, contiguous if in_place else HEAD_BYTES)
        is_apart = in_place or length >= APART_FROM
        if owner.filled + headers.PACKET_HEADER_BYTES + (0 if is_apart else length) > HEAD_BYTES:
            self.send_head()
        if not self.link.has_room():
            return -1
        body = packet.payload.copy(packet.offset, length) if is_apart and not in_place else packet.payload
        packet.encode(owner.head, owner.filled, length, flags | (headers.LAST if length == packet.length else 0))
        owner.filled += headers.PACKET_HEADER_BYTES
        owner.may_wait = packet.kind == headers.EAGER and not self.hurried
        if length == owner.chunk_bytes < packet.length:
            owner.streaming_until = self.backlog.now + STREAMING_NS
        if is_apart:
            self._emit(body, packet.offset if in_place else 0, length)
        elif length:
            owner.head.copy_from(owner.filled, body, packet.offset, length)
            owner.filled += length
        return length

    def _open_stripes(self) -> list[FramedConnection]:
        if self.stripes is None:
            self.stripes = []
            for stripe in range(1, self.owner.stripes):
                connection = self.owner.connection_to(self.peer, stripe)
                try:
                    connection.prepare()
                except OSError:  # The first connection can do it alone.
                    break
                connection._signal(headers.PROBE, connection.link.epoch)
                self.stripes.append(connection)
        return self.stripes

    def commit(self) -> None:
        """A frame costs more than a small packet, so in a burst it is held open for the next."""
        owner = self.owner
        if owner.continues_burst(self.peer) and headers.FRAME_HEADER_BYTES < owner.filled < HELD_UP_TO:
            self._stamp(owner.head, headers.PACKETS, self.link.epoch, self.link.sent + 1)
            owner.wire.hold(self.route, owner.head, owner.filled)
            owner.holder = self
        else:
            self.send_head()

    def send_head(self) -> None:
        if self.owner.filled > headers.FRAME_HEADER_BYTES:
            self._emit(None, 0, 0)

    def keep_frame(self, body: Buffer | None, offset: int, length: int) -> Frame:
        """Ends the frame under construction, and leaves it with the link until it is acknowledged."""
        owner = self.owner
        frame = Frame.__new__(Frame)
        frame.head = owner.head.copy(0, owner.filled)
        frame.body = body
        frame.offset = offset
        frame.length = length
        owner.filled = headers.FRAME_HEADER_BYTES
        self.link.push(frame)
        if not self.probe_timer.armed():
            self._arm_probe(FIRST_PROBE_NS)
        return frame

    def delivered(self) -> bool:
        return not self.queued and self.owner.holder is not self and self.link.confirmed == self.link.sent

    def hurry(self) -> None:
        self.hurried = True
        if not self.queued:
            self._signal(headers.PROBE, self.link.epoch)

    def close(self) -> None:
        self.owner.release()
        QueuedConnection.close(self)
        self.closed = True
        self.link.confirm(self.link.sent)
        self.owner.wheel.cancel(self.ack_timer)
        self.owner.wheel.cancel(self.probe_timer)
        self.owner.wire.disconnect(self.route)
        for stripe in range(1, 1 if self.stripe else headers.STRIPES):
            connection = self.owner.connections.get(self.peer + stripe * wires.ROUTES_OF_A_STRIPE)
            if connection is not None:
                connection.close()

    def on_frame(self, header: FrameHeader, nbytes: int) -> bool:
        """Does the link's part. True if the frame's packets are the next to be handled."""
        if header.kind == headers.ACK:
            self.has_answered = True
        link = self.link
        link.confirm(header.acknowledged)
        if header.kind == headers.PACKETS:
            if link.accept(header.sequence, nbytes):
                if link.ack_is_urgent():
                    self._signal(headers.ACK, 0)
                elif not self.ack_timer.armed():
                    self.owner.wheel.arm(self.ack_timer, self.backlog.now + ACK_DELAY_NS)
                return True
            if link.is_new_gap(header.sequence, header.epoch):
                self._signal(headers.RESEND, header.epoch)
        elif header.kind == headers.PROBE:
            self._signal(headers.RESEND if header.sequence > link.received else headers.ACK, header.epoch)
        elif header.kind == headers.RESEND and link.begin_round(header.epoch):
            for frame in link.unacknowledged:
                self.backlog.metrics.add(metrics.RETRANSMISSIONS, 1)
                self._transmit(frame)
        return False

    def on_timer(self, kind: int) -> None:
        if kind == metrics.ACK_TIMER:
            self.acknowledge()
        elif self.link.confirmed < self.link.sent:
            if self.link.confirmed == self.confirmed_at_arming:
                self._signal(headers.PROBE, self.link.epoch)
                self._arm_probe(min(2 * self.probe_delay, SLOWEST_PROBE_NS))
            else:
                self._arm_probe(FIRST_PROBE_NS)

    def acknowledge(self) -> None:
        if self.link.ack_debt and not self.closed:
            self._signal(headers.ACK, 0)

    def _emit(self, body: Buffer | None, offset: int, length: int) -> None:
        self._transmit(self.keep_frame(body, offset, length))
        if self.hurried:
            self._signal(headers.PROBE, self.link.epoch)

    def _transmit(self, frame: Frame) -> None:
        self._stamp(frame.head, headers.PACKETS, self.link.epoch, frame.sequence)
        self.owner.wire.send(self.route, frame.head, frame.body, frame.offset, frame.length)

    def _signal(self, kind: int, epoch: int) -> None:
        self.owner.release()
        self._stamp(self.owner.bare_head, kind, epoch, self.link.sent)
        self.owner.wire.send(self.route, self.owner.bare_head, None, 0, 0)

    def _stamp(self, head: Buffer, kind: int, epoch: int, sequence: int) -> None:
        """Every frame acknowledges what has come the other way."""
        header = self.owner.outgoing
        header.kind = kind
        header.stripe = self.stripe
        header.epoch = epoch
        header.sequence = sequence
        header.acknowledged = self.link.received
        header.encode(head)
        self.link.ack_debt = 0

    def _arm_probe(self, delay: int) -> None:
        self.probe_delay = delay
        self.confirmed_at_arming = self.link.confirmed
        self.owner.wheel.arm(self.probe_timer, self.backlog.now + delay)


class _ConnectionTimer(Timer):
    def __init__(self, connection: FramedConnection, kind: int) -> None:
        Timer.__init__(self, kind)
        self.connection = connection

    def expire(self, now: int) -> None:
        self.connection.on_timer(self.kind)


class FramedTransport:
    def __init__(
        self,
        backlog: Backlog,
        wheel: TimerWheel,
        wire: Wire,
        rank: int,
        incarnation: int,
        chunk_bytes: int,
        stripes: int = 1,
    ) -> None:
        self.backlog = backlog
        self.wheel = wheel
        self.wire = wire
        self.windows: dict[int, int] = {}
        """For each rank that it may exchange frames with. The two ends of a link have the same."""
        self.chunk_bytes = chunk_bytes
        self.stripes = min(stripes, headers.STRIPES)
        """How many connections to a peer this rank sends on. It takes any that the peer opens."""
        self.connections: dict[int, FramedConnection] = {}
        self.head = Buffer(HEAD_BYTES)
        """Where the frame under construction lies. A connection commits it before another puts."""
        self.filled = headers.FRAME_HEADER_BYTES
        self.holder: FramedConnection | None = None
        """The connection whose frame the wire holds. That frame is not the link's yet, even if the wire has sent it."""
        self.streaming_until = 0
        """Until then libzmq's threads are in the middle of a long transfer, and a rank that spun would slow them."""
        self.may_wait = False
        self.burst = 0
        self.burst_peer = -1
        self.burst_until = 0
        self.bare_head = Buffer(headers.FRAME_HEADER_BYTES)
        self.outgoing = FrameHeader()
        self.outgoing.sender = rank
        self.outgoing.incarnation = incarnation
        self.incoming = FrameHeader()
        self.packet = Packet()

    def add(self, first: int, end: int, window: int) -> None:
        for rank in range(first, end):
            self.windows[rank] = window

    def remove(self, rank: int) -> None:
        """Its connections have been closed."""
        self.windows.pop(rank, None)
        self.wire.forget(rank)
        for stripe in range(headers.STRIPES):
            self.connections.pop(rank + stripe * wires.ROUTES_OF_A_STRIPE, None)

    def connection_to(self, rank: int, stripe: int = 0) -> FramedConnection:
        route = rank + stripe * wires.ROUTES_OF_A_STRIPE
        connection = self.connections.get(route)
        if connection is None:
            connection = self.connections[route] = FramedConnection(self, rank, stripe)
            connection.closed = stripe > 0 and self.connection_to(rank).closed
        return connection

    def poll(self, engine: Engine, goal: Operation | None, now: int) -> bool:
        """False only if the wire had nothing, which is when its descriptor may be slept on."""
        self.release()
        self.burst = 0
        busy = False
        for _ in range(FRAMES_IN_A_TURN):
            if not self.wire.receive():
                break
            busy = True
            if not self._take_frame(engine, now):
                self.backlog.metrics.add(metrics.REFUSED_FRAMES, 1)
            if goal is not None and goal.done:
                break
        return busy

    def continues_burst(self, peer: int) -> bool:
        """Counts eager sends to one peer that follow each other closely, with no look at what has come in."""
        now = self.backlog.now
        self.burst = self.burst + 1 if self.may_wait and peer == self.burst_peer and now <= self.burst_until else 0
        self.burst_peer = peer
        self.burst_until = now + BURST_GAP_NS
        return self.burst >= BURST_FROM

    def reopen_for(self, connection: FramedConnection | None) -> None:
        """Takes back the held frame, if any. It stays open only if it is this connection's."""
        holder = self.holder
        if holder is None:
            return
        self.holder = None
        if not self.wire.withdraw():
            holder.keep_frame(None, 0, 0)
        elif holder is not connection:
            holder.send_head()

    def release(self) -> None:
        self.reopen_for(None)

    def acknowledge_all(self) -> None:
        self.release()
        for connection in self.connections.values():
            connection.acknowledge()

    def _take_frame(self, engine: Engine, now: int) -> bool:
        head, body, header, packet = self.wire.head, self.wire.body, self.incoming, self.packet
        if not header.decode(head) or header.incarnation != self.outgoing.incarnation:
            return False
        if header.sender >= engine.size or header.sender == self.outgoing.sender:
            return False
        if header.sender not in self.windows:  # Its world has ended, or is not known yet, and then it sends again.
            return True
        connection = self.connection_to(header.sender, header.stripe)
        if connection.closed or not connection.on_frame(header, head.nbytes + body.nbytes):
            return True
        at = headers.FRAME_HEADER_BYTES
        while at < head.nbytes:
            if not packet.decode(head, at):
                return False
            at += headers.PACKET_HEADER_BYTES
            if at == head.nbytes and packet.length == body.nbytes:
                packet.payload = body
                packet.offset = 0
                if packet.length == self.chunk_bytes:
                    self.streaming_until = 0 if packet.flags & headers.LAST else now + STREAMING_NS
            elif packet.length <= head.nbytes - at:
                packet.payload = head
                packet.offset = at
                at += packet.length
            else:
                return False
            engine.handle(connection.peer, packet, now)
        return True
