"""What reports say."""

import msgspec
import pytest
from msgspec.structs import replace

from tagwire_broker.diagnosis import Diagnosis, finished, render
from tagwire_common.protocol.views import Collective, CommView, Frame, Polling, ThreadView
from unit.diagnosis.building import HERE, blocked, exited, live, look, message, part, receive, send, silent, wait

FLOODED = {"queue_depth.unexpected": 4000, "queue_bytes.unexpected": 1 << 20}
ROWS = CommView(5, "rows", [0, 1], [])

CAUSES = [
    (
        [blocked(receive(1, 7)), blocked(receive(0, 7))],
        "receive_cycle",
        "receive cycle: rank 0 waits for tag 7 from rank 1 and rank 1 waits for tag 7 from rank 0",
    ),
    (
        [blocked(receive((rank + 1) % 64)) for rank in range(64)],
        "receive_cycle",
        "receive cycle: each of ranks 0-63 waits to receive from the next in 0 -> 1 -> 2 -> ... -> 63 -> 0",
    ),
    (
        [blocked(receive(None))] * 3,
        "receive_cycle",
        "receive cycle: ranks 0-2 all wait to receive, so nobody is left to send",
    ),
    (
        [blocked(send(1)), blocked(send(0))],
        "send_cycle",
        "ranks 0 and 1 both send large messages first, and each waits for the other to receive",
    ),
    (
        [blocked(send((rank + 1) % 3, nbytes=8)) for rank in range(3)],
        "send_cycle",
        "ranks 0-2 all send unbuffered messages first, and each waits for the next in 0 -> 1 -> 2 -> 0 to receive",
    ),
    (
        [blocked(send(0, protocol="sync"))],
        "send_cycle",
        "rank 0 sends a synchronous message to itself before receiving it",
    ),
    (
        [blocked(receive(1)), blocked(receive(0, 7), unexpected=[message(0, 8)])],
        "near_miss",
        "rank 1 waits for tag 7 from rank 0, and holds an unreceived tag 8 from rank 0",
    ),
    (
        [exited(), blocked(receive(0, 7), unexpected=[message(0, 7, context=5)], comms=[ROWS])],
        "near_miss",
        "rank 1 waits for tag 7 from rank 0 on world, and holds an unreceived tag 7 from rank 0 on rows",
    ),
    (
        [exited(), blocked(receive(0, 0x10, mask=0xF0), unexpected=[message(0, 0x21)])],
        "near_miss",
        "rank 1 waits for tag 0x10 under mask 0xf0 from rank 0, and holds an unreceived tag 33 from rank 0",
    ),
    (
        [blocked(receive(2)), blocked(part(0, "barrier")), blocked(part(1, "barrier"))],
        "collective_skipped",
        "ranks 1 and 2 wait in barrier on world, but rank 0 skipped it and is in recv from rank 2, tag 0, on world",
    ),
    (
        [exited(), blocked(part(0, "barrier")), blocked(part(1, "barrier"))],
        "collective_skipped",
        "ranks 1 and 2 wait in barrier on world, but rank 0 exited without calling it",
    ),
    (
        [blocked(part(2, "allreduce")), blocked(part(0, "barrier")), blocked(part(1, "barrier"))],
        "collective_mismatch",
        "the ranks disagree on collective 1 on world: ranks 1 and 2 called barrier but rank 0 called allreduce",
    ),
    (
        [
            exited(),
            blocked(part(0, "gather", root=1), unexpected=[message(0, None, collective=Collective(1, "gather", 2))]),
        ],
        "collective_mismatch",
        "the ranks disagree on the root of collective 1 on world: "
        "rank 0 called gather with root 2 but rank 1 called gather with root 1",
    ),
    (
        [exited(), blocked(receive(0, 3)), blocked(receive(0, 3))],
        "peer_exited",
        "ranks 1 and 2 wait for tag 3 from rank 0, which has exited",
    ),
    (
        [blocked(receive(None, None)), exited(), exited()],
        "peer_exited",
        "rank 0 waits for a message from any rank, but every other rank of world has exited",
    ),
    (
        [blocked(receive(None))],
        "no_sender",
        "rank 0 waits for tag 0 from any rank, and is itself the only rank that could send it",
    ),
    (
        [blocked(send(1, state="held")), blocked(receive(0, 9), unexpected=[message(0)], gauges=FLOODED)],
        "receive_budget",
        "rank 1's receive budget is used up: it holds 4,000 unreceived messages (1 MiB), so rank 0 cannot send it more",
    ),
    (
        [blocked(send(1)), blocked(receive(2)), blocked(receive(0))],
        "wait_cycle",
        "ranks 0-2 wait for each other: rank 0 waits for rank 1 to receive tag 0, "
        "rank 1 waits for tag 0 from rank 2 and rank 2 waits for tag 0 from rank 0",
    ),
]


@pytest.mark.parametrize(("ranks", "cause", "sentence"), CAUSES, ids=[cause for _, cause, _ in CAUSES])
def test_cause(ranks, cause, sentence):
    report = look(*ranks)
    assert (report.verdict, report.findings[0].cause, report.summary) == ("deadlock", cause, sentence)
    assert msgspec.json.decode(msgspec.json.encode(report), type=Diagnosis) == report
    assert render(report).startswith(f"Deadlock: {sentence}\n")


def test_ranks_that_only_wait_behind_a_deadlock_are_not_blamed():
    report = look(blocked(receive(1)), blocked(receive(0)), blocked(part(0, "barrier")))
    assert [(finding.cause, finding.ranks) for finding in report.findings] == [("receive_cycle", [0, 1])]


def test_an_early_message_from_a_third_rank_ranks_below_the_cycle():
    report = look(blocked(receive(1), unexpected=[message(2)]), blocked(receive(0)), live())
    assert [finding.cause for finding in report.findings] == ["receive_cycle", "near_miss"]


def test_the_first_disagreement_is_named_though_the_ranks_got_past_it():
    def rank(root, peer):
        return blocked(part(peer, "barrier", 2), entered=[Collective(1, "bcast", root), Collective(2, "barrier", None)])

    assert look(rank(0, 1), rank(1, 0)).findings[0].evidence == [
        "rank 0 called bcast with root 0, and went on",
        "rank 1 called bcast with root 1, and went on",
    ]


def test_one_mistake_made_by_many_is_said_once():
    (finding,) = look(*[blocked(send(rank ^ 1)) for rank in range(64)]).findings
    assert finding.ranks == list(range(64))
    assert finding.evidence == ["likewise 31 more times, among ranks 2-63"]


def test_a_ring_is_one_group():
    (group,) = look(*[blocked(receive((rank - 1) % 64, rank)) for rank in range(64)]).groups
    assert (group.label, group.doing) == ("ranks 0-63", "recv from the previous rank, various tags, on world")


def test_a_collective_waits_for_whoever_has_not_joined_it():
    report = look(live(), *[blocked(part(rank - 1, "barrier")) for rank in range(1, 4)])
    assert report.summary == "ranks 1-3 wait for rank 0, which is busy at solver.py:12"
    assert [(edge.rank, edge.peers, edge.label) for edge in report.graph] == [(n, [0], "barrier") for n in (1, 2, 3)]
    assert [(stack.rank, stack.frames) for stack in report.stacks] == [(0, [HERE])]


def test_the_most_awaited_rank_comes_first():
    report = look(live(), live(), blocked(receive(0)), blocked(receive(1)), blocked(receive(3)))
    assert report.waited_for == [1, 0]


@pytest.mark.parametrize(
    ("first", "reason"),
    [
        (blocked(receive(1), timed=True), "rank 0 waits with a timeout in recv"),
        (blocked(receive(1), alarm_armed=True), "rank 0 has an alarm armed"),
        (live(wait(receive(1)), None), "rank 0 has another live thread (Thread-1)"),
        (live(awaited=[receive(1)]), "rank 0 awaits in an event loop, where other tasks can run"),
    ],
)
def test_an_unproven_deadlock_has_its_likely_cause_and_its_way_out(first, reason):
    report = look(first, blocked(receive(0)))
    assert report.summary.startswith("receive cycle: ")
    assert report.summary.endswith(f"; not a proven deadlock, as {reason}")
    assert report.stacks[0].rank == 0


def polling(*needs, idle_seconds=5.0, **view):
    return live(polling=Polling([wait(need, call="iprobe", serial=-1) for need in needs], 5.0, idle_seconds), **view)


def test_polling_in_vain_is_waiting():
    report = look(polling(replace(receive(1), kind="probe")), live())
    assert (report.verdict, report.waited_for, report.hung) == ("waiting", [1], [])
    assert (report.ranks[0].state, report.ranks[0].doing) == ("polling", "iprobe from rank 1, tag 0, on world")


def test_a_rank_that_works_between_its_polls_is_computing():
    report = look(polling(receive(1), idle_seconds=1.0), blocked(receive(0)))
    assert (report.summary, report.hung) == ("rank 1 waits for rank 0, which is busy at solver.py:12", [])


def test_a_poll_whose_message_has_come_is_not_in_vain():
    probe = replace(receive(1), kind="probe")
    assert look(polling(probe, unexpected=[replace(probe, kind="message")]), blocked(receive(0))).hung == []


def test_a_stopped_rank_is_named_with_the_way_to_resume_it():
    report = look(blocked(receive(1)), silent("stopped"))
    assert report.summary == "rank 0 waits for rank 1, which is stopped"
    assert "kill -CONT 4242" in report.findings[0].advice
    assert "kill" not in render(finished("timed out", report))


def test_ranks_that_poll_for_each_other_seem_stuck():
    report = look(polling(receive(1)), polling(receive(0)))
    assert (report.verdict, report.hung) == ("waiting", [0, 1])
    assert [finding.cause for finding in report.findings] == ["unproven", "receive_cycle"]
    assert [stack.rank for stack in report.stacks] == [0, 1]


@pytest.mark.parametrize(
    ("holds_gil", "cause", "doing"),
    [(True, "unresponsive_rank", "in native code that holds the GIL"), (False, "slow_rank", "busy")],
)
def test_a_rank_that_does_not_answer_shows_the_stack_that_its_worker_read(holds_gil, cause, doing):
    frames = [Frame("/home/ada/café.py", 20, "<module>"), Frame("/home/ada/café.py", 9, "crunch")]
    report = look(blocked(receive(1)), silent("running", [frames], holds_gil))
    assert report.summary == f"rank 0 waits for rank 1, which is {doing} at café.py:9"
    assert report.findings[0].cause == cause
    assert [(stack.thread, stack.frames) for stack in report.stacks] == [("MainThread", frames)]


def test_a_rank_inside_a_library_is_placed_at_the_line_that_called_it():
    start = Frame("/usr/lib/python3.12/threading.py", 1030, "_bootstrap")
    inner = Frame("/opt/env/lib/python3.12/site-packages/numpy/linalg/_linalg.py", 410, "solve")

    def report(*stack):
        return look(blocked(receive(1)), live(threads=[ThreadView("solver", False, list(stack), None)]))

    assert report(start, HERE, inner).summary == "rank 0 waits for rank 1, which is busy at solver.py:12"
    assert report(start, HERE, inner).stacks[0].frames == [HERE, inner]
    assert report(start, inner).ranks[1].where == inner


def test_a_mismatch_that_buffering_let_pass_is_mentioned():
    report = look(*(blocked(receive(1 - rank), entered=[Collective(1, "bcast", rank)]) for rank in range(2)))
    assert [finding.cause for finding in report.findings] == ["receive_cycle", "collective_mismatch"]
    assert report.findings[1].evidence[0] == "rank 0 called bcast with root 0, and went on"


def test_the_whole_text():
    report = look(blocked(receive(1, 0)), blocked(receive(0, 7), unexpected=[message(0, 8)] * 2), live())
    assert render(report) == """\
Deadlock: rank 1 waits for tag 7 from rank 0, and holds an unreceived tag 8 from rank 0
  Check the tags on both sides.

Also: receive cycle: rank 0 waits for tag 0 from rank 1 and rank 1 waits for tag 7 from rank 0

The job goes on for now, as rank 2 is still running.

Ranks
  rank 0  blocked    recv from rank 1, tag 0, on world, for 2.0 s
                     solver.py:12 in step  comm.recv(left)
  rank 1  blocked    recv from rank 0, tag 7, on world, for 2.0 s
                     solver.py:12 in step  comm.recv(left)
  rank 2  computing
                     solver.py:12 in step  comm.recv(left)

Pending
  rank 1 holds unreceived: 2 x message from rank 0, tag 8, on world (24 B)"""  # fmt: skip


def test_a_timeout_keeps_the_view_and_its_cause():
    text = render(finished("the job ran out of time", look(blocked(receive(1)), live())))
    assert text.startswith("Finished: the job ran out of time\n\nrank 0 waits for rank 1, which is busy")
    assert "Stack of rank 1" in text


def test_a_program_cannot_steer_the_terminal():
    where = Frame("evil\x1b[2J.py", 1, "<module>", "x = '\x07\x9b'")
    text = render(look(live(replace(wait(receive(0)), where=where))))
    assert r"evil\x1b[2J.py:1  x = '\x07\x9b'" in text
