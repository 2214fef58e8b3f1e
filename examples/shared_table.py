"""Checks Goldbach's conjecture, with one table of primes on each host and a shared counter that hands out the work.

tagwire run -n 4 examples/shared_table.py [--limit 10000000] [--block 50000]
"""

import argparse
import math

import numpy as np
from mpi4py import MPI
from mpi4py.util.sync import Counter

parser = argparse.ArgumentParser(description="Writes each even number as the sum of two primes.")
parser.add_argument("--limit", type=int, default=10_000_000, help="the largest number to check")
parser.add_argument("--block", type=int, default=50_000, help="how many even numbers a rank takes at a time")
args = parser.parse_args()
if args.limit < 4 or args.block < 1:
    parser.error("--limit must be at least 4, and --block at least 1")

world = MPI.COMM_WORLD
host = world.Split_type(MPI.COMM_TYPE_SHARED)

# The first rank of each host allocates the table, and every rank of the host views that same memory.
length = args.limit + 1
window = MPI.Win.Allocate_shared(length if host.rank == 0 else 0, comm=host)
is_prime = np.frombuffer(window.Shared_query(0)[0], bool, length)

# Each rank sieves one part. After the second fence, it sees the parts of the others too.
start, stop = length * host.rank // host.size, length * (host.rank + 1) // host.size
window.Fence()
is_prime[start:stop] = np.arange(start, stop) >= 2
for factor in range(2, math.isqrt(stop) + 1):
    is_prime[factor * max(factor, -(-start // factor)) : stop : factor] = False
window.Fence()


def hardest_of(numbers):
    """The largest prime that any of these needs as its smaller term, and the last number that needs it."""
    for term in range(2, numbers[-1] // 2 + 1):
        if is_prime[term]:
            unsolved = numbers[(numbers < 2 * term) | ~is_prime[numbers - term]]
            if not unsolved.size:
                return term, int(numbers[-1])
            numbers = unsolved
    raise ArithmeticError(f"{numbers[0]} is not the sum of two primes")


# A rank takes the next block whenever it is free. No rank has to stop working to hand them out.
counter = Counter(start=4, step=2 * args.block, typecode="q", comm=world)
checked, hardest = 0, (0, 0)
while (first := next(counter)) < length:
    numbers = np.arange(first, min(first + 2 * args.block, length), 2)
    checked, hardest = checked + numbers.size, max(hardest, hardest_of(numbers))

counter.free()
window.Free()
checked, (term, number) = world.allreduce(checked), world.allreduce(hardest, MPI.MAX)
if world.rank == 0:
    print(f"{checked} even numbers are sums of two primes; the hardest is {number} = {term} + {number - term}")
