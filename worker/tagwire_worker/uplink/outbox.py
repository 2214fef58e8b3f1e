"""The output and results that a worker keeps until its broker has stored them."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from tagwire_worker.uplink.spool import Spool

_WINDOW_BYTES = 4 << 20
_JOB_WINDOW_BYTES = 256 << 10


class Item(NamedTuple):
    job: str
    body: bytes


class Outbox:
    """Each job's items leave in order. Those that have left count against a window until the broker has kept them.

    What does not fit waits in the spool. A job with nothing there has a small window of its own as well, so a chatty
    job that fills the shared one, as it does when the broker's disk is full, keeps no quiet job from ending.
    """

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._spooled: Counter[str] = Counter()
        self._ready: deque[Item] = deque()
        self._sent: deque[tuple[int, Item]] = deque()
        self._window: Counter[str] = Counter()
        self._window_bytes = 0

    def __bool__(self) -> bool:
        return bool(self._spooled or self._ready or self._sent)

    def add(self, item: Item) -> None:
        if item.job in self._spooled or self._window[item.job] >= _JOB_WINDOW_BYTES:
            self._spooled[item.job] += 1
            self._spool.append(item.job.encode() + b"\0" + item.body)
        else:
            self._admit(item)

    def take(self, number: int) -> Iterator[bytes]:
        """What may leave now. The session numbers it from `number` on."""
        while self._spool and self._window_bytes < _WINDOW_BYTES:
            name, _, body = self._spool.popleft().partition(b"\0")
            _subtract(self._spooled, name.decode(), 1)
            self._admit(Item(name.decode(), body))
        while self._ready:
            self._sent.append((number, self._ready.popleft()))
            number += 1
            yield self._sent[-1][1].body

    def forget_before(self, number: int) -> None:
        while self._sent and self._sent[0][0] < number:
            job, body = self._sent.popleft()[1]
            _subtract(self._window, job, len(body))
            self._window_bytes -= len(body)

    def rewind(self) -> None:
        """For a new session, which must repeat all that was not kept."""
        self._ready.extendleft(item for _, item in reversed(self._sent))
        self._sent.clear()

    def _admit(self, item: Item) -> None:
        self._ready.append(item)
        self._window[item.job] += len(item.body)
        self._window_bytes += len(item.body)


def _subtract(counts: Counter[str], job: str, amount: int) -> None:
    counts[job] -= amount
    if not counts[job]:
        del counts[job]
