"""Counts the primes below a limit, in tasks of uneven cost.

    tagwire run -n 4 examples/task_farm.py [--limit 500000] [--tasks 100]

Rank 0 receives from ANY_SOURCE and gives the next task to whichever rank has just answered.
"""

import argparse
from itertools import pairwise
from math import isqrt

import tagwire

TASK, ANSWER, STOP = range(3)


def count_primes(numbers: range) -> int:
    return sum(n == 2 or (n > 2 and n % 2 == 1 and all(n % d for d in range(3, isqrt(n) + 1, 2))) for n in numbers)


def manage(comm: tagwire.Comm, tasks: list[range]) -> int:
    total, working = 0, comm.size - 1
    while working:
        answer = comm.recv(tagwire.ANY_SOURCE, ANSWER)
        total += answer.data
        if tasks:
            comm.send(tasks.pop(), answer.source, TASK)
        else:
            comm.send(None, answer.source, STOP)
            working -= 1
    # Tasks are left only if there is no other rank.
    return total + sum(map(count_primes, tasks))


def work(comm: tagwire.Comm) -> None:
    comm.send(0, 0, ANSWER)
    while (message := comm.recv(0)).tag == TASK:
        comm.send(count_primes(message.data), 0, ANSWER)


def main() -> None:
    parser = argparse.ArgumentParser(description="Counts the primes below a limit.")
    parser.add_argument("--limit", type=int, default=500_000)
    parser.add_argument("--tasks", type=int, default=100)
    args = parser.parse_args()
    if args.tasks < 1:
        parser.error("--tasks must be at least 1")
    comm = tagwire.world()
    if comm.rank == 0:
        edges = [args.limit * i // args.tasks for i in range(args.tasks + 1)]
        print(f"{manage(comm, [range(*ends) for ends in pairwise(edges)])} primes below {args.limit}")
    else:
        work(comm)


if __name__ == "__main__":
    main()
