"""Eager sends that the receiver copies straight out of the sender's buffer, which spares one of two copies.

An eager send must end whatever its receiver does. So its buffer is only *lent*: if the receiver has not fetched the
message in about the time that a copy takes, the sender *recalls* it, sends the bytes after all, and ends the send. At
worst that doubles the cost. The credit is spent when the envelope leaves, so the receiver has room for either outcome.
"""

from tagwire import _tuning as tuning
from tagwire._engine.operation import Operation
from tagwire._engine.peers import Peer
from tagwire._native import headers

NEVER = 2**63 - 1
LOAN_NS = tuning.LOAN_NS
BYTES_PER_NS = 8
LONGEST_EXTENSION_NS = 200_000
"""For a receiver that seems about to fetch. It may have been stopped, or have lost its core."""


class Loans:
    def __init__(self) -> None:
        self.borrowers: dict[Peer, None] = {}
        self.earliest = NEVER
        """No recall is due before this."""

    def add(self, peer: Peer, send: Operation, now: int) -> None:
        send.is_lent = send.moving = True
        peer.loans[send] = None
        peer.lent_bytes += send.nbytes
        self.borrowers[peer] = None
        self.renew(peer, now)

    def renew(self, peer: Peer, now: int) -> None:
        peer.recall_at = now + LOAN_NS + peer.lent_bytes // BYTES_PER_NS
        peer.recall_by = peer.recall_at + LONGEST_EXTENSION_NS
        self.earliest = min(self.earliest, peer.recall_at)

    def remove(self, peer: Peer, send: Operation) -> None:
        del peer.loans[send]
        peer.lent_bytes -= send.nbytes
        if not peer.lent_bytes:
            del self.borrowers[peer]
            self.earliest = self.earliest if self.borrowers else NEVER

    def overdue(self, now: int) -> list[Operation]:
        found: list[Operation] = []
        self.earliest = NEVER
        for peer in self.borrowers:
            oldest = next(iter(peer.loans))
            if peer.recall_at <= now < peer.recall_by and peer.connection.will_fetch(oldest.number):
                peer.recall_at = now + LOAN_NS + 1
            if peer.recall_at <= now:
                found += peer.loans
            else:
                self.earliest = min(self.earliest, peer.recall_at)
        return found

    def recall(self, peer: Peer, send: Operation) -> None:
        """The send can end after this."""
        assert send.buffer is not None
        peer.connection.recall(send.number)
        data = peer.packet(headers.DATA, send.number, 0, send.nbytes)
        data.payload, data.length, data.must_copy = send.buffer, send.nbytes, True
        peer.send(data)
