"""The replay without buffering, against a search of every way in which small random programs can run."""

import random
from collections import Counter
from functools import cache

import pytest

from tagwire_broker.diagnosis.checks.buffering import dependences
from tagwire_common.protocol.observations import Step, Steps

ANY = -1


def random_programs(chance, wildcards):
    """Each rank's calls, in an order in which buffered sends let them finish."""
    programs, unreceived = [[] for _ in range(chance.randint(2, 4))], []
    for _ in range(chance.randint(2, 6)):
        source, dest = chance.sample(range(len(programs)), 2)
        programs[source].append(("send", dest))
        unreceived.append((source, dest))
        while unreceived and chance.random() < 0.6:
            source, dest = unreceived.pop(chance.randrange(len(unreceived)))
            programs[dest].append(("receive", ANY if chance.random() < wildcards else source))
    for source, dest in unreceived:
        programs[dest].append(("receive", source))
    return programs


def buffered_run(programs, chance):
    """Each rank's steps, or None if a wildcard took a message that a later receive needed."""
    steps, queues, sent, received = [[] for _ in programs], Counter(), Counter(), Counter()
    while True:
        moves = []
        for rank, program in enumerate(programs):
            for kind, peer in program[len(steps[rank]) :][:1]:
                sources = [each for each in range(len(programs)) if peer in (ANY, each) and queues[each, rank]]
                moves += [(rank, kind, each, peer == ANY) for each in ([peer] if kind == "send" else sources)]
        if not moves:
            return steps if list(map(len, steps)) == list(map(len, programs)) else None
        rank, kind, peer, is_choice = chance.choice(moves)
        way, counts = ((rank, peer), sent) if kind == "send" else ((peer, rank), received)
        counts[way] += 1
        queues[way] += 1 if kind == "send" else -1
        events = 2 * len(steps[rank])
        steps[rank].append(
            Step(
                kind,
                peer,
                counts[way],
                1,
                events + 1,
                events + 2,
                is_choice,
                is_choice or any(step.is_choice for step in steps[rank]),
            )
        )


def can_deadlock_unbuffered(programs):
    @cache
    def search(places):
        calls = {
            rank: program[place]
            for rank, (program, place) in enumerate(zip(programs, places, strict=True))
            if program[place:]
        }
        pairs = [
            (source, dest)
            for source, (kind, dest) in calls.items()
            if kind == "send" and calls.get(dest) in (("receive", source), ("receive", ANY))
        ]
        if not pairs:
            return bool(calls)
        return any(search(tuple(place + (rank in pair) for rank, place in enumerate(places))) for pair in pairs)

    return search((0,) * len(programs))


def with_gaps(steps, chance):
    kept = [step for step in steps if chance.random() < 0.8]
    return Steps(kept, min((step.begun for step in steps if step not in kept), default=0))


def test_without_wildcards_the_replay_is_exact():
    chance, outcomes = random.Random(1), Counter()
    for _ in range(1500):
        programs = random_programs(chance, wildcards=0)
        found = dependences({rank: Steps(each) for rank, each in enumerate(buffered_run(programs, chance))})
        assert bool(found) == can_deadlock_unbuffered(programs), programs
        outcomes[bool(found)] += 1
    assert min(outcomes.values()) > 200


@pytest.mark.parametrize("has_gaps", [False, True])
def test_wildcards_and_gaps_cause_no_false_alarm(has_gaps):
    chance, alarms = random.Random(2), 0
    for _ in range(4000):
        programs = random_programs(chance, wildcards=0.6)
        if steps := buffered_run(programs, chance):
            records = {rank: with_gaps(each, chance) if has_gaps else Steps(each) for rank, each in enumerate(steps)}
            if dependences(records):
                alarms += 1
                assert can_deadlock_unbuffered(programs), (programs, records)
    assert alarms > 100
