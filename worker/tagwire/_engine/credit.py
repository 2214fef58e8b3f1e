"""Credit: how one receiver's memory budget is shared among its senders.

Every rank works out the same first shares from the budget, so nobody has to ask before sending. Half of the envelopes
stay in a pool, from which the receiver lends to senders that run out.

A share cannot be taken back, so those of a rank's peers stay as they are when its job grows. Two ranks of different
worlds divide the budget by the number of ranks that were running when the younger world started, which both know.
"""

ENVELOPE_BYTES = 512
"""What an unexpected message costs besides its data: its objects and its place in an index."""


class Budget:
    """One lane's part of the budget. Collectives have a lane of their own, so that user traffic cannot block them."""

    def __init__(self, data_bytes: int, envelope_bytes: int, senders: int) -> None:
        envelopes = envelope_bytes // ENVELOPE_BYTES
        self.bytes_each = data_bytes // senders
        self.envelopes_each = max(1, envelopes // 2 // senders)
        self.pool = max(0, envelopes - senders * self.envelopes_each)
        self.loan = max(1, self.pool // 64)
        self.starved: dict[Account, None] = {}


class Account:
    """One lane between this rank and a peer: what we may send, and what we owe for what we have received."""

    def __init__(self, budget: Budget, peer: int, lane: int) -> None:
        self.budget = budget
        self.peer = peer
        self.lane = lane
        self.bytes = budget.bytes_each
        self.envelopes = budget.envelopes_each
        self.asked = False
        self.asked_for_bytes = False
        self.owed_bytes = 0
        self.owed_envelopes = 0
        self.borrowed = 0
        self.starved = False

    def covers(self, nbytes: int) -> bool:
        return self.envelopes > 0 and self.bytes >= nbytes

    def spend(self, nbytes: int) -> None:
        self.envelopes -= 1
        self.bytes -= nbytes

    def release(self, nbytes: int) -> bool:
        """A message of the peer's has left the unexpected queue. True if the peer should now be paid."""
        self.owed_bytes += nbytes
        if self.borrowed and not self.starved:
            self.borrowed -= 1
            self.budget.pool += 1
        else:
            self.owed_envelopes += 1
        return (
            self.starved
            or 4 * self.owed_bytes > self.budget.bytes_each
            or 4 * self.owed_envelopes > self.budget.envelopes_each
        )

    def lend(self) -> bool:
        """The peer has run out of envelopes. True if there are some to pay; if not, it waits its turn."""
        loan = min(self.budget.loan, self.budget.pool)
        self.budget.pool -= loan
        self.borrowed += loan
        self.owed_envelopes += loan
        if not self.owed_envelopes:
            self.starved = True
            self.budget.starved[self] = None
        return self.owed_envelopes > 0

    def paid(self) -> None:
        self.owed_bytes = self.owed_envelopes = 0
        if self.starved:
            self.starved = False
            del self.budget.starved[self]

    def close(self) -> None:
        """The peer has ended, and none of its messages is left."""
        self.paid()
        self.budget.pool += self.borrowed


def lane_budgets(budget: int, size: int) -> tuple[Budget, Budget]:
    """The user's lane, and the internal one. The rest is for the rings and for what ZeroMQ has in flight."""
    senders = max(1, size - 1)
    return Budget(budget // 4, budget * 7 // 16, senders), Budget(budget // 16, budget // 32, senders)
