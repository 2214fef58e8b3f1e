import pytest

from tagwire_broker.diagnosis.holdups import Holdup, Times, find


def ring(*computed):
    """Each rank waits for the one before it, for all the time that it does not compute."""
    waits = [max(computed) - each for each in computed]
    return {
        rank: Times(max(computed), wait, {(rank - 1) % len(waits): wait}, [(rank - 1) % len(waits)])
        for rank, wait in enumerate(waits)
    }


def test_a_delay_is_followed_round_a_ring():
    assert find(ring(10, 10, 15, 10, 10), 1) == Holdup([2], [0, 1, 3, 4], 5)


def test_the_gain_ends_at_the_next_slowest_rank():
    assert find(ring(10, 15, 13, 10, 10, 10, 10, 10), 1) == Holdup([1], [0, 2, 3, 4, 5, 6, 7], 2)


def test_ranks_that_are_about_as_slow_are_named_together():
    holdup = find(ring(10, 15, 10, 14.5, 10, 10), 1)
    assert (holdup.ranks, holdup.gain) == ([1, 3], 5)


@pytest.mark.parametrize("computed", [(10, 10.4, 10.2), (1, 10, 10, 10), (5,)])
def test_even_work_or_one_idle_rank_is_no_holdup(computed):
    assert find(ring(*computed), 1) is None


def test_a_busy_rank_that_nobody_waits_for_is_passed_over():
    assert find(ring(5, 9) | {2: Times(20, 0, {})}, 1) == Holdup([1], [0], 4)


def test_a_wait_for_any_rank_leads_to_them_all():
    assert find({0: Times(9, 8, {}), 1: Times(9, 0, {}), 2: Times(9, 6, {0: 6})}, 1) == Holdup([1], [0, 2], 6)


def test_what_a_parent_computed_before_it_spawned_held_nobody_up():
    assert find({0: Times(60, 1, {1: 1}), 1: Times(3, 2, {0: 2})}, 1) == Holdup([0], [1], 2)
