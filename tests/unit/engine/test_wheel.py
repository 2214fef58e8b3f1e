"""The timer wheel against a sorted list. A turn here is 128 ns, so that most timers lie beyond one."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tagwire._engine.wheel import Timer, TimerWheel
from tagwire._native.metrics import Metrics
from tagwire._rank.layout import telemetry_bytes

timers = st.integers(0, 7)
spans = st.integers(0, 40) | st.integers(0, 2000)
actions = st.one_of(
    st.tuples(st.just("arm"), timers, st.integers(-50, 0) | spans),
    st.tuples(st.just("cancel"), timers, st.just(0)),
    st.tuples(st.just("sweep"), st.just(0), spans),
)


class Noting(Timer):
    def __init__(self, log):
        super().__init__(0)
        self.log = log

    def expire(self, now):
        self.log.append(self)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(actions, min_size=20))
def test_timers_fire_once_in_order_never_early_and_never_late(script):
    now, fired, armed = 1000, [], {}
    wheel = TimerWheel(Metrics(bytearray(telemetry_bytes(1))), now, resolution=4, turn=3)
    pool = [Noting(fired) for _ in range(8)]
    for action, index, span in script:
        timer = pool[index]
        if action == "arm":
            wheel.arm(timer, now + span)
            armed[timer] = now + span
        elif action == "cancel":
            wheel.cancel(timer)
            armed.pop(timer, None)
        else:
            now += span
            due = sorted(deadline for deadline in armed.values() if deadline <= now)
            assert wheel.sweep(now) == len(due)
            assert [armed.pop(each) for each in fired] == due
            fired.clear()
        assert [each.armed() for each in pool] == [each in armed for each in pool]
        assert all(wheel.earliest <= deadline for deadline in armed.values())
