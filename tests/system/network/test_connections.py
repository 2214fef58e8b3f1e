"""Resets, loss and partitions between hosts, under traffic that checks its own order and checksums."""

import random
import time

import pytest

from support.processes import is_alive, wait_until

TIMEOUT = 3
"""The broker's failure timeout, where a test waits it out."""
LEEWAY = 10


def ranks_on(testbed, traffic, host):
    return [rank.rank for rank in testbed.client.job(traffic.id).placement if rank.worker == f"host-{host}"]


def total(testbed, traffic, counter):
    return testbed.client.metrics(traffic.id).totals.get(counter)


@pytest.mark.parametrize(("mix", "flags"), [("eager", []), ("rendezvous", []), ("all", ["--no-encrypt"])])
def test_resets_of_rank_links_lose_and_repeat_nothing(make_testbed, mix, flags):
    testbed = make_testbed([1, 1], *flags)
    traffic = testbed.traffic(2, "--mix", mix)
    with testbed.network.resetting(random.Random(0), 0.15, ["rank"]):
        wait_until(lambda: testbed.network.resets >= 20 and total(testbed, traffic, "retransmissions"), "lost frames")
    traffic.advance()
    traffic.finish()


def test_resets_of_control_links_lose_and_repeat_nothing(make_testbed):
    testbed = make_testbed([1, 1])
    traffic = testbed.traffic(2)
    with testbed.network.resetting(random.Random(0), 0.15, ["control"]):
        wait_until(lambda: testbed.network.resets >= 8, "resets")
        traffic.finish()
        testbed.traffic(2).finish()
    assert testbed.client.cluster().workers_lost == 0


def test_a_job_starts_runs_and_ends_with_five_percent_loss(make_testbed):
    testbed = make_testbed([2, 1])
    with testbed.network.loss(5):
        testbed.traffic(3).finish()
    assert testbed.network.dropped > 20


@pytest.mark.parametrize("links", [["rank"], ["rank", "control"]], ids="+".join)
def test_a_partition_shorter_than_the_timeout_loses_nothing(make_testbed, links):
    testbed = make_testbed([1, 1], failure_timeout=7)
    traffic = testbed.traffic(2, "--pause", 0.01)
    with testbed.network.partition(testbed.network.hosts[1], links):
        time.sleep(6)  # Long enough for both kinds of link to give up their connections.
    traffic.advance()
    traffic.finish()
    assert testbed.network.dropped and testbed.client.cluster().workers_lost == 0


@pytest.mark.parametrize("links", [["rank"], ["rank", "control"]], ids="+".join)
def test_a_long_partition_fails_the_job_and_names_the_worker(make_testbed, links):
    testbed = make_testbed([1, 1], failure_timeout=TIMEOUT)
    traffic = testbed.traffic(2, "--pause", 0.01)
    with testbed.network.partition(testbed.network.hosts[1], links):
        job = testbed.client.wait(traffic.id, TIMEOUT + LEEWAY)
        assert testbed.client.cluster().workers_lost == ("control" in links)
    assert (job.state, job.exit_code) == ("failed", 125)
    assert "host-1" in job.reason
    wait_until(lambda: not any(map(is_alive, traffic.pids)), "the old ranks to end")
    testbed.traffic(2).finish()


def test_survivors_carry_on_past_a_partition_and_hear_no_more_from_beyond_it(make_testbed):
    testbed = make_testbed([2, 1], failure_timeout=TIMEOUT)
    traffic = testbed.traffic(3, "--pause", 0.01, on_failure="continue")
    survivors, [lost] = (ranks_on(testbed, traffic, host) for host in range(2))
    with testbed.network.partition(testbed.network.hosts[1], ["control"]):
        wait_until(lambda: testbed.client.job(traffic.id).lost_ranks, "the worker to be given up")
        traffic.advance(5, survivors)
        rounds = traffic.state(lost)["rounds"]
        traffic.advance(20, survivors)
        assert is_alive(traffic.pids[lost]) and traffic.state(lost)["rounds"] == rounds
    wait_until(lambda: not is_alive(traffic.pids[lost]), "the old rank to end")
    traffic.finish(lost=[lost])


def test_a_rank_that_outlives_its_job_cannot_reach_the_next_on_the_same_port(make_testbed):
    testbed = make_testbed([1, 1], "--port-range", "7800-7800", failure_timeout=TIMEOUT)
    old = testbed.traffic(2, "--pause", 0.01)
    [stale] = ranks_on(testbed, old, 1)
    with testbed.network.partition(testbed.network.hosts[1], ["control"]):
        assert testbed.client.wait(old.id, TIMEOUT + LEEWAY).cause == "worker_lost"
        new = testbed.traffic(1, "--pause", 0.01, transport="zmq")
        wait_until(lambda: total(testbed, new, "refused_connections"), "a refusal")
        assert is_alive(old.pids[stale])
        new.finish()
    wait_until(lambda: not is_alive(old.pids[stale]), "the old rank to end")
    assert total(testbed, new, "messages.received.eager.zmq") == 0
