"""A storm of signals whose handler raises, over every kind of call. `STORM_SEEDS=1:20` runs more of them."""

import operator
import os
import random
import signal
from collections import Counter, deque

import pytest

import tagwire
from integration.interrupts.calls import KINDS, Round
from support.harness import MPI, program_calling

SEEDS = range(*map(int, os.environ.get("STORM_SEEDS", "0:1").split(":")))
LENGTHS = [2, 40, 3_000, 12_000, 70_000, 200_000]
SCRIBBLE = -7.5


class Storm:
    """Makes calls until they succeed, as a program would that treats an interrupt as a reason to call again."""

    def __init__(self, luck):
        self.luck = luck
        self.armed = False
        self.interrupts = 0
        self.given_back = deque(maxlen=8)
        signal.signal(signal.SIGALRM, self.handle)

    def handle(self, *_):
        if self.armed:
            self.armed = False
            self.error = self.luck.choice([KeyboardInterrupt, TimeoutError, ValueError, MPI.Exception, SystemExit])()
            raise self.error

    def call(self, round_, prepare):
        results = []
        while not results:
            round_.lent = []
            function = prepare()
            delay = 10 ** self.luck.uniform(-5.5, -2.5)
            try:
                self.armed = True
                signal.setitimer(signal.ITIMER_REAL, delay, 0.002)
                results.extend(map(operator.call, [function]))  # This stores the result before a handler can run.
                self.armed = False
            except BaseException as error:
                if self.armed or error is not self.error:
                    raise
                self.interrupts += 1
                if not results:
                    self.take_back(round_.lent)
        return results[0]

    def take_back(self, arrays):
        """What is still read from these would now be wrong, and what is still written shows."""
        if len(self.given_back) == self.given_back.maxlen:
            assert_untouched(self.given_back[0])
        for array in arrays:
            array[:] = SCRIBBLE
        self.given_back.append(arrays)

    def run(self, round_, kind):
        calls, result = kind(round_), None
        while True:
            try:
                prepare = calls.send(result)
            except StopIteration:
                return
            result = self.call(round_, prepare)


def assert_untouched(arrays):
    assert all((array == SCRIBBLE).all() for array in arrays), "a call wrote to a buffer after it had raised"


def weather_a_storm(seed):
    native, mpi = tagwire.world().dup(), MPI.COMM_WORLD.Dup()
    rounds = [(name, n) for name in KINDS for n in LENGTHS] * 3
    random.Random(int(seed)).shuffle(rounds)
    storm, interrupts = Storm(random.Random(f"{seed} {native.rank}")), Counter()
    for number, (name, n) in enumerate(rounds):
        before = storm.interrupts
        try:
            storm.run(Round(native, mpi, number, n), KINDS[name])
        except BaseException as error:
            error.add_note(f"in round {number}: {name}, with {n} items")
            raise
        interrupts[name] += storm.interrupts - before
    signal.setitimer(signal.ITIMER_REAL, 0)
    assert set(native.allreduce(interrupts)) == set(KINDS), "some kind of call was never interrupted"
    for arrays in storm.given_back:
        assert_untouched(arrays)
    assert native.iprobe() is None and not mpi.Iprobe(), "a message was sent twice"


@pytest.mark.timeout(400)
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("size", "route"), [(2, "auto"), (2, "zmq"), (3, "auto"), (4, "mixed")])
def test_calls_that_are_repeated_after_interrupts_give_the_right_results(run_job, size, route, seed):
    result = run_job(program_calling(weather_a_storm), size, args=[seed], transport=route, timeout=360)
    assert result.stderr == ""
