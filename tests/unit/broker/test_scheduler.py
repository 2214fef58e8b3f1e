"""The scheduler alone, with a fake clock and scripted workers."""

import pytest

from support.scheduling import TIMEOUT, Rig
from tagwire_broker.scheduling.instructions import Dismiss, Removed
from tagwire_broker.scheduling.membership import pack
from tagwire_broker.scheduling.scheduler import SETTLING_SECONDS
from tagwire_common.protocol import messages as m
from tagwire_common.protocol.control import Decision, PeerDied, PeerLeft, Revoke, Vote

TRACEBACK = 'Traceback (most recent call last):\n  File "p.py", line 1, in <module>\n    f()\nValueError: boom\n'


@pytest.mark.parametrize(
    ("size", "expected"),
    [(2, {"a": 2}), (3, {"b": 3}), (8, {"c": 8}), (10, {"c": 8, "a": 2}), (13, {"c": 8, "b": 4, "a": 1})],
)
def test_packing_uses_few_workers_and_the_tightest_fit(size, expected):
    assert pack(size, {"a": 2, "b": 4, "c": 8}) == expected


def test_first_come_first_served_and_each_says_why_it_waits():
    rig = Rig(a=4, b=4)
    running, large, small = rig.start(4), rig.submit(8), rig.submit(1)
    assert rig.job(large).reason == "needs 8 slots, 4 free"
    assert rig.job(small).reason == f"needs 1 slot, 4 free, but job {large} came first and needs 8"
    rig.complete(running)
    assert [rig.job(job).state for job in (running, large, small)] == ["succeeded", "running", "queued"]


def test_a_job_that_the_cluster_cannot_hold_blocks_nothing_and_starts_when_it_can():
    rig = Rig()
    huge = rig.submit(8)
    assert rig.job(huge).reason == "needs 8 slots; the cluster has no workers"
    rig.register("a", slots=4)
    assert rig.job(huge).reason == "needs 8 slots; the cluster has only 4"
    rig.complete(rig.start(2))
    rig.register("b", slots=4)
    assert rig.job(huge).workers == ["a", "b"]


def test_cancelling_the_head_of_the_queue_lets_the_next_start():
    rig = Rig(a=2)
    _, head, following = rig.start(1), rig.submit(2), rig.submit(1)
    rig.cancel(head)
    assert (rig.job(head).state, rig.job(head).exit_code, rig.job(following).state) == ("cancelled", 130, "running")


def test_draining_and_silent_workers_get_no_jobs():
    rig = Rig(a=1, b=1)
    rig.scheduler.drain("a", rig.now)
    rig.pass_time(4, silent=["b"])
    job = rig.submit(1)
    assert rig.job(job).state == "queued"
    rig.pass_time(1)
    assert rig.job(job).workers == ["b"]


def test_the_first_failure_stands_and_the_job_ends_when_every_worker_is_done():
    rig = Rig(a=1, b=1)
    job = rig.start(2)
    rig.say("b", m.RankFailing(job, 1, 1, TRACEBACK))
    assert rig.sent("a", m.Stop) == [m.Stop(job, "settle")]
    rig.say("a", m.RankExited(job, 0, 7), m.JobDone(job))
    assert rig.job(job).state == "running"
    rig.say("b", m.RankExited(job, 1, 1, traceback=TRACEBACK), m.JobDone(job))
    ended = rig.job(job)
    assert (ended.cause, ended.exit_code, ended.reason) == ("exit", 1, "rank 1 raised ValueError: boom")
    assert ended.traceback == TRACEBACK
    assert rig.sent("a", m.Release) == [m.Release(job, 1, ended.reason)]


def stops(rig, worker):
    return [stop.mode for stop in rig.sent(worker, m.Stop)]


def test_no_rank_is_ended_while_one_on_another_worker_checkpoints():
    rig = Rig(a=1, b=1)
    job = rig.start(2)
    rig.cancel(job, graceful=True)
    rig.say("b", m.Checkpointing(job, []))
    rig.say("a", m.Checkpointing(job, [0]))
    rig.cancel(job, graceful=True)
    assert stops(rig, "b") == ["checkpoint"]
    rig.say("a", m.RankExited(job, 0, 0, stopped=True))
    assert stops(rig, "b") == ["checkpoint", "wind_down"]
    assert rig.told("b") == [PeerLeft(0)]


def test_a_job_with_no_handler_is_ended_without_waiting_for_a_silent_worker():
    rig = Rig(a=1, b=1)
    job = rig.start(2)
    rig.cancel(job, graceful=True)
    rig.say("a", m.Checkpointing(job, []))
    rig.scheduler.stop_awaiting_answers(job)
    rig.obey()
    assert stops(rig, "a") == ["checkpoint", "interrupt"]


def test_a_checkpoint_goes_on_through_a_restart():
    rig = Rig(a=1)
    job = rig.start(1)
    rig.cancel(job, graceful=True)
    rig.restart()
    rig.register("a", m.JobReport(job, [0], pending=[m.Checkpointing(job, [0])]))
    assert stops(rig, "a") == ["checkpoint"]
    rig.complete(job)
    assert rig.job(job).state == "cancelled"


def test_cancelling_again_only_grows_harder():
    rig = Rig(a=1)
    job = rig.start(1)
    for mode in ("interrupt", "interrupt", "kill", "interrupt"):
        rig.cancel(job, mode)
    assert stops(rig, "a") == ["interrupt", "kill"]


@pytest.mark.parametrize(
    ("hosts", "wishes", "encrypted"),
    [
        (("127.0.0.1", "127.0.0.1"), (True, True), False),
        (("10.0.0.1", "10.0.0.2"), (True, True), True),
        (("10.0.0.1", "10.0.0.2"), (True, False), True),
        (("10.0.0.1", "10.0.0.2"), (False, False), False),
    ],
)
def test_traffic_that_leaves_loopback_is_encrypted_unless_every_worker_opts_out(hosts, wishes, encrypted):
    rig = Rig()
    for worker, host, wish in zip("ab", hosts, wishes, strict=True):
        rig.register(worker, host=host, encrypt=wish)
    rig.start(2)
    assert rig.sent("a", m.Start) == rig.sent("b", m.Start)
    assert rig.sent("a", m.Start)[0].encrypt is encrypted


def test_each_job_has_its_own_secret():
    rig = Rig(a=2)
    rig.start(1), rig.start(1)
    assert len({start.secret for start in rig.sent("a", m.Start) if len(start.secret) == 32}) == 2


def test_a_lost_worker_is_named_and_fenced_when_it_returns():
    rig = Rig(a=1, b=1)
    job = rig.start(2)
    rig.pass_time(TIMEOUT - 1, silent=["b"])
    assert not rig.sent("a", m.Stop)
    rig.pass_time(1, silent=["b"])
    assert any(isinstance(each, Removed) and each.worker == "b" and each.lost for each in rig.seen)
    rig.register("b", m.JobReport(job, [1], events=[m.RankExited(job, 1, 0)]))
    assert rig.sent("b", m.Registered)[-1].forget == [job]
    rig.say("a", m.RankExited(job, 0, 143, 15, stopped=True), m.JobDone(job))
    ended = rig.job(job)
    assert (ended.cause, ended.exit_code) == ("worker_lost", 125)
    assert ended.reason == (
        "worker b was lost: not heard from for 10 s; it ran rank 1; the last output of rank 1 may be missing"
    )
    assert [rank.state for rank in ended.placement] == ["ended", "lost"]


def test_a_job_that_loses_a_worker_before_it_starts_keeps_its_place_in_the_queue():
    rig = Rig(a=1, b=1)
    job, later = rig.submit(2), rig.submit(2)
    rig.scheduler.leave("b", rig.now)
    rig.say("a", m.JobDone(job))
    assert rig.job(job).state == "queued"
    rig.register("c")
    rig.say("a", m.JobDone(job))  # Repeated, and about the first try.
    assert (rig.job(job).workers, rig.job(later).state) == (["a", "c"], "queued")


def test_a_restart_restarts_the_failure_clocks_and_takes_up_what_happened_meanwhile():
    rig = Rig(a=1, b=1)
    job, queued = rig.start(2), rig.submit(2)
    rig.say("a", m.RankExited(job, 0, 0))
    rig.now += 1000
    rig.restart()
    rig.pass_time(TIMEOUT - 1, silent="ab")
    rig.register("b", m.JobReport(job, [1]))
    assert rig.told("b") == [PeerLeft(0)]
    rig.register("a", m.JobReport(job, [0], events=[m.RankExited(job, 0, 0)], done=m.JobDone(job)))
    rig.say("b", m.RankExited(job, 1, 0), m.JobDone(job))
    assert (rig.job(job).state, rig.job(queued).state) == ("succeeded", "running")


def test_small_jobs_do_not_overtake_while_workers_come_back_from_a_restart():
    rig = Rig()
    large, small = rig.submit(4), rig.submit(1)
    rig.restart()
    rig.register("a", slots=2)
    assert rig.job(small).state == "queued"
    rig.pass_time(SETTLING_SECONDS)
    assert (rig.job(large).state, rig.job(small).state) == ("queued", "running")


@pytest.mark.parametrize(
    ("exits", "state", "status", "lost"),
    [
        ([(137, 9), (0, None), (0, None)], "succeeded", 0, [0]),
        ([(1, None), (137, 9), (0, None)], "succeeded", 0, [0, 1]),
        ([(137, 9), (3, None), (0, None)], "failed", 3, [0, 1]),
        ([(139, 11), (137, 9), (137, 9)], "failed", 139, [0, 1, 2]),
    ],
)
def test_a_job_that_carries_on_succeeds_if_its_survivors_do(exits, state, status, lost):
    rig = Rig(a=3)
    job = rig.start(3, on_failure="continue")
    rig.say("a", *(m.RankExited(job, rank, *how) for rank, how in enumerate(exits)), m.JobDone(job))
    assert (rig.job(job).state, rig.job(job).exit_code, rig.job(job).lost_ranks) == (state, status, lost)
    assert rig.told("a")[0] == PeerDied(0)
    assert not rig.sent("a", m.Stop)


def test_abort_ends_even_a_job_that_carries_on():
    rig = Rig(a=2)
    job = rig.start(2, on_failure="continue")
    rig.say("a", m.RankFailing(job, 0, 5, abort=True), m.JobDone(job))
    assert (rig.job(job).cause, rig.job(job).exit_code) == ("abort", 5)


def vote(job, rank, flag, known=()):
    return m.RankSaid(job, rank, Vote(4, 1, [0, 1, 2], flag, list(known)))


def test_an_agreement_waits_for_every_member_to_vote_or_die():
    rig = Rig(a=1, b=1, c=1)
    job = rig.start(3, on_failure="continue")
    rig.say("a", vote(job, 0, 0b110, known=[2]))
    rig.say("b", vote(job, 1, 0b011))
    assert rig.told("a") == []
    rig.pass_time(TIMEOUT, silent=["c"])
    assert rig.told("a") == rig.told("b") == [PeerDied(2), Decision(4, 1, 0b010, [2], [2])]


def test_a_decision_that_one_worker_missed_is_the_same_after_a_restart():
    rig = Rig(a=1, b=1, c=1)
    job = rig.start(3, on_failure="continue")
    rig.say("a", m.RankSaid(job, 0, Revoke(0)))
    for rank, worker in enumerate("abc"):
        rig.say(worker, vote(job, rank, 7 - rank))
    decision = rig.told("a")[-1]
    rig.restart()
    rig.pass_time(0)
    rig.register("a", m.JobReport(job, [0], events=[m.RankExited(job, 0, 137, 9)]))
    rig.seen.clear()
    rig.register("b", m.JobReport(job, [1], pending=[vote(job, 1, 6)]))
    assert decision == Decision(4, 1, 4, [])
    assert rig.told("b") == [PeerDied(0), Revoke(0), decision]


def test_votes_cast_before_a_restart_count_after_it():
    rig = Rig(a=2, b=1)
    job = rig.start(3, on_failure="continue")
    rig.say("a", vote(job, 0, 1), vote(job, 1, 3))
    rig.restart()
    rig.register("b", m.JobReport(job, [2], pending=[vote(job, 2, 3)]))
    assert rig.told("b") == []
    rig.register("a", m.JobReport(job, [0, 1], pending=[vote(job, 0, 1), vote(job, 1, 3)]))
    assert rig.told("b") == [Decision(4, 1, 1, [])]


def test_tasks_join_in_any_order_and_their_slots_are_their_own():
    rig = Rig()
    other = rig.submit(1)
    rig.join("second", 1, 2, ranks=3)
    (job,) = rig.scheduler.records.keys() - {other}
    assert rig.job(job).reason == "waits for task 0 of 2 to join"
    rig.join("first", 0, 2, ranks=2)
    assert [rig.sent(worker, m.Prepare)[0].ranks for worker in ("first", "second")] == [[0, 1], [2, 3, 4]]
    rig.prepare(job)
    rig.complete(job)
    assert (rig.job(job).state, rig.job(other).state) == ("succeeded", "queued")


def joined_job(rig):
    rig.join("a", 0, 1)
    (job,) = rig.scheduler.records
    rig.prepare(job)
    return job


def stay_suspended(rig, seconds):
    for _ in range(seconds):
        rig.scheduler.acknowledged("a", rig.now)
        rig.pass_time(1, silent=["a"])


def test_a_suspended_task_is_waited_for_even_through_a_restart():
    rig = Rig()
    job = joined_job(rig)
    stay_suspended(rig, 10 * TIMEOUT)
    assert "suspended" in rig.job(job).reason
    rig.restart()
    rig.pass_time(10 * TIMEOUT, silent=["a"])
    rig.join("a", 0, 1, jobs=[m.JobReport(job, [0])])
    rig.pass_time(1)
    assert (rig.job(job).state, rig.job(job).reason) == ("running", "")


def test_a_suspended_task_is_lost_when_its_machine_stops_answering():
    rig = Rig()
    job = joined_job(rig)
    stay_suspended(rig, 10 * TIMEOUT)
    rig.pass_time(TIMEOUT, silent=["a"])
    assert rig.job(job).cause == "worker_lost"


def test_a_suspended_job_can_be_cancelled():
    rig = Rig()
    job = joined_job(rig)
    stay_suspended(rig, 10 * TIMEOUT)
    rig.cancel(job, graceful=True)
    stay_suspended(rig, 1)
    assert rig.job(job).state == "cancelled"


def test_tasks_that_never_arrive_are_named():
    rig = Rig()
    rig.join("a", 1, 5)
    rig.pass_time(30)
    (release,) = rig.sent("a", m.Release)
    assert (release.exit_code, release.reason) == (125, "tasks 0, 2-4 of 5 did not join within 30 s")
    assert rig.job(release.job).cause == "task_missing"


def test_tasks_that_do_not_fit_their_job_are_turned_away():
    rig = Rig()
    rig.join("a", 0, 2)
    rig.join("miscounted", 1, 3)
    rig.join("restarted", 0, 2)
    rig.join("b", 1, 2)
    rig.join("late", 1, 2)
    assert {worker for worker in rig.scheduler.members if rig.sent(worker, m.Rejected)} == {"a", "miscounted", "late"}


def test_a_task_that_missed_the_end_of_its_job_is_told():
    rig = Rig()
    rig.join("a", 0, 1)
    (job,) = rig.scheduler.records
    rig.prepare(job)
    rig.complete(job)
    rig.join("a", 0, 1, jobs=[m.JobReport(job, [0], done=m.JobDone(job))])
    assert Dismiss("a", job) in rig.seen
    assert not rig.scheduler.records


def test_times_are_the_workers_own_however_late_they_are_told():
    rig = Rig(a=1)
    job, began = rig.start(1), rig.now + 2
    rig.now += 500
    rig.restart()
    events = [m.Started(job, began), m.RankExited(job, 0, 0)]
    rig.register("a", m.JobReport(job, [0], events=events, done=m.JobDone(job, seconds=7)))
    assert (rig.job(job).started_at, rig.job(job).finished_at) == (began, began + 7)


@pytest.mark.parametrize("skew", [-3600, 3600])
@pytest.mark.parametrize("step", [-7200, 0, 7200])
def test_a_wrong_clock_at_either_end_changes_no_duration(skew, step):
    rig = Rig(a=1)
    job = rig.start(1)
    rig.say("a", m.Started(job, rig.now + skew))
    rig.wall_offset = step
    rig.pass_time(7)
    rig.say("a", m.RankExited(job, 0, 0), m.JobDone(job, seconds=7))
    ended = rig.job(job)
    assert (ended.state, ended.started_at, ended.finished_at) == ("succeeded", 1000, 1007)


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_failure_before_the_time_limit_is_the_verdict_whichever_worker_returns_first(order):
    rig = Rig(a=1, b=1)
    job = rig.start(2, timeout=5)
    rig.restart()
    events = {
        "a": [m.TimeIsUp(job), m.RankExited(job, 0, 143, 15, stopped=True)],
        "b": [m.RankFailing(job, 1, 1, TRACEBACK), m.RankExited(job, 1, 1, traceback=TRACEBACK)],
    }
    for worker in order:
        rig.register(worker, m.JobReport(job, ["ab".index(worker)], events=events[worker], done=m.JobDone(job)))
    assert (rig.job(job).cause, rig.job(job).traceback) == ("exit", TRACEBACK)


def test_a_worker_that_has_enforced_the_time_limit_is_not_taken_for_lost():
    rig = Rig(a=1)
    job = rig.start(1, timeout=5)
    rig.say("a", m.TimeIsUp(job), m.RankExited(job, 0, 143, 15, stopped=True), m.JobDone(job))
    assert (rig.job(job).exit_code, rig.job(job).placement[0].state) == (124, "ended")


@pytest.mark.parametrize("on_failure", ["abort", "continue"])
def test_a_job_whose_output_went_with_its_worker_does_not_succeed(on_failure):
    rig = Rig(a=1)
    job = rig.start(1, on_failure=on_failure)
    rig.say("a", m.RankExited(job, 0, 0))
    rig.pass_time(TIMEOUT, silent=["a"])
    ended = rig.job(job)
    assert (ended.cause, ended.exit_code, ended.incomplete_ranks) == ("worker_lost", 125, [0])
    assert "output of rank 0 may be missing" in ended.reason


def test_a_worker_that_is_started_again_under_its_name_counts_once():
    rig = Rig(old=2)
    rig.scheduler.heard("old", rig.now, connected=False)
    rig.register("new", name="old", slots=2)
    assert [each.id for each in rig.scheduler.workers(rig.now)] == ["new"]
    assert rig.job(rig.submit(4)).reason == "needs 4 slots; the cluster has only 2"
    rig.pass_time(TIMEOUT, silent=["old"])
    assert not rig.scheduler.lost
    rig.register("twin", name="old", slots=2)
    assert len(rig.scheduler.workers(rig.now)) == 2


def test_a_worker_of_another_version_finishes_its_job_and_gets_no_other():
    rig = Rig(a=1)
    job, queued = rig.start(1), rig.submit(1)
    rig.restart()
    rig.register("a", m.JobReport(job, [0]), version="0.0.9")
    rig.complete(job)
    assert (rig.job(job).state, rig.job(queued).state) == ("succeeded", "queued")
    assert "0.0.9" in rig.sent("a", m.Drain)[0].refusal


def test_an_order_to_drain_is_repeated_to_a_worker_that_missed_it():
    rig = Rig(a=1)
    rig.scheduler.ask_to_drain("a", rig.now)
    rig.register("a")
    assert rig.sent("a", m.Drain) == [m.Drain()] * 2
    assert rig.job(rig.submit(1)).state == "queued"
