"""A hashed timer wheel. Times are nanoseconds on whichever clock the caller keeps."""

from operator import attrgetter

from tagwire._native import metrics
from tagwire._native.metrics import Metrics

NEVER = 2**63 - 1
_BY_DEADLINE = attrgetter("deadline")


class Timer:
    def __init__(self, kind: int) -> None:
        self.kind = kind
        self.deadline = 0
        self.slot = -1
        self.fired = False

    def armed(self) -> bool:
        return self.slot >= 0

    def expire(self, now: int) -> None:
        """What a subclass does when its time has come."""


class TimerWheel:
    """Arms and cancels in constant time. A tick is 2**resolution ns, and a turn 2**turn ticks."""

    def __init__(self, counts: Metrics, now: int, resolution: int = 20, turn: int = 10) -> None:
        self.metrics = counts
        self.resolution = resolution
        self.slot_mask = (1 << turn) - 1
        self.slots: list[dict[Timer, None]] = [{} for _ in range(1 << turn)]
        self.swept_tick = now >> resolution
        self.count = 0
        self.earliest = NEVER
        """No timer is due before this. It may be too early, but never too late."""

    def arm(self, timer: Timer, deadline: int) -> None:
        self.cancel(timer)
        timer.deadline = deadline
        timer.fired = False
        timer.slot = max(deadline >> self.resolution, self.swept_tick) & self.slot_mask
        self.slots[timer.slot][timer] = None
        self.count += 1
        self.earliest = min(self.earliest, deadline)
        self.metrics.add(metrics.TIMERS + 3 * timer.kind + metrics.ARMED, 1)

    def cancel(self, timer: Timer) -> None:
        if timer.slot >= 0:
            self._remove(timer, metrics.CANCELLED)

    def sweep(self, now: int) -> int:
        """Fires every timer that is due, earliest first, and says how many."""
        if now < self.earliest:
            return 0
        tick = max(now >> self.resolution, self.swept_tick)
        due = []
        # After a pause of a turn or more, each slot is visited once.
        for passed in range(max(self.swept_tick, tick - self.slot_mask), tick + 1):
            for timer in self.slots[passed & self.slot_mask]:
                if timer.deadline <= now:
                    due.append(timer)
        self.swept_tick = tick
        due.sort(key=_BY_DEADLINE)
        fired = 0
        for timer in due:
            if timer.slot >= 0 and timer.deadline <= now:  # An earlier one may have cancelled or moved it.
                self._remove(timer, metrics.FIRED)
                self.metrics.observe(metrics.TIMER_LATENESS, now - timer.deadline)
                timer.fired = True
                timer.expire(now)
                fired += 1
        self.earliest = self._find_earliest()
        return fired

    def _remove(self, timer: Timer, event: int) -> None:
        del self.slots[timer.slot][timer]
        timer.slot = -1
        self.count -= 1
        if not self.count:
            self.earliest = NEVER
        self.metrics.add(metrics.TIMERS + 3 * timer.kind + event, 1)

    def _find_earliest(self) -> int:
        earliest = NEVER
        if self.count:
            for tick in range(self.swept_tick, self.swept_tick + self.slot_mask + 1):
                for timer in self.slots[tick & self.slot_mask]:
                    earliest = min(earliest, timer.deadline)
                if earliest >> self.resolution <= tick:
                    break
        return earliest
