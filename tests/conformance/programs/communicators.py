"""Communicators, groups, attributes and Info."""

import numpy as np
from mpi4py import MPI
from recording import case, main, named, outcome, ranks

RANKS = (1, 4)

world = MPI.COMM_WORLD
rank, size = world.rank, world.size


def described(comm):
    return type(comm), (comm and (comm.rank, comm.allgather(rank), comm.name, world.Compare(comm))) or None


@case
def predefined():
    return (
        [
            (each.Get_name(), each.Get_size(), each.is_intra, each.Is_inter(), each.topology, each.is_topo, type(each))
            for each in (world, MPI.COMM_SELF)
        ],
        MPI.COMM_NULL.name,
        MPI.Comm.Get_parent() == MPI.COMM_NULL,
        type(MPI.Comm.Get_parent()),
    )


@case
def duplicates():
    later, request = world.Idup()
    request.Wait()
    made = [world.Dup(), world.Clone(), world.Dup(MPI.INFO_NULL), world.Dup_with_info(MPI.Info.Create()), later]
    sends = [comm.isend(number, rank) for number, comm in enumerate(made)]
    got = [comm.recv() for comm in reversed(made)]
    return got, MPI.Request.waitall(sends), [described(comm) for comm in made], world.Compare(world)


@case
def splits():
    return [
        described(comm)
        for comm in [
            world.Split(),
            world.Split(color=rank % 2, key=-rank),
            world.Split(0, -rank),
            world.Split(MPI.UNDEFINED if rank == 1 else 7),
            world.Split(np.int64(rank // 2)).Split(rank == 0),
            world.Split_type(MPI.UNDEFINED),
            MPI.COMM_SELF.Split_type(MPI.COMM_TYPE_SHARED, key=1, info=MPI.INFO_NULL),
        ]
    ]


@case
def from_groups():
    evens = world.group.Incl(range(0, size, 2)[::-1])
    alike = world.group.Incl(range(rank % 2, size, 2))
    made = [world.Create(evens), world.Create(alike), world.Create(MPI.GROUP_EMPTY)]
    if rank % 2 == 0:
        made += [world.Create_group(evens), world.Create_group(evens), world.Create_group(evens, tag=5)]
    return [described(comm) for comm in made], described(world.Dup())


@case
def freeing():
    comm, into = world.Dup(), np.zeros(1)
    requests = [comm.Irecv(into, rank), comm.Isend(np.ones(1), rank)]
    comm.Free()
    other = world.Dup()
    other.free()
    other.free()
    world.free()
    after = [outcome(call) for call in (comm.Get_rank, comm.Free, comm.Dup, world.Free, MPI.COMM_SELF.Free)]
    return comm == other == MPI.COMM_NULL, bool(world), after, MPI.Request.Waitall(requests), into


@case
def names():
    comm = world.Dup()
    comm.Set_name("solver")
    first = MPI.Comm(comm).name
    comm.name = "other"
    return first, comm.Get_name(), comm.Dup().name


@case
def subclasses():
    class Labelled(MPI.Intracomm):
        def __new__(cls, comm=None, label="none"):
            self = super().__new__(cls, comm)
            self.label = label
            return self

        def send(self, obj, dest, tag=0):
            return super().send((self.label, obj), dest, tag)

    class Plain(MPI.Intracomm):
        def __init__(self, comm=None):
            self.made = True

    comm = Labelled(world, "mine")
    request = comm.irecv(source=rank)
    comm.send(1, rank)
    made = [comm.Dup(), comm.Clone(), comm.Split(), comm.Create(comm.group), comm.Create_cart([size])]
    bases = [MPI.Comm(world).Dup(), MPI.Comm(world).Split(), Plain(world), Plain()]
    refused = [outcome(cls, world) for cls in (MPI.Cartcomm, MPI.Topocomm, MPI.Intercomm, MPI.Group)]
    return request.wait(), comm == world, [type(each) for each in made + bases], refused, outcome(MPI.Comm, 1)


@case
def attributes():
    log = []

    def copy(comm, keyval, value):
        log.append(("copy", type(comm), value))
        return NotImplemented if value == "private" else value * 2

    def delete(comm, keyval, value):
        log.append(("delete", value))

    doubled, shared, dropped = (MPI.Comm.Create_keyval(*args) for args in [(copy, delete), (True,), ()])
    comm, token = world.Dup(), object()
    unset = comm.Get_attr(doubled)
    for keyval, value in [(doubled, "private"), (shared, token), (dropped, 1)]:
        comm.Set_attr(keyval, value)
    first = comm.Dup()
    comm.Set_attr(keyval=doubled, attrval="ab")
    second = comm.Dup()
    seen = first.Get_attr(doubled), second.Get_attr(doubled), second.Get_attr(shared) is token, second.Get_attr(dropped)
    comm.Delete_attr(doubled)
    freed = MPI.Comm.Free_keyval(doubled) == MPI.KEYVAL_INVALID
    second.Free()
    return unset, seen, comm.Split().Get_attr(shared), freed, log, outcome(comm.Get_attr, MPI.KEYVAL_INVALID)


@case
def predefined_attributes():
    keys = (MPI.TAG_UB, MPI.IO, MPI.WTIME_IS_GLOBAL, MPI.APPNUM)
    last_code = named(world.Get_attr(MPI.LASTUSEDCODE), "ERR_LASTCODE")
    return ranks([world.Get_attr(key) for key in keys]), world.Dup().Get_attr(MPI.TAG_UB), last_code


@case
def groups():
    whole, Group = world.Get_group(), MPI.Group
    evens, backwards = whole.Range_incl([(0, size - 1, 2)]), whole.Range_incl([(size - 1, 0, -1)])
    made = [
        evens,
        backwards,
        whole.Dup(),
        whole.Incl([]),
        whole.Excl([0]),
        whole.Excl([]),
        whole.Range_excl([(0, size - 1, 3)]),
        Group.Union(evens, backwards),
        Group.Intersection(backwards, evens),
        Group.Difference(backwards, evens),
    ]
    facts = [(each.size, each.Get_rank(), each.Translate_ranks(), each.Compare(whole)) for each in made]
    empty = made[3] == MPI.GROUP_EMPTY
    translated = Group.Translate_ranks(whole, [*range(size), MPI.PROC_NULL], evens)
    evens.Free()
    return facts, empty, ranks(translated), evens == MPI.GROUP_NULL, whole == world.group


@case
def bad_arguments():
    whole = world.group
    return [
        outcome(world.Split, -5),
        outcome(world.Split_type, 77),
        outcome(world.Create, MPI.GROUP_NULL),
        outcome(world.Create, [0]),
        outcome(world.Compare, MPI.COMM_NULL),
        outcome(whole.Incl, [size]),
        outcome(whole.Excl, [-1]),
        outcome(whole.Range_incl, [(0, size, 1)]),
        outcome(whole.Range_incl, [(0, 0, 0)]),
        outcome(MPI.GROUP_NULL.Get_size),
    ]


@case
def info():
    info = MPI.Info.Create({"a": "1"})
    info.Set("b", "2")
    info["c"] = "3"
    info.update([("d", "4")], e="5")
    twin = info.Dup()
    info.Delete("a")
    del info["b"]
    taken = info.pop("c"), info.pop("zz", "default"), info.popitem()
    reads = twin.Get("a"), twin.Get("zz"), twin.get("zz", "x"), twin["b"], "a" in twin, len(twin), twin.Get_nthkey(1)
    views = list(twin), twin.keys(), twin.values(), twin.items(), dict(twin.copy()), twin.Get_nkeys(), info.items()
    errors = [outcome(call, "zz") for call in (info.Delete, info.__getitem__, info.__delitem__, info.pop)]
    errors += [outcome(info.Set, "", "x"), outcome(info.Set, "k", 1), outcome(info.Get_nthkey, 9)]
    twin.clear()
    emptied = len(twin), bool(twin), outcome(twin.popitem)
    twin.Free()
    null = len(twin), "a" in twin, twin.items(), twin.get("a"), outcome(twin.Get, "a"), outcome(twin.update, a="b")
    return taken, reads, views, errors, emptied, null, MPI.INFO_ENV["maxprocs"], type(world.Get_info())


@case
def recovery_calls_without_a_failure():
    comm, flag = world.Dup(), np.array([0b1110 | rank], "i")
    agreed = comm.Agree(0b110 | rank)
    comm.Iagree(flag).Wait()
    state = comm.Is_revoked(), comm.Get_failed().size, comm.Ack_failed(), comm.Ack_failed(0)
    return agreed, flag, state, described(comm.Shrink()), outcome(comm.Iagree, 1), outcome(comm.Iagree, np.zeros(1))


main()
