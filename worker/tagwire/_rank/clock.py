"""Relates the monotonic clock, by which a rank times its events, to the wall clock."""

import time

# Linux's numbers, which `time` has no names for.
_REALTIME_COARSE = 5
_MONOTONIC_COARSE = 6
_READINGS = 200


def epoch_offset_ns() -> int:
    """What to add to a monotonic time to count it from the Unix epoch. It is the same in every process of a host.

    The kernel keeps the two clocks a fixed distance apart until someone sets the time. Their coarse forms stand still
    between its ticks, so two readings within one tick give that distance exactly, however long they take. A sandbox's
    coarse clocks may run on, and then the reading that was least interrupted is the best.
    """
    readings = []
    for _ in range(_READINGS):
        before = time.clock_gettime_ns(_MONOTONIC_COARSE)
        wall = time.clock_gettime_ns(_REALTIME_COARSE)
        after = time.clock_gettime_ns(_MONOTONIC_COARSE)
        if before == after:
            return wall - before
        readings.append((after - before, wall - (before + after) // 2))
    return min(readings)[1]
