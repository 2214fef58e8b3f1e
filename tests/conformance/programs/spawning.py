"""Spawning, ports and names. A spawned copy of this program does what its first argument names."""

import os
import socket
import sys

import numpy as np
from mpi4py import MPI
from recording import case, main, outcome

RANKS = (1, 2)
SPAWNS = True
ROUTES = ("auto", "zmq", "mixed")

world, alone = MPI.COMM_WORLD, MPI.COMM_SELF
PROGRAM = os.path.abspath(__file__)


def describe(parent):
    facts = [world.rank, world.size, parent.remote_size, parent.name, world.Get_attr(MPI.APPNUM), sys.argv[1:]]
    facts += [os.getcwd(), MPI.Comm.Get_parent() is parent, parent.is_inter, world.group.rank, alone.size]
    parent.gather(facts, 0)


def compute(parent):
    parent.Bcast(steps := np.zeros(1, "i"), 0)
    parent.Reduce(steps * (world.rank + 1), None, MPI.SUM, 0)
    merged = parent.Merge(True)
    merged.allgather(("child", world.rank, merged.rank))
    merged.Free()


def call_back(parent):
    other = world.Connect(parent.bcast(None, 0))
    other.allgather(world.rank)
    other.Disconnect()


def root():
    return MPI.PROC_NULL if world.rank else MPI.ROOT


def gathered(children):
    facts = children.remote_size, children.size, type(children), children.gather(None, root())
    children.Disconnect()
    return facts, bool(children)


@case
def the_first_world_has_no_parent():
    return MPI.Comm.Get_parent() == MPI.COMM_NULL, type(MPI.Comm.Get_parent())


@case
def spawn():
    codes, last = [9], world.size - 1
    command = sys.executable if world.rank == last else "only the root's counts"
    info = MPI.Info.Create({"wdir": "/usr"})
    return gathered(world.Spawn(command, [PROGRAM, "describe", "a b", ""], 2, info, last, codes)), codes


@case
def spawn_multiple():
    codes, arguments = [], [[PROGRAM, "describe", "first"], [PROGRAM, "describe", "second"]]
    return gathered(world.Spawn_multiple([sys.executable] * 2, arguments, [1, 2], errcodes=codes)), codes


@case
def collectives_with_children():
    children, total = world.Spawn(sys.executable, [PROGRAM, "compute"], 3), np.zeros(1, "i")
    children.Bcast(np.array([7], "i"), root())
    children.Reduce(None, total, MPI.SUM, root())
    merged = children.Merge(False)
    everybody = merged.allgather(("parent", world.rank, merged.rank))
    in_world = merged.group.Translate_ranks(None, world.group)
    merged.Free(), children.Disconnect()
    return total, everybody, [rank == MPI.UNDEFINED for rank in in_world]


@case
def children_connect_to_a_port():
    port = None if world.rank else MPI.Open_port()
    children = world.Spawn(sys.executable, [PROGRAM, "call_back"], 2)
    children.bcast(port, root())
    other = world.Accept(port or "")
    results = other.allgather(None), other.Compare(children) == MPI.CONGRUENT
    other.Disconnect(), children.Disconnect()
    if port:
        MPI.Close_port(port)
    return results


@case
def names():
    if world.rank == 0:
        MPI.Publish_name("solver", port := MPI.Open_port())
    is_found = MPI.Lookup_name("solver") == port if world.rank == 0 else None
    found = world.bcast(is_found), len(set(world.allgather(MPI.Lookup_name("solver"))))
    world.Barrier()
    if world.rank == 0:
        MPI.Unpublish_name("solver", port)
        MPI.Close_port(port)
    return found, outcome(MPI.Lookup_name, "nobody")


@case
def join():
    if world.size == 1:
        return None
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = world.bcast(listener.getsockname())
        with socket.create_connection(address) if world.rank else listener.accept()[0] as link:
            other = MPI.Comm.Join(link.fileno())
    results = type(other), other.size, other.remote_size, other.sendrecv(world.rank, 0)
    other.Disconnect()
    return results


@case
def wrong_arguments():
    return [
        outcome(alone.Spawn, sys.executable, root=1),
        outcome(alone.Spawn, sys.executable, [3]),
        outcome(alone.Spawn, None),
        outcome(alone.Spawn_multiple, [sys.executable] * 2, [["a"]], [1, 1]),
        outcome(alone.Spawn_multiple, [sys.executable] * 2, None, [1]),
        outcome(alone.Accept, "port", root=1),
    ]


if __name__ == "__main__":
    if parent := MPI.Comm.Get_parent():
        globals()[sys.argv[1]](parent)
        parent.Disconnect()
        assert MPI.Comm.Get_parent() == MPI.COMM_NULL
    else:
        main()
