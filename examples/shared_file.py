"""Writes one array, of which each rank has a block, to one .npy file, and reads it back divided in another way.

tagwire run -n 4 examples/shared_file.py table.npy [--side 2000]
"""

import argparse
import io

import numpy as np
from mpi4py import MPI

parser = argparse.ArgumentParser(description="Saves the table of greatest common divisors, for np.load.")
parser.add_argument("path", help="the file to write, which all ranks must be able to see")
parser.add_argument("--side", type=int, default=2000, help="the number of rows and of columns")
args = parser.parse_args()
if args.side < 1:
    parser.error("--side must be at least 1")

world, side = MPI.COMM_WORLD, args.side


def share(part, parts):
    return np.arange(side * part // parts, side * (part + 1) // parts)


# The ranks form a grid, and each works out its block of the table.
grid = MPI.Compute_dims(world.size, 2)
rows, columns = map(share, divmod(world.rank, grid[1]), grid)
block = np.gcd.outer(rows + 1, columns + 1).astype(np.int64)

header = io.BytesIO()
np.lib.format.write_array_header_1_0(header, {"descr": block.dtype.str, "fortran_order": False, "shape": (side, side)})

file = MPI.File.Open(world, args.path, MPI.MODE_WRONLY | MPI.MODE_CREATE)
file.Set_size(0)  # Open does not empty a file that exists.
if world.rank == 0:
    file.Write_at(0, header.getvalue())

# With this view, a rank sees only its own block of the array that follows the header.
place = MPI.INT64_T.Create_subarray((side, side), block.shape, (rows[0], columns[0])) if block.size else MPI.INT64_T
file.Set_view(header.tell(), MPI.INT64_T, place.Commit())
file.Write_all(block)
file.Close()

# The file does not depend on who wrote which part. Now the ranks read whole rows, one rank after the other.
file = MPI.File.Open(world, args.path)
file.Set_view(header.tell(), MPI.INT64_T)
band = np.empty((len(share(world.rank, world.size)), side), np.int64)
file.Read_ordered(band)
file.Close()

ones = world.reduce(int((band == 1).sum()))
if world.rank == 0:
    print(f"{args.path} has {side} x {side} numbers, of which {ones} are 1")
