"""`python -m simulation`, from the tests folder. See docs/internals/simulator.md."""

import argparse
import gc
import math
import sys
import time
from collections import Counter

from simulation import interpreted


def main():
    parser = argparse.ArgumentParser(prog="python -m simulation", description="Runs seeded simulations of the engine.")
    parser.add_argument("--seeds", type=int, default=1000, help="how many seeds to run")
    parser.add_argument("--from", dest="first", type=int, default=0, help="the first seed")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop early, after this long")
    parser.add_argument("--replay", type=int, metavar="SEED", help="run one seed, and show its scenario and its end")
    parser.add_argument("--windows", action="store_true", help="run scenarios of one-sided accesses and locks")
    parser.add_argument("--plant", metavar="BUG", help="plant one of the bugs in planted.py, which some seed must find")
    parser.add_argument("--interpreted", action="store_true", help="run the engine's sources, for pdb and tracebacks")
    parser.add_argument("--ranks", type=int, nargs="+", help="measure connections and memory in jobs of these sizes")
    options = parser.parse_args()
    if options.interpreted or options.plant:
        interpreted.use_sources()
    if options.plant:
        from simulation.planted import BUGS

        if options.plant not in BUGS:
            parser.error(f"--plant takes one of {', '.join(BUGS)}")
        BUGS[options.plant]()
    if options.ranks:
        from simulation.scale import print_growth

        return print_growth(options.ranks)
    if options.replay is not None:
        return replay(options.replay, options.windows)
    seeds = range(options.first, options.first + options.seeds)
    return explore(seeds, time.monotonic() + options.seconds, options.plant, options.windows)


def explore(seeds, deadline, planted, has_window):
    from simulation.world import World

    gc.freeze()
    gc.set_threshold(50_000)  # A world is one big cycle, and looking for it early is wasted time.
    began, totals, causes = time.process_time(), Counter(), Counter()
    for seed in seeds:
        with World.from_seed(seed, has_window) as world:
            try:
                world.run()
            except Exception as error:
                flags = " --windows" * has_window + (f" --plant {planted}" if planted else "")
                print(f"seed {seed}: {error}\nReplay it with --replay {seed}{flags}")
                return 1
        totals.update(seeds=1, messages=len(world.ledger.sent), frames=world.network.frames)
        totals.update(deaths=len(world.dead), diagnoses=world.judge.rounds)
        causes.update([world.cause] if world.cause else [])
        if time.monotonic() > deadline:
            break
    spent = time.process_time() - began
    print(f"Passed in {spent:.1f} s of CPU time. Go on with --from {seeds.start + totals['seeds']}")
    print(", ".join(f"{count:,} {name}" for name, count in totals.items()))
    print(f"{causes.total():,} deadlocks: " + ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common()))
    return 0


def replay(seed, has_window):
    from simulation.world import World
    from tagwire_broker.diagnosis import render

    with World.from_seed(seed, has_window) as world:
        print(*(f"{name}: {value}" for name, value in vars(world.scenario).items() if name != "programs"), sep="\n")
        for rank, program in enumerate(world.scenario.programs):
            print(f"rank {rank}:", *program, sep="\n  ")
        world.run()
    print(render(world.judge.report) if world.stuck else f"Every rank ended, by {world.clock.now / 1e9:.3f} s.")
    return 0


sys.exit(main())
