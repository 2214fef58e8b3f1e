"""Rank 0 on worker a sends to rank 1 on worker b."""

import pytest

from support.scheduling import spec_of
from tagwire_broker.core.reachability import Reachability
from tagwire_broker.scheduling.record import Part, Record, Share, World
from tagwire_common.protocol.messages import Probed, RankSnapshot
from tagwire_common.protocol.views import Telemetry, Wait

TIMEOUT = 12
WAIT = Wait("recv", 1, "all", [], False, 1.0, None)


def snapshot(rank, sent, taken, process="sleeping", listening=True, engine=True, waiting=False, **fields):
    telemetry = Telemetry(
        {"blocked_ns": int(engine)},
        {},
        {},
        {},
        {},
        {},
        *map(dict, map(enumerate, (sent, taken))),
        WAIT if waiting else None,
    )
    return RankSnapshot(rank, process, telemetry=telemetry, listening=listening, **fields)


def play(is_cut, taken=lambda _: 0, seconds=300, **receiver):
    """When and how the job ended, if it did, and how many probes were sent."""
    shares = {
        name: Share(worker=name, name=name, host=name, encrypt=True, ranks=[rank]) for rank, name in enumerate("ab")
    }
    world = World(0, 2, 2, [Part(rank, [rank], [f"tcp://{name}:9"]) for rank, name in enumerate("ab")])
    record = Record(id="j", spec=spec_of(2), submitted_at=0, shares=list(shares.values()), worlds=[world])
    routes = Reachability(record, TIMEOUT)
    probes = 0
    for now in range(1, seconds):
        ranks = [snapshot(0, [0, 1000], [0, 0]), snapshot(1, [0, 0], [taken(now), 0], **receiver)]
        for worker, probe in routes.take_round(ranks, now):
            probes += 1
            answer = Probed("j", probe.rank, "timed out" if is_cut(now, worker) else "")
            routes.take_answer(shares[worker], answer, now + 0.9)
        if routes.ending:
            return now + 0.9, routes.ending.reason, probes
    return None, "", probes


@pytest.mark.parametrize(("source", "target"), [("a", "rank 1 on worker b at b:9"), ("b", "rank 0 on worker a at a:9")])
def test_a_cut_in_either_direction_ends_the_job_within_15_seconds(source, target):
    when, reason, _ = play(lambda _, worker: worker == source)
    assert TIMEOUT < when <= 15
    assert f"worker {source} cannot reach {target} (timed out)" in reason


@pytest.mark.parametrize("start", range(0, 100, 7))
def test_a_cut_shorter_than_the_timeout_ends_nothing(start):
    assert play(lambda now, _: start <= now < start + TIMEOUT - 0.5)[0] is None


def test_a_rank_that_is_merely_busy_is_probed_ever_more_rarely():
    when, _, probes = play(lambda *_: False)
    assert when is None
    assert 0 < probes < 30


def test_traffic_that_moves_is_not_probed():
    assert play(lambda *_: True, taken=lambda now: now) == (None, "", 0)


@pytest.mark.parametrize("receiver", [{"process": "stopped"}, {"listening": False}, {"engine": False}])
def test_a_rank_that_would_not_accept_proves_nothing(receiver):
    assert play(lambda _, worker: worker == "a", **receiver)[0] is None


def test_a_rank_without_descriptors_is_named_only_if_it_waits_in_vain():
    assert "rank 1 cannot connect" in play(lambda *_: False, exhausted_descriptors=64, waiting=True)[1]
    assert play(lambda *_: False, exhausted_descriptors=64)[0] is None
    assert play(lambda *_: False, taken=lambda now: now, exhausted_descriptors=64, waiting=True)[0] is None
