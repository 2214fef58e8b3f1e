"""Times one kind of work for benchmarks/tuning.py: thresholds.py WORK"""

import random
import sys
import time
import timeit

import numpy as np
from mpi4py import MPI
from timing import report, seconds_each

KIB = 1 << 10
comm = MPI.COMM_WORLD
rank, size, peer = comm.rank, comm.size, comm.rank ^ 1
out, room = np.ones(2048 * KIB, "B"), np.ones(2048 * KIB, "B")
tags = random.Random(1).sample(range(1000), 1000)


def in_turn(send, receive):
    for call in (receive, send) if rank % 2 else (send, receive):
        call()


def round_trip(nbytes):
    in_turn(lambda: comm.Send(out[:nbytes], peer), lambda: comm.Recv(room[:nbytes], peer))


def object_round_trip(nbytes):
    in_turn(lambda: comm.send(out[:nbytes], peer), lambda: comm.recv(source=peer))


def exchanges():
    for nbytes in (16 * KIB, 64 * KIB):
        comm.Sendrecv(out[:nbytes], peer, 0, room[:nbytes], peer)


def stream(nbytes):
    call, data = (comm.Recv, room[:nbytes]) if rank else (comm.Send, out[:nbytes])
    for _ in range(200):
        call(data, peer)
    round_trip(1)


def ssend_to_a_busy_rank():
    """The sender is done as soon as the receiver's background thread has answered."""
    done = np.zeros(1, "B")
    if rank % 2:
        request = comm.Irecv(done, peer)
        while not done[0]:
            time.sleep(0.0002)
        request.Wait()
    else:
        time.sleep(0.0005)
        comm.Ssend(out[:1], peer)


def shuffled_receives():
    """Half the time with the receives first, and half with the messages first."""
    for early in (comm.Irecv, comm.Isend):
        late = comm.Isend if early == comm.Irecv else comm.Irecv
        requests = [early(room[tag : tag + 1], peer, tag) for tag in range(len(tags))]
        comm.Barrier()
        MPI.Request.Waitall(requests + [late(out[tag : tag + 1], peer, tag) for tag in tags])


def short_collectives():
    comm.Bcast(room[:8])
    for block in (128, 512):
        comm.Alltoall(out[: block * size], room[: block * size])
        comm.alltoall([bytes(4 * block)] * size)


def long_collectives():
    for nbytes in (2 * KIB, 8 * KIB, 64 * KIB, 256 * KIB, 1024 * KIB):
        comm.Allreduce(out[:nbytes].view("i"), room[:nbytes].view("i"))
        comm.Allgather(out[: nbytes // size], room[:nbytes])


WORK = {
    "round trip": lambda: round_trip(8),
    "round trip of 128 KiB": lambda: round_trip(128 * KIB),
    "round trip of 2 MiB": lambda: round_trip(2048 * KIB),
    "round trip of an 8 KiB object": lambda: object_round_trip(8 * KIB),
    "round trip of a 2 MiB object": lambda: object_round_trip(2048 * KIB),
    "exchange of 16 KiB and 64 KiB": exchanges,
    "stream of 8 B": lambda: stream(8),
    "stream of 8 KiB": lambda: stream(8 * KIB),
    "Ssend to a busy rank": ssend_to_a_busy_rank,
    "1,000 receives, shuffled": shuffled_receives,
    "barrier": comm.Barrier,
    "all-to-all of 8 KiB and 32 KiB": lambda: [
        comm.Alltoall(out[: n * size], room[: n * size]) for n in (8 * KIB, 32 * KIB)
    ],
    "stream of gathers of 32 KiB": lambda: comm.Gather(out[: 32 * KIB], room[: 32 * KIB * size]),
    "short collectives": short_collectives,
    "collectives of 2 KiB to 1 MiB": long_collectives,
}

timer = timeit.Timer(WORK[sys.argv[1]], "import gc; gc.enable()")
report(rank, "work", sys.argv[1], seconds_each(timer.timeit, lambda own: comm.allreduce(own, MPI.MAX)))
