"""Times one kind of work for benchmarks/tuning.py: thresholds.py WORK"""

import random
import sys
import tempfile
import time
import timeit
from functools import cache

import numpy as np
from mpi4py import MPI
from timing import report, seconds_each

KIB = 1 << 10
comm = MPI.COMM_WORLD
rank, size, peer = comm.rank, comm.size, comm.rank ^ 1
out, room = np.ones(2048 * KIB, "B"), np.ones(2048 * KIB, "B")
field = np.ones(16384 * KIB, "B")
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


def fenced_puts():
    for nbytes in (512, 2 * KIB, 8 * KIB):
        window().Put(out[:nbytes], peer)
        window().Fence()


@cache
def window():
    made = MPI.Win.Create(room, comm=comm)
    made.Fence()
    return made


@cache
def viewed(extent, stride, datarep="native"):
    """A file without a name, in which each rank's extents follow those of the rank before."""
    path = comm.bcast(tempfile.mkstemp()[1] if rank == 0 else None)
    file = MPI.File.Open(comm, path, MPI.MODE_RDWR)
    if rank == 0:
        MPI.File.Delete(path)
    filetype = MPI.DOUBLE.Create_contiguous(extent // 8).Create_resized(0, stride).Commit()
    file.Set_view(rank * extent, MPI.DOUBLE, filetype, datarep)
    file.Write_at_all(0, out[: min(len(out), 1024 * extent)].view("d"))
    return file


WORK = {
    "fenced puts of 512 B to 8 KiB": fenced_puts,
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
    "reads 4 KiB and 16 KiB apart": lambda: [viewed(64, n * KIB).Read_at(0, room[: 16 * KIB]) for n in (4, 16)],
    "writes 1 KiB and 4 KiB apart": lambda: [viewed(64, n * KIB).Write_at(0, out[: 16 * KIB]) for n in (1, 4)],
    "collective writes in extents of 4 KiB and 16 KiB": lambda: [
        viewed(n * KIB, size * n * KIB).Write_at_all(0, out) for n in (4, 16)
    ],
    "collective writes of 8 and 32 extents": lambda: [viewed(8, 16).Write_at_all(0, out[: 8 * n]) for n in (8, 32)],
    "collective writes of 4 MiB and 16 MiB": lambda: [
        viewed(64 * KIB, size * 64 * KIB).Write_at_all(0, field[: n * 1024 * KIB]) for n in (4, 16)
    ],
    "collective read": lambda: viewed(2 * KIB, size * 2 * KIB).Read_at_all(0, room),
    "write of 2 MiB in external32": lambda: viewed(len(out), len(out), "external32").Write_at(0, out.view("d")),
    "non-blocking writes of 128 KiB and 512 KiB": lambda: [
        viewed(len(out), len(out)).Iwrite_at(0, out[: n * KIB]).Wait() for n in (128, 512)
    ],
    "short collectives": short_collectives,
    "collectives of 2 KiB to 1 MiB": long_collectives,
}

timer = timeit.Timer(WORK[sys.argv[1]], "import gc; gc.enable()")
report(rank, "work", sys.argv[1], seconds_each(timer.timeit, lambda own: comm.allreduce(own, MPI.MAX)))
