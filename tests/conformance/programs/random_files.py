"""Random views, datatypes in memory and forms of access: the file's bytes, and what is read back from it."""

import sys
import zlib
from itertools import count
from pathlib import Path

import numpy as np
from mpi4py import MPI
from recording import main, seeded

RANKS = (1, 2, 3, 4)

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
ETYPES = [MPI.BYTE, MPI.SHORT, MPI.INT, MPI.DOUBLE]
FORMS = [
    "Write_at",
    "Write_at_all",
    "Iwrite_at",
    "Write_at_all_begin",
    "Write",
    "Write_all",
    "Iwrite",
    "Write_all_begin",
]
numbers = count()

# Each of these gives every rank a filetype, and no two ranks the same byte.


def dealt_blocks(rng, etype):
    """Some blocks are nobody's."""
    owners = [*range(size), *rng.choices(range(size + rng.randrange(2)), k=rng.choice([1, 10, 200]))]
    rng.shuffle(owners)
    lengths = [rng.randint(1, rng.choice([1, 4, 50])) for _ in owners]
    starts = np.cumsum([0, *lengths]).tolist()
    own = [block for block, owner in enumerate(owners) if owner == rank]
    blocks = etype.Create_indexed([lengths[block] for block in own], [starts[block] for block in own])
    return blocks.Create_resized(0, starts[-1] * etype.size)


def columns(rng, etype):
    rows, depth, width, margin = rng.randint(1, 30), rng.randint(1, 4), rng.choice([1, 3, 70]), rng.randrange(3)
    shape, box, corner = [rows, depth + margin, size * width + margin], [rows, depth, width], [0, margin, rank * width]
    if rng.random() < 0.5:
        return etype.Create_subarray(shape[::-1], box[::-1], corner[::-1], MPI.ORDER_F)
    return etype.Create_subarray(shape, box, corner)


def cyclic(rng, etype):
    grid, widths = MPI.Compute_dims(size, 2), [rng.randint(1, 3), rng.randint(1, 3)]
    shape = [parts * width + rng.randrange(20) for parts, width in zip(grid, widths, strict=True)]
    return etype.Create_darray(size, rank, shape, [MPI.DISTRIBUTE_CYCLIC] * 2, widths, grid)


def records(rng, etype):
    fields = etype.Create_vector(rng.randint(1, 4), rng.randint(1, 2), 3)
    record = MPI.Datatype.Create_struct([1, 2], [0, fields.extent + etype.size], [fields, etype])
    placed = record.Create_hindexed([1], [rank * record.extent])
    return placed.Create_resized(0, size * record.extent).Create_contiguous(rng.randint(1, 5))


def in_memory(rng, etype, length):
    """A datatype and a count for so many etypes, and the bytes that they span."""
    kind, block = rng.choice(["plain", "vector", "spread", "swapped"]), np.gcd(length, rng.choice([1, 2, 12, 600]))
    if kind == "plain" or length < 2:
        return length, etype, length * etype.size
    if kind == "vector":
        repeats, datatype = 1, etype.Create_vector(length // block, block, block + 1)
    elif kind == "spread":
        repeats, datatype = length // block, etype.Create_contiguous(block).Create_resized(0, 2 * block * etype.size)
    else:
        repeats, datatype = 1, etype.Create_indexed([length // 2, length - length // 2], [length, 0])
    return repeats, datatype.Commit(), repeats * datatype.extent


def access(file, form, offset, message):
    status, arguments = MPI.Status(), [offset, message] if "_at" in form else [message]
    if "_at" not in form:
        file.Seek(offset)
    if form.startswith("I"):
        getattr(file, form)(*arguments).Wait(status)
    elif form.endswith("_begin"):
        getattr(file, form)(*arguments)
        getattr(file, form.replace("begin", "end"))(message, status)
    else:
        getattr(file, form)(*arguments, status)
    file.Sync()
    comm.Barrier()
    file.Sync()
    return status.count, file.Get_position() if "_at" not in form else None


def trial(rng):
    path, etype, former = Path(sys.argv[1], f"file-{next(numbers)}"), rng.choice(ETYPES), rng.randbytes(3000)
    if rank == 0:
        path.write_bytes(former)
    comm.Barrier()
    hints = {"cb_buffer_size": str(rng.choice([4096, 1 << 20])), "cb_nodes": str(rng.randint(1, size))}
    hints |= rng.choice([{}, {"collective_buffering": "true"}])
    file = MPI.File.Open(comm, path, MPI.MODE_RDWR, MPI.Info.Create(hints))
    file.Set_view(rng.randrange(50), etype, rng.choice([dealt_blocks, columns, cyclic, records])(rng, etype).Commit())
    found = []
    for _ in range(2):
        writing, reading = rng.choice(FORMS), rng.choice(FORMS).replace("Write", "Read").replace("write", "read")
        own = type(rng)(rng.random() + rank)
        offset, length = own.randrange(40), own.choice([1, 12, 600, own.randint(1, 1500)])
        repeats, datatype, span = in_memory(own, etype, length)
        found.append(access(file, writing, offset, [own.randbytes(span), repeats, datatype]))
        repeats, datatype, span = in_memory(own, etype, length)
        back = bytearray(span)
        found.append((access(file, reading, offset, [back, repeats, datatype]), zlib.crc32(back)))
        found.append(file.Get_byte_offset(offset))
    file.Close()
    comm.Barrier()
    return found, path.stat().st_size, zlib.crc32(path.read_bytes())


@seeded
def accesses(rng):
    return [trial(rng) for _ in range(2)]


main()
