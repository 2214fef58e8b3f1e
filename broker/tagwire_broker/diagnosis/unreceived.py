"""The messages of a finished job that nobody received."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tagwire_broker.diagnosis.report import Unreceived
from tagwire_common.protocol.messages import RankExited
from tagwire_common.protocol.views import Envelope

LISTED = 1000

_Key = tuple[int | None, str | None, int, int]


@dataclass
class _Traces:
    """What two ranks said, as they left, about the messages from one to the other."""

    arrived: list[Envelope] = field(default_factory=list)
    in_vain: list[Envelope] = field(default_factory=list)
    """Sent when the receiver was known to have left."""
    latest: list[Envelope] = field(default_factory=list)
    """The last few that were sent, whatever became of them."""


def never_received(exits: Iterable[RankExited]) -> list[Unreceived]:
    """The ranks' counters give exact numbers for each pair, and their last lists give tags and sizes for some."""
    ranks = {each.rank: each for each in exits}
    traces: defaultdict[tuple[int | None, int | None], _Traces] = defaultdict(_Traces)
    for rank in ranks.values():
        for envelope in rank.unreceived:
            if envelope.kind == "message":
                traces[envelope.peer, rank.rank].arrived.append(envelope)
            elif envelope.state == "moving":
                traces[rank.rank, envelope.peer].latest.append(envelope)
            else:
                traces[rank.rank, envelope.peer].in_vain.append(envelope)
    found: list[Unreceived] = []
    for (source, dest), missing in sorted(_missing(ranks))[:LISTED]:
        known = traces[source, dest]
        # Messages arrive in order, so those that came too late to be seen are the last that were sent.
        late = missing - len(known.arrived) if _lists_all_it_holds(ranks[dest]) else 0
        unseen = max(known.in_vain, known.latest[-late:] if late > 0 else [], key=len)
        found += _between(source, dest, missing, Counter(map(_key, [*known.arrived, *unseen])))
    return found[:LISTED]


def _lists_all_it_holds(rank: RankExited) -> bool:
    if rank.telemetry is None:
        return True
    # A claimed message has been matched, is in no queue, and has not been received.
    latencies = (rank.telemetry.histograms.get(name) for name in ("match_expected", "match_unexpected"))
    claimed = sum(sum(each.counts) for each in latencies if each) - sum(rank.telemetry.messages_matched.values())
    held = rank.telemetry.gauges.get("queue_depth.unexpected", 0) + max(claimed, 0)
    return held <= sum(envelope.kind == "message" for envelope in rank.unreceived)


def _missing(ranks: dict[int, RankExited]) -> Iterator[tuple[tuple[int, int], int]]:
    for source, sender in ranks.items():
        for dest, sent in sender.telemetry.messages_sent.items() if sender.telemetry else ():
            if receiver := ranks.get(dest):
                matched = receiver.telemetry.messages_matched.get(source, 0) if receiver.telemetry else 0
                if sent > matched:
                    yield (source, dest), sent - matched


def _between(source: int, dest: int, missing: int, listed: Counter[_Key]) -> list[Unreceived]:
    totals: dict[tuple[int | None, str | None, int], tuple[int, int]] = {}
    for (tag, collective, site, nbytes), count in listed.items():
        earlier, size = totals.get((tag, collective, site), (0, 0))
        totals[tag, collective, site] = earlier + count, size + count * nbytes
    found = [
        Unreceived(source, dest, count, tag, size, name, site) for (tag, name, site), (count, size) in totals.items()
    ]
    if missing > listed.total():
        found.append(Unreceived(source, dest, missing - listed.total()))
    return found


def _key(envelope: Envelope) -> _Key:
    tag = None if envelope.part else envelope.tag
    return tag, envelope.collective.operation if envelope.collective else None, envelope.site, envelope.nbytes or 0
