"""Placing spawned worlds and seeing them through, with a fake clock and scripted workers."""

import random

import pytest

from support.scheduling import Rig
from tagwire_broker.core.ended_ranks import summed
from tagwire_broker.scheduling.placing import NoRoom, Room, place
from tagwire_common.protocol import messages as m
from tagwire_common.protocol.requests import Answer, Command, Request, Spawn
from tagwire_common.protocol.views import Histogram, Telemetry


def command(*counts, hosts=()):
    return Command(["child.py"], counts[0], list(counts), "/", 0, hosts=list(hosts))


def ask(rig, job, count, number=1, worker="a", rank=0):
    said = m.RankSaid(job, rank, Request(number, Spawn([command(count)], [rank])))
    rig.say(worker, said)
    return said


def answers(rig, worker="a"):
    return [each for each in rig.told(worker) if isinstance(each, Answer)]


def prepare(rig, job, *workers):
    for worker in workers:
        order = rig.sent(worker, m.Prepare)[-1]
        rig.say(worker, m.Prepared(job, [f"tcp://127.0.0.1:{n}" for n in order.ranks if order.listen], "", order.world))


def finish(rig, job, worker, world, *ranks):
    rig.say(worker, m.Joined(job, world), *(m.RankExited(job, rank, 0) for rank in ranks), m.WorldDone(job, world))


@pytest.mark.parametrize("seed", range(50))
def test_placing_keeps_to_free_slots_hosts_and_allowed_counts(seed):
    rng = random.Random(seed)
    rooms = [Room(name, frozenset(name), 4, rng.randint(0, 4)) for name in "abc"]
    commands = [
        command(*sorted(rng.sample(range(1, 6), rng.randint(1, 2)), reverse=True), hosts=rng.choice(["", "", "b"]))
        for _ in range(rng.randint(1, 3))
    ]
    least = sum(min(each.counts) for each in commands)
    try:
        placed = place(commands, rooms, 1, 100)
    except NoRoom:
        assert least > sum(room.free for room in rooms) or any(each.hosts for each in commands)
        return
    assert all(len(workers) in each.counts for each, workers in zip(commands, placed, strict=True))
    assert all(set(workers) <= set(each.hosts or "abc") for each, workers in zip(commands, placed, strict=True))
    assert all(sum(workers.count(room.worker) for workers in placed) <= room.free for room in rooms)


def test_elastic_workers_fill_idle_cores_and_then_share_evenly():
    rooms = [Room("a", frozenset(), 2, 0, True), Room("b", frozenset(), 4, 3, True)]
    assert place([command(3)], rooms, 1, 100) == [["b"] * 3]
    assert sorted(*place([command(9)], rooms, 1, 100)) == ["a"] * 2 + ["b"] * 7


def test_elastic_workers_give_a_soft_command_what_the_universe_has_left():
    rooms = [Room("a", frozenset(), 2, 0, True)]
    assert [len(*place([command(6, 4, 2)], rooms, 1, spare)) for spare in (9, 5, -3)] == [6, 4, 2]


def test_a_world_on_another_worker_waits_until_the_parents_listen():
    rig = Rig(a=1)
    job = rig.submit(1)
    prepare(rig, job, "a")
    rig.register("b", slots=2)
    ask(rig, job, 2)
    prepare(rig, job, "b")
    assert rig.sent("a", m.Listen) and not rig.sent("b", m.Start)
    rig.say("a", m.Prepared(job, ["tcp://127.0.0.1:0"]))
    assert [len(world.endpoints) for world in rig.sent("b", m.Start)[0].worlds] == [1, 2]
    assert not answers(rig)
    rig.say("b", m.Joined(job, 1))
    assert answers(rig) == [Answer(0, 1, None, "", [1, 2], [(2, 2)])]


def test_parents_that_cannot_listen_are_refused_and_can_still_spawn_nearby():
    rig = Rig(a=2)
    job = rig.submit(1)
    prepare(rig, job, "a")
    rig.register("b", slots=2)
    ask(rig, job, 3)
    rig.say("a", m.CannotListen(job, "no port is free"), m.WorldDone(job, 1))
    rig.say("b", m.WorldDone(job, 1))
    assert [each.text for each in answers(rig)] == ["worker a: no port is free"]
    ask(rig, job, 1, number=2)
    assert not rig.sent("a", m.Prepare)[-1].listen


def test_a_request_that_is_repeated_after_a_restart_starts_nothing_twice():
    rig = Rig(a=3)
    job = rig.start(1)
    said = ask(rig, job, 1)
    prepare(rig, job, "a")
    for has_ended in (False, True):
        rig.restart()
        rig.register("a", m.JobReport(job, [0], events=[m.Joined(job, 1)], pending=[said]))
        assert answers(rig)[-1].members == [1] and not rig.sent("a", m.Prepare)
        if not has_ended:
            finish(rig, job, "a", 1, 1)
    assert rig.job(job).spawned == 1


def test_a_spawn_waits_a_while_only_for_slots_that_its_own_children_hold():
    rig = Rig(a=2)
    job = rig.start(1)
    ask(rig, job, 1)
    prepare(rig, job, "a")
    rig.say("a", m.Joined(job, 1))
    ask(rig, job, 2, number=2)
    ask(rig, job, 1, number=3)
    assert [each.number for each in answers(rig)] == [1, 2]
    for _ in range(10):
        rig.pass_time(1)
    assert "1 more rank would need 1 slot, and 0 of the 2" in answers(rig)[-1].text
    queued = rig.submit(1)
    ask(rig, job, 1, number=4)
    finish(rig, job, "a", 1, 1)
    assert (rig.sent("a", m.Prepare)[-1].ranks, rig.job(queued).state) == ([2], "queued")


def test_a_world_is_placed_again_if_its_worker_had_just_finished_with_the_job():
    rig = Rig(a=1, b=2)
    job = rig.submit(3)
    rig.prepare(job)
    rig.register("b", m.JobReport(job, [0, 1]), slots=3)
    ask(rig, job, 1, rank=2)
    rig.say("b", m.RankExited(job, 0, 0), m.RankExited(job, 1, 0), m.JobDone(job))
    assert [(order.ranks, order.share) for order in rig.sent("b", m.Prepare)[-2:]] == [([3], 0), ([4], 4)]
    prepare(rig, job, "b")
    finish(rig, job, "b", 4, 4)
    rig.say("a", m.RankExited(job, 2, 0), m.JobDone(job))
    assert rig.sent("b", m.Stop)[-1] == m.Stop(job)
    rig.say("b", m.JobDone(job))
    assert (rig.job(job).state, rig.job(job).workers) == ("succeeded", ["b", "a"])


def test_a_worker_that_is_lost_before_its_children_have_joined_fails_only_the_spawn():
    rig = Rig(a=1, b=1)
    job = rig.start(1)
    ask(rig, job, 1)
    prepare(rig, job, "b")
    rig.pass_time(11, silent=["b"])
    assert "worker b was lost" in answers(rig)[0].text
    rig.say("a", m.RankExited(job, 0, 0), m.JobDone(job))
    assert (rig.job(job).state, rig.job(job).incomplete_ranks) == ("succeeded", [])


def test_the_telemetry_of_early_ranks_is_added_up():
    def reading(count):
        return Telemetry({"polls": count}, {}, {"h": Histogram([count, 1], 0.5)}, {0: 1}, {}, {}, {}, {}, None)

    total = summed(summed(None, reading(2)), reading(3))
    assert (total.counters, total.histograms, total.messages_sent) == ({"polls": 5}, {"h": Histogram([5, 2], 1.0)}, {})
