"""Exactly-once, in-order delivery over a connection that may lose, repeat and reorder packets. No I/O, no clock."""

from collections import deque
from itertools import islice

from msgspec import Struct

WORKER_FRAME = b"worker"
"""The first frame of every ZeroMQ message of a session. The rest, joined, are a `Packet`."""
HEARTBEAT_SECONDS = 1.0
MAX_PACKET_BYTES = 64 << 20

_PACKET_BYTES = 1 << 20
_WINDOW_BYTES = 4 << 20
_FIRST_RETRY_SECONDS = 1.0
_LAST_RETRY_SECONDS = 4.0


class Packet(Struct, frozen=True, omit_defaults=True):
    """Every version must be able to read this much, so that a mismatch can be named."""

    version: str
    session: str
    """Chosen by the worker."""
    epoch: str = ""
    """Chosen by the broker when it takes the session up. Empty from a broker that does not know the session."""
    first: int = 0
    """The number of the first of `bodies`, counted from 0."""
    bodies: list[bytes] = []
    taken: int = 0
    """How many of the other end's bodies have been dealt with."""
    kept: int = 0
    """From a broker: how many of those the worker may forget, since any output among them is in the store."""
    paused: bool = False
    """From a broker: it cannot write its store, so its orders and `kept` may be long in coming."""
    refusal: str = ""
    protocol: int = 1
    """The sender's `messages.PROTOCOL`."""


def mismatch(broker: Packet, worker: Packet) -> str:
    """Why the senders of these two cannot talk, if they cannot."""
    if broker.protocol == worker.protocol:
        return ""
    ends = [f"tagwire {each.version[:40]} (control protocol {each.protocol})" for each in (broker, worker)]
    return f"the broker is {ends[0]} and this worker is {ends[1]}; install one version"


class Sequencer:
    """One end of a session. Bodies are sent again from the oldest when acknowledgements stop coming."""

    def __init__(self) -> None:
        self.taken = 0
        self.acknowledged = 0
        self.backlog: deque[bytes] = deque()
        self.backlog_bytes = 0
        self._in_flight = 0
        self._in_flight_bytes = 0
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._retry_at = 0.0

    def queue(self, body: bytes) -> None:
        self.backlog.append(body)
        self.backlog_bytes += len(body)

    def take(self, packet: Packet, now: float) -> list[bytes]:
        """The bodies of `packet` that come next in order."""
        for _ in range(min(packet.taken - self.acknowledged, len(self.backlog))):
            self._acknowledge_oldest(now)
        if not 0 <= packet.first <= self.taken:
            return []
        fresh = packet.bodies[self.taken - packet.first :]
        self.taken += len(fresh)
        return fresh

    def due(self, now: float) -> list[tuple[int, list[bytes]]]:
        """What to send now: the first number and the bodies of each packet."""
        if self._in_flight and now >= self._retry_at:
            self._retry_seconds = min(2 * self._retry_seconds, _LAST_RETRY_SECONDS)
            self.rewind()
        if not self._in_flight:
            self._retry_at = now + self._retry_seconds
        batches: list[tuple[int, list[bytes]]] = []
        room = 0
        for body in islice(self.backlog, self._in_flight, None):
            if self._in_flight_bytes >= _WINDOW_BYTES:
                break
            if len(body) >= room:
                batches.append((self.acknowledged + self._in_flight, []))
                room = _PACKET_BYTES
            batches[-1][1].append(body)
            room -= len(body)
            self._in_flight += 1
            self._in_flight_bytes += len(body)
        return batches

    def rewind(self) -> None:
        """Counts all that is in flight as lost."""
        self._in_flight = self._in_flight_bytes = 0

    def _acknowledge_oldest(self, now: float) -> None:
        nbytes = len(self.backlog.popleft())
        self.acknowledged += 1
        self.backlog_bytes -= nbytes
        if self._in_flight:
            self._in_flight -= 1
            self._in_flight_bytes -= nbytes
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._retry_at = now + self._retry_seconds
