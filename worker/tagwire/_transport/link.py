"""Exactly once and in order, over a wire that loses, repeats and reorders frames.

Frames are numbered, and kept until they are acknowledged. A sender that hears nothing only probes: frames go again
when the receiver says that one is missing, so a receiver that is merely busy never gets them twice.
"""

from collections import deque

from tagwire._native.buffers import Buffer

FRAME_COST = 256
"""What a frame takes of the window besides its bytes."""
EPOCHS = 1 << 16


class Frame:
    head: Buffer
    body: Buffer | None
    offset: int
    length: int
    sequence: int

    def cost(self) -> int:
        return FRAME_COST + self.head.nbytes + self.length


class Link:
    """Both directions between this rank and one peer."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.unacknowledged: deque[Frame] = deque()
        self.in_flight = 0
        self.sent = 0
        self.confirmed = 0
        self.epoch = 0
        """Counts rounds of retransmission, so that many reports of one gap cause one round."""
        self.received = 0
        self.ack_debt = 0
        self.reported_epoch = -1

    def has_room(self) -> bool:
        return self.in_flight < self.window

    def push(self, frame: Frame) -> None:
        self.sent += 1
        frame.sequence = self.sent
        self.in_flight += frame.cost()
        self.unacknowledged.append(frame)

    def confirm(self, sequence: int) -> None:
        while self.confirmed < min(sequence, self.sent):
            frame = self.unacknowledged.popleft()
            self.in_flight -= frame.cost()
            self.confirmed += 1

    def begin_round(self, epoch: int) -> bool:
        """The peer misses a frame. True if all that are unacknowledged should go again."""
        if epoch != self.epoch:
            return False
        self.epoch = (epoch + 1) % EPOCHS
        return True

    def accept(self, sequence: int, nbytes: int) -> bool:
        """True for the one frame that comes next."""
        if sequence != self.received + 1:
            return False
        self.received = sequence
        self.ack_debt += FRAME_COST + nbytes
        return True

    def is_new_gap(self, sequence: int, epoch: int) -> bool:
        """Whether to report a frame that was not accepted. If the report is lost, a probe brings another."""
        if sequence <= self.received or epoch == self.reported_epoch:
            return False
        self.reported_epoch = epoch
        return True

    def ack_is_urgent(self) -> bool:
        return 4 * self.ack_debt >= self.window
