"""Brings a message's bytes to the receive that it has matched: from its stash, its fragments, or by rendezvous."""

from tagwire._engine.operation import Completions, Message, Operation
from tagwire._engine.peers import Peer, Peers
from tagwire._native import contents, headers, metrics, sites, states
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet
from tagwire._native.metrics import Metrics


class Transfers:
    def __init__(self, peers: Peers, completions: Completions, counts: Metrics) -> None:
        self.peers = peers
        self.completions = completions
        self.metrics = counts
        self.copies: list[Message] = []
        """Copies from a sender's memory. They wait until the packets that set the sender to work have left."""
        self.unmatched_loans: dict[Message, None] = {}
        """They are fetched only when there is nothing else to do, since a receive may still come in time."""
        self.receipts: list[tuple[object, ...]] | None = None
        """For a trace, the receives that have finished. The progress loop takes them away and gives them their time."""

    def deliver_inline(self, peer: Peer, packet: Packet, receive: Operation) -> None:
        receive.peer, receive.tag, receive.nbytes = peer.rank, packet.tag, packet.size
        receive.is_object = packet.flags & headers.OBJECT != 0
        self._provide_buffer(receive)
        assert receive.buffer is not None
        if packet.length:
            receive.buffer.copy_from(0, packet.payload, packet.offset, packet.length)
        self._complete(receive, packet.signature, packet.label, packet.number)

    def begin(self, peer: Peer, message: Message, receive: Operation) -> None:
        message.receive = receive
        stash = message.stash
        self.describe(receive, message)
        receive.moving = True
        if message.settled:
            receive.result = message.loaded
        if receive.allocates and stash is not None:
            receive.buffer = stash
        else:
            self._provide_buffer(receive)
            assert receive.buffer is not None
            if message.announced_only:
                self._request_data(peer, message, min(message.nbytes, receive.buffer.nbytes))
            elif stash is not None:
                receive.buffer.copy_from(0, stash, 0, message.nbytes if message.fetched else message.cursor)
                message.stash = None
            elif message.description is not None:
                self.copies.append(message)
        self._finish_if_whole(peer, message)

    def describe(self, receive: Operation, message: Message) -> None:
        receive.peer = message.peer
        receive.tag = message.tag
        receive.nbytes = message.nbytes
        receive.is_object = message.is_object
        receive.protocol = message.protocol

    def on_fragment(self, peer: Peer, message: Message, packet: Packet) -> bool:
        """False if the packet brings bytes that the message does not lack."""
        length = packet.size if packet.flags & headers.COPIED else packet.length
        if packet.kind == headers.DATA:  # Its fragments may come in any order.
            message.cursor = packet.tag
        if length > message.missing or length > message.nbytes - message.cursor:
            return False
        if (message.announced_only or message.fetched) != (packet.kind == headers.DATA):
            return False
        if message.fetched:
            self._end_loan(message)
        target = self._target(message)
        if packet.length and target is not None:
            target.copy_from(message.cursor, packet.payload, packet.offset, packet.length)
        message.cursor += length
        message.missing -= length
        self._finish_if_whole(peer, message)
        return True

    def fetch_unmatched(self) -> bool:
        if not self.unmatched_loans:
            return False
        self._fetch(next(iter(self.unmatched_loans)))
        return True

    def make_copies(self) -> None:
        self.copies.reverse()
        while self.copies:
            message = self.copies.pop()
            receive = message.receive
            if message.fetched:
                self._fetch(message)
                continue
            if receive is None or receive.buffer is None or message.description is None:  # Its sender has died since.
                continue
            peer = self.peers.get(message.peer)
            start = message.cursor
            length = min(message.nbytes, receive.buffer.nbytes) - start
            if peer.connection.copy(receive.buffer, message.description, start, length, False):
                message.missing -= length
                self._finish_if_whole(peer, message)
            else:
                peer.tell(headers.CLEAR_TO_SEND, message.number, start, length)

    def lets_others_write(self) -> bool:
        """Whether a sender may be copying into a receive's buffer, which cannot be relocated until that is over."""
        for peer in self.peers.known:
            for message in peer.arriving.values():
                if message.is_shared:
                    return True
        return False

    def _fetch(self, message: Message) -> None:
        """Copies a lent message, unless its sender has sent the bytes or died since."""
        peer, description = self.peers.get(message.peer), message.description
        self._end_loan(message)
        if description is None or message.number not in peer.arriving:
            return
        target = self._target(message)
        assert target is not None
        if peer.connection.fetch(target, description, message.number, min(message.nbytes, target.nbytes)):
            message.cursor, message.missing = message.nbytes, 0
            self._finish_if_whole(peer, message)
        else:
            peer.tell(headers.CLEAR_TO_SEND, message.number, 0, message.nbytes)

    def _end_loan(self, message: Message) -> None:
        message.description = None
        if self.unmatched_loans:
            self.unmatched_loans.pop(message, None)

    def _target(self, message: Message) -> Buffer | None:
        if message.receive is not None:
            return message.receive.buffer
        if message.stash is None and message.missing and not message.announced_only:
            message.stash = Buffer.__new__(Buffer, message.nbytes)  # type: ignore[call-arg]
        return message.stash

    def _provide_buffer(self, receive: Operation) -> None:
        if receive.allocates:
            try:
                receive.buffer = Buffer.__new__(Buffer, receive.nbytes)  # type: ignore[call-arg]
            except MemoryError as error:
                receive.buffer = Buffer()
                receive.failure = states.RAISED
                receive.result = error

    def _request_data(self, peer: Peer, message: Message, length: int) -> None:
        assert message.receive is not None and message.receive.buffer is not None
        message.missing = length
        if not length:
            return
        peer.arriving[message.number] = message
        if message.description is None:
            peer.tell(headers.CLEAR_TO_SEND, message.number, 0, length)
            return
        self.copies.append(message)
        # In an exchange, the sender has a copy of its own to make.
        is_shared = not peer.unanswered and peer.connection.can_share_copy(length)
        description = peer.connection.describe(message.receive.buffer) if is_shared else None
        if description is not None:
            message.cursor = length // 2 & ~4095
            message.is_shared = True
            clear = peer.packet(headers.CLEAR_TO_SEND, message.number, 0, message.cursor)
            clear.payload = description
            clear.length = description.nbytes
            peer.send(clear)

    def _finish_if_whole(self, peer: Peer, message: Message) -> None:
        if message.missing:
            return
        if peer.arriving:
            peer.arriving.pop(message.number, None)
        receive = message.receive
        if message.holds_up_sender() and (receive is not None or message.fetched):
            message.answered = True
            peer.tell(headers.FINISH, message.number, 0, 0)
        if receive is not None:
            message.receive = None
            self._complete(receive, message.signature, message.label, 0 if message.settled else message.number)

    def _complete(self, receive: Operation, signature: int, label: int, number: int) -> None:
        """A collective's message must have the receive's signature, and fill its buffer. One put back has no number."""
        assert receive.buffer is not None
        receive.capacity = receive.buffer.nbytes
        agrees = not receive.signature or (receive.signature == signature and receive.nbytes == receive.capacity)
        if not receive.failure and not agrees:
            receive.failure = states.MISMATCHED
            receive.found_signature = signature
            if receive.signature == signature == headers.VARIED:  # No comparison of the calls would show it.
                receive.scope.odd_parts.setdefault(receive.tag, {})[receive.peer] = receive
        if receive.nbytes > receive.capacity and receive.failure != states.RAISED:
            receive.failure = receive.failure or states.TRUNCATED
            self.metrics.add(metrics.TRUNCATIONS, 1)
        receive.number, receive.found_label = number, label
        if receive.label and receive.label != label & contents.SIGNATURE:
            self._compare_types(receive)
        if receive.site and number:
            sites.count_received(receive.site, receive.nbytes)
        if self.receipts is not None and number:
            self.receipts.append((receive.context, receive.peer, receive.tag, receive.nbytes, number))
        self.completions.finish(receive)

    def _compare_types(self, receive: Operation) -> None:
        if receive.is_object:
            receive.found_label = receive.found_label >> contents.BITS << contents.BITS | contents.PICKLE
        if receive.nbytes and contents.conflict(receive.label, receive.found_label & contents.SIGNATURE):
            receive.has_odd_type = True
            if receive.label & contents.ELEMENT == contents.MIXED and not (receive.signature or receive.is_object):
                receive.result = getattr(receive.buffer, "datatype", None)
            if receive.signature and not receive.failure:
                receive.scope.odd_parts.setdefault(receive.tag, {})[receive.peer] = receive
