"""Spawns copies of itself, which send back what they are sent."""

import json
import os
import socket
import sys
import time

try:
    from mpi4py import MPI
except ImportError:  # Plain python, outside a job.
    from tagwire.mpi import MPI


def report(*figure):
    if MPI.COMM_WORLD.rank == 0:
        print("figure", json.dumps(figure), flush=True)


def spawn(count, nbytes=0, trips=0):
    return MPI.COMM_SELF.Spawn(sys.executable, [__file__, str(nbytes), str(trips)], count)


def echo(parent, nbytes, trips):
    data = bytearray(nbytes)
    for _ in range(trips):
        parent.Recv(data, 0)
        parent.Send(data, 0)
    parent.Disconnect()


def round_trips(children, data, trips):
    start = time.perf_counter()
    for _ in range(trips):
        for child in range(children.remote_size):
            children.Send(data, child)
            children.Recv(data, child)
    return (time.perf_counter() - start) / trips


def times():
    for which in ("first", "second"):
        start = time.perf_counter()
        children = spawn(4)
        report(f"The {which} Spawn of 4", time.perf_counter() - start)
        children.Disconnect()
        time.sleep(0.5)
    start = time.perf_counter()
    children = MPI.COMM_SELF.Spawn_multiple([sys.executable] * 2, [[__file__, "0", "0"], [__file__, "1", "0"]], [2, 2])
    report("Spawn_multiple of 2 and 2", time.perf_counter() - start)
    children.Disconnect()
    for nbytes, trips in ((8, 20_000), (1 << 20, 300)):
        children, data = spawn(1, nbytes, 2 * trips), bytearray(nbytes)
        round_trips(children, data, trips)
        report(f"Latency of {nbytes} B to a child", round_trips(children, data, trips) / 2)
        children.Disconnect()
        time.sleep(0.5)


def timed(label, call, count):
    start = time.perf_counter()
    for _ in range(count):
        call()
    report(label, (time.perf_counter() - start) / count)


def ports():
    world, alone = MPI.COMM_WORLD, MPI.COMM_SELF
    port = world.bcast(None if world.rank else MPI.Open_port())
    timed(
        "Accept or Connect, Disconnect", lambda: (alone.Connect if world.rank else alone.Accept)(port).Disconnect(), 20
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = world.bcast(listener.getsockname())
        with socket.create_connection(address) if world.rank else listener.accept()[0] as link:
            timed("Join, Disconnect", lambda: MPI.Comm.Join(link.fileno()).Disconnect(), 20)
    if world.rank == 0:
        timed("Open_port, Close_port", lambda: MPI.Close_port(MPI.Open_port()), 200)
        timed("Publish_name, Lookup_name, Unpublish_name", lambda: use_name(port), 200)


def use_name(port):
    MPI.Publish_name("service", port)
    MPI.Unpublish_name("service", MPI.Lookup_name("service"))


def held(pid):
    with open(f"/proc/{pid}/statm") as sizes:
        return round(int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20, 1), len(
            os.listdir(f"/proc/{pid}/fd")
        )


def leftovers(count):
    from tagwire._rank import process

    for number in range(1, count + 1):
        children = spawn(2, 100_000, 1)
        round_trips(children, bytearray(100_000), 1)
        children.Disconnect()
        if number % max(count // 5, 1) == 0:
            time.sleep(0.5)
            report(number, *held("self"), *held(process.config().worker_pid))


if parent := MPI.Comm.Get_parent():
    echo(parent, *map(int, sys.argv[1:]))
else:
    {"times": times, "ports": ports, "leftovers": leftovers}[sys.argv[1]](*map(int, sys.argv[2:]))
