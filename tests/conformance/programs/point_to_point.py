"""Sends, receives and probes, in every mode."""

import pickle

import numpy as np
from mpi4py import MPI
from recording import case, main, outcome

RANKS = (1, 3)

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
left, right = (rank - 1) % size, (rank + 1) % size
LENGTHS = (0, 1, 1000, 100_000)


def mine(length=4):
    return np.arange(length, dtype="i") + 100 * rank


def with_attached_buffer(function):
    room = bytearray(1 << 21)
    MPI.Attach_buffer(room)
    result = function()
    return result, MPI.Detach_buffer() is room


@case
def buffer_modes():
    def exchange():
        results = {}
        for mode in ["Send", "Bsend", "Ssend", "Rsend", "Isend", "Ibsend", "Issend", "Irsend"]:
            for length in LENGTHS:
                into, status = np.zeros(length + 2, "i"), MPI.Status()
                receiving = comm.Irecv(buf=into, source=left, tag=5)
                comm.Barrier()
                sending = getattr(comm, mode)(buf=mine(length), dest=right, tag=5)
                done = receiving.Wait(status), sending and sending.Wait()
                results[mode, length] = done, status, into[-4:], int(into.sum())
        return results

    return with_attached_buffer(exchange)


@case
def object_modes():
    def exchange():
        results = {}
        for mode in ["send", "bsend", "ssend", "isend", "ibsend", "issend"]:
            for obj in [None, "", {"rank": rank, "array": mine()}, [1.5] * 100]:
                status = MPI.Status()
                receiving = comm.irecv(source=left, tag=6)
                sending = getattr(comm, mode)(obj=obj, dest=right, tag=6)
                results[mode, type(obj)] = receiving.wait(status), status.source, sending and sending.wait()
        return results

    return with_attached_buffer(exchange)


@case
def a_buffered_send_copies_and_returns():
    def exchange():
        data, into = mine(100_000), np.zeros(100_000, "i")
        comm.Bsend(data, right)
        data[:] = 0
        comm.Recv(into, left)
        return into[-1]

    return with_attached_buffer(exchange)


@case
def a_synchronous_send_waits_for_its_match():
    request = comm.issend("hello", right, 1)
    early = [request.Test() for _ in range(20)]
    comm.Barrier()
    return any(early), comm.recv(source=left), request.Wait()


@case
def isend_takes_the_object_as_it_is():
    data = {"array": mine(100_000)}
    request = comm.isend(data, right)
    data["array"][:] = -1
    got = comm.recv(source=left)
    request.Wait()
    got["array"] += 1
    return got["array"][-3:]


@case
def exchanges():
    into, replaced, status = np.zeros(4, "i"), mine(100_000), MPI.Status()
    comm.Sendrecv(sendbuf=mine(), dest=right, sendtag=3, recvbuf=into, source=left, recvtag=3, status=status)
    comm.Sendrecv_replace(buf=replaced, dest=left, sendtag=4, source=right, recvtag=4)
    got = comm.sendrecv(sendobj=("from", rank), dest=right, sendtag=2, source=left, recvtag=2)
    return into, status, replaced[-2:], got


@case
def nonblocking_exchanges():
    into, replaced = np.zeros(4, "i"), mine()
    comm.Isendrecv(mine(), right, 3, into, left, 3).Wait()
    comm.Isendrecv_replace(replaced, left, 4, right, 4).Wait()
    return into, replaced


@case
def order_and_wildcards():
    sends = [comm.isend((rank, tag), 0, tag) for tag in (3, 1, 2, 1)]
    got = []
    if rank == 0:
        got += [comm.recv(source=source, tag=1) for source in range(size)]
        got += [comm.recv(source=source) for source in range(size)]
        got.append(sorted(comm.recv() for _ in range(2 * size)))
    return got, MPI.Request.waitall(sends)


@case
def probes():
    statuses = [MPI.Status() for _ in range(3)]
    nothing = comm.Iprobe(tag=99), comm.iprobe(tag=99), comm.Improbe(tag=99), comm.improbe(tag=99)
    sending = comm.Isend(mine(7), right, 8)
    found = comm.Probe(status=statuses[0]), comm.probe(left, 8, statuses[1]), comm.Iprobe(left, 8, statuses[2])
    into = np.empty(statuses[0].Get_count(MPI.INT), "i")
    comm.Recv(into, statuses[0].Get_source(), statuses[0].Get_tag())
    return nothing, found, statuses, into, sending.Wait()


@case
def polling_makes_progress():
    sending, into = comm.Isend(mine(300_000), right), np.zeros(300_000, "i")
    while not comm.Iprobe(left):
        pass
    receiving = comm.Irecv(into, left)
    while not (receiving.Test() and sending.Test()):
        pass
    return into[-1]


@case
def matched_probes():
    sends = [comm.Isend(mine(3), right, 1), comm.Isend(mine(5), right, 1), comm.isend("a", right, 2)]
    sends.append(comm.isend("b", right, 2))
    status, first, second = MPI.Status(), np.zeros(3, "i"), np.zeros(5, "i")
    one = comm.Mprobe(left, 1, status)
    while not (two := MPI.Message.Iprobe(comm, left, 1)):
        pass
    hidden = comm.Iprobe(left, 1)
    two.Irecv(second).Wait()
    one.Recv(first)
    a, b = comm.mprobe(left, 2), MPI.Message.probe(comm, source=left, tag=2)
    objects = b.irecv().wait(), a.recv()
    return status, hidden, first, second, objects, one == MPI.MESSAGE_NULL, bool(b), MPI.Request.Waitall(sends)


@case
def objects_and_buffers_share_one_match_space():
    status = MPI.Status()
    sends = [comm.isend({"k": rank}, right, 1), comm.Isend(pickle.dumps([rank]), right, 2)]
    comm.Probe(left, 1, status)
    raw = bytearray(status.Get_count())
    comm.Recv(raw, left, 1)
    return pickle.loads(raw), comm.recv(source=left, tag=2), MPI.Request.Waitall(sends)


@case
def an_empty_buffer_is_received_as_none():
    sending = comm.Isend([None, MPI.BYTE], right)
    return comm.recv(source=left), sending.Wait()


@case
def an_object_receive_may_be_given_room():
    sends = [comm.isend(list(range(50)), right) for _ in range(2)]
    got = comm.irecv(bytearray(1 << 12), left).wait(), comm.irecv(1 << 12, left).wait()
    return got, MPI.Request.waitall(sends)


@case
def proc_null():
    nobody, into = MPI.PROC_NULL, mine()
    statuses = [MPI.Status() for _ in range(8)]
    message = comm.Mprobe(nobody, 0, statuses[0])
    return (
        [getattr(comm, mode)(into, nobody) for mode in ("Send", "Ssend", "Bsend", "Rsend", "send", "ssend", "bsend")],
        [getattr(comm, mode)(into, nobody).Wait() for mode in ("Isend", "Issend", "isend")],
        message == MPI.MESSAGE_NO_PROC,
        message.recv(statuses[1]),
        bool(message),
        comm.Recv(into, nobody, 0, statuses[2]),
        comm.recv(source=nobody, status=statuses[3]),
        comm.Irecv(into, nobody).Wait(statuses[4]),
        comm.Iprobe(nobody, 0, statuses[5]),
        comm.sendrecv(1, nobody, source=nobody, status=statuses[6]),
        comm.Sendrecv(None, nobody, source=nobody, status=statuses[7]),
        comm.irecv(source=nobody).wait(),
        MPI.MESSAGE_NO_PROC.Recv(None),
        bool(MPI.MESSAGE_NO_PROC),
        statuses,
        into,
    )


@case
def truncation_spoils_only_its_own_message():
    sends = [comm.Isend(mine(10), right, tag) for tag in (1, 2, 3)]
    status, whole = MPI.Status(), np.zeros(10, "i")
    blocking = outcome(comm.Recv, np.zeros(2, "i"), left, 1, status)
    waited = outcome(comm.Irecv(np.zeros(2, "i"), left, 2).Wait)
    comm.Recv(whole, left, 3)
    return blocking, waited, status.source, status.tag, whole, MPI.Request.Waitall(sends)


@case
def largest_tag():
    tag, status = 2**31 - 1, MPI.Status()
    return comm.Get_attr(MPI.TAG_UB) >= tag, comm.sendrecv(rank, right, tag, None, left, tag, status), status.tag


@case
def numpy_integers_as_ranks_and_tags():
    sending = comm.isend("x", np.int64(right), np.uint8(3))
    comm.Send(mine(0), np.int32(right), np.int64(4))
    return comm.recv(source=np.int64(left), tag=np.int16(3)), comm.Recv(mine(0), np.int8(left), 4), sending.wait()


@case
def floats_as_ranks_and_tags():
    sending, into = comm.Isend(mine(), right + 0.0, 3.5), np.zeros(4, "i")
    comm.Recv(into, np.float64(left), 3.0)
    halves = comm.Split(rank / 2, 0.5)
    exchanged = comm.sendrecv(rank, float(right), 1.0, None, float(left), 1.0)
    return into, sending.Wait(), exchanged, halves.size, comm.bcast(rank, size / 2), MPI.Compute_dims(12.0, 2)


@case
def an_object_receive_leaves_the_pickle_in_its_room():
    room, sending = bytearray(100), comm.isend({"rank": rank}, right)
    return comm.irecv(room, left).Wait(), pickle.loads(room), sending.Wait()


@case
def bad_arguments():
    data = mine()
    sends = ("Send", "Isend", "Ssend", "Send_init", "send", "isend")
    receives = ("Recv", "Irecv", "Recv_init", "recv", "irecv")
    return (
        [
            outcome(getattr(comm, name), data, *rest)
            for name in sends
            for rest in [(size,), (MPI.ANY_SOURCE,), (0, -1), ("0",)]
        ],
        [outcome(getattr(comm, name), data, *rest) for name in receives for rest in [(size,), (-7,), (0, -5)]],
        [outcome(getattr(comm, name), size) for name in ("Probe", "Iprobe", "Mprobe", "improbe")],
        outcome(comm.Recv, data, 0, 0, "status"),
        outcome(comm.Recv, b"read-only", 0),
        [outcome(comm.Send, data, 0, 2**31), outcome(comm.Iprobe, 0, 2**31), outcome(comm.Send, None, 0)],
        [outcome(comm.Send, np.zeros(2, code), 0) for code in ("O", ">i4", "S3", "i,d")],
        outcome(comm.send, (item for item in ()), 0),
        outcome(MPI.COMM_NULL.Send, data, 0),
        comm.Iprobe(),
    )


@case
def a_replaced_loads_is_given_an_mpi_buffer():
    MPI.pickle.__init__(str.encode, lambda data: (type(data), data.tobytes()))
    results = MPI.COMM_SELF.sendrecv("one", 0), MPI.COMM_WORLD.bcast("two")
    MPI.pickle.__init__()
    return results


main()
