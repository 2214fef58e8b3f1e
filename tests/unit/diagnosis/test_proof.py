"""When a deadlock is proven, and above all when it is not."""

import pytest

from tagwire_broker.diagnosis import StandingDeadlock, finished, render, worth_inspecting
from tagwire_common.protocol.messages import RankSnapshot
from tagwire_common.protocol.views import CommView, Envelope
from unit.diagnosis.building import blocked, exited, live, look, numbered, part, receive, send, silent, wait

AGREE = Envelope("agree", 0, None, None)
UNKNOWN = Envelope("unknown", 0, None, None)
PAIR = CommView(5, "pair", [0, 1], [])
FORWARDED = part(2, "bcast", root=2)

DEADLOCKS = {
    "a receive cycle": ([blocked(receive(1)), blocked(receive(0))], [0, 1]),
    "while another rank runs": ([blocked(receive(1)), blocked(receive(0)), live()], [0, 1]),
    "while another rank is stopped": ([blocked(receive(1)), blocked(receive(0)), silent("stopped")], [0, 1]),
    "while another worker is silent": ([blocked(receive(1)), blocked(receive(0)), None], [0, 1]),
    "with a rank stuck behind it": ([blocked(receive(1)), blocked(receive(0)), blocked(receive(0))], [0, 1, 2]),
    "wildcards all round": ([blocked(receive(None))] * 3, [0, 1, 2]),
    "a wildcard whose only live sender is outside the communicator": (
        [blocked(receive(None, context=5), comms=[PAIR]), blocked(receive(0)), live()],
        [0, 1],
    ),
    "wait_all with one hopeless part": ([blocked(receive(1), receive(2)), blocked(receive(0)), live()], [0, 1]),
    "wait_any with only hopeless parts": (
        [blocked(receive(1), receive(2), mode="any"), blocked(receive(0)), exited()],
        [0, 1],
    ),
    "every thread blocked": ([live(wait(receive(1)), wait(receive(1, 2), serial=2)), blocked(receive(0))], [0, 1]),
    "wait_all with a hopeless part and an unknown one": ([blocked(UNKNOWN, receive(1)), blocked(receive(0))], [0, 1]),
    "a forwarder whose vote a stuck rank withholds": (
        [blocked(part(1, "bcast", root=1)), blocked(receive(0), schedules=1, steps=[AGREE])],
        [0, 1],
    ),
    "a receive from itself": ([blocked(receive(0))], [0]),
    "a receive from a rank that exited": ([blocked(receive(1)), exited()], [0]),
    "a receive from a rank that never joined": ([blocked(receive(1)), RankSnapshot(0, "exited", status=0)], [0]),
    "a sync send to a rank that exited": ([blocked(send(1, protocol="sync"), sent={1: 1}), exited()], [0]),
    "a receive from a rank that is leaving": ([blocked(receive(1)), blocked(send(2), call="exit"), live()], [0]),
    "a drain that waits for a stuck rank": ([blocked(receive(1, 7)), blocked(send(0, 8), call="exit")], [0, 1]),
    "a held send": ([blocked(send(1, state="held")), blocked(receive(0, 9))], [0, 1]),
    "a vote that a stuck rank withholds": ([blocked(AGREE), blocked(receive(0))], [0, 1]),
    "a wildcard that has already learned of a death": ([blocked(receive(None)), exited(137), exited()], [0]),
    "a forwarder whose own source is stuck": (
        [blocked(part(1, "bcast", root=2)), blocked(receive(0), schedules=1, posted=[FORWARDED]), blocked(receive(0))],
        [0, 1, 2],
    ),
}

LOOKALIKES = {
    "a slow rank": [blocked(receive(1)), live()],
    "a cycle with a wildcard way out": [blocked(receive(None)), blocked(receive(0)), live()],
    "a cycle with a wait_any way out": [blocked(receive(1), receive(2), mode="any"), blocked(receive(0)), live()],
    "a timeout": [blocked(receive(1), timed=True), blocked(receive(0))],
    "an alarm": [blocked(receive(1), alarm_armed=True), blocked(receive(0))],
    "a handler for a signal": [blocked(receive(1), handled_signals=["SIGUSR1"]), blocked(receive(0))],
    "a native thread that has called": [blocked(receive(1), has_native_callers=True), blocked(receive(0))],
    "a wait of an unknown kind": [blocked(UNKNOWN, call="Read"), blocked(receive(0))],
    "wait_any whose list was cut": [blocked(receive(1), UNKNOWN, mode="any"), blocked(receive(0))],
    "a forwarder at a step of an unknown kind": [
        blocked(part(1, "bcast", root=1)),
        blocked(receive(0), schedules=1, steps=[UNKNOWN]),
    ],
    "a forwarder whose vote a slow rank withholds": [
        blocked(part(1, "bcast", root=1)),
        blocked(receive(0), schedules=1, steps=[AGREE]),
        live(),
    ],
    "another live thread": [live(wait(receive(1)), None), blocked(receive(0))],
    "another thread that can be freed": [
        live(wait(receive(1)), wait(receive(2), serial=2)),
        blocked(receive(0)),
        live(),
    ],
    "an await": [live(awaited=[receive(1)]), blocked(receive(0))],
    "a packet in flight": [blocked(receive(1)), blocked(receive(0), sent={0: 1})],
    "a request to send in flight": [blocked(send(1), sent={1: 1}), blocked(receive(0))],
    "credit that a third rank's message may free": [
        blocked(send(1, state="held")),
        blocked(receive(0, 9), posted=[receive(0, 9), receive(2)]),
        live(),
    ],
    "a packet from a bystander": [blocked(receive(1)), blocked(receive(0)), live(sent={0: 1})],
    "a transfer under way": [blocked(send(1, state="moving")), blocked(receive(0, state="moving"))],
    "a stopped rank in the cycle": [blocked(receive(1)), silent("stopped", waiting=wait(receive(0)))],
    "a rank in the cycle that did not answer": [blocked(receive(1)), silent("running", waiting=wait(receive(0)))],
    "a silent worker": [blocked(receive(1)), None],
    "a rank that has yet to start": [blocked(receive(1)), RankSnapshot(0, "starting")],
    "a standard send to a rank that exited": [blocked(send(1)), exited()],
    "a held send to a rank that is leaving": [blocked(send(1, state="held")), blocked(send(0), call="exit")],
    "two drains with sync sends": [blocked(send(peer, protocol="sync"), call="exit") for peer in (1, 0)],
    "a wait on a dead rank": [blocked(receive(1)), exited(137)],
    "a collective with a dead member": [blocked(part(1, "barrier")), blocked(part(0, "barrier")), exited(1)],
    "a survivor that may revoke": [blocked(receive(1)), blocked(receive(0)), live(), exited(137)],
    "votes that await their decision": [blocked(AGREE), blocked(AGREE), exited(137)],
    "a forwarder whose matched message is slow to come": [
        blocked(part(1, "bcast", root=2)),
        blocked(receive(0), schedules=1, sent={2: 1}),
        silent("stopped"),
    ],
    "a daemon thread of a rank that is leaving": [
        blocked(receive(1)),
        live(wait(send(2), call="exit"), wait(receive(2), serial=2)),
        live(),
    ],
    "a blocked rank that will forward a broadcast": [
        blocked(part(1, "bcast", root=2)),
        blocked(receive(0), schedules=1, posted=[FORWARDED]),
        live(),
    ],
}


@pytest.mark.parametrize("name", DEADLOCKS)
def test_deadlock(name):
    ranks, stuck = DEADLOCKS[name]
    report = look(*ranks)
    assert (report.verdict, report.deadlocked) == ("deadlock", stuck)
    assert report.summary == report.findings[0].message


@pytest.mark.parametrize("name", LOOKALIKES)
def test_lookalike(name):
    report = look(*LOOKALIKES[name])
    assert (report.verdict, report.deadlocked) == ("waiting", [])


@pytest.mark.parametrize(
    "before",
    [
        [None, None],
        [live(), blocked(receive(0))],
        [blocked(receive(1), serial=0), blocked(receive(0))],
        [live(wait(receive(1)), None), blocked(receive(0))],
        [silent("running", waiting=wait(receive(1))), blocked(receive(0))],
    ],
    ids=["no first round", "computing", "another call", "a live thread", "no answer"],
)
def test_both_rounds_must_show_the_same_waits(before):
    assert look(blocked(receive(1)), blocked(receive(0)), before=before).verdict == "waiting"


def test_in_a_job_that_carries_on_a_running_member_may_revoke():
    cycle = blocked(receive(1)), blocked(receive(0))
    report = look(*cycle, live(), carries_on=True)
    assert report.verdict == "waiting"
    assert "rank 2 could still revoke the communicator" in report.summary
    assert look(*cycle, exited(), before=[*cycle, live()], carries_on=True).verdict == "waiting"
    assert look(*cycle, exited(), carries_on=True).verdict == "deadlock"


def test_packets_that_do_not_arrive_are_not_blamed_on_the_program():
    report = look(blocked(part(1, "barrier"), sent={1: 1}), blocked(receive(0)))
    assert (report.verdict, [finding.cause for finding in report.findings]) == ("waiting", ["stalled_link"])
    assert report.summary == "packets from rank 0 to rank 1 have been sent, but are not arriving"


def test_a_packet_taken_between_the_rounds_defers_the_proof():
    now = blocked(receive(1), taken={1: 1}), blocked(receive(0), sent={0: 1})
    assert look(*now, before=[blocked(receive(1)), now[1]]).verdict == "waiting"
    assert look(*now).verdict == "deadlock"


def test_the_last_packet_of_a_rank_that_exited_is_on_its_way_at_first_and_then_lost():
    now = blocked(receive(1)), exited(sent={0: 1})
    assert look(*now, before=[now[0], live()]).verdict == "waiting"
    assert look(*now).verdict == "deadlock"


def test_a_wildcard_may_not_have_heard_of_a_fresh_death():
    assert look(blocked(receive(None)), exited(137), before=[blocked(receive(None)), live()]).verdict == "waiting"


def test_a_chatty_bystander_does_not_hide_a_deadlock():
    def round_with(sent, taken):
        return blocked(receive(1), taken={2: taken}), blocked(receive(0)), live(sent={0: sent})

    assert look(*round_with(90, 85), before=round_with(50, 45)).deadlocked == [0, 1]


def test_short_waits_are_a_running_job():
    report = look(blocked(receive(1), serial=9, seconds=0.01), live(), before=[blocked(receive(1)), live()])
    assert (report.verdict, report.summary) == ("running", "1 rank blocked, 1 rank computing")


def test_ranks_are_only_inspected_when_one_stays_in_an_untimed_call():
    stuck = numbered([blocked(receive(1)), live()])
    timed = numbered([blocked(receive(1), timed=True), live()])
    assert worth_inspecting(stuck, stuck)
    assert not worth_inspecting([], stuck)
    assert not worth_inspecting(timed, timed)
    assert not worth_inspecting(stuck, numbered([blocked(receive(1), serial=2), live()]))


CYCLE = [blocked(receive(1)), blocked(receive(0))]


@pytest.mark.parametrize("third", [live(), silent("stopped"), None, blocked(receive(0), timed=True)])
def test_a_rank_outside_a_deadlock_is_still_running(third):
    report = look(*CYCLE, third)
    assert (report.deadlocked, report.still_running) == ([0, 1], [2])
    assert "The job goes on for now, as rank 2 is still running." in render(report)
    assert "goes on" not in render(finished("cancelled", report))


def test_a_rank_counts_as_running_until_whatever_it_revoked_has_been_heard():
    just_ended = look(*CYCLE, exited(), before=[*CYCLE, live()])
    assert just_ended.still_running == [2]
    assert "still running" not in render(just_ended)
    assert look(*CYCLE, exited()).still_running == []


@pytest.mark.parametrize(
    ("first", "holds"),
    [
        (CYCLE[0], True),
        (silent("sleeping", waiting=wait(receive(1))), True),
        (None, True),
        (silent("running"), False),
        (blocked(receive(1), serial=2), False),
        (exited(), False),
    ],
)
def test_a_deadlock_stands_until_one_of_its_ranks_moves(first, holds):
    standing = StandingDeadlock(look(*CYCLE, live()), numbered([*CYCLE, live()]))
    assert standing.holds(numbered([first, CYCLE[1], exited()])) == holds
