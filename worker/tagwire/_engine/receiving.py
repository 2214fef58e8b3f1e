"""Brings receives, probes and arriving messages together, through the posted and unexpected queues."""

from tagwire._engine.matching import PostedQueue, UnexpectedQueue
from tagwire._engine.operation import Completions, Message, Operation
from tagwire._engine.peers import Peer, Peers
from tagwire._engine.transfers import Transfers
from tagwire._native import headers, metrics, states
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet
from tagwire._native.metrics import Metrics

MESSAGE_BYTES = 260
NODE_BYTES = 200
"""What an unexpected message takes besides its data, and what its place in one index takes."""


class Receiver:
    def __init__(self, peers: Peers, completions: Completions, counts: Metrics, budget: int) -> None:
        self.peers = peers
        self.completions = completions
        self.metrics = counts
        self.budget = budget
        self.posted = PostedQueue()
        self.unexpected = UnexpectedQueue()
        self.room_for_indexes = budget * 2 // 3
        self.claimed: dict[Message, None] = {}
        self.transfers = Transfers(peers, completions, counts)

    def match(self, receive: Operation, now: int) -> bool:
        """Gives a receive or probe the oldest unexpected message that fits it, if there is one."""
        if not self.unexpected.count:
            return False
        began = self.metrics.begin_search()
        message: Message | None = self.unexpected.find(receive)  # type: ignore[assignment]
        self.metrics.end_search(began)
        if message is None:
            return False
        if receive.kind != states.PROBE:
            self._dequeue(message)
            if not message.settled:
                self.metrics.observe(metrics.MATCH_UNEXPECTED, now - message.since)
        self._hand_over(self.peers.get(message.peer), message, receive)
        return True

    def receives(self) -> list[Operation]:
        return self.posted.entries()  # type: ignore[return-value]

    def messages(self) -> list[Message]:
        return self.unexpected.entries()  # type: ignore[return-value]

    def post(self, receive: Operation, now: int) -> None:
        receive.since = now
        self.posted.add(receive)
        self.metrics.queued(metrics.POSTED, 1, 0 if receive.buffer is None else receive.buffer.nbytes)

    def withdraw(self, receive: Operation) -> None:
        self.posted.remove(receive)
        self.metrics.queued(metrics.POSTED, -1, 0 if receive.buffer is None else -receive.buffer.nbytes)

    def on_announcement(self, peer: Peer, packet: Packet, now: int) -> bool:
        """The first packet of a message. False if it is malformed."""
        if packet.number <= peer.last_announced:
            return False
        peer.last_announced = packet.number
        receive = self._find_posted(packet.context, peer.rank, packet.tag)
        if receive is not None and self.fits_inline(receive, packet):
            self.withdraw(receive)
            self.metrics.observe(metrics.MATCH_EXPECTED, now - receive.since)
            self.count_match(peer, packet.context, metrics.EAGER, packet.size, packet.size)
            self.transfers.deliver_inline(peer, packet, receive)
            return True
        message = self.read_envelope(peer, packet)
        brings_data = packet.kind != headers.REQUEST_TO_SEND
        if not message.announced_only:
            message.missing = packet.size
            if packet.size > self.budget and peer.rank != self.peers.rank:
                return False
            if (packet.length > packet.size) if brings_data else not (packet.size and packet.length):
                return False
            if not brings_data or packet.length < packet.size:
                peer.arriving[message.number] = message
        elif packet.flags & headers.UNFUNDED:
            peer.fundable[message.number] = message
        if packet.length and not brings_data:
            message.description = packet.payload.copy(packet.offset, packet.length)
        self._place(peer, message, receive, now)
        if message.fetched and message.receive is None:
            self.transfers.unmatched_loans[message] = None
        return not brings_data or self.transfers.on_fragment(peer, message, packet)

    def fits_inline(self, receive: Operation, packet: Packet) -> bool:
        """A whole eager message that finds its receive needs no record of its own."""
        return packet.kind == headers.EAGER and packet.length == packet.size and receive.kind == states.RECEIVE

    def on_funding(self, peer: Peer, packet: Packet) -> bool:
        """The peer has spent credit on an announced message, which from now on is like an eager one on its way."""
        message = peer.fundable.get(packet.number)
        if packet.size > self.budget or (message is not None and not 0 < message.nbytes == packet.size):
            return False
        if message is None:  # It has been matched or dropped since.
            account = peer.account(packet.tag)
            account.owed_bytes += packet.size
            return True
        stash = Buffer.__new__(Buffer, message.nbytes)  # type: ignore[call-arg]
        del peer.fundable[message.number]
        if message.queued:
            self._count_unexpected(message, -1)
        message.announced_only = False
        message.fetched = True
        message.description = None
        message.stash = stash
        message.missing = message.nbytes
        if message.queued:
            self._count_unexpected(message, 1)
        peer.arriving[message.number] = message
        peer.tell(headers.CLEAR_TO_SEND, message.number, 0, message.nbytes)
        return True

    def read_envelope(self, peer: Peer, packet: Packet) -> Message:
        message = Message.__new__(Message)
        message.context = packet.context
        message.peer = peer.rank
        message.tag = packet.tag
        message.nbytes = packet.size
        message.number = packet.number
        message.signature, message.label = packet.signature, packet.label
        message.is_object = packet.flags & headers.OBJECT != 0
        message.fetched = packet.kind == headers.REQUEST_TO_SEND and packet.flags & headers.LENT != 0
        message.announced_only = packet.kind == headers.REQUEST_TO_SEND and not message.fetched
        if message.announced_only or packet.flags & headers.SPECULATIVE:
            message.protocol = metrics.RENDEZVOUS
        else:
            message.protocol = metrics.SYNC if packet.kind == headers.SYNC else metrics.EAGER
        return message

    def put_back(self, receive: Operation, data: Buffer | None, claimed: bool, now: int) -> Message:
        """Undoes a finished receive or claim whose caller was interrupted before it could look at the result."""
        message: Message
        if receive.kind == states.CLAIM:
            message = receive.result  # type: ignore[assignment]
            self.claimed.pop(message, None)
        else:
            assert data is not None
            message = Message(receive.context, receive.peer, receive.tag)
            message.nbytes = message.cursor = receive.nbytes
            message.is_object, message.label = receive.is_object, receive.found_label
            message.stash = data.copy(0, receive.nbytes)
            message.settled = True
            message.loaded = receive.result
        if claimed:
            self.claimed[message] = None
        else:
            first = self._find_posted(message.context, message.peer, message.tag)
            self._place(self.peers.get(message.peer), message, first, now, True)
        return message

    def drop(self, message: Message) -> None:
        """Forgets a message that will never be received. Fragments that still come find nothing and are ignored."""
        peer = self.peers.get(message.peer)
        if message.queued:
            self._dequeue(message)
        self.claimed.pop(message, None)
        if not message.settled:
            peer.arriving.pop(message.number, None)
            peer.fundable.pop(message.number, None)
            self.transfers.unmatched_loans.pop(message, None)
            self.peers.release(peer, message.context, self._credit_bytes(message))

    def receive_claimed(self, message: Message, receive: Operation) -> None:
        if message.queued:  # It was put back.
            self._dequeue(message)
        else:
            del self.claimed[message]
        peer = self.peers.get(message.peer)
        if peer.state >= states.LEFT and (message.announced_only or message.missing):
            self.completions.fail(receive, states.PEER_FAILED, peer.rank)
        else:
            self._hand_over(peer, message, receive)

    def count_match(self, peer: Peer, context: int, protocol: int, nbytes: int, credit_bytes: int) -> None:
        self.metrics.matched(peer.rank, protocol, peer.connection.transport, nbytes)
        self.peers.release(peer, context, credit_bytes)

    def _find_posted(self, context: int, source: int, tag: int) -> Operation | None:
        began = self.metrics.begin_search()
        receive: Operation | None = self.posted.find(context, source, tag)  # type: ignore[assignment]
        self.metrics.end_search(began)
        return receive

    def _place(self, peer: Peer, message: Message, receive: Operation | None, now: int, oldest: bool = False) -> None:
        """Shows a message to the posted probes and receives in turn, from `receive` on, until one takes it."""
        while receive is not None:
            self.withdraw(receive)
            self._hand_over(peer, message, receive)
            if receive.kind != states.PROBE:
                if not message.settled:
                    self.metrics.observe(metrics.MATCH_EXPECTED, now - receive.since)
                return
            receive = self._find_posted(message.context, peer.rank, message.tag)
        message.since = now
        if oldest:
            self.unexpected.put_back(message)
        else:
            self.unexpected.add(message)
        self._count_unexpected(message, 1)

    def _hand_over(self, peer: Peer, message: Message, receive: Operation) -> None:
        if receive.kind == states.RECEIVE:
            if not message.settled:
                if peer.fundable:
                    peer.fundable.pop(message.number, None)
                self.count_match(peer, message.context, message.protocol, message.nbytes, self._credit_bytes(message))
            self.transfers.begin(peer, message, receive)
        else:
            self.transfers.describe(receive, message)
            if receive.kind == states.CLAIM:
                receive.result = message
                self.claimed[message] = None
            self.completions.finish(receive)

    def _dequeue(self, message: Message) -> None:
        self.unexpected.remove(message)
        self._count_unexpected(message, -1)

    def _count_unexpected(self, message: Message, change: int) -> None:
        nbytes = change * self._credit_bytes(message)
        self.metrics.queued(metrics.UNEXPECTED, change, nbytes)
        self.room_for_indexes -= nbytes + change * MESSAGE_BYTES
        self.unexpected.most_nodes = self.room_for_indexes // NODE_BYTES

    def _credit_bytes(self, message: Message) -> int:
        return 0 if message.announced_only else message.nbytes
