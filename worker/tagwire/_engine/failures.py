"""What ends when a peer's process ends or a communicator is revoked, so that no call waits in vain."""

import weakref

from tagwire._engine.operation import Completions, Message, Operation, Scope
from tagwire._engine.peers import Peer, Peers
from tagwire._engine.receiving import Receiver
from tagwire._engine.sending import Sender
from tagwire._engine.wheel import Timer, TimerWheel
from tagwire._native import headers, metrics, states

COLLECTIVE_GRACE_NS = 500_000_000
"""A rank may die just after its part in a collective. The others get this long to finish theirs."""
REVOKER = -1


class Failures:
    def __init__(
        self, peers: Peers, sender: Sender, receiver: Receiver, completions: Completions, wheel: TimerWheel
    ) -> None:
        self.peers = peers
        self.sender = sender
        self.receiver = receiver
        self.completions = completions
        self.wheel = wheel
        self.scopes: list[weakref.ref[Scope]] = []
        self.scopes_at_last_count = 0
        self.dead: list[int] = []
        self.closed: dict[int, int] = {}
        """The contexts that carry no more messages, each with the dead rank that closed it, or REVOKER."""
        self.any = False

    def open_scope(self, scope: Scope, now: int) -> None:
        if len(self.scopes) > 2 * self.scopes_at_last_count:
            self.scopes = [each for each in self.scopes if each() is not None]
            self.scopes_at_last_count = len(self.scopes)
        self.scopes.append(weakref.ref(scope))
        for rank in self.dead:
            self._tell_scope(scope, rank, now)

    def rejects(self, operation: Operation) -> bool:
        """Fails an operation on a closed context."""
        if operation.context not in self.closed:
            return False
        culprit = self.closed[operation.context]
        self.completions.fail(operation, self._failure(culprit), culprit)
        return True

    def dooms(self, receive: Operation) -> bool:
        """Fails a receive that found no message, if a death means that none will come, or might not."""
        scope = receive.scope
        if receive.peer >= 0:
            if self.peers.get(receive.peer).state != states.DEAD:
                return False
            self.completions.fail(receive, states.PEER_FAILED, receive.peer)
            return True
        lost = scope.acknowledge_lost_peer()
        if lost < 0:
            return False
        self.completions.fail(receive, states.PEER_FAILED, lost)
        return True

    def meets_loss(self, receive: Operation) -> bool:
        """Fails a receive whose next message died with its sender, so that a later one is not taken for it."""
        while True:
            message: Message | None = self.receiver.unexpected.find(receive)  # type: ignore[assignment]
            if message is None or not (message.announced_only or message.missing):
                return False
            if self.peers.get(message.peer).state != states.DEAD:
                return False
            if receive.peer >= 0:
                self.receiver.drop(message)
            if self.dooms(receive):
                return True
            self.receiver.drop(message)  # A wildcard that has learned of the death.

    def refuse(self, message: Message) -> None:
        """Only a receiver knows that it will never touch the sender's buffer, so it is the one to end the send."""
        culprit = self.closed[message.context]
        self.receiver.drop(message)
        if message.holds_up_sender():
            self.peers.get(message.peer).tell(headers.REFUSE, message.number, max(culprit, 0), self._failure(culprit))

    def peer_left(self, peer: Peer) -> None:
        if peer.state < states.LEFT:
            peer.state = states.LEFT
            self.sender.on_peer_leaving(peer)
            self._lose(peer)

    def peer_died(self, peer: Peer, now: int) -> None:
        if peer.state == states.DEAD:
            return
        peer.state = states.DEAD
        self.any = True
        self.dead.append(peer.rank)
        self._lose(peer)
        for send in self.sender.pending(peer):
            self.sender.end(send, states.PEER_FAILED, peer.rank)
        for each in self.scopes:
            scope = each()
            if scope is not None:
                self._tell_scope(scope, peer.rank, now)
        for receive in self.receiver.receives():
            if receive.peer == peer.rank or (receive.peer < 0 and receive.scope.is_peer(peer.rank)):
                self.receiver.withdraw(receive)
                self.completions.fail(receive, states.PEER_FAILED, peer.rank)
                if receive.peer < 0:
                    receive.scope.acknowledge_lost_peer()

    def revoke(self, context: int) -> None:
        self.close(context, REVOKER)
        self.close(context | headers.INTERNAL, REVOKER)
        self.close(context | headers.PARTITIONED, REVOKER)

    def is_revoked(self, context: int) -> bool:
        return context in self.closed

    def close(self, context: int, culprit: int) -> None:
        if context in self.closed and culprit != REVOKER:
            return
        self.any = True
        self.closed[context] = culprit
        for receive in self.receiver.receives():
            if receive.context == context:
                self.receiver.withdraw(receive)
                self.rejects(receive)
        for message in [*self.receiver.messages(), *self.receiver.claimed]:
            if message.context == context:
                self.refuse(message)
        for peer in self.peers.known:
            self.end_unanswerable(peer)

    def end_unanswerable(self, peer: Peer) -> None:
        """Fails the sends on closed contexts that the peer will not refuse: it has not seen them, or is gone."""
        for send in self.sender.pending(peer):
            if send.context not in self.closed:
                continue
            culprit = self.closed[send.context]
            if send.queued or peer.state != states.ALIVE:
                self.sender.end(send, self._failure(culprit), culprit)
            elif culprit != REVOKER:  # A peer that learned of the death sooner may never have made this communicator.
                notice = peer.packet(headers.REFUSE, 0, culprit, states.PEER_FAILED)
                notice.context = send.context
                peer.send(notice)

    def _lose(self, peer: Peer) -> None:
        """Messages that arrived whole stay. So do a dead rank's others, to mark their places for `meets_loss`."""
        peer.connection.close()
        for message in self.receiver.messages():
            if peer.state == states.LEFT and message.peer == peer.rank and (message.announced_only or message.missing):
                self.receiver.drop(message)
        for message in peer.arriving.values():
            if message.receive is not None:
                self.completions.fail(message.receive, states.PEER_FAILED, peer.rank)
                message.receive = None
        peer.arriving.clear()
        peer.fundable.clear()
        self.end_unanswerable(peer)

    def _tell_scope(self, scope: Scope, rank: int, now: int) -> None:
        if rank in scope.ranks:
            scope.failed.append(scope.ranks[rank])
            self.wheel.arm(_Closing(self, scope.context | headers.INTERNAL, rank), now + COLLECTIVE_GRACE_NS)

    def _failure(self, culprit: int) -> int:
        return states.REVOKED if culprit == REVOKER else states.PEER_FAILED


class _Closing(Timer):
    def __init__(self, failures: Failures, context: int, culprit: int) -> None:
        Timer.__init__(self, metrics.TIMEOUT_TIMER)
        self.failures = failures
        self.context = context
        self.culprit = culprit

    def expire(self, now: int) -> None:
        self.failures.close(self.context, self.culprit)
