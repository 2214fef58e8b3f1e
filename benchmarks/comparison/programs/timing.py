"""What the measuring programs share. They run under every system, so they import nothing of tagwire's unasked."""

import json
import statistics
import time

BATCH_SECONDS = 0.01
BATCHES = 5
LONG_SECONDS = 0.1


def seconds_each(repeat, slowest):
    """The time of one repetition in `repeat(count)`. `slowest(seconds)` waits for all ranks and gives the largest."""

    def batch(count):
        slowest(0.0)
        start = time.perf_counter()
        repeat(count)
        return slowest(time.perf_counter() - start)

    repeat(1)  # Connects, and touches the memory.
    count = 1
    while True:
        elapsed = batch(count)
        if elapsed > LONG_SECONDS and count == 1:
            return elapsed
        if elapsed >= BATCH_SECONDS / 2:
            elapsed = statistics.median([elapsed, *(batch(count) for _ in range(BATCHES - 1))])
        if elapsed >= BATCH_SECONDS / 2:  # Still, so it was no hiccup that made the batch look long enough.
            return elapsed / count
        count = max(2 * count, min(16 * count, int(count * BATCH_SECONDS / elapsed)))


def report(rank, case, point, value):
    """At once, so that what was measured survives a job that fails or runs out of time."""
    if rank == 0:
        print("figure", json.dumps([case, str(point), value]), flush=True)
