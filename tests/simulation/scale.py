"""How connections and memory for each rank grow with the size of a job."""

import tracemalloc
from random import Random

from simulation.scenario import Await, Compute, Receive, Scenario, Send
from simulation.world import World
from tagwire_common.spec import JobOptions

PAUSE_NS = 100 * 10**9


def solver(size):
    """A halo exchange in a ring, then a dissemination barrier, with each rank on a worker of its own, under loss."""
    programs = []
    for rank in range(size):
        halo = [(1, 8192), (-1, 8192)]
        barrier = [(1 << power, 8) for power in range((size - 1).bit_length())]
        program = []
        for tag, (step, nbytes) in enumerate(halo + barrier):
            program += [
                Send(2 * tag, 0, (rank + step) % size, tag, nbytes),
                Receive(2 * tag + 1, 0, (rank - step) % size, tag),
                Await((2 * tag, 2 * tag + 1)),
            ]
        programs.append([*program, Compute(PAUSE_NS, frozen=False)])
    workers = [[rank] for rank in range(size)]
    usual = JobOptions()
    return Scenario(size, usual.receive_budget, usual.eager_limit, workers, programs, loss=0.05, calm_from=10**9)


def measure(size):
    """The most connections of any rank, and the mean bytes that a rank holds, once all have done their exchanges."""
    scenario, found = solver(size), []

    def take_stock():
        found.append(max(len(node.wire.connected) for node in world.nodes))
        found.append(tracemalloc.get_traced_memory()[0] // size)
        tracemalloc.stop()

    tracemalloc.start()
    with World(scenario, Random(size)) as world:
        world.clock.at(PAUSE_NS, take_stock)
        world.run(rounds=0)
    return found


def print_growth(sizes):
    print("ranks  connections of a rank  KiB for a rank")
    for size in sizes:
        connections, nbytes = measure(size)
        print(f"{size:5}  {connections:21}  {nbytes / 1024:14.0f}", flush=True)
