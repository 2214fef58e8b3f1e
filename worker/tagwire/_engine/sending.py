"""The sender's side of the eager, sync and rendezvous protocols."""

from tagwire import _tuning as tuning
from tagwire._engine.credit import Account
from tagwire._engine.loans import Loans
from tagwire._engine.operation import Completions, Operation
from tagwire._engine.peers import Peer, Peers
from tagwire._native import contents, headers, metrics, states
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet
from tagwire._native.metrics import Metrics

LISTED_UNRECEIVED = 100
SENT_ALONG_IN_COLLECTIVES = tuning.SENT_ALONG
RUN_AHEAD = tuning.RUN_AHEAD
PACED_FROM = 8 << 10
"""Programs count on shorter parts not waiting for their receive, as they do not in other MPIs."""


class Sender:
    def __init__(self, peers: Peers, completions: Completions, counts: Metrics, eager_limit: int) -> None:
        self.peers = peers
        self.completions = completions
        self.metrics = counts
        self.eager_limit = eager_limit
        self.loans = Loans()
        self.unreceived: list[Operation] = []
        self.departures = 0
        self.latest = [0] * 160  # A ring of 32 envelopes, to name messages that come as their receiver leaves.
        self.trace: list[tuple[object, ...]] | None = None

    def send_inline(
        self, peer: Peer, context: int, tag: int, signature: int, label: int, data: Buffer, is_object: bool, now: int
    ) -> bool:
        """Sends a message that needs no answer, and so no operation. False if this one does."""
        account = peer.account(context)
        if not self.fits_inline(peer, account, context, data):
            return False
        account.spend(data.nbytes)
        packet = self._announce(peer, metrics.EAGER, context, tag, signature, label, data.nbytes, is_object, now)
        packet.kind, packet.payload, packet.length, packet.must_copy = headers.EAGER, data, data.nbytes, True
        peer.send(packet)
        return True

    def fits_inline(self, peer: Peer, account: Account, context: int, data: Buffer) -> bool:
        """Sends are held only while their lane has no envelope, so one that has credit overtakes none."""
        return (
            peer.state == states.ALIVE
            and account.covers(data.nbytes)
            and self.is_eager(peer, context, data.nbytes)
            and not self._prefers_single_copy(peer, context, data)
        )

    def send(self, peer: Peer, send: Operation, now: int) -> None:
        assert send.buffer is not None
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
            # Parts that pile up at a slower rank are copied twice more, through memory that is in no cache.
            is_ahead = nbytes >= PACED_FROM and peer.run_ahead > RUN_AHEAD and peer.connection.transport == metrics.SHM
            return nbytes < max(self.eager_limit, 1024) and not is_ahead
        return nbytes < self.eager_limit or (peer.rank == self.peers.rank and self.eager_limit > 0)

    def count_departure(self, peer: Peer, protocol: int, context: int, tag: int, label: int, nbytes: int) -> int:
        """Returns the message's number."""
        place = 5 * (self.departures & 31)
        self.latest[place], self.latest[place + 1] = peer.rank, context
        self.latest[place + 2], self.latest[place + 3], self.latest[place + 4] = tag, nbytes, label >> contents.BITS
        self.departures += 1
        self.metrics.sent(peer.rank, protocol, peer.connection.transport, nbytes)
        peer.messages += 1
        peer.run_ahead += nbytes if context & headers.INTERNAL and nbytes >= PACED_FROM else 0
        return peer.messages

    def latest_departures(self) -> list[list[int]]:
        """The peer, context, tag, size and site of each, oldest first."""
        words = list(self.latest)
        places = [5 * (number & 31) for number in range(max(self.departures - 32, 0), self.departures)]
        return [words[place : place + 5] for place in places]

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
        if send.is_lent:
            self._recall(send)
            return True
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
            if send.signature:
                peer.run_ahead = 0
            self.end(send, states.SUCCEEDED, 0)
            if peer.lent_bytes:
                self.loans.renew(peer, now)

    def recall_overdue(self, now: int) -> bool:
        overdue = self.loans.overdue(now)
        for send in overdue:
            self._recall(send)
        return len(overdue) > 0

    def on_peer_leaving(self, peer: Peer) -> None:
        """It receives nothing more. Unmatched sync sends stay, as they promise a match: diagnosis names them."""
        for send in self.pending(peer):
            if send.queued:
                self._unhold(peer, send)
                self._send_in_vain(peer, send)
            elif send.is_lent:
                self._recall(send)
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
            if send.is_lent:
                self.loans.remove(peer, send)
            if send.out_of_credit:
                peer.unfunded[send.context & headers.INTERNAL].pop(send, None)
        self.metrics.queued(metrics.SEND, -1, -send.nbytes)
        self.completions.fail(send, failure, culprit)

    def _depart(self, peer: Peer, send: Operation, now: int) -> None:
        data, context, nbytes = send.buffer, send.context, send.nbytes
        assert data is not None
        if not send.sync and self.send_inline(
            peer, context, send.tag, send.signature, send.label, data, send.is_object, now
        ):
            self.end(send, states.SUCCEEDED, 0)
            return
        account = peer.account(context)
        small, affordable = self.is_eager(peer, context, nbytes), account.covers(nbytes)
        lends = small and affordable and not send.sync  # Nothing else keeps such a send from going inline.
        goes_along = affordable and not self._prefers_single_copy(peer, context, data)
        goes_along = goes_along and (small or self._is_worth_speculating(peer, context, nbytes))
        send.protocol = metrics.EAGER if lends else metrics.SYNC if small and goes_along else metrics.RENDEZVOUS
        send.out_of_credit = small and not affordable
        self.metrics.add(metrics.BYTE_STALLS, send.out_of_credit)
        account.spend(nbytes if lends or goes_along else 0)
        packet = self._announce(
            peer, send.protocol, context, send.tag, send.signature, send.label, nbytes, send.is_object, now
        )
        payload = data if goes_along else peer.connection.describe(data)
        if payload is not None:
            packet.payload, packet.length = payload, payload.nbytes
        packet.kind = headers.SYNC if goes_along else headers.REQUEST_TO_SEND
        if lends:
            packet.flags |= headers.LENT
            self.loans.add(peer, send, now)
        elif goes_along and not small:
            packet.flags |= headers.SPECULATIVE
        elif send.out_of_credit and not send.sync and nbytes <= account.budget.bytes_each:
            packet.flags |= headers.UNFUNDED
            peer.unfunded[account.lane][send] = None
        send.number = packet.number
        peer.unanswered[send.number] = send
        peer.send(packet)
        if send.out_of_credit:
            self._fund(peer, account.lane)

    def _announce(
        self,
        peer: Peer,
        protocol: int,
        context: int,
        tag: int,
        signature: int,
        label: int,
        nbytes: int,
        is_object: bool,
        now: int,
    ) -> Packet:
        """Counts a message, and returns its first packet, which still lacks a kind and a payload."""
        number = self.count_departure(peer, protocol, context, tag, label, nbytes)
        packet = peer.packet(0, number, tag, nbytes)
        packet.context, packet.signature, packet.flags = context, signature, headers.OBJECT if is_object else 0
        packet.label = label
        if self.trace is not None:
            self.trace.append(("send", now, context, peer.rank, tag, nbytes, number))
        return packet

    def _prefers_single_copy(self, peer: Peer, context: int, data: Buffer) -> bool:
        is_long = data.nbytes >= peer.connection.single_copy_from and not data.strided
        return is_long and not context & headers.INTERNAL and peer.connection.can_copy()

    def _is_worth_speculating(self, peer: Peer, context: int, nbytes: int) -> bool:
        """Large parts of a collective tend to come before their receive, and would be copied twice."""
        account = peer.account(context)
        leaves_room_for_small = 4 * (account.bytes - nbytes) >= account.budget.bytes_each
        is_large_part = account.lane and nbytes > SENT_ALONG_IN_COLLECTIVES
        return nbytes <= peer.connection.speculative_limit and leaves_room_for_small and not is_large_part

    def _recall(self, send: Operation) -> None:
        self.loans.recall(self.peers.get(send.peer), send)
        self.end(send, states.SUCCEEDED, 0)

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
        number = self.count_departure(peer, send.protocol, send.context, send.tag, send.label, send.nbytes)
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
