"""Finds ranks that cannot reach each other, though the broker reaches their workers. No I/O, no clock.

Packets that stay untaken prove nothing, since their receiver may hold the GIL. A TCP connection does: it is the kernel
that accepts it.
"""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from tagwire_broker.scheduling.record import Ending, Record, Share
from tagwire_common import statuses
from tagwire_common.protocol.messages import PROBE_SECONDS, Probe, Probed, RankSnapshot

_FEWEST_FAILURES = 3
_PROBES_OF_A_WORKER = 16
_ANSWER_SECONDS = 5.0
_LONGEST_PAUSE_SECONDS = 30.0
_EXHAUSTED_SECONDS = 4.0


class _Route(Struct):
    due: float = 0.0
    pause: float = 1.0
    probed_at: float = 0.0
    failing_since: float = 0.0
    failures: int = 0


class Reachability:
    """Of one job. A route leads from a worker to a rank elsewhere, and is probed while traffic on it stands still."""

    def __init__(self, record: Record, failure_timeout: float) -> None:
        self.ending: Ending | None = None
        """Set once the job cannot go on."""
        self._record = record
        self._failure_timeout = failure_timeout
        self._shares: dict[int, Share] = {}
        self._endpoints: dict[int, str] = {}
        self._taken: dict[tuple[int, int], int] = {}
        self._routes: dict[tuple[str, int], _Route] = {}
        self._exhausted_since: dict[int, float] = {}

    def take_round(self, snapshots: list[RankSnapshot], now: float) -> list[tuple[str, Probe]]:
        """The orders to send, each with its worker."""
        parts = [part for _, part in self._record.live_parts() if part.endpoints]
        self._shares = {rank: self._record.shares[part.share] for part in parts for rank in part.ranks}
        self._endpoints = {rank: endpoint for part in parts for rank, endpoint in part.endpoints_by_rank.items()}
        ranks = {each.rank: each for each in snapshots if each.listening and each.rank in self._endpoints}
        before, self._taken = self._taken, dict(self._in_flight(ranks))
        stalled = [pair for pair, taken in self._taken.items() if before.get(pair) == taken]
        self._check_descriptors([(ranks[a], ranks[b]) for a, b in stalled], now)
        apart = [(a, b) for a, b in stalled if self._shares[a] is not self._shares[b]]
        # The way back counts too, for the acknowledgements.
        keys = {(self._shares[a].worker, b) for pair in apart for a, b in (pair, pair[::-1]) if _accepts(ranks[b])}
        self._routes = {key: self._routes.get(key) or _Route() for key in keys}
        orders: list[tuple[str, Probe]] = []
        ordered = Counter[str]()
        for (worker, rank), route in sorted(self._routes.items(), key=lambda item: (-item[1].failures, item[1].due)):
            if route.due <= now and ordered[worker] < _PROBES_OF_A_WORKER:
                ordered[worker] += 1
                route.probed_at, route.due = now, now + _ANSWER_SECONDS
                orders.append((worker, Probe(self._record.attempt, rank, self._endpoints[rank])))
        return orders

    def take_answer(self, share: Share, answer: Probed, now: float) -> None:
        if (route := self._routes.get((share.worker, answer.rank))) is None:
            return
        if not answer.error:
            route.failures, route.due = 0, now + route.pause
            route.pause = min(2 * route.pause, _LONGEST_PAUSE_SECONDS)
            return
        if not route.failures:
            route.failing_since = route.probed_at
        route.failures += 1
        route.due = now
        cut_for = route.probed_at + PROBE_SECONDS - route.failing_since
        if route.failures < _FEWEST_FAILURES or cut_for < self._failure_timeout:
            return
        reason = (
            f"worker {share.name} cannot reach rank {answer.rank} on worker {self._shares[answer.rank].name} at "
            f"{self._endpoints[answer.rank].removeprefix('tcp://')} ({answer.error[:200]}); "
            "check the network, its firewalls, --advertise and --port-range"
        )
        self.ending = Ending("worker_lost", reason, statuses.OWN_FAILURE)

    def _check_descriptors(self, stalled: list[tuple[RankSnapshot, RankSnapshot]], now: float) -> None:
        """libzmq retries for ever when it has none for a connection. A receiver in a call would take what came."""
        awaited = (pair for pair in stalled if pair[1].telemetry and pair[1].telemetry.wait)
        limits = {each.rank: each.exhausted_descriptors for pair in awaited for each in pair}
        self._exhausted_since = {rank: self._exhausted_since.get(rank, now) for rank in limits if limits[rank]}
        for rank, since in self._exhausted_since.items():
            if now - since >= _EXHAUSTED_SECONDS:
                reason = (
                    f"rank {rank} cannot connect to its peers: it has used all of its {limits[rank]} file "
                    "descriptors; close some files, or raise the limit with `ulimit -n`"
                )
                self.ending = Ending("start_failed", reason, statuses.OWN_FAILURE)

    def _in_flight(self, ranks: dict[int, RankSnapshot]) -> Iterator[tuple[tuple[int, int], int]]:
        """Senders and receivers with packets between them, and how many have been taken."""
        takers = {rank: each.telemetry.packets_taken for rank, each in ranks.items() if each.telemetry}
        for sender, each in ranks.items():
            for receiver, sent in each.telemetry.packets_sent.items() if each.telemetry else ():
                if receiver in takers and (taken := takers[receiver].get(sender, 0)) < sent:
                    yield (sender, receiver), taken


def _accepts(rank: RankSnapshot) -> bool:
    """A rank that is stopped, or has yet to start its engine, lets connections queue until the kernel drops them."""
    telemetry = rank.telemetry
    return rank.process != "stopped" and bool(telemetry and (telemetry.wait or any(telemetry.counters.values())))
