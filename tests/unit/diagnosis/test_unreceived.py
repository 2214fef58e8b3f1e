from tagwire_broker.diagnosis import Unreceived, never_received, render_mistakes
from tagwire_common.protocol.messages import RankExited
from tagwire_common.protocol.views import Collective
from unit.diagnosis.building import message, send, telemetry


def pair(sent, matched, *, arrived=(), unsent=(), held=0):
    receiver = telemetry(matched={0: matched}, gauges={"queue_depth.unexpected": held})
    return [
        RankExited("job", 0, 0, telemetry=telemetry(messages={1: sent}), unreceived=list(unsent)),
        RankExited("job", 1, 0, telemetry=receiver, unreceived=list(arrived)),
    ]


def test_a_tidy_job_lists_nothing():
    assert never_received(pair(5, 5)) == []
    assert render_mistakes([], []) == ""


def test_counters_make_up_for_what_the_farewells_leave_out():
    found = never_received(pair(1000, 10, arrived=[message(0, 8)] * 100))
    assert found == [Unreceived(0, 1, 100, 8, 2400), Unreceived(0, 1, 890)]
    assert render_mistakes([], found).splitlines() == [
        "990 messages were never received",
        "  rank 0 to rank 1: 100 messages with tag 8 (2.3 KiB)",
        "  rank 0 to rank 1: 890 more messages",
    ]


def test_a_message_that_arrived_and_its_like_that_was_sent_in_vain_both_count():
    arrived = [message(0, 3, 1 << 20, "rendezvous")]
    assert never_received(pair(2, 0, arrived=arrived, unsent=[send(1, 3)])) == [Unreceived(0, 1, 2, 3, 2 << 20)]


def test_messages_that_came_as_their_receiver_left_are_the_latest_sent():
    latest = [send(1, tag, 8, state="moving") for tag in range(5)]
    found = never_received(pair(5, 2, arrived=[message(0, 2, 8)], unsent=[send(1, 4, 8), *latest]))
    assert found == [Unreceived(0, 1, 1, tag, 8) for tag in (2, 3, 4)]
    assert never_received(pair(5, 5, unsent=latest)) == []


def test_no_tag_is_guessed_for_messages_that_the_receiver_held_and_did_not_list():
    assert never_received(pair(5, 4, unsent=[send(1, 7, state="moving")], held=1)) == [Unreceived(0, 1, 1)]


def test_a_collective_is_named():
    arrived = [message(0, None, collective=Collective(1, "bcast", 0))]
    assert "1 message of bcast (24 B)" in render_mistakes([], never_received(pair(1, 0, arrived=arrived)))


def test_a_rank_that_never_joined_received_nothing():
    assert never_received([pair(3, 0)[0], RankExited("job", 1, 0)]) == [Unreceived(0, 1, 3)]
