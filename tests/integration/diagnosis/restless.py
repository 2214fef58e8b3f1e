"""A healthy job whose ranks keep stalling each other, in every way of waiting. All ranks draw the same plan."""

import ctypes
import sys
import threading
import time
from random import Random

import numpy as np
from mpi4py import MPI

import tagwire

comm, world = tagwire.world(), MPI.COMM_WORLD
rank, size = comm.rank, comm.size
plan, own = Random(int(sys.argv[1])), Random(f"{sys.argv[1]} {rank}")


def dawdle():
    if own.random() < 0.3:
        own.choice((time.sleep, hold_the_gil))(own.random() * 0.03)


def hold_the_gil(seconds):
    ctypes.PyDLL(None).usleep(int(seconds * 1e6))


def relay(nbytes):
    order, sync = plan.sample(range(size), size), plan.random() < 0.3
    place = order.index(rank)
    if place:
        comm.recv(order[place - 1], 1)
    dawdle()
    if place + 1 < size:
        comm.send_buffer(bytes(nbytes), order[place + 1], 1, sync=sync)


def farm(nbytes):
    boss = plan.randrange(size)
    if rank != boss:
        comm.send(bytes(nbytes), boss, 2)
        comm.recv(boss, 3)
        return
    for source in [comm.probe(tagwire.ANY_SOURCE, 2, claim=True).recv().source for _ in range(size - 1)]:
        comm.send(None, source, 3)


def exchange(nbytes):
    others = [other for other in range(size) if other != rank]
    requests = [comm.irecv(other, 4) for other in others] + [comm.isend(bytes(nbytes), other, 4) for other in others]
    while requests:
        del requests[tagwire.wait_any(requests)[0]]


def flood(_):
    source, dest = plan.sample(range(size), 2)
    for _ in range(600):
        if rank == source:
            comm.send_buffer(bytes(1000), dest, 5)
        elif rank == dest:
            comm.recv(source, 5)


def threaded(nbytes):
    receiver = threading.Thread(target=comm.recv, args=((rank - 1) % size, 6))
    receiver.start()
    comm.send(bytes(nbytes), (rank + 1) % size, 6, sync=True)
    receiver.join()


def collective(nbytes):
    data, root = np.zeros(nbytes // 8), plan.randrange(size)
    calls = (
        comm.barrier,
        world.Barrier,
        lambda: comm.allreduce(data),
        lambda: comm.alltoall([rank] * size),
        lambda: comm.split(rank % 2).barrier(),
        lambda: comm.agree(1),
        lambda: world.Bcast(data, root),
        lambda: world.Allreduce(MPI.IN_PLACE, data),
        lambda: world.gather(data, root),
    )
    plan.choice(calls)()


def overlapped(nbytes):
    """One rank is blocked in a receive all the while, so its part of the collective goes on in the background."""
    data, (blocked, other) = np.zeros(nbytes // 8), plan.sample(range(size), 2)
    request = plan.choice((world.Ibarrier, lambda: world.Ibcast(data), lambda: world.Iallreduce(MPI.IN_PLACE, data)))()
    dawdle()
    if rank == blocked:
        world.recv(source=other, tag=7)
    request.Wait()
    if rank == other:
        world.send(None, blocked, 7)


for _ in range(int(sys.argv[2])):
    dawdle()
    step = plan.choice((relay, farm, exchange, flood, threaded, collective, collective, overlapped, overlapped))
    step(plan.choice((8, 5000, 1 << 20)))
