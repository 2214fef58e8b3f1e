"""Inter-communicators: making them, and point to point."""

import numpy as np
from mpi4py import MPI
from mpi4py.util import pkl5
from recording import case, main, named, outcome

RANKS = (2, 5)
ROUTES = ("auto", "zmq", "mixed")

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
side = rank % 2
# The ranks of each group are in reverse, so that no number is the same by chance.
local = world.Split(side, -rank)
members = [list(range(parity, size, 2))[::-1] for parity in (0, 1)]
inter = local.Create_intercomm(0, world, members[1 - side][0], 7)
remotes = range(inter.remote_size)


def in_world(group):
    return group.Translate_ranks(None, world.group)


def described(comm):
    if not comm:
        return type(comm), None
    remote = in_world(comm.remote_group) if comm.is_inter else None
    return type(comm), comm.rank, comm.size, comm.is_intra, in_world(comm.group), remote, comm.name, greetings(comm)


def greetings(comm):
    peers = range(comm.remote_size if comm.is_inter else comm.size)
    sends = [comm.isend(rank, peer) for peer in peers]
    return [comm.recv(source=peer) for peer in peers], [send.wait() for send in sends]


def compared(first, second):
    return named(first.Compare(second), "IDENT", "CONGRUENT", "SIMILAR", "UNEQUAL")


@case
def identity():
    return described(inter), inter.Get_remote_size(), inter.Is_inter(), inter.is_topo, inter.Get_remote_group().rank < 0


@case
def other_leaders_and_bridges():
    last = local.Create_intercomm(local.size - 1, world if local.rank == local.size - 1 else MPI.Intracomm(), 1 - side)
    again = [local.Create_intercomm(0, world, members[1 - side][0]) for _ in range(2)]
    sends = [comm.isend(number, 0) for number, comm in enumerate(again) if local.rank == 0]
    got = [comm.recv(source=0) for comm in reversed(again) if local.rank == 0]
    return described(last), got, MPI.Request.waitall(sends)


@case
def from_groups():
    own, other = world.group.Incl(members[side]), world.group.Incl(members[1 - side])
    return [described(MPI.Intercomm.Create_from_groups(own, 0, other, 0, tag)) for tag in ("one", "two")]


@case
def duplicates():
    later, request = inter.Idup()
    request.Wait()
    made = [inter.Dup(), inter.Clone(), inter.Dup_with_info(MPI.Info.Create()), later]
    return [(described(comm), compared(inter, comm)) for comm in made]


@case
def comparisons():
    others = [inter, world, local, inter.Split(0, -inter.rank), inter.Split(0, -inter.rank * side), inter.Split()]
    return [(compared(inter, other), compared(other, inter)) for other in others]


@case
def merges():
    made = [inter.Merge(side == 1), inter.Merge(high=side == 0)]
    return [(described(comm), comm.allgather(rank)) for comm in made], sorted(inter.Merge().allgather(rank))


@case
def splits():
    return [
        described(comm)
        for comm in [
            inter.Split(inter.rank % 2, -inter.rank),
            inter.Split(inter.rank),
            inter.Split(MPI.UNDEFINED if rank == 0 else 3),
            inter.Split(side),
            inter.Split(0, rank).Split(0, -rank),
        ]
    ]


@case
def subsets():
    group = inter.group
    last = group.Incl([group.size - 1])
    return [described(inter.Create(each)) for each in (group, last, last if side else MPI.GROUP_EMPTY)]


@case
def handles():
    comm = inter.Dup()
    copies = [MPI.Comm.f2py(comm.py2f()), MPI.Comm.fromhandle(comm.handle), MPI.Intercomm(comm), MPI.Comm(comm)]
    found = [(type(copy), copy == comm, copy.is_inter) for copy in copies]
    comm.Free()
    return found, bool(comm), outcome(comm.Get_remote_size)


@case
def attributes_and_error_handlers():
    events = []
    keyval = MPI.Comm.Create_keyval(
        lambda comm, key, value: events.append(("copy", type(comm))) or value + 1,
        lambda comm, key, value: events.append(("delete", type(comm), value)),
    )
    comm = inter.Dup()
    comm.Set_attr(keyval, 1)
    comm.name = "bridge"
    duplicate = comm.Dup()
    found = duplicate.Get_attr(keyval), comm.name
    duplicate.Free()
    comm.Set_errhandler(MPI.Comm.Create_errhandler(lambda comm, code: events.append(("error", type(comm)))))
    failed = outcome(comm.Send, b"", comm.remote_size)
    comm.Disconnect()
    return found, failed, events, bool(comm)


def statuses_of(receive):
    """Of a message from each remote rank, in the order of their sources."""
    found = []
    for _ in remotes:
        status = MPI.Status()
        found.append((receive(status), status))
    return sorted(found, key=lambda each: each[1].source)


@case
def buffers_in_every_mode():
    MPI.Attach_buffer(bytearray(1 << 22))
    found = []
    for tag, send in enumerate([inter.Isend, inter.Issend, inter.Ibsend]):
        for count in 1, 50_000:
            sends = [send(np.full(count, 10 * rank + peer), peer, tag) for peer in remotes]

            def receive(status, room=np.zeros(count, int), tag=tag):  # noqa: B008
                inter.Recv(room, MPI.ANY_SOURCE, tag, status)
                return int(room.sum())

            found.append(statuses_of(receive))
            MPI.Request.Waitall(sends)
            world.Barrier()
    MPI.Detach_buffer()
    return found


@case
def objects_and_probes():
    def probed(status):
        inter.Probe(status=status)
        return inter.iprobe(status.source), inter.recv(source=status.source)

    found = []
    for receive in [
        lambda status: inter.recv(status=status),
        lambda status: inter.irecv().wait(status),
        lambda status: inter.mprobe(status=status).recv(),
        lambda status: inter.mprobe().irecv().wait(status),
        probed,
    ]:
        sends = [inter.isend((rank, peer), peer, 3) for peer in remotes]
        found.append([(value, status.source, status.tag) for value, status in statuses_of(receive)])
        MPI.Request.waitall(sends)
        world.Barrier()
    return found


@case
def exchanges():
    partner = inter.rank if inter.rank < inter.remote_size else MPI.PROC_NULL
    data, room, status = np.full(3, rank), np.full(3, -1), MPI.Status()
    inter.Sendrecv(data, partner, 1, room, partner, 1, status)
    inter.Sendrecv_replace(data, partner, source=partner)
    return data, room, status.source == partner, inter.sendrecv(rank, partner, source=partner)


@case
def persistent_requests():
    data, rooms = np.zeros(1, int), np.zeros((len(remotes), 1), int)
    requests = [inter.Recv_init(rooms[peer], peer, 5) for peer in remotes]
    requests += [inter.Send_init(data, peer, 5) for peer in remotes]
    found = []
    for turn in range(2):
        data[0], statuses = 10 * rank + turn, []
        MPI.Prequest.Startall(requests)
        MPI.Request.Waitall(requests, statuses)
        found.append((rooms.copy(), statuses[: len(remotes)]))
    for request in requests:
        request.Free()
    return found


@case
def large_pickles():
    comm = pkl5.Intercomm(inter)
    root = 0 if side else MPI.ROOT if comm.rank == 0 else MPI.PROC_NULL
    return (
        greetings(comm),
        comm.bcast(np.arange(3), root),
        comm.gather(np.arange(rank), root),
        comm.scatter([np.arange(peer) for peer in remotes], root),
        comm.allgather(rank),
        comm.alltoall([(rank, peer) for peer in remotes]),
    )


@case
def refusals():
    data = np.zeros(1)
    return [
        outcome(inter.Send, data, inter.remote_size),
        outcome(inter.Recv, data, inter.remote_size),
        outcome(inter.Bcast, data, inter.remote_size),
        outcome(MPI.Intercomm().Get_remote_size),
        outcome(MPI.Intercomm().Merge),
        outcome(MPI.Win.Allocate, 8, comm=inter),
        outcome(MPI.File.Open, inter, "missing"),
        outcome(lambda: inter.Create_cart([1])),
    ]


main()
