"""Random nests of derived datatypes: their extents, and the bytes that they send and receive."""

import zlib

import numpy as np
from mpi4py import MPI
from recording import main, seeded

RANKS = (1,)

# No complex type: Open MPI 5.0 misplaces its values in some layouts with gaps, where MPICH agrees with us.
BASICS = [MPI.SIGNED_CHAR, MPI.SHORT, MPI.INT, MPI.DOUBLE, MPI.LONG_LONG, MPI.DOUBLE_INT]
ALIGNMENT = 8


def apart(rng, lengths):
    """Starts, in a random order, for blocks that do not overlap."""
    starts, end = [0] * len(lengths), rng.randrange(-3, 3)
    for block in rng.sample(range(len(lengths)), len(lengths)):
        starts[block] = end + rng.randrange(3)
        end = starts[block] + lengths[block]
    return starts


def rounded(nbytes):
    return nbytes + -nbytes % ALIGNMENT


def struct(rng, depth):
    parts = [nest(rng, depth) for _ in range(rng.randint(1, 3))]
    # Libraries differ on the bounds of a mix of resized and other parts, so all get explicit ones.
    parts = [part.Create_resized(part.lb, part.extent) for part in parts]
    lengths = [rng.randint(1, 2) for _ in parts]
    words = [rounded(length * part.extent) // ALIGNMENT for length, part in zip(lengths, parts, strict=True)]
    starts = [start * ALIGNMENT - part.lb for start, part in zip(apart(rng, words), parts, strict=True)]
    return MPI.Datatype.Create_struct(lengths, starts, parts)


def array_part(rng, inner):
    sizes = [rng.randint(1, 5) for _ in range(rng.randint(1, 3))]
    order = rng.choice([MPI.ORDER_C, MPI.ORDER_F])
    if rng.random() < 0.5:
        subsizes = [rng.randint(1, size) for size in sizes]
        starts = [rng.randint(0, size - subsize) for size, subsize in zip(sizes, subsizes, strict=True)]
        return inner.Create_subarray(sizes, subsizes, starts, order)
    grid = [rng.randint(1, 2) for _ in sizes]
    distribs = [rng.choice([MPI.DISTRIBUTE_BLOCK, MPI.DISTRIBUTE_CYCLIC]) for _ in sizes]
    dargs = [rng.choice([1, 2]) if each == MPI.DISTRIBUTE_CYCLIC else MPI.DISTRIBUTE_DFLT_DARG for each in distribs]
    ranks = int(np.prod(grid))
    return inner.Create_darray(ranks, rng.randrange(ranks), [size + 3 for size in sizes], distribs, dargs, grid, order)


def nest(rng, depth):
    if depth == 0:
        return rng.choice(BASICS)
    kind = rng.choice(["contiguous", "vector", "hvector", "indexed", "hindexed", "block", "resized", "struct", "array"])
    if kind == "struct":
        return struct(rng, depth - 1)
    if kind == "array":
        return array_part(rng, nest(rng, 0))
    inner, count, length = nest(rng, depth - 1), rng.randint(1, 4), rng.randint(1, 3)
    stride, lengths = rng.choice([1, -1]) * (length + rng.randint(1, 3)), [rng.randint(1, 3) for _ in range(count)]
    if kind == "contiguous":
        return inner.Create_contiguous(count)
    if kind == "vector":
        return inner.Create_vector(count, length, stride)
    if kind == "hvector":
        return inner.Create_hvector(count, length, stride * rounded(inner.extent))
    if kind == "indexed":
        return inner.Create_indexed(lengths, apart(rng, lengths))
    if kind == "hindexed":
        return inner.Create_hindexed(lengths, [start * rounded(inner.extent) for start in apart(rng, lengths)])
    if kind == "block":
        return inner.Create_indexed_block(length, apart(rng, [length] * rng.choice([count, 20])))
    return inner.Create_resized(inner.lb - ALIGNMENT, inner.extent + ALIGNMENT * count)


def trial(rng):
    datatype, count = nest(rng, rng.randint(1, 3)).Commit(), rng.randint(1, 3)
    reach = rounded(abs(datatype.lb) + abs(datatype.true_lb) + (count + 1) * datatype.extent)
    source = np.frombuffer(rng.randbytes(2 * reach), "B")
    packed, back, status = np.zeros(count * datatype.size, "B"), np.zeros_like(source), MPI.Status()
    MPI.COMM_SELF.Sendrecv([source[reach:], count, datatype], 0, 0, packed)
    MPI.COMM_SELF.Sendrecv(packed, 0, 0, [back[reach:], count, datatype], 0, 0, status)
    bounds = datatype.size, datatype.Get_extent(), datatype.Get_true_extent()
    return datatype, bounds, zlib.crc32(packed), zlib.crc32(back), status.Get_count(datatype)


@seeded
def datatypes(rng):
    return [trial(rng) for _ in range(10)]


main()
