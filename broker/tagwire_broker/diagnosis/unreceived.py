"""The messages of a finished job that nobody received."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tagwire.runtime.views import Envelope
from tagwire_broker.diagnosis.report import Unreceived
from tagwire_worker.messages import RankExited

LISTED = 1000


def never_received(exits: Iterable[RankExited]) -> list[Unreceived]:
    """The ranks' counters give exact numbers for each pair; their farewells give tags and sizes for the oldest."""
    ranks = {each.rank: each for each in exits}
    known: dict[tuple[int, int], tuple[list[Envelope], list[Envelope]]] = {}
    for rank in ranks.values():
        for envelope in rank.unreceived:
            if envelope.peer is not None and envelope.kind == "message":
                known.setdefault((envelope.peer, rank.rank), ([], []))[0].append(envelope)
            elif envelope.peer is not None and envelope.kind == "send":
                known.setdefault((rank.rank, envelope.peer), ([], []))[1].append(envelope)
    missing = dict(_missing(ranks))
    found: list[Unreceived] = []
    for pair in sorted(known.keys() | missing.keys())[:LISTED]:
        found += _between(*pair, missing.get(pair, 0), *known.get(pair, ([], [])))
    return found[:LISTED]


def _missing(ranks: dict[int, RankExited]) -> Iterator[tuple[tuple[int, int], int]]:
    for source, sender in ranks.items():
        for dest, sent in enumerate(sender.telemetry.messages_sent if sender.telemetry else ()):
            if sent and (receiver := ranks.get(dest)):
                matched = receiver.telemetry.messages_matched[source] if receiver.telemetry else 0
                if sent > matched:
                    yield (source, dest), sent - matched


def _between(source: int, dest: int, missing: int, arrived: list[Envelope], unsent: list[Envelope]) -> list[Unreceived]:
    # A send that waited for its receive is known to both sides.
    announced = Counter(_key(envelope) for envelope in arrived if envelope.protocol in ("sync", "rendezvous"))
    listed = Counter(map(_key, arrived)) + (Counter(map(_key, unsent)) - announced)
    totals: dict[tuple[int | None, str | None], tuple[int, int]] = {}
    for (tag, collective, nbytes), count in listed.items():
        earlier, size = totals.get((tag, collective), (0, 0))
        totals[tag, collective] = earlier + count, size + count * nbytes
    found = [Unreceived(source, dest, count, tag, size, name) for (tag, name), (count, size) in totals.items()]
    if missing > listed.total():
        found.append(Unreceived(source, dest, missing - listed.total()))
    return found


def _key(envelope: Envelope) -> tuple[int | None, str | None, int]:
    return envelope.tag, envelope.collective.operation if envelope.collective else None, envelope.nbytes or 0
