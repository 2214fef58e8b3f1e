import random
from array import array

from tagwire_broker.diagnosis.checks import CollectiveLogs
from tagwire_common.protocol.observations import CollectiveCall, CollectiveLog


def bcast(root, site=1):
    return CollectiveCall(site, "bcast", root, True, "", 11, "8 bytes")


def log(first, calls, size=3):
    distinct = list(dict.fromkeys(calls))
    return CollectiveLog(0, "world", size, first, distinct, array("H", map(distinct.index, calls)).tobytes())


def test_the_count_is_the_same_however_the_logs_are_cut_and_interleaved():
    for seed in range(50):
        chance, logs = random.Random(seed), CollectiveLogs()
        calls = [[bcast(n % 3 if rank < 2 or n % 10 else 7, site=rank) for n in range(100)] for rank in range(3)]
        done = [0, 0, 0]
        while unfinished := [rank for rank in range(3) if done[rank] < 100]:
            rank, count = chance.choice(unfinished), chance.randint(1, 40)
            logs.add(rank, log(done[rank] + 1, calls[rank][done[rank] :][:count]))
            done[rank] += count
        assert [(each.text, each.times) for each in logs.found()] == [
            ("the ranks of world disagree on the root of bcast", 10)
        ]


def test_a_lost_log_or_a_silent_rank_does_not_shift_the_comparison():
    logs, calls = CollectiveLogs(), [bcast(n % 3) for n in range(30)]
    logs.add(0, log(1, calls))
    logs.add(1, log(1, calls[:4]))
    logs.add(1, log(12, [*calls[11:29], bcast(9)]))
    assert logs.found() == []
    logs.compare_the_rest()
    assert [(each.times, [part.role for part in each.parts]) for each in logs.found()] == [
        (1, ["gives root 2", "gives root 9"])
    ]


def test_calls_after_ranks_have_got_out_of_step_are_not_judged():
    logs, barrier = CollectiveLogs(), CollectiveCall(2, "barrier", None, True, "", 2, "")
    logs.add(0, log(1, [barrier, bcast(0), bcast(1)], size=2))
    logs.add(1, log(1, [bcast(0), bcast(1), bcast(2, site=3)], size=2))
    assert [each.text for each in logs.found()] == ["the ranks of world disagree on which collective comes next"]
