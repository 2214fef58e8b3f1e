"""The sender's side of the eager, sync and rendezvous protocols."""

from tagwire._engine.operation import Completions, Operation
from tagwire._engine.peers import Peer, Peers
from tagwire._native import headers, metrics, states
from tagwire._native.headers import Packet
from tagwire._native.metrics import Metrics

LISTED_UNRECEIVED = 100
SENT_ALONG_IN_COLLECTIVES = 64 << 10


class Sender:
    def __init__(self, peers: Peers, completions: Completions, counts: Metrics, eager_limit: int) -> None:
        self.peers = peers
        self.completions = completions
        self.metrics = counts
        self.eager_limit = eager_limit
        self.unreceived: list[Operation] = []
        self.departures = 0
        self.latest = [0] * 128  # A ring of 32 envelopes, to name messages that come as their receiver leaves.
        self.trace: list[tuple[object, ...]] | None = None

    def send(self, send: Operation, now: int) -> None:
        assert send.buffer is not None
        peer = self.peers.get(send.peer)
        account = peer.account(send.context)
        send.nbytes = send.buffer.nbytes
        send.since = now
        self.metrics.queued(metrics.SEND, 1, send.nbytes)
        if peer.state == states.DEAD:
            self.end(send, states.PEER_FAILED, peer.rank)
        elif peer.state != states.ALIVE:
            self._send_in_vain(peer, send)
        elif account.envelopes and not (peer.held_count and peer.held[account.lane]):
            self._depart(peer, send, now)
        else:
            peer.held[account.lane][send] = None
            peer.held_count += 1
            send.queued = True
            self.metrics.add(metrics.ENVELOPE_STALLS, 1)
            self._release_held(peer, account.lane, now)

    def is_eager(self, peer: Peer, context: int, nbytes: int) -> bool:
        if context & headers.INTERNAL:  # A limit of 0 is there to test the program, not the collectives.
            return nbytes < max(self.eager_limit, 1024)
        return nbytes < self.eager_limit or (peer.rank == self.peers.rank and self.eager_limit > 0)

    def count_departure(self, peer: Peer, protocol: int, context: int, tag: int, nbytes: int) -> int:
        """Returns the message's number."""
        place = 4 * (self.departures & 31)
        self.latest[place], self.latest[place + 1] = peer.rank, context
        self.latest[place + 2], self.latest[place + 3] = tag, nbytes
        self.departures += 1
        self.metrics.sent(peer.rank, protocol, peer.connection.transport, nbytes)
        peer.messages += 1
        return peer.messages

    def latest_departures(self) -> list[list[int]]:
        """The peer, context, tag and size of each, oldest first."""
        words = list(self.latest)
        places = [4 * (number & 31) for number in range(max(self.departures - 32, 0), self.departures)]
        return [words[place : place + 4] for place in places]

    def cancel(self, send: Operation) -> bool:
        if not send.queued:
            return False
        send.cancelled = True
        self.end(send, states.SUCCEEDED, 0)
        return True

    def on_credit(self, peer: Peer, packet: Packet, now: int) -> None:
        account = peer.account(packet.number)
        account.bytes += packet.size
        account.envelopes += packet.tag
        account.asked = account.asked_for_bytes = False
        self._fund(peer, account.lane)
        self._release_held(peer, account.lane, now)

    def on_clear_to_send(self, peer: Peer, packet: Packet, now: int) -> bool:
        """The peer wants `size` bytes from offset `tag`. False if it may not."""
        send = peer.unanswered.get(packet.number)
        if send is None:
            return True
        if packet.size > send.nbytes - packet.tag:
            return False
        assert send.buffer is not None
        self._count_handshake(send, now)
        data = peer.packet(headers.DATA, packet.number, packet.tag, packet.size)
        description = packet.payload.copy(packet.offset, packet.length) if packet.length else None
        if description is not None and peer.connection.copy(send.buffer, description, packet.tag, packet.size, True):
            data.flags = headers.COPIED
        else:
            data.payload = send.buffer
            data.offset = packet.tag
            data.length = packet.size
        peer.send(data)
        return True

    def on_finish(self, peer: Peer, packet: Packet, now: int) -> None:
        send = peer.unanswered.get(packet.number)
        if send is None:
            return
        if packet.kind == headers.REFUSE:  # `size` is the failure, and `tag` the rank that caused it.
            self.end(send, states.REVOKED if packet.size == states.REVOKED else states.PEER_FAILED, packet.tag)
        else:
            self._count_handshake(send, now)
            self.end(send, states.SUCCEEDED, 0)

    def on_peer_leaving(self, peer: Peer) -> None:
        """It receives nothing more. Unmatched sync sends stay, as they promise a match: diagnosis names them."""
        for send in self.pending(peer):
            if send.queued:
                self._unhold(peer, send)
                self._send_in_vain(peer, send)
            elif not send.sync or send.moving:
                self.end(send, states.SUCCEEDED, 0)

    def pending(self, peer: Peer) -> list[Operation]:
        return [*peer.unanswered.values(), *peer.held[0], *peer.held[1]]

    def end(self, send: Operation, failure: int, culprit: int) -> None:
        if send.queued:
            self._unhold(self.peers.get(send.peer), send)
        elif send.number:
            peer = self.peers.get(send.peer)
            del peer.unanswered[send.number]
            if send.out_of_credit:
                peer.unfunded[send.context & headers.INTERNAL].pop(send, None)
        self.metrics.queued(metrics.SEND, -1, -send.nbytes)
        self.completions.fail(send, failure, culprit)

    def _depart(self, peer: Peer, send: Operation, now: int) -> None:
        assert send.buffer is not None
        account = peer.account(send.context)
        small = self.is_eager(peer, send.context, send.nbytes)
        affordable = account.covers(send.nbytes)
        if small and affordable:
            send.protocol = metrics.SYNC if send.sync else metrics.EAGER
        else:
            send.protocol = metrics.RENDEZVOUS
            send.out_of_credit = small
            self.metrics.add(metrics.BYTE_STALLS, small)
        number = self.count_departure(peer, send.protocol, send.context, send.tag, send.nbytes)
        packet = peer.packet(headers.SYNC, number, send.tag, send.nbytes)
        packet.context = send.context
        packet.signature = send.signature
        packet.flags = headers.OBJECT if send.is_object else 0
        # Large parts of a collective tend to come before their receive, and would be copied twice.
        limit = min(peer.connection.speculative_limit, SENT_ALONG_IN_COLLECTIVES if account.lane else send.nbytes)
        leaves_room_for_small = 4 * (account.bytes - send.nbytes) >= account.budget.bytes_each
        if affordable and (small or (send.nbytes <= limit and leaves_room_for_small)):
            account.spend(send.nbytes)
            packet.payload = send.buffer
            packet.length = send.nbytes
            if send.protocol == metrics.EAGER:
                packet.kind = headers.EAGER
            elif not small:
                packet.flags |= headers.SPECULATIVE
        else:
            account.spend(0)
            packet.kind = headers.REQUEST_TO_SEND
            if small and not send.sync and send.nbytes <= account.budget.bytes_each:
                packet.flags |= headers.UNFUNDED
                peer.unfunded[account.lane][send] = None
            description = peer.connection.describe(send.buffer)
            if description is not None:
                packet.payload = description
                packet.length = description.nbytes
        if self.trace is not None:
            self.trace.append(("send", now, send.context, peer.rank, send.tag, send.nbytes, number))
        peer.send(packet)
        if send.protocol == metrics.EAGER:
            self.end(send, states.SUCCEEDED, 0)
        else:
            send.number = number
            peer.unanswered[number] = send
            if send.out_of_credit:
                self._fund(peer, account.lane)

    def _fund(self, peer: Peer, lane: int) -> None:
        """Spends byte credit on the sends that lacked it. The receiver then fetches them, with no need of a match."""
        account = peer.account(lane)
        unfunded = peer.unfunded[lane]
        while unfunded:
            send = next(iter(unfunded))
            if not send.moving:
                if send.nbytes > account.bytes:
                    break
                account.bytes -= send.nbytes
                peer.tell(headers.FUND, send.number, lane, send.nbytes)
            del unfunded[send]
        if unfunded and not account.asked_for_bytes:
            account.asked_for_bytes = True
            peer.tell(headers.WANT_CREDIT, lane, 0, 1)

    def _release_held(self, peer: Peer, lane: int, now: int) -> None:
        account = peer.account(lane)
        held = peer.held[lane]
        while account.envelopes and held:
            send = next(iter(held))
            self._unhold(peer, send)
            self._depart(peer, send, now)
        if held and not account.asked:
            account.asked = True
            peer.tell(headers.WANT_CREDIT, lane, 0, 0)

    def _unhold(self, peer: Peer, send: Operation) -> None:
        del peer.held[send.context & headers.INTERNAL][send]
        peer.held_count -= 1
        send.queued = False

    def _send_in_vain(self, peer: Peer, send: Operation) -> None:
        if send.sync:
            send.protocol = metrics.SYNC
        elif not self.is_eager(peer, send.context, send.nbytes):
            send.protocol = metrics.RENDEZVOUS
        number = self.count_departure(peer, send.protocol, send.context, send.tag, send.nbytes)
        if len(self.unreceived) < LISTED_UNRECEIVED:
            self.unreceived.append(send)
        if send.sync:
            send.number = number
            peer.unanswered[number] = send
        else:
            self.end(send, states.SUCCEEDED, 0)

    def _count_handshake(self, send: Operation, now: int) -> None:
        if send.protocol == metrics.RENDEZVOUS and not send.moving:
            self.metrics.observe(metrics.HANDSHAKE, now - send.since)
        send.moving = True
