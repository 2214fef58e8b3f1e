"""Brings a message's bytes to the receive that it has matched: from its stash, its fragments, or by rendezvous."""

from tagwire._engine.operation import Completions, Message, Operation
from tagwire._engine.peers import Peer, Peers
from tagwire._native import headers, metrics, states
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
        self.receipts: list[tuple[object, ...]] | None = None
        """For a trace, the receives that have finished. The progress loop takes them away and gives them their time."""

    def begin(self, peer: Peer, message: Message, receive: Operation) -> None:
        message.receive = receive
        stash = message.stash
        self.describe(receive, message)
        receive.moving = True
        if message.settled:
            receive.result = message.loaded
        if receive.allocates and stash is not None and not message.announced_only:
            receive.buffer = stash
        else:
            self._provide_buffer(receive)
            assert receive.buffer is not None
            if message.announced_only:
                self._request_data(peer, message, min(message.nbytes, receive.buffer.nbytes))
            elif stash is not None:
                receive.buffer.copy_from(0, stash, 0, message.cursor)
                message.stash = None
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
        if packet.kind == headers.DATA and packet.flags & headers.FIRST:
            message.cursor = packet.tag
        if length > message.missing or length > message.nbytes - message.cursor:
            return False
        if (message.announced_only or message.fetched) != (packet.kind == headers.DATA):
            return False
        target = message.stash if message.receive is None else message.receive.buffer
        if packet.length and target is not None:
            target.copy_from(message.cursor, packet.payload, packet.offset, packet.length)
        message.cursor += length
        message.missing -= length
        self._finish_if_whole(peer, message)
        return True

    def make_copies(self) -> None:
        while self.copies:
            message = self.copies.pop()
            receive = message.receive
            if receive is None or receive.buffer is None or message.stash is None:  # Its sender has died since.
                continue
            peer = self.peers.get(message.peer)
            start = message.cursor
            length = min(message.nbytes, receive.buffer.nbytes) - start
            if peer.connection.copy(receive.buffer, message.stash, start, length, False):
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
        if message.stash is None:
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
        if receive is None:
            return
        assert receive.buffer is not None
        receive.capacity = receive.buffer.nbytes
        receive.buffer.commit(min(receive.nbytes, receive.capacity))
        if not receive.failure and not receive.agrees(message.signature, receive.nbytes, receive.capacity):
            receive.failure = states.MISMATCHED
            receive.found_signature = message.signature
        if receive.nbytes > receive.capacity and receive.failure != states.RAISED:
            receive.failure = receive.failure or states.TRUNCATED
            self.metrics.add(metrics.TRUNCATIONS, 1)
        if self.receipts is not None and not message.settled:
            self.receipts.append((message.context, peer.rank, message.tag, message.nbytes, message.number))
        message.receive = None
        self.completions.finish(receive)
