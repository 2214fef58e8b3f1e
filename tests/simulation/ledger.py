"""Every message that was sent and received, and the promises about them."""

from random import Random
from typing import NamedTuple

_NOISE = Random(0).randbytes(1 << 18)


class Violation(AssertionError):
    """A broken promise. `kind` says which."""

    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class Sent(NamedTuple):
    source: int
    dest: int
    context: int
    tag: int
    nbytes: int


class Posted(NamedTuple):
    """A receive. `order` counts those of its rank."""

    rank: int
    order: int
    context: int
    peer: int
    tag: int
    mask: int

    def fits(self, sent):
        return (
            (sent.dest, sent.context) == (self.rank, self.context)
            and self.peer in (-1, sent.source)
            and not (self.tag ^ sent.tag) & self.mask
        )


def payload(number, nbytes):
    start = number * 7919 % (len(_NOISE) // 2)
    return number.to_bytes(4, "little") + _NOISE[start : start + nbytes - 4]


class Ledger:
    def __init__(self):
        self.sent = []
        self.received = {}
        self.parts_sent = 0
        """The messages of collectives, which are checked by their results."""
        self.cut_short = []
        """Receives that their ranks left unfinished at exit. One may take a message and never get its bytes."""

    def note_send(self, sent):
        """Gives the bytes to send, which name the message."""
        self.sent.append(sent)
        return payload(len(self.sent) - 1, sent.nbytes)

    def note_receive(self, posted, source, tag, nbytes, data):
        number = int.from_bytes(data[:4], "little")
        sent = self.sent[number] if number < len(self.sent) else None
        if sent != (source, posted.rank, posted.context, tag, nbytes) or data != payload(number, nbytes)[: len(data)]:
            raise Violation("intact", f"{posted} got {nbytes} bytes from rank {source} that were never sent")
        if not posted.fits(sent):
            raise Violation("matching", f"{posted} got {sent}")
        if number in self.received:
            raise Violation("exactly once", f"{sent} was received twice")
        self.received[number] = posted

    def unreceived(self):
        return [sent for number, sent in enumerate(self.sent) if number not in self.received]

    def check_order(self, dead):
        """A message is only received once every earlier one that fits has gone to an earlier receive."""
        earlier = {}
        for number, sent in enumerate(self.sent):
            predecessors = earlier.setdefault(sent[:3], [])
            if posted := self.received.get(number):
                for other in predecessors:
                    taker = self.received.get(other)
                    overtaken = taker.order > posted.order if taker else dead.isdisjoint(sent[:2])
                    takers = [each for each in self.cut_short if each.rank == posted.rank and each.order < posted.order]
                    if not taker and any(each.fits(self.sent[other]) for each in takers):
                        continue
                    if overtaken and posted.fits(self.sent[other]):
                        raise Violation("order", f"message {number}, {sent}, overtook message {other} at {posted}")
            predecessors.append(number)
