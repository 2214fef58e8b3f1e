"""The cost of a match in a deep queue: `matching.py unexpected|posted DEPTH...`.

Rank 0 holds the queue, with a tag for each entry. Only a random sample is timed. The rest is then matched in order,
which is quick for every system.
"""

import random
import statistics
import sys
import time

from mpi4py import MPI
from timing import report

SIGNAL = 0

comm = MPI.COMM_WORLD
message = bytearray(8)


def sample(depth):
    """Tags to time, and all the others."""
    tags = range(1, depth + 1)
    chosen = random.Random(depth).sample(tags, min(depth // 2, 200))
    taken = set(chosen)
    return chosen, [tag for tag in tags if tag not in taken]


def send(tag):
    comm.Send(tag.to_bytes(8, "little"), 0, tag)


def timed_receive(source, tag):
    start = time.perf_counter()
    comm.Recv(message, source, tag)
    seconds = time.perf_counter() - start
    assert int.from_bytes(message, "little") == tag
    return seconds


def unexpected(depth):
    chosen, rest = sample(depth)
    if comm.rank == 1:
        for tag in (*range(1, depth + 1), SIGNAL):
            send(tag)
        return {}
    comm.Recv(message, 1, SIGNAL)
    exact = [timed_receive(1, tag) for tag in chosen[::2]]
    wildcard = [timed_receive(MPI.ANY_SOURCE, tag) for tag in chosen[1::2]]
    for tag in rest:
        comm.Recv(message, 1, tag)
    return {"exact": statistics.median(exact), "wildcard": statistics.median(wildcard), "first wildcard": wildcard[0]}


def posted(depth):
    chosen, rest = sample(depth)
    if comm.rank == 1:
        for tag in chosen:
            comm.Recv(message, 0, SIGNAL)
            send(tag)
        comm.Recv(message, 0, SIGNAL)
        for tag in rest:
            send(tag)
        return {}
    buffers = [bytearray(8) for _ in range(depth)]
    requests = [comm.Irecv(buffer, 1, tag) for tag, buffer in enumerate(buffers, 1)]
    round_trips = []
    for tag in chosen:
        start = time.perf_counter()
        comm.Send(message, 1, SIGNAL)
        requests[tag - 1].Wait()
        round_trips.append(time.perf_counter() - start)
    comm.Send(message, 1, SIGNAL)
    for tag in rest:
        requests[tag - 1].Wait()
    assert all(int.from_bytes(buffer, "little") == tag for tag, buffer in enumerate(buffers, 1))
    return {"posted": statistics.median(round_trips)}


measure = {"unexpected": unexpected, "posted": posted}[sys.argv[1]]
measure(100)  # To warm up.
for depth in map(int, sys.argv[2:]):
    comm.Barrier()
    for case, seconds in measure(depth).items():
        report(comm.rank, case, depth, seconds)
