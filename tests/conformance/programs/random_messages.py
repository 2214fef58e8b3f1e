"""Random point-to-point traffic whose outcome MPI's matching rules fix, whatever the timing."""

import zlib

import numpy as np
from mpi4py import MPI
from recording import main, seeded

RANKS = (4,)

comms = [MPI.COMM_WORLD, MPI.COMM_WORLD.Dup()]
rank, size = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
LENGTHS = [0, 1, 8, 100, 5000, 65_535, 65_536, 200_000]


def finish(requests, how):
    if how == "all":
        MPI.Request.Waitall(requests)
    while any(requests):
        getattr(MPI.Request, how)(requests)


def take(comm, source, tag, how):
    room, status = np.zeros(max(LENGTHS), "B"), MPI.Status()
    if how == "Recv":
        comm.Recv(room, source, tag, status)
    elif how == "Irecv":
        comm.Irecv([room, MPI.BYTE], source, tag).Wait(status)
    elif how == "Probe":
        comm.Probe(source, tag, status)
        comm.Recv(room[: status.count], status.source, status.tag)
    else:
        comm.Mprobe(source, tag, status).Recv(room)
    return status, zlib.crc32(room)


def traffic(rng):
    """(communicator, source, destination, tag, length, mode) for each message, in the order of sending."""
    modes = ["Isend", "Issend"]
    return [
        (rng.randrange(2), rng.randrange(size), rng.randrange(size), rng.randrange(3), length, rng.choice(modes))
        for length in rng.choices(LENGTHS, k=40)
    ]


def start_sends(messages):
    return [
        getattr(comms[context], mode)(np.full(length, number, "B"), dest, tag)
        for number, (context, source, dest, tag, length, mode) in enumerate(messages)
        if source == rank
    ]


def receives(rng, messages):
    """(communicator, source, tag) for this rank's receives. A wildcard is used only where one sender can match it."""
    waiting, chosen = [each[:4] for each in messages if each[2] == rank], []
    while waiting:
        context, source, _, tag = rng.choice(waiting)
        tag = rng.choice([tag, MPI.ANY_TAG])
        fitting = [each for each in waiting if each[0] == context and tag in (each[3], MPI.ANY_TAG)]
        waiting.remove(next(each for each in fitting if each[1] == source))
        alone = all(each[1] == source for each in fitting)
        chosen.append((comms[context], MPI.ANY_SOURCE if alone and rng.random() < 0.7 else source, tag))
    return chosen


@seeded
def unexpected(rng):
    messages = traffic(rng)
    sends = start_sends(messages)
    got = [take(*each, rng.choice(["Recv", "Irecv", "Probe", "Mprobe"])) for each in receives(rng, messages)]
    finish(sends, rng.choice(["all", "Waitany", "Waitsome", "Testall", "Testany", "Testsome"]))
    return got


@seeded
def posted(rng):
    messages = traffic(rng)
    wanted = receives(rng, messages)
    rooms, statuses = np.zeros((len(wanted), max(LENGTHS)), "B"), []
    requests = [comm.Irecv(room, source, tag) for room, (comm, source, tag) in zip(rooms, wanted, strict=True)]
    finish(start_sends(messages), "all")
    MPI.Request.Waitall(requests, statuses)
    return statuses, zlib.crc32(rooms)


main()
