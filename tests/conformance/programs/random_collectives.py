"""Random collectives on random communicators, at sizes on both sides of each algorithm's threshold."""

import zlib

import numpy as np
from mpi4py import MPI
from recording import main, seeded

RANKS = (3, 7)

world = MPI.COMM_WORLD
OPS = {"i": ["SUM", "MAX", "BXOR", "LOR"], "q": ["SUM", "MIN", "BAND", "PROD"], "d": ["SUM", "MAX"], "D": ["SUM"]}


def step(rng, comm):
    """Every rank draws the same numbers, so none of the draws may depend on `comm`."""
    code, length = rng.choice(list(OPS)), rng.choice([0, 1, 3, 70, 1000, 9000, 40_000])
    op, root = getattr(MPI, rng.choice(OPS[code])), rng.randrange(420) % comm.size
    name = rng.choice(
        [
            "Bcast",
            "Gather",
            "Gatherv",
            "Scatter",
            "Scatterv",
            "Allgather",
            "Allgatherv",
            "Alltoall",
            "Alltoallv",
            "Reduce",
            "Allreduce",
            "Reduce_scatter",
            "Reduce_scatter_block",
            "Scan",
            "Exscan",
        ]
    )
    blocking, in_place = rng.random() < 0.6, rng.random() < 0.3
    table = np.random.default_rng(rng.randrange(1 << 30)).integers(0, length + 1, (comm.size, comm.size))
    counts, own, whole = table[0].tolist(), table[0, comm.rank], length * comm.size
    rows, columns = table[comm.rank].tolist(), table[:, comm.rank].tolist()
    shapes = {  # items sent and their counts, items received and their counts, other arguments
        "Bcast": (length, None, length, None, [root]),
        "Gather": (length, None, whole, None, [root]),
        "Gatherv": (own, None, sum(counts), counts, [root]),
        "Scatter": (whole, None, length, None, [root]),
        "Scatterv": (sum(counts), counts, own, None, [root]),
        "Allgather": (length, None, whole, None, []),
        "Allgatherv": (own, None, sum(counts), counts, []),
        "Alltoall": (whole, None, whole, None, []),
        "Alltoallv": (sum(rows), rows, sum(columns), columns, []),
        "Reduce": (length, None, length, None, [op, root]),
        "Reduce_scatter": (sum(counts), None, own, None, [counts, op]),
        "Reduce_scatter_block": (whole, None, length, None, [op]),
    }
    sent, send_counts, received, recv_counts, rest = shapes.get(name, (length, None, length, None, [op]))
    send, recv = (((np.arange(items) + world.rank) % 5).astype(code) for items in (sent, received))
    in_place = in_place and name in ("Allgather", "Allgatherv", "Alltoall", "Allreduce", "Scan")
    buffers = [MPI.IN_PLACE if in_place else [send, send_counts], [recv, recv_counts]][name == "Bcast" :]
    if blocking:
        getattr(comm, name)(*buffers, *rest)
    else:
        getattr(comm, f"I{name.lower()}")(*buffers, *rest).Wait()
    undefined = (name == "Exscan" and comm.rank == 0) or (name == "Reduce" and comm.rank != root)
    return name, length, undefined or zlib.crc32(recv)


@seeded
def collectives(rng):
    colors = [rng.randrange(rng.choice([1, 2])) for _ in range(world.size)]
    comm = world.Split(colors[world.rank], rng.sample(range(world.size), world.size)[world.rank])
    results = [step(rng, comm) for _ in range(6)]
    comm.Free()
    return results


main()
