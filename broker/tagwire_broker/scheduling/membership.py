"""The workers that the broker knows, and how their slots are shared out."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from msgspec import Struct, structs

from tagwire_broker.api.models import Worker
from tagwire_broker.scheduling.record import Share
from tagwire_common.protocol.messages import Register

SILENT_SECONDS = 3.0
"""A worker that has not been heard from for this long is given no new job."""


class Member(Struct):
    offer: Register
    joined_at: float
    """By the wall clock, as it is only shown."""
    last_heard: float
    registered: bool = True
    connected: bool = True
    draining: bool = False
    knows_it_drains: bool = False
    busy: dict[str, int] = {}
    """Slots in use, by job."""
    last_acknowledged: float = -math.inf
    """By its kernel. It is followed only for a task, which its scheduler may suspend for any length of time."""

    @classmethod
    def of(cls, offer: Register, joined_at: float, now: float) -> "Member":
        draining = offer.draining
        return cls(structs.replace(offer, jobs=[]), joined_at, now, draining=draining, knows_it_drains=draining)

    @classmethod
    def expected(cls, share: Share, joined_at: float, now: float) -> "Member":
        """A worker that was running a job when the broker stopped, and has yet to come back."""
        offer = Register(worker=share.worker, name=share.name, version="", slots=0, host=share.host)
        return cls(offer, joined_at, now, registered=False)

    @property
    def slots(self) -> int:
        return max(self.offer.slots if self.registered else 0, sum(self.busy.values()))

    @property
    def takes_jobs(self) -> bool:
        return not self.draining and self.offer.joining is None

    def state(self, now: float) -> Literal["up", "draining", "silent"]:
        if not self.registered or now - self.last_heard > SILENT_SECONDS:
            return "silent"
        return "draining" if self.draining else "up"

    def free(self, now: float) -> int:
        is_ready = self.takes_jobs and self.connected and self.state(now) == "up"
        return max(0, self.slots - sum(self.busy.values())) if is_ready else 0

    def share(self, ranks: Iterable[int]) -> Share:
        offer = self.offer
        return Share(worker=offer.worker, name=offer.name, host=offer.host, encrypt=offer.encrypt, ranks=list(ranks))

    def view(self, now: float, wall: Callable[[float], float]) -> Worker:
        return Worker(
            id=self.offer.worker,
            name=self.offer.name,
            state=self.state(now),
            host=self.offer.host,
            slots=self.slots,
            free=self.free(now),
            jobs=list(self.busy),
            metrics_address=self.offer.metrics,
            version=self.offer.version,
            joined_at=self.joined_at,
            last_seen=wall(self.last_heard),
        )


def pack(size: int, free: Mapping[str, int]) -> dict[str, int]:
    """Ranks for each of as few workers as can hold `size`. The last is the tightest fit, which spares larger gaps."""
    remaining = dict(free)
    packed: dict[str, int] = {}
    while size:
        fitting = [worker for worker, slots in remaining.items() if slots >= size]
        worker = min(fitting, key=remaining.__getitem__) if fitting else max(remaining, key=remaining.__getitem__)
        packed[worker] = min(size, remaining.pop(worker))
        size -= packed[worker]
    return packed
