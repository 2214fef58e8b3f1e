"""Solves Poisson's equation on a square by conjugate gradients, once for each of many right-hand sides.

    conjugate_gradient.py [SIDE [SOLVES]]

Each rank has a strip of rows. An iteration exchanges the strips' edges, and makes two sums over all ranks.
"""

import sys
import time

import numpy as np
from mpi4py import MPI
from timing import report

comm = MPI.COMM_WORLD.Create_cart([MPI.COMM_WORLD.size])
above, below = comm.Shift(0, 1)
SIDE, SOLVES = (int(word) for word in (*sys.argv[1:], *("16", "1000")[len(sys.argv) - 1 :]))
TOLERANCE = 1e-10
WIDTH = SIDE + 1  # A column of zeros parts each row from the next, so that a strip is one flat array.
ROWS = SIDE // comm.size + (comm.rank < SIDE % comm.size)

padded = np.zeros((ROWS + 2) * WIDTH)
direction = padded[WIDTH:-WIDTH]
neighbours = [padded[WIDTH + offset :][: len(direction)] for offset in (-WIDTH, -1, 1, WIDTH)]
first, last, top_halo, bottom_halo = direction[:WIDTH], direction[-WIDTH:], padded[:WIDTH], padded[-WIDTH:]
own, total, product = np.zeros(1), np.zeros(1), np.zeros(len(direction))
gaps = product[SIDE::WIDTH]
communicating = 0.0


def apply_laplacian():
    """Sets `product` from `direction`."""
    global communicating, product
    start = time.perf_counter()
    MPI.Request.Waitall(
        [comm.Irecv(top_halo, above), comm.Irecv(bottom_halo, below), comm.Isend(first, above), comm.Isend(last, below)]
    )
    communicating += time.perf_counter() - start
    np.multiply(direction, 4, product)
    for neighbour in neighbours:
        product -= neighbour
    gaps.fill(0)


def dot(left, right):
    global communicating
    own[0] = left.dot(right)
    start = time.perf_counter()
    comm.Allreduce(own, total)
    communicating += time.perf_counter() - start
    return total.item()


def solve(load):
    global direction
    solution, residual = np.zeros_like(load), load.copy()
    direction[:] = load
    squared = dot(residual, residual)
    enough = squared * TOLERANCE**2
    while squared > enough:
        apply_laplacian()
        step = squared / dot(direction, product)
        solution += step * direction
        residual -= step * product
        squared, before = dot(residual, residual), squared
        direction *= squared / before
        direction += residual
    return solution


random = np.random.default_rng(comm.rank)
comm.Barrier()
began = time.perf_counter()
for _ in range(SOLVES):
    load = random.random(len(direction))
    load[SIDE::WIDTH] = 0
    direction[:] = solve(load)
    apply_laplacian()
    assert np.abs(product - load).max() < 1e-7
report(comm.rank, "solving", comm.size, time.perf_counter() - began)
report(comm.rank, "communicating", comm.size, communicating)
