"""Every threshold that trades one kind of speed for another. docs/tuning.md has the measurement behind each.

The variable TAGWIRE_<NAME> overrides one. No value changes what a program computes, as long as all ranks have the same.
"""

import os
from typing import NamedTuple


class Setting(NamedTuple):
    default: int
    meaning: str
    least: int
    most: int


TABLE: dict[str, Setting] = {}


def _define(name: str, default: int, meaning: str, least: int = 0, most: int = 1 << 40) -> int:
    TABLE[name] = Setting(default, meaning, least, most)
    text = os.environ.get(f"TAGWIRE_{name}", "").strip() or str(default)
    if not (text.isdecimal() and least <= int(text) <= most):
        raise ValueError(f"TAGWIRE_{name} must be a whole number from {least} to {most}, and not {text!r}")
    return int(text)


# What tagwire changes in the program's process
MOVE_CORES = _define("MOVE_CORES", 1, "Whether a waiting rank moves to a better core", most=1)
KEEP_MEMORY = _define("KEEP_MEMORY", 1, "Whether freed message memory is kept for about 2 s", most=1)
SINGLE_COPY = _define("SINGLE_COPY", 1, "Whether ranks may read and write each other's memory", most=1)

# Waiting
SPIN_NS = _define("SPIN_NS", 400_000, "How long a blocked call spins before it sleeps")
ZMQ_SPIN_NS = _define("ZMQ_SPIN_NS", 120_000, "The same in a job that uses ZeroMQ, whose threads need the core")
SPIN_WITH_GIL_NS = _define("SPIN_WITH_GIL_NS", 5_000, "How much of that time it keeps the GIL", most=1_000_000)
STEP_SPIN_NS = _define("STEP_SPIN_NS", 10_000, "How long a collective's step spins for a message", most=1_000_000)
STEP_YIELD_NS = _define("STEP_YIELD_NS", 300_000, "How long it yields, where ranks share cores", most=10_000_000)
TICK_NS = _define("TICK_NS", 4_000_000, "How long without a call until the background thread works", 100_000, 10**9)
CROWDED_TICK_NS = _define("CROWDED_TICK_NS", 25_000_000, "The same where ranks share cores", 100_000, 10**9)

# Matching
SCANNED_DEPTH = _define("SCANNED_DEPTH", 8, "How far a search goes through a queue before it uses an index")
INDEXED_DEPTH = _define("INDEXED_DEPTH", 256, "How many receives can be posted before they are all indexed")
SCANS_PER_INDEXED = _define("SCANS_PER_INDEXED", 16, "One search indexes one in so many waiting messages", 1)

# Shared memory
FRAGMENT_BYTES = _define("FRAGMENT_BYTES", 16 << 10, "The largest piece of a message in a ring", 1024)
FULL_RING_SPIN_NS = _define("FULL_RING_SPIN_NS", 10_000, "How long a send waits for room in a ring", most=1_000_000)
SINGLE_COPY_FROM = _define("SINGLE_COPY_FROM", 32 << 10, "The size from which the receiver copies from the sender", 1)
LOAN_NS = _define("LOAN_NS", 3_000, "How long an eager send waits for that, besides the time of a copy", most=10**8)
SHARED_COPY_FROM = _define("SHARED_COPY_FROM", 64 << 10, "The size from which a waiting sender copies half", 8192)
WAKING_COPY_FROM = _define("WAKING_COPY_FROM", 1 << 20, "The size from which a sleeping sender is woken for that")
REQUESTED_ACCESS_BYTES = _define(
    "REQUESTED_ACCESS_BYTES", 4096, "The largest access of an active epoch that goes through a ring, not the kernel"
)

# ZeroMQ
IN_PLACE_FROM = _define("IN_PLACE_FROM", 32 << 10, "The size from which libzmq reads the program's buffer", 1)
CHUNK_BYTES = _define("CHUNK_BYTES", 1 << 20, "The largest piece of a message in a frame", 8 << 10, 1 << 20)
ENCRYPTED_CHUNK_BYTES = _define("ENCRYPTED_CHUNK_BYTES", 256 << 10, "The same where it is encrypted", 8 << 10, 1 << 20)
IO_THREADS = _define(
    "IO_THREADS", 0, "How many of libzmq's threads a rank has, or 0 for one for each spare core", most=4
)
BURST_FROM = _define("BURST_FROM", 8, "How many quick sends begin a burst, whose messages share frames", 1)
BURST_GAP_NS = _define("BURST_GAP_NS", 100_000, "The longest pause between the sends of a burst")
BURST_FRAME_BYTES = _define("BURST_FRAME_BYTES", 8 << 10, "The size at which a burst's frame is sent", most=64 << 10)

# Objects
OUT_OF_BAND_FROM = _define("OUT_OF_BAND_FROM", 4096, "The size from which an array travels beside its pickle", 4096)

# Collectives
TWO_LEVELS = _define("TWO_LEVELS", 1, "Whether a collective works within and between workers apart", most=1)
TREE_RADIX = _define("TREE_RADIX", 8, "How many ways a collective's tree branches", 2, 1024)
FEW_RANKS = _define("FEW_RANKS", 16, "The most ranks among which an all-to-all on one worker is never relayed")
TINY_BLOCK = _define("TINY_BLOCK", 256, "The largest block that an all-to-all among more ranks relays")
RELAYED_PICKLE = _define("RELAYED_PICKLE", 1024, "The same for objects")
LED_BLOCK = _define("LED_BLOCK", 64 << 10, "The largest block that an all-to-all between workers sends through leaders")
SHORT_BLOCK = _define("SHORT_BLOCK", 4096, "The largest block that a small group's allgather sends to every rank")
LARGE_BLOCK = _define("LARGE_BLOCK", 32 << 10, "The block size from which bandwidth counts more than messages", 1)
SHORT_REDUCTION = _define("SHORT_REDUCTION", 4096, "The largest reduction that each rank of a small group does itself")
LARGE_REDUCTION = _define("LARGE_REDUCTION", 128 << 10, "The size from which ranks share a reduction's work", 4096)
REDUCTION_CHUNK = _define("REDUCTION_CHUNK", 512 << 10, "The size of the pieces in which they do so", 4096)
SENT_ALONG = _define("SENT_ALONG", 64 << 10, "The largest message of a collective that does not wait for its receive")
RUN_AHEAD = _define("RUN_AHEAD", 64 << 10, "How many bytes of collectives a rank sends ahead of a slower one")

# Files
SIEVED_STRIDE = _define("SIEVED_STRIDE", 8 << 10, "How close extents must be for one read to span them", most=64 << 10)
MAPPED_STRIDE = _define("MAPPED_STRIDE", 2048, "The same for one write, through a mapping of the file", most=4096)
AGGREGATED_EXTENT = _define("AGGREGATED_EXTENT", 8 << 10, "The mean extent below which collective access is aggregated")
AGGREGATED_FROM = _define("AGGREGATED_FROM", 16, "The fewest extents for which a rank's access is aggregated", 1)
AGGREGATED_SPREAD = _define("AGGREGATED_SPREAD", 8, "A local read is aggregated if it spans so many times its size", 1)
AGGREGATION_BYTES = _define("AGGREGATION_BYTES", 1 << 20, "How much of a file an aggregator holds at a time", 1)
CONTENDED_WRITE = _define("CONTENDED_WRITE", 8 << 20, "The size from which a collective write is copied to the cache")
CONVERTED_BYTES = _define("CONVERTED_BYTES", 1 << 20, "How much data a file's representation converts at a time", 1)
BRIEF_ACCESS = _define("BRIEF_ACCESS", 256 << 10, "The largest non-blocking file access that is done within its call")
