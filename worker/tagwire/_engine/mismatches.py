"""Collectives whose ranks give different sizes, or that a rank leaves with an error. Nobody may be left waiting.

Each message of a collective carries a signature of the call's sizes, so most mistakes show when one is matched. The
rank that finds one *abandons* the collective: it tells every member that nothing more will come from it, and discards
what still arrives. The error so spreads to just those ranks whose results depend on it.

Different sizes can also choose different algorithms, whose messages never meet a receive. So a rank *notes* the
signatures of its own calls and of the messages that arrive, and a receive that has waited for a while sends its
signature to the rank that it waits for. Whoever sees two for one collective makes it *suspect* on every member, and a
rank that is then left waiting in it calls it off for all.
"""

from tagwire._engine.failures import Failures
from tagwire._engine.operation import Completions, Message, Operation, Scope
from tagwire._engine.peers import Peer, Peers
from tagwire._engine.receiving import Receiver
from tagwire._engine.sending import Sender
from tagwire._native import headers, states
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet

PATIENCE_NS = 250_000_000
SUSPECT = 0
"""In place of a signature."""
FOR_ALL = 1

Key = tuple[int, int]
"""A collective: its context and tag."""


class Mismatches:
    def __init__(
        self, peers: Peers, sender: Sender, receiver: Receiver, failures: Failures, completions: Completions
    ) -> None:
        self.peers = peers
        self.sender = sender
        self.receiver = receiver
        self.failures = failures
        self.completions = completions
        self.abandoned: dict[Key, tuple[int, int]] = {}
        """The collectives that this rank has abandoned, with the failure and culprit for its receives."""
        self.deserters: dict[tuple[int, int, int], int] = {}
        """The failure, by context, tag and the peer that has abandoned it."""
        self.noted = [0] * 3072  # The context, tag and signature of up to 1,024 recent collectives, by hash.
        self.suspects: set[Key] = set()
        self.called_off: set[Key] = set()
        self.may_have_sized = False

    def abandon(self, scope: Scope, tag: int, failure: int, reach: int = 0) -> None:
        context = scope.context | headers.INTERNAL
        if (context, tag) in self.abandoned and reach != FOR_ALL:
            return
        self._stop_receiving(context, tag, failure, self.peers.rank)
        self._tell_members(scope, headers.ABANDON, tag, failure, reach)

    def on_abandon(self, peer: Peer, packet: Packet) -> bool:
        if not packet.context & headers.INTERNAL or packet.size not in (states.PEER_MISMATCHED, states.PEER_RAISED):
            return False
        if packet.number == FOR_ALL:
            self.called_off.add((packet.context, packet.tag))
            self._stop_receiving(packet.context, packet.tag, packet.size, peer.rank)
            return True
        if packet.size == states.PEER_MISMATCHED:
            self.suspects.add((packet.context, packet.tag))
        self.deserters[packet.context, packet.tag, peer.rank] = packet.size
        self._fail_posted()
        return True

    def differs(self, context: int, tag: int, signature: int) -> bool:
        """Notes a signature. True if the collective has shown another."""
        place = 3 * (((context >> 1) + (tag >> headers.NUMBER_SHIFT)) & 1023)
        if self.noted[place] == context and self.noted[place + 1] == tag:
            return bool(self.noted[place + 2] != signature)
        self.noted[place], self.noted[place + 1], self.noted[place + 2] = context, tag, signature
        return False

    def suspect(self, context: int, tag: int) -> None:
        if (context, tag) in self.suspects:
            return
        for each in self.failures.scopes:
            scope = each()
            if scope is not None and scope.context | headers.INTERNAL == context:
                self.suspects.add((context, tag))
                self._tell_members(scope, headers.COMPARE, tag, 0, 0)

    def on_signature(self, packet: Packet) -> None:
        if packet.signature == SUSPECT:
            self.suspects.add((packet.context, packet.tag))
        elif self.differs(packet.context, packet.tag, packet.signature):
            self.suspect(packet.context, packet.tag)

    def dooms(self, receive: Operation) -> bool:
        """Fails a receive that found no message, if none will come."""
        if not self.abandoned and not self.deserters:
            return False
        own = self.abandoned.get((receive.context, receive.tag))
        failure = self.deserters.get((receive.context, receive.tag, receive.peer))
        if own is None and failure is None:
            return False
        if receive.queued:
            self.receiver.withdraw(receive)
        if own is not None:
            self.completions.fail(receive, own[0], own[1])
        elif failure is not None:
            self.completions.fail(receive, failure, receive.peer)
        return True

    def discard(self, message: Message) -> None:
        self.receiver.drop(message)
        if message.holds_up_sender():
            self.peers.get(message.peer).tell(headers.FINISH, message.number, 0, 0)

    def buffers_in_use(self, context: int, tag: int) -> list[Buffer | None]:
        """Those of the collective's unfinished sends and matched receives."""
        found = []
        for peer in self.peers.known:
            for send in self.sender.pending(peer):
                if send.context == context and send.tag == tag:
                    found.append(send.buffer)
            for message in peer.arriving.values():
                if message.context == context and message.tag == tag and message.receive is not None:
                    found.append(message.receive.buffer)
        return found

    def audit(self, now: int) -> None:
        """Looks at the operations that have waited for a while. It needs calling a few times a second."""
        if not self.may_have_sized:
            return
        sized = self._sized_operations()
        self.may_have_sized = len(sized) > 0
        for operation in sized:
            key = operation.context, operation.tag
            if now - operation.since < PATIENCE_NS or key in self.called_off:
                continue
            if key in self.suspects:
                self.called_off.add(key)
                self.abandon(operation.scope, operation.tag, states.PEER_MISMATCHED, FOR_ALL)
            elif operation.kind == states.RECEIVE and not operation.compared:
                operation.compared = True
                peer = self.peers.get(operation.peer)
                packet = peer.packet(headers.COMPARE, 0, operation.tag, 0)
                packet.context, packet.signature = operation.context, operation.signature
                peer.send(packet)

    def _sized_operations(self) -> list[Operation]:
        operations = self.receiver.receives()
        for peer in self.peers.known:
            operations += self.sender.pending(peer)
        sized = []
        for operation in operations:
            if operation.signature >= headers.SIZED:
                sized.append(operation)
        return sized

    def _stop_receiving(self, context: int, tag: int, failure: int, culprit: int) -> None:
        self.abandoned.setdefault((context, tag), (failure, culprit))
        self._fail_posted()
        for message in self.receiver.messages():
            if message.context == context and message.tag == tag:
                self.discard(message)

    def _fail_posted(self) -> None:
        for receive in self.receiver.receives():
            if receive.signature:
                self.dooms(receive)

    def _tell_members(self, scope: Scope, kind: int, tag: int, size: int, number: int) -> None:
        for member in scope.members:
            if member != self.peers.rank:
                peer = self.peers.get(member)
                packet = peer.packet(kind, number, tag, size)
                packet.context = scope.context | headers.INTERNAL
                peer.send(packet)
