"""mpi4py.util.pkl5 and mpi4py.util.sync."""

import pickle
import time

import numpy as np
from mpi4py import MPI
from mpi4py.util import pkl5, sync
from recording import case, main, outcome

RANKS = (1, 3)
comm = pkl5.Intracomm(MPI.COMM_WORLD)
rank, size = comm.rank, comm.size
right, left = (rank + 1) % size, (rank - 1) % size


def load(seed):
    return {"small": np.arange(3) + seed, "large": np.full(100_000, seed), "columns": np.full((300, 300), seed).T}


def digest(obj):
    return [(name, int(array.sum()), array.flags.writeable, array.flags.f_contiguous) for name, array in obj.items()]


@case
def classes():
    copy = comm.Dup()
    facts = isinstance(comm, MPI.Intracomm), isinstance(comm, pkl5.Comm), comm == MPI.COMM_WORLD, type(copy).__name__
    return facts, type(copy) is pkl5.Intracomm, pkl5.pickle is MPI.pickle, pkl5.pickle.PROTOCOL, pkl5.pickle.THRESHOLD


@case
def sends():
    seen = []
    for send in comm.isend, comm.issend:
        status, request = MPI.Status(), send(load(rank), right, 3)
        seen += [digest(comm.recv(source=left, status=status)), status.source, status.tag]
        seen += [isinstance(request, pkl5.Request), bool(request), request.wait(), bool(request), request.test()]
    return seen, digest(comm.sendrecv(load(rank), right, 1, None, left, 1))


@case
def blocking_sends():
    if size == 1 or rank == 2:
        return None
    if rank == 0:
        return comm.send(load(1), 1), comm.ssend(load(2), 1)
    return digest(comm.recv(None, 0)), digest(comm.recv(None, 0))


@case
def matched_probes():
    sent = [comm.isend(load(tag), right, tag) for tag in range(3)]
    first = comm.mprobe(left, 2)
    while (second := pkl5.Message.iprobe(comm, left, 0)) is None:
        pass
    kinds = [isinstance(message, pkl5.Message) for message in (first, second)]
    got = [first.recv(), second.irecv().wait(), pkl5.Message.probe(comm, left, 1).recv()]
    return kinds, [digest(obj) for obj in got], bool(first), pkl5.Request.waitall(sent), pkl5.Request.testall(sent)


@case
def null_process():
    comm.send(1, MPI.PROC_NULL)
    nulls = pkl5.Request() == MPI.REQUEST_NULL, pkl5.Message() == MPI.MESSAGE_NULL
    return comm.recv(source=MPI.PROC_NULL), comm.mprobe(MPI.PROC_NULL).recv(), nulls


@case
def collectives():
    loads = [load(10 * rank + dest) for dest in range(size)]
    lists = comm.gather(loads[0], size - 1) or [], comm.allgather(loads[0]), comm.alltoall(loads)
    singles = comm.bcast(loads[0], size - 1), comm.scatter(loads if rank == 0 else None)
    return [[digest(obj) for obj in objs] for objs in (*lists, singles)], comm.allreduce(rank)


@case
def wrong_length():
    return outcome(comm.alltoall, [None] * (size + 1))


@case
def own_pickler():
    import pickle

    pkl5.pickle.__init__(lambda obj, *args, **kwargs: pickle.dumps(("wrapped", obj), *args, **kwargs), pickle.loads, 5)
    try:
        return comm.sendrecv(rank, right, source=left), MPI.COMM_WORLD.sendrecv(rank, right, source=left)
    finally:
        pkl5.pickle.__init__()


@case
def sequential_blocks():
    with sync.Sequential(MPI.COMM_WORLD, tag=7):
        began = time.monotonic()
        time.sleep(0.01)
        ended = time.monotonic()
    moments = [moment for span in comm.allgather((began, ended)) for moment in span]
    return moments == sorted(moments), comm.Iprobe()


@case
def each_object_is_pickled_once():
    calls = []

    def dumps(*args, **kwargs):
        calls.append("dumps")
        return pickle.dumps(*args, **kwargs)

    comm = pkl5.Intracomm(MPI.COMM_SELF)
    pkl5.pickle.__init__(dumps, pickle.loads)
    MPI.Attach_buffer(bytearray(4096))
    received = comm.bsend(1, 0), comm.recv()
    MPI.Detach_buffer()
    pkl5.pickle.__init__()
    return received, calls


main()
