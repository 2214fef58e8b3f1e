"""Which ranks hold up the others, from how long each has waited and for whom.

A wait says little about its cause: in a ring each rank waits for its neighbour, who is late only for having waited
too. So waits are followed, however far, to all the ranks that they lead to. Among those, the origin is the one that
spent clearly the most time computing, and the job cannot gain more than its lead over the next.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct

from tagwire_common.protocol.messages import RankExited, RankSnapshot

_NOTABLE_PART = 0.02
"""Of a rank's waiting, for it to be said to wait for a peer."""
_NOTABLE_PART_FOR_ANY = 0.2
_CANDIDATES = 8


class Times(Struct, frozen=True):
    """One rank's, over some span."""

    seconds: float
    waited: float
    waited_for: dict[int, float]
    """What is missing from `waited` was spent waiting for any rank."""
    senders: Collection[int] = ()
    """The ranks that it has received from."""

    @property
    def computed(self) -> float:
        return self.seconds - self.waited


class Holdup(Struct, frozen=True):
    ranks: list[int]
    waiters: list[int]
    gain: float
    """The seconds that it would save if these ranks computed no longer than the next."""


def times_of(now: RankSnapshot | RankExited, before: RankSnapshot | None = None) -> Times:
    """Since `before`, or since the rank's start."""
    seconds = max(now.seconds - (before.seconds if before else 0), 0.0)
    if now.telemetry is None:
        return Times(seconds, 0.0, {})
    waited, by_peer = now.telemetry.waited_ns, Counter(now.telemetry.waited_for_ns)
    matched = Counter(now.telemetry.messages_matched)
    if before and before.telemetry:
        matched.subtract(before.telemetry.messages_matched)
        waited -= before.telemetry.waited_ns
        by_peer.subtract(before.telemetry.waited_for_ns)
    waited_for = {peer: ns / 1e9 for peer, ns in by_peer.items() if ns > 0}
    senders = [peer for peer, count in matched.items() if count]
    return Times(seconds, min(max(waited / 1e9, 0.0), seconds), waited_for, senders)


class Waits:
    """Who waits for whom. A rank that has waited for less than `notable` seconds waits for nobody."""

    def __init__(self, times: Mapping[int, Times], notable: float) -> None:
        self._everybody = set(times)
        self._for_any: set[int] = set()
        self._needed = {rank: times.keys() & own.senders for rank, own in times.items()}
        self._waiters: dict[int, set[int]] = {rank: set() for rank in times}
        for rank, own in times.items():
            if own.waited < notable:
                continue
            if own.waited - sum(own.waited_for.values()) >= _NOTABLE_PART_FOR_ANY * own.waited:
                self._for_any.add(rank)
            for peer, seconds in own.waited_for.items():
                if peer in times and seconds >= _NOTABLE_PART * own.waited:
                    self._needed[rank].add(peer)
                    self._waiters[peer].add(rank)

    def waiting_for(self, rank: int) -> set[int]:
        """Directly or through others."""
        return _reached({rank, *self._for_any}, self._waiters) - {rank}

    def is_awaited(self, rank: int) -> bool:
        return bool(self._waiters[rank] or self._for_any - {rank})

    def needed_by(self, ranks: set[int]) -> set[int]:
        """With those ranks themselves, and those that were only in time because another was waited for first."""
        reached = _reached(ranks, self._needed)
        return self._everybody if reached & self._for_any else reached


def _reached(start: Iterable[int], arrows: Mapping[int, set[int]]) -> set[int]:
    found = set(start)
    unvisited = list(found)
    while unvisited:
        new = arrows[unvisited.pop()] - found
        found |= new
        unvisited += new
    return found


def find(times: Mapping[int, Times], notable: float) -> Holdup | None:
    """None unless a minority of the ranks that depend on each other leads the rest by `notable` seconds."""
    waits, explained = Waits(times, notable), set[int]()
    by_computing = sorted(times, key=lambda rank: -times[rank].computed)
    for head in by_computing[:_CANDIDATES]:
        if head in explained or not (waiters := waits.waiting_for(head)):
            continue
        group = {
            rank
            for rank in waits.needed_by({head, *waiters})
            if waits.is_awaited(rank) or times[rank].computed < times[head].computed + notable
        }
        explained |= group
        if holdup := leaders([rank for rank in by_computing if rank in group], times, notable):
            # A rank that the delay has yet to reach has not waited either.
            ranks = [rank for rank in holdup.ranks if waits.is_awaited(rank)] or holdup.ranks
            # What a rank computed before it spawned the others, or after they had ended, held nobody up.
            gain = min(holdup.gain, max(times[rank].waited for rank in waiters))
            if gain >= notable:
                return Holdup(ranks, sorted(waiters.difference(holdup.ranks)), gain)
    return None


def leaders(ranks: list[int], times: Mapping[int, Times], notable: float) -> Holdup | None:
    """Of `ranks`, which are in the order of their computing, those before the first wide gap."""
    computed = [times[rank].computed for rank in ranks]
    gaps = [computed[index] - computed[index + 1] for index in range(len(ranks) // 2)]
    wide = max(notable, max(gaps, default=0) / 3)
    count = next((index + 1 for index, gap in enumerate(gaps) if gap >= wide), 0)
    return Holdup(sorted(ranks[:count]), sorted(ranks[count:]), computed[0] - computed[count]) if count else None
