"""Times the work that each threshold bears on, at its default and on both sides of it, for docs/tuning.md.

    python benchmarks/tuning.py [NAME...] [--rounds 3]

Thresholds that are not named keep the figures that they have in the page.
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("comparison")))

import systems
import tables

from tagwire._tuning import TABLE

PAGE = Path(__file__).parents[1] / "docs/tuning.md"
STEP = 4

WORK = {
    "round trip": (2, [], "MOVE_CORES SPIN_NS SPIN_WITH_GIL_NS"),
    "round trip on ZeroMQ": (2, ["--transport", "zmq"], "ZMQ_SPIN_NS"),
    "barrier": (2, [], "STEP_SPIN_NS"),
    "barrier among 8": (8, [], "STEP_YIELD_NS"),
    "Ssend to a busy rank": (2, [], "TICK_NS"),
    "Ssend to a busy rank among 4": (4, [], "CROWDED_TICK_NS"),
    "1,000 receives, shuffled": (2, [], "SCANNED_DEPTH INDEXED_DEPTH SCANS_PER_INDEXED"),
    "exchange of 16 KiB and 64 KiB": (2, [], "FRAGMENT_BYTES SINGLE_COPY_FROM LOAN_NS"),
    "fenced puts of 512 B to 8 KiB": (2, [], "REQUESTED_ACCESS_BYTES"),
    "stream of 8 KiB": (2, [], "FULL_RING_SPIN_NS"),
    "round trip of 128 KiB": (2, [], "SINGLE_COPY SHARED_COPY_FROM"),
    "round trip of a 2 MiB object": (2, [], "KEEP_MEMORY WAKING_COPY_FROM"),
    "round trip of an 8 KiB object": (2, [], "OUT_OF_BAND_FROM"),
    "exchange of 16 KiB and 64 KiB on ZeroMQ": (2, ["--transport", "zmq"], "IN_PLACE_FROM"),
    "stream of 8 B on ZeroMQ": (2, ["--transport", "zmq"], "BURST_FROM BURST_GAP_NS BURST_FRAME_BYTES"),
    "round trip of 2 MiB on ZeroMQ": (2, ["--transport", "zmq"], "CHUNK_BYTES"),
    "round trip of 2 MiB on CURVE": (2, None, "ENCRYPTED_CHUNK_BYTES IO_THREADS"),
    "all-to-all of 8 KiB and 32 KiB among 8 on 2 workers": (8, ["--workers", "2"], "TWO_LEVELS LED_BLOCK"),
    "stream of gathers of 32 KiB among 4": (4, [], "RUN_AHEAD"),
    "reads 4 KiB and 16 KiB apart": (2, [], "SIEVED_STRIDE"),
    "writes 1 KiB and 4 KiB apart": (2, [], "MAPPED_STRIDE"),
    "collective writes in extents of 4 KiB and 16 KiB": (2, [], "AGGREGATED_EXTENT AGGREGATION_BYTES"),
    "collective writes of 8 and 32 extents": (2, [], "AGGREGATED_FROM"),
    "collective writes of 4 MiB and 16 MiB": (2, [], "CONTENDED_WRITE"),
    "collective read among 4": (4, [], "AGGREGATED_SPREAD"),
    "write of 2 MiB in external32": (2, [], "CONVERTED_BYTES"),
    "non-blocking writes of 128 KiB and 512 KiB": (2, [], "BRIEF_ACCESS"),
    "short collectives among 20": (20, [], "TREE_RADIX FEW_RANKS TINY_BLOCK RELAYED_PICKLE"),
    "collectives of 2 KiB to 1 MiB among 4": (
        *(4, []),
        "SHORT_BLOCK LARGE_BLOCK SHORT_REDUCTION LARGE_REDUCTION REDUCTION_CHUNK SENT_ALONG",
    ),
}
"""By the names in comparison/programs/thresholds.py: the ranks, the flags and the thresholds.

Without flags, the ranks are on an address that is encrypted.
"""


def measure(name, work, rounds):
    ranks, flags, _ = WORK[work]
    default, _, least, most = TABLE[name]
    values = sorted({max(default // STEP, least), default, min(max(default, 1) * STEP, most)})
    times = {value: [] for value in values}
    for _ in range(rounds):
        for value in values:
            program = "thresholds.py", work.partition(" on ")[0].partition(" among ")[0]
            if flags is None:
                job = systems.tagwire_off_loopback(*program, system="tagwire")
            else:
                job = systems.tagwire(ranks, *program, flags=flags)
            job.env = {f"TAGWIRE_{name}": str(value)}
            outcome = systems.run(job, 30)
            if outcome.problem:
                sys.exit(f"{name}={value}: {outcome.problem}")
            times[value].append(outcome.figures[0][2])
    return f"{work[0].upper()}{work[1:]}: " + "; ".join(
        f"{tables.time_text(min(times[at]))} at {at:,}" for at in values
    )


def rows(measurements):
    return [[f"`{name}`", f"{each.default:,}", each.meaning, measurements[name]] for name, each in TABLE.items()]


def recorded():
    cells = (line.strip("| ").split(" | ") for line in PAGE.read_text().splitlines() if line.startswith("| `"))
    return {row[0].strip("`"): row[-1] for row in cells}


def page(measurements):
    table = tables.markdown(["Name", "Default", "Meaning", "Measured"], rows(measurements), text_columns=2)
    return tables.fill(PAGE.read_text(), {"table": table})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="thresholds to measure (default: all)")
    parser.add_argument(
        "--rounds", type=int, default=3, help="runs at each value, of which the best counts (default: 3)"
    )
    given = parser.parse_args()
    if unknown := set(given.names) - TABLE.keys():
        parser.error(f"there is no threshold {unknown.pop()}")
    measurements = recorded()
    for work, (_, _, names) in WORK.items():
        for name in names.split():
            if name in (given.names or TABLE):
                measurements[name] = measure(name, work, given.rounds)
                print(name, measurements[name], file=sys.stderr)
    PAGE.write_text(page(measurements))


if __name__ == "__main__":
    main()
