"""A job's charts, from its ranks' telemetry, in bounded space."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from msgspec import Struct, field, structs

from tagwire_broker.api.models import JobMetrics, Rank, RankMetrics, Sample
from tagwire_broker.core.ended_ranks import EARLIER_RANKS
from tagwire_common.protocol.messages import Usage
from tagwire_common.protocol.metric_names import HISTOGRAMS
from tagwire_common.protocol.views import Telemetry

MAX_SAMPLES = 600
RECENT_SAMPLES = 120
"""These are never thinned."""
MAX_CELLS = 128
"""Rows and columns of the traffic matrix."""

_SHORTEST_SECONDS = 0.5  # A job may end just after a point, and a rate over that moment would be a false peak.
_MATCH_BOUNDS = HISTOGRAMS["match_expected"]
# Each of a sample's rates sums the counters whose names have all the parts of one of these sets.
_RATES = {
    "timers_armed": [{"timers", "armed"}],
    "timers_fired": [{"timers", "fired"}],
    "timers_cancelled": [{"timers", "cancelled"}],
    "eager_messages": [{"messages", "sent", "eager"}],
    "sync_messages": [{"messages", "sent", "sync"}],
    "rendezvous_messages": [{"messages", "sent", "rendezvous"}],
    "eager_bytes": [{"bytes", "sent", "eager"}],
    "sync_bytes": [{"bytes", "sent", "sync"}],
    "rendezvous_bytes": [{"bytes", "sent", "rendezvous"}],
    "shm_bytes": [{"bytes", "sent", "shm"}, {"access_bytes", "shm"}],
    "zmq_bytes": [{"bytes", "sent", "zmq"}, {"access_bytes", "zmq"}],
    "one_sided_messages": [{"accesses"}],
    "one_sided_bytes": [{"access_bytes"}],
}


class Point(Struct, frozen=True, array_like=True):
    """Running totals, so that thinning the series is just leaving points out."""

    time: float
    totals: list[int] = field(default_factory=lambda: [0] * len(_RATES))
    matches: list[int] = field(default_factory=lambda: [0] * (len(_MATCH_BOUNDS) + 1))
    queues: tuple[int, int, int, int] = (0, 0, 0, 0)
    """The three depths, and their bytes."""
    cpu_seconds: float | None = None
    memory_bytes: int | None = None

    def __post_init__(self) -> None:
        """New rates are added at the end, so a stored point lacks only those that came after its time."""
        self.totals.extend([0] * (len(_RATES) - len(self.totals)))


class Series(Struct):
    """The stored form of `JobMetrics`."""

    points: list[Point]
    latest: JobMetrics = JobMetrics()

    def add(self, now: float, size: int, telemetry: Mapping[int, Telemetry], ranks: Sequence[Rank] = ()) -> Sample:
        """`telemetry` has the latest of each rank, including those that have ended, or their sum as `EARLIER_RANKS`."""
        cpu_before = {each.rank: each.cpu_seconds for each in self.latest.ranks}
        measured = [rank for rank in ranks if rank.cpu_seconds is not None]
        self.latest = _with_usage(_at_least(self.latest, _summarise(size, telemetry)), measured)
        last = self.points[-1]
        point = _measure(max(now, last.time + 1e-3), self.latest.totals, list(telemetry.values()))
        # Totals must not fall when a rank's telemetry is missing, as after a restart.
        point = structs.replace(
            point, totals=list(map(max, point.totals, last.totals)), matches=list(map(max, point.matches, last.matches))
        )
        if measured:
            # A rank that has ended since the last point counts once more, or a short job would show no memory.
            present = (
                each for each in measured if each.state == "running" or each.cpu_seconds != cpu_before.get(each.rank)
            )
            cpu_seconds = max(sum(each.cpu_seconds or 0 for each in measured), last.cpu_seconds or 0)
            memory_bytes = sum(each.memory_bytes or 0 for each in present)
            point = structs.replace(point, cpu_seconds=cpu_seconds, memory_bytes=memory_bytes)
        self.points.append(point)
        if len(self.points) > 2 and point.time - last.time < _SHORTEST_SECONDS:
            self._join(len(self.points) - 2)
        if len(self.points) > MAX_SAMPLES + 1:
            self._thin()
        return _sample(last, point)

    def metrics(self, since: float = 0.0) -> JobMetrics:
        samples = [_sample(before, after) for before, after in pairwise(self.points) if after.time > since]
        return structs.replace(self.latest, samples=samples)

    def _thin(self) -> None:
        """Joins the two shortest neighbouring samples."""
        points = self.points
        index = min(
            range(1, len(points) - RECENT_SAMPLES - 1), key=lambda at: points[at + 1].time - points[at - 1].time
        )
        self._join(index)

    def _join(self, index: int) -> None:
        """Drops a point, keeping the deeper queues and the larger memory of the samples on either side of it."""
        points = self.points
        dropped = points.pop(index)
        posted, unexpected, send, nbytes = map(max, dropped.queues, points[index].queues)
        memory = max(dropped.memory_bytes, points[index].memory_bytes, key=lambda each: each or 0)
        points[index] = structs.replace(points[index], queues=(posted, unexpected, send, nbytes), memory_bytes=memory)


def _total(counters: Mapping[str, int], parts: set[str]) -> int:
    return sum(count for name, count in counters.items() if parts.issubset(name.split(".")))


def _measure(now: float, counters: Mapping[str, int], ranks: Sequence[Telemetry]) -> Point:
    gauges: Counter[str] = Counter()
    matches = [0] * (len(_MATCH_BOUNDS) + 1)
    for rank in ranks:
        gauges.update(rank.gauges)
        for name in rank.histograms.keys() & {"match_expected", "match_unexpected"}:
            for bucket, count in enumerate(rank.histograms[name].counts[: len(matches)]):
                matches[bucket] += count
    posted, unexpected, send = (gauges[f"queue_depth.{queue}"] for queue in ("posted", "unexpected", "send"))
    totals = [sum(_total(counters, parts) for parts in sets) for sets in _RATES.values()]
    return Point(now, totals, matches, (posted, unexpected, send, _total(gauges, {"queue_bytes"})))


def _sample(before: Point, after: Point) -> Sample:
    seconds = after.time - before.time
    rates = [(new - old) / seconds for old, new in zip(before.totals, after.totals, strict=True)]
    matches = [new - old for old, new in zip(before.matches, after.matches, strict=True)]
    sample = Sample(after.time, seconds, *after.queues, _quantile(matches, 0.5), _quantile(matches, 0.99))
    cores = None if after.cpu_seconds is None else (after.cpu_seconds - (before.cpu_seconds or 0)) / seconds
    return structs.replace(
        sample, **dict(zip(_RATES, rates, strict=True)), cpu_cores=cores, memory_bytes=after.memory_bytes
    )


def _quantile(counts: Sequence[int], fraction: float) -> float | None:
    """Interpolated within its bucket, as Prometheus does."""
    remaining = sum(counts) * fraction
    if not remaining:
        return None
    for count, (lower, upper) in zip(counts, pairwise((0.0, *_MATCH_BOUNDS)), strict=False):
        if remaining <= count:
            return lower + (upper - lower) * remaining / count
        remaining -= count
    return _MATCH_BOUNDS[-1]


def _summarise(size: int, telemetry: Mapping[int, Telemetry]) -> JobMetrics:
    per_cell = -(-size // MAX_CELLS)
    cells = -(-size // per_cell)
    messages = [[0] * cells for _ in range(cells)]
    nbytes = [[0] * cells for _ in range(cells)]
    totals: Counter[str] = Counter()
    for rank, seen in telemetry.items():
        totals.update(seen.counters)
        own = rank // per_cell
        for peer, count in (*seen.messages_sent.items(), *seen.accesses.items()):
            messages[own][peer // per_cell] += count
        for peer, count in (*seen.bytes_sent.items(), *seen.bytes_put.items()):
            nbytes[own][peer // per_cell] += count
        for peer, count in seen.bytes_fetched.items():
            nbytes[peer // per_cell][own] += count
    ranks = [_rank_metrics(rank, telemetry[rank]) for rank in sorted(telemetry.keys() - {EARLIER_RANKS})]
    return JobMetrics([], messages, nbytes, per_cell, ranks, dict(totals))


def _with_usage(metrics: JobMetrics, measured: Sequence[Rank]) -> JobMetrics:
    """A rank that never joins has no telemetry, but it has these."""
    ranks = {each.rank: each for each in metrics.ranks}
    for each in measured:
        usage = {name: getattr(each, name) for name in Usage.__struct_fields__}
        ranks[each.rank] = structs.replace(ranks.get(each.rank) or RankMetrics(rank=each.rank), **usage)
    return structs.replace(metrics, ranks=[ranks[rank] for rank in sorted(ranks)])


def _at_least(old: JobMetrics, new: JobMetrics) -> JobMetrics:
    """What was stored is all that is known of early spawned ranks, and after a restart of a worker not yet back."""
    if {each.rank for each in old.ranks} <= {each.rank for each in new.ranks}:
        return new
    messages, nbytes = new.messages, new.bytes
    if (len(old.bytes), old.ranks_per_cell) == (len(new.bytes), new.ranks_per_cell):
        messages, nbytes = (
            [list(map(max, before, after)) for before, after in zip(*matrices, strict=True)]
            for matrices in ((old.messages, new.messages), (old.bytes, new.bytes))
        )
    ranks = {each.rank: each for each in (*old.ranks, *new.ranks)}
    totals = old.totals | {name: max(count, old.totals.get(name, 0)) for name, count in new.totals.items()}
    ordered = [ranks[rank] for rank in sorted(ranks)]
    return JobMetrics([], messages, nbytes, new.ranks_per_cell, ordered, totals)


def _rank_metrics(rank: int, seen: Telemetry) -> RankMetrics:
    traffic: Counter[tuple[str, ...]] = Counter()
    for name, count in seen.counters.items():
        traffic[tuple(name.split(".")[:2])] += count
    return RankMetrics(
        rank=rank,
        messages_sent=traffic["messages", "sent"],
        messages_received=traffic["messages", "received"],
        bytes_sent=traffic["bytes", "sent"],
        bytes_received=traffic["bytes", "received"],
        accesses=sum(seen.accesses.values()),
        bytes_put=sum(seen.bytes_put.values()),
        bytes_fetched=sum(seen.bytes_fetched.values()),
        blocked_seconds=seen.counters.get("blocked_ns", 0) / 1e9,
        posted_depth=seen.gauges.get("queue_depth.posted", 0),
        unexpected_depth=seen.gauges.get("queue_depth.unexpected", 0),
        send_depth=seen.gauges.get("queue_depth.send", 0),
    )
