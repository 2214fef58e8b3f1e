"""Does tagwire keep its promises through minutes of loss, resets, partitions, kills and broker restarts?

    sudo python benchmarks/chaos.py [--minutes 20] [--pause 0.5] [--seed 0]

It needs root, iproute2 and nftables, and touches only network namespaces of its own. See tests/system/network/chaos.py.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from system.network.chaos import MIB, Chaos
from system.network.network import why_unavailable


def report(chaos: Chaos) -> None:
    for name, count in sorted(chaos.counts.items()):
        print(f"{name.replace('_', ' '):20} {count:15,}")
    print("\nprocess          watched    MiB, second and last quarter    descriptors")
    for name, trend in chaos.trends.items():
        memory = f"{trend.memory[0] / MIB:6.1f} {trend.memory[1] / MIB:6.1f}"
        descriptors = f"{trend.descriptors[0]:4} {trend.descriptors[1]:4}"
        print(f"{name:15} {trend.seconds:6.0f} s   {memory:30} {descriptors}  {'flat' if trend.flat else 'GROWING'}")


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs checked traffic through faults of every kind.")
    parser.add_argument("--minutes", type=float, default=20.0)
    parser.add_argument("--pause", type=float, default=0.5, help="seconds between rounds of traffic; 0 is flat out")
    parser.add_argument("--seed", type=int, default=0, help="picks the faults, though not their exact moments")
    parser.add_argument("--failure-timeout", type=float, default=10.0, metavar="SECONDS")
    args = parser.parse_args()
    if why := why_unavailable():
        parser.error(why)
    began, logs = time.monotonic(), io.StringIO()
    with tempfile.TemporaryDirectory() as folder:
        chaos = Chaos(folder, args.seed, args.pause, args.failure_timeout, partial(print, file=sys.stdout, flush=True))
        try:
            with contextlib.redirect_stdout(logs):
                chaos.run(60 * args.minutes)
        except Exception:
            print(logs.getvalue())
            raise
    print(f"\nNo message was lost, repeated, reordered or changed in {time.monotonic() - began:.0f} s.")
    print("No process was left.\n")
    report(chaos)
    return not all(trend.flat for trend in chaos.trends.values())


if __name__ == "__main__":
    sys.exit(main())
