"""Partitioned requests."""

import numpy as np
from mpi4py import MPI
from recording import case, main, outcome

RANKS = (2,)

comm = MPI.COMM_WORLD
rank, other = comm.rank, 1 - comm.rank


def run(send, receive, partitions):
    status = MPI.Status()
    MPI.Prequest.Startall([send, receive])
    send.Pready_list(list(reversed(range(partitions))))
    MPI.Request.Waitall([receive, send], [status])
    return status


@case
def the_two_sides_cut_it_differently():
    results = []
    for length, sent_in, received_in in [(12, 4, 4), (12, 4, 3), (12, 1, 6), (120_000, 6, 1)]:
        out, into = np.arange(length), np.zeros(length, int)
        send, receive = comm.Psend_init(out, sent_in, other, 3), comm.Precv_init(into, received_in, other, 3)
        for _ in range(3):
            out += rank + 1
            results.append((run(send, receive, sent_in), int(into.sum()), into[:12].copy()))
        send.Free()
        receive.Free()
    return results


@case
def a_count_is_that_of_one_partition():
    out, into = np.arange(32, dtype="i"), np.zeros(32, "i")
    send, receive = comm.Psend_init([out, 2, MPI.INT], 4, other, 4), comm.Precv_init([into, 4, MPI.INT], 2, other, 4)
    return run(send, receive, 4), into, outcome(comm.Psend_init, out, 5, other)


@case
def requests_pair_up_in_the_order_in_which_they_were_made():
    out, into = np.arange(8).reshape(2, 4), np.zeros((2, 4), int)
    sends, receives = (
        [comm.Psend_init(row, 2, other, 5) for row in out],
        [comm.Precv_init(row, 2, other, 5) for row in into],
    )
    for send, receive in reversed(list(zip(sends, receives, strict=True))):
        run(send, receive, 2)
    return into


@case
def a_partition_can_be_read_once_it_has_arrived():
    out, into = np.arange(8) + 1, np.zeros(8, int)
    send, receive = comm.Psend_init(out, 2, other, 6), comm.Precv_init(into, 2, other, 6)
    MPI.Prequest.Startall([send, receive])
    send.Pready_range(0, 1)
    while not receive.Parrived(1):
        send.Test()
    seen = into[4:].copy()
    MPI.Request.Waitall([send, receive])
    return seen


if __name__ == "__main__":
    main()
