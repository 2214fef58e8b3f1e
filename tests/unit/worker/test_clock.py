import itertools
import sys
import time

from support.processes import Process
from tagwire._rank import clock


def test_the_offset_turns_monotonic_time_into_wall_time():
    offset = clock.epoch_offset_ns()
    before, now, after = time.time_ns(), time.monotonic_ns(), time.time_ns()
    assert before - 1000 <= now + offset <= after + 1000


def test_processes_agree():
    source = "from tagwire._rank import clock; print(*{clock.epoch_offset_ns() for _ in range(200)})"
    processes = [Process([sys.executable, "-c", source]) for _ in range(3)]
    offsets = [int(word) for process in processes for word in process.wait().check().stdout.split()]
    assert max(offsets) - min(offsets) <= 100


def fake_clocks(monkeypatch, offset, steps):
    times = itertools.accumulate(steps)
    monkeypatch.setattr(
        time, "clock_gettime_ns", lambda which: next(times) + offset * (which == clock._REALTIME_COARSE)
    )


def test_a_tick_between_two_readings_does_no_harm(monkeypatch):
    fake_clocks(monkeypatch, 10**18, [5, 4_000_000, 0, 0, 0, 4_000_000, 0, 0, 0])
    assert clock.epoch_offset_ns() == 10**18


def test_of_clocks_that_never_stand_still_the_least_interrupted_reading_counts(monkeypatch):
    fake_clocks(monkeypatch, 10**18, itertools.cycle([70, 9000, 70, 70, 70, 70, 70, 70, 5000]))
    assert clock.epoch_offset_ns() == 10**18
