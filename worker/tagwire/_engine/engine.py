"""One rank's protocols behind one interface: calls and packets go in, packets and finished operations come out."""

from tagwire._engine import credit
from tagwire._engine.failures import Failures
from tagwire._engine.mismatches import Mismatches
from tagwire._engine.one_sided import OneSided
from tagwire._engine.operation import Completions, Message, Operation, Scope
from tagwire._engine.peers import Connector, Peer, Peers
from tagwire._engine.receiving import Receiver
from tagwire._engine.sending import Sender
from tagwire._engine.wheel import TimerWheel
from tagwire._native import headers, metrics, states
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet
from tagwire._native.metrics import Metrics


class Engine:
    def __init__(
        self,
        rank: int,
        connector: Connector,
        wheel: TimerWheel,
        counts: Metrics,
        eager_limit: int,
        budget: int,
    ) -> None:
        self.rank = rank
        self.size = 0
        """How many ranks the job has had. They are numbered in the order in which they were started."""
        self.budget = budget
        self.own_budgets = credit.lane_budgets(budget, 1)
        """For its own world, and for the older ones."""
        self.wheel = wheel
        self.metrics = counts
        self.completions = Completions()
        self.peers = Peers(rank, connector, counts)
        self.sender = Sender(self.peers, self.completions, counts, eager_limit)
        self.receiver = Receiver(self.peers, self.completions, counts, budget)
        self.failures = Failures(self.peers, self.sender, self.receiver, self.completions, wheel)
        self.mismatches = Mismatches(self.peers, self.sender, self.receiver, self.failures, self.completions)
        self.leaving = False
        self.window_users: list[Operation] = []
        self.finished = Operation(0, 0, 0)
        """It stands for every send that was over at once."""
        self.finished.done = True
        self.one_sided = OneSided(self.peers, self.completions, counts, self.finished)

    def grow(self, size: int) -> None:
        if size > self.size:
            self.metrics.grow(size)
            self.peers.table.extend([None] * (size - self.size))
            self.size = size

    def add_world(self, first: int, end: int, crowd: int) -> None:
        """The first is the rank's own. `crowd` ranks were running when this one started, with its own among them."""
        self.grow(end)
        if first <= self.rank < end:
            self.own_budgets = credit.lane_budgets(self.budget, crowd)
        self.peers.worlds[first] = (
            end,
            self.own_budgets if first <= self.rank else credit.lane_budgets(self.budget, crowd),
        )

    def remove_world(self, first: int) -> None:
        del self.peers.worlds[first]
        senders = set()
        for message in [*self.receiver.messages(), *self.receiver.claimed]:
            senders.add(message.peer)
        self.peers.forget_ended(senders)

    def send(
        self,
        scope: Scope,
        peer: Peer,
        context: int,
        tag: int,
        signature: int,
        data: Buffer,
        mode: int,
        now: int,
        label: int = 0,
    ) -> Operation:
        is_closed = self.failures.any and context in self.failures.closed
        is_object, sync = mode & states.PICKLED != 0, mode & states.SYNCHRONOUS != 0
        if not (is_closed or sync) and self.sender.send_inline(
            peer, context, tag, signature, label, data, is_object, now
        ):
            return self.finished
        if mode & states.BUFFERED and not is_object and type(data) is not Buffer:  # Those two are copies already.
            data = data.copy(0, data.nbytes)
        send = Operation.__new__(Operation)
        send.kind, send.scope, send.context, send.peer, send.tag = states.SEND, scope, context, peer.rank, tag
        send.signature, send.buffer, send.is_object, send.sync = signature, data, is_object, sync
        send.label = label
        if is_closed:
            self.failures.rejects(send)
        else:
            self.sender.send(peer, send, now)
            self.mismatches.may_have_sized |= signature >= headers.SIZED
        return send

    def receive(self, receive: Operation, now: int) -> None:
        """Matches or posts a receive or a probe."""
        if self.try_receive(receive, now):
            return
        if receive.signature and self.mismatches.dooms(receive):
            return
        self.receiver.post(receive, now)
        self.mismatches.may_have_sized |= receive.signature >= headers.SIZED

    def try_receive(self, receive: Operation, now: int) -> bool:
        """False if it would have to wait for a message."""
        if self.failures.any:
            if self.failures.rejects(receive) or self.failures.meets_loss(receive):
                return True
            return self.receiver.match(receive, now) or self.failures.dooms(receive)
        return self.receiver.match(receive, now)

    def receive_claimed(self, message: Message, receive: Operation) -> None:
        if not self.failures.rejects(receive):
            self.receiver.receive_claimed(message, receive)

    def cancel(self, operation: Operation) -> bool:
        if operation.kind == states.SEND:
            return self.sender.cancel(operation) or operation.cancelled
        if operation.queued:
            self.receiver.withdraw(operation)
            operation.cancelled = True
            self.completions.finish(operation)
        return operation.cancelled

    def handle(self, source: int, packet: Packet, now: int) -> None:
        peer = self.peers.get(source)
        if peer.state >= states.LEFT:
            return
        if not self._dispatch(peer, packet, now):
            self.metrics.add(metrics.REFUSED_FRAMES, 1)
        if self.leaving:
            self._tell_of_leaving(peer)
        if packet.flags & headers.LAST:
            self.metrics.add_for_peer(source, metrics.PACKETS_TAKEN)

    def begin_leaving(self) -> None:
        self.leaving = True
        self.window_users = self.one_sided.users()
        for peer in self.peers.known:
            self._tell_of_leaving(peer)

    def drained(self) -> bool:
        """Every send has been delivered, or its destination is leaving too. So is every rank that may use a window."""
        while self.window_users:
            user: Operation = self.window_users[-1]
            if self.peers.get(user.peer).state == states.ALIVE:
                return False
            self.window_users.pop()
        for peer in self.peers.known:
            if peer.state == states.ALIVE and (peer.held_count or peer.unanswered or not peer.connection.delivered()):
                return False
        return True

    def next_deadline(self) -> int:
        return min(self.wheel.earliest, self.sender.loans.earliest)

    def _dispatch(self, peer: Peer, packet: Packet, now: int) -> bool:
        kind = packet.kind
        if kind <= headers.REQUEST_TO_SEND and packet.flags & headers.FIRST:
            if self.failures.any and packet.context in self.failures.closed:
                self.failures.refuse(self.receiver.read_envelope(peer, packet))
                return True
            if self.mismatches.abandoned and (packet.context, packet.tag) in self.mismatches.abandoned:
                self.mismatches.discard(self.receiver.read_envelope(peer, packet))
                return True
            peer.run_ahead = 0
            if packet.signature >= headers.SIZED:
                self.mismatches.on_signature(packet)
            return self.receiver.on_announcement(peer, packet, now)
        if kind <= headers.SYNC or kind == headers.DATA:
            message: Message | None = peer.arriving.get(packet.number)
            return message is None or self.receiver.transfers.on_fragment(peer, message, packet)
        if kind >= headers.ACCESS:
            return self.one_sided.handle(peer, packet)
        if kind == headers.CLEAR_TO_SEND:
            return self.sender.on_clear_to_send(peer, packet, now)
        if kind == headers.FUND:
            return self.receiver.on_funding(peer, packet)
        if kind == headers.ABANDON:
            return self.mismatches.on_abandon(peer, packet)
        if kind == headers.COMPARE:
            self.mismatches.on_signature(packet)
        elif kind == headers.REFUSE and not packet.number and packet.context & headers.INTERNAL:
            self.failures.close(packet.context, packet.tag)
        elif kind in (headers.FINISH, headers.REFUSE):
            self.sender.on_finish(peer, packet, now)
        elif kind == headers.CREDIT:
            self.sender.on_credit(peer, packet, now)
        elif kind == headers.WANT_CREDIT:
            account = peer.account(packet.number)
            if packet.size:
                self.peers.wishes[account] = None
            elif account.lend():
                peer.pay(account)
        elif kind == headers.LEAVING:
            peer.state = states.LEAVING
            self.sender.on_peer_leaving(peer)
            self.failures.end_unanswerable(peer)
        else:
            return False
        return True

    def _tell_of_leaving(self, peer: Peer) -> None:
        if not peer.told_of_leaving and peer.state < states.LEFT:
            peer.told_of_leaving = True
            peer.tell(headers.LEAVING, 0, 0, 0)
            peer.connection.hurry()
