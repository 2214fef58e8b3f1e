"""What this rank keeps for each rank that it talks to, and what it asks of a transport."""

from collections import OrderedDict

from tagwire._engine import credit
from tagwire._engine.credit import Account, Budget
from tagwire._engine.operation import Message, Operation
from tagwire._native import headers, metrics, states
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet
from tagwire._native.metrics import Metrics


class Connection:
    """The way to one peer. Packets arrive once and in order, except that bulk DATA may be overtaken."""

    transport: int
    speculative_limit: int
    """A rendezvous up to this size sends its data along, if credit allows: that costs less than asking first."""
    single_copy_from: int
    """From this size, the peer's copy from a buffer is quicker than sending its bytes, if it `can_copy`."""
    queued: int

    def prepare(self) -> None:
        """Raises if the peer cannot be reached. It comes before a send, so that one that raises has had no effect."""

    def send(self, packet: Packet) -> None:
        """Takes the packet over. The payload of one that `must_copy` is copied before this returns."""
        raise NotImplementedError

    def delivered(self) -> bool:
        """Everything sent would arrive even if this process ended now."""
        raise NotImplementedError

    def hurry(self) -> None:
        """Somebody now waits for `delivered`."""

    def close(self) -> None:
        """The peer's process has ended."""

    def describe(self, buffer: Buffer) -> Buffer | None:
        """What the peer needs to `copy` to or from this buffer, if the transport can do that."""
        return None

    def copy(self, local: Buffer, description: Buffer, offset: int, length: int, outwards: bool) -> bool:
        return False

    def can_share_copy(self, nbytes: int) -> bool:
        """Whether the peer would copy half of this much at once, on a core of its own."""
        return False

    def can_copy(self) -> bool:
        """Whether the two ranks may reach each other's memory."""
        return False

    def process(self) -> int:
        """The peer's process, if this rank is to copy to and from its memory. Otherwise 0."""
        return 0

    def fetch(self, local: Buffer, description: Buffer, number: int, length: int) -> bool:
        """Copies a message that the peer has lent. False if that fails, or the peer has recalled it."""
        return False

    def will_fetch(self, number: int) -> bool:
        """Whether the peer is copying this lent message, or is about to."""
        return False

    def recall(self, number: int) -> None:
        """From now on, the peer's `fetch` fails for this message and all before it."""


class Closed(Connection):
    """To a rank whose process has ended. Its `transport` labels the messages that it has left behind."""

    def __init__(self, transport: int) -> None:
        self.transport = transport

    def send(self, packet: Packet) -> None:
        pass

    def delivered(self) -> bool:
        return True


class Connector:
    def connection_to(self, rank: int) -> Connection:
        raise NotImplementedError


class Peer:
    def __init__(self, rank: int, connection: Connection, user: Account, internal: Account, counts: Metrics) -> None:
        self.rank = rank
        self.connection = connection
        self.user = user
        self.internal = internal
        self.metrics = counts
        self.state = states.ALIVE
        self.told_of_leaving = False
        self.messages = 0
        self.last_announced = 0
        self.run_ahead = 0
        """The bytes of long parts of collectives sent since the peer last sent a message, or answered a part."""
        self.held: tuple[OrderedDict[Operation, None], ...] = (OrderedDict(), OrderedDict())
        """For each lane, the sends that wait for envelope credit."""
        self.held_count = 0
        self.unfunded: tuple[OrderedDict[Operation, None], ...] = (OrderedDict(), OrderedDict())
        """For each lane, the small sends that went as envelopes alone, and go on when byte credit comes."""
        self.unanswered: dict[int, Operation] = {}
        self.loans: dict[Operation, None] = {}
        """The lent sends among those, their bytes, and the earliest and latest time to recall them."""
        self.lent_bytes = self.recall_at = self.recall_by = 0
        self.fundable: dict[int, Message] = {}
        """The other end of the peer's `unfunded`."""
        self.arriving: dict[int, Message] = {}

    def account(self, context: int) -> Account:
        return self.internal if context & headers.INTERNAL else self.user

    def send(self, packet: Packet) -> None:
        if self.state < states.LEFT:
            self.metrics.add_for_peer(self.rank, metrics.PACKETS_SENT)
            self.connection.send(packet)

    def tell(self, kind: int, number: int, tag: int, size: int) -> None:
        self.send(self.packet(kind, number, tag, size))

    def packet(self, kind: int, number: int, tag: int, size: int) -> Packet:
        packet = Packet.__new__(Packet)
        packet.kind = kind
        packet.number = number
        packet.tag = tag
        packet.size = size
        return packet

    def pay(self, account: Account) -> None:
        self.tell(headers.CREDIT, account.lane, account.owed_envelopes, account.owed_bytes)
        account.paid()


class Peers:
    """Peers come into being on first contact, so a rank of a large job pays only for those that it talks to.

    They go again with their world, so that a job may spawn without end. A rank of no known world has left.
    """

    def __init__(self, rank: int, connector: Connector, counts: Metrics) -> None:
        self.rank = rank
        self.connector = connector
        self.metrics = counts
        self.worlds: dict[int, tuple[int, tuple[Budget, Budget]]] = {}
        """By its first rank: where each live world ends, and the budgets that its ranks draw on."""
        self.unlimited = credit.lane_budgets(1 << 60, 1)
        self.table: list[Peer | None] = []
        self.known: list[Peer] = []
        self.wishes: dict[Account, None] = {}
        """The accounts whose senders wait for bytes, however few."""

    def get(self, rank: int) -> Peer:
        peer = self.table[rank]
        return self._add(rank) if peer is None else peer

    def _add(self, rank: int) -> Peer:
        shared = self._budgets_of(rank)
        # Nobody else could empty the queue of a rank that sends to itself, so there credit must not run out.
        budgets = self.unlimited if rank == self.rank or shared is None else shared
        user, internal = Account(budgets[0], rank, 0), Account(budgets[1], rank, 1)
        peer = self.table[rank] = Peer(rank, self.connector.connection_to(rank), user, internal, self.metrics)
        peer.state = states.LEFT if shared is None else states.ALIVE
        self.known.append(peer)
        return peer

    def _budgets_of(self, rank: int) -> tuple[Budget, Budget] | None:
        for first, (end, budgets) in self.worlds.items():
            if first <= rank < end:
                return budgets
        return None

    def forget_ended(self, senders: set[int]) -> None:
        """A peer stays if it has died, if it is among the `senders` of waiting messages, or if a send waits for it."""
        kept = []
        for peer in self.known:
            if peer.state >= states.LEFT and self._budgets_of(peer.rank) is None:
                peer.connection = Closed(peer.connection.transport)
                if peer.state == states.LEFT and not peer.unanswered and peer.rank not in senders:
                    self.table[peer.rank] = None
                    for account in (peer.user, peer.internal):
                        self.wishes.pop(account, None)
                        account.close()
                    continue
            kept.append(peer)
        self.known = kept

    def release(self, peer: Peer, context: int, nbytes: int) -> None:
        """A message no longer takes an envelope and `nbytes` of our budget."""
        account = peer.account(context)
        if account.release(nbytes):
            peer.pay(account)
        if account.budget.pool and account.budget.starved:
            starved = next(iter(account.budget.starved))
            starved.lend()
            self.get(starved.peer).pay(starved)

    def pay_wishes(self) -> None:
        """This waits for progress, so that a receiver that is working through a flood still pays in large amounts."""
        for account in list(self.wishes):
            if account.owed_bytes:
                del self.wishes[account]
                self.get(account.peer).pay(account)
