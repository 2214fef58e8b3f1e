import sys

import pytest

from simulation.scale import measure
from simulation.world import World
from support.paths import TESTS
from support.processes import Process

SEEDS_IN_A_TEST = 100
FOUND_BUGS = {
    3841: [0],  # A sync send had matched when its receiver exited.
    11868: [],  # A rank revoked, and exited between two rounds of the diagnosis.
}
"""With the ranks that are stuck in the end."""
PLANTED = {
    "repeated_frame_accepted": ("exactly once", "intact", "missed deadlock"),
    "only_one_retransmission": ("completion",),
    "sent_frame_reopened": ("order", "completion"),
    "newest_message_matched": ("order",),
    "envelopes_free_of_charge": ("memory",),
    "inline_send_ignores_credit": ("memory", "order"),
    "inline_receive_takes_a_fragment": ("intact",),
    "recalled_loan_still_fetched": ("intact",),
    "fragments_overlap": ("intact", "result"),
    "chunk_combined_before_it_arrives": ("result",),
    "exit_without_acknowledgement": ("completion", "failure"),
    "receive_from_the_dead": ("completion",),
    "diagnosis_ignores_packets_in_flight": ("false alarm",),
    "diagnosis_forgets_forwarding": ("false alarm",),
    "diagnosis_trusts_sync_sends": ("missed deadlock",),
}
PLANTED_IN_WINDOWS = {
    "flush_asks_nothing": ("intact", "exclusion"),
    "unlock_overtakes_a_get": ("exclusion",),
    "access_overtakes_a_request": ("intact",),
    "window_not_served_at_exit": ("failure",),
    "dead_holder_keeps_waiters": ("completion", "missed deadlock"),
}


def simulate(seed, has_window=False):
    with World.from_seed(seed, has_window) as world:
        try:
            world.run()
        except Exception as error:
            error.add_note(
                f"Replay it in tests/ with: python -m simulation --replay {seed}" + " --windows" * has_window
            )
            raise
    return world


@pytest.mark.parametrize("first", range(0, 500, SEEDS_IN_A_TEST))
def test_seeds(first):
    stuck = [bool(simulate(seed).stuck) for seed in range(first, first + SEEDS_IN_A_TEST)]
    assert 0 < sum(stuck) < SEEDS_IN_A_TEST // 2


@pytest.mark.parametrize("first", range(0, 300, SEEDS_IN_A_TEST))
def test_seeds_with_a_window(first):
    causes = [simulate(seed, has_window=True).cause for seed in range(first, first + SEEDS_IN_A_TEST)]
    assert 0 < causes.count("lock_cycle") < SEEDS_IN_A_TEST // 2


@pytest.mark.parametrize("seed", FOUND_BUGS)
def test_a_seed_that_once_found_a_bug(seed):
    assert simulate(seed).stuck == FOUND_BUGS[seed]


def test_a_seed_always_runs_the_same_way():
    def history(seed):
        world = simulate(seed)
        return world.clock.now, world.network.frames, list(world.ledger.received.items()), world.stuck

    assert all(history(seed) == history(seed) for seed in range(30))


def test_connections_grow_with_the_logarithm_of_the_size():
    assert measure(64)[0] == 2 * 6 - 1


@pytest.mark.parametrize("bug", PLANTED | PLANTED_IN_WINDOWS)
def test_a_planted_bug_is_caught(bug):
    command = [sys.executable, "-m", "simulation", "--plant", bug, "--seeds", 3000]
    command += ["--windows"] * (bug in PLANTED_IN_WINDOWS)
    with Process(command, cwd=TESTS) as process:
        result = process.wait(110).check(1)
    assert result.stdout.split(": ")[1] in (PLANTED | PLANTED_IN_WINDOWS)[bug], result
