"""How much memory does a flood take from a rank that is not receiving?

    python benchmarks/floods.py [--transport auto|zmq] [CASE...]

Rank 0 receives nothing until the senders have come to a stand, and then takes every message and checks its order. The
figures are the kernel's, for the whole process: its peak resident memory, and what it had before the flood.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tagwire_common.job_options import DEFAULT_RECEIVE_BUDGET

PROGRAM = Path(__file__).parents[1] / "tests/support/programs/flood.py"
TAGWIRE = Path(sys.executable).with_name("tagwire")
MIB = 1 << 20

# Senders, messages in all, bytes in each, and the program's flags.
CASES = {
    "small": (1, 10_000_000, 8, ""),
    "eager": (1, 327_680, 32 << 10, ""),
    "large": (1, 10_240, MIB, "--isend"),
    "envelopes": (1, 400_000, 280, "--isend --own-tags --probes"),
    "many-small": (63, 10_000_000, 8, ""),
    "many-eager": (63, 327_680, 32 << 10, ""),
    "many-envelopes": (63, 240_000, 280, "--isend --own-tags --probes"),
}


def measure(case: str, transport: str) -> dict[str, float]:
    senders, messages, size, flags = CASES[case]
    each = -(-messages // senders)
    with tempfile.NamedTemporaryFile() as counters:
        job = [TAGWIRE, "run", "-n", senders + 1, "--transport", transport, PROGRAM, counters.name]
        argv = [*job, "--messages", each, "--size", size, *flags.split()]
        report: dict[str, float] = json.loads(subprocess.check_output([str(word) for word in argv]))
    return report


def main() -> int:
    parser = argparse.ArgumentParser(description="Measures a flooded receiver's peak memory.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--transport", choices=["auto", "zmq"], help="(default: both)")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    print("case            transport senders   received  bytes each  sent ahead  idle MiB  peak MiB  drained in")
    over = False
    for case in args.cases or CASES:
        for transport in [args.transport] if args.transport else ["auto", "zmq"]:
            report = measure(case, transport)
            senders, _, size, _ = CASES[case]
            over |= report["peak"] > DEFAULT_RECEIVE_BUDGET
            print(
                f"{case:15} {transport:9} {senders:7} {report['received']:10,} {size:11,} {report['ahead']:11,} "
                f"{report['idle'] / MIB:9.0f} {report['peak'] / MIB:9.0f} {report['seconds']:9.1f} s",
                flush=True,
            )
    print(
        f"{'A peak was over' if over else 'Every peak was within'} the budget of {DEFAULT_RECEIVE_BUDGET // MIB} MiB."
    )
    return over


if __name__ == "__main__":
    sys.exit(main())
