"""Times PETSc solves and collective HDF5 writes on tagwire and on MPICH, and prints a table.

Run it with the Python of a conda-forge environment that has tagwire and the MPICH builds of petsc4py and h5py.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

REPEATS = 5


def solve(side, preconditioner):
    """Conjugate gradients on the five-point Laplacian, with the preconditioner's set-up."""
    from petsc4py import PETSc

    matrix = PETSc.Mat().createAIJ(side * side, nnz=(5, 2))
    for row in range(*matrix.getOwnershipRange()):
        beside = [row + step for step in (-1, 1) if 0 <= row % side + step < side]
        others = beside + [each for each in (row - side, row + side) if 0 <= each < side * side]
        matrix.setValues(row, [row, *others], [4.0] + [-1.0] * len(others))
    matrix.assemble()
    solution, right = matrix.createVecs()
    right.set(1.0)

    def step():
        solver = PETSc.KSP().create()
        solver.setOperators(matrix)
        solver.setType("cg")
        solver.getPC().setType(preconditioner)
        solver.setTolerances(rtol=1e-8)
        solver.solve(right, solution)
        assert solver.is_converged
        solver.destroy()

    return step


def write(rows, columns, datasets=1, by_columns=False, **options):
    """From creating the file until it is closed."""
    import h5py
    import numpy as np
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    length = (columns if by_columns else rows) // world.size
    part = slice(world.rank * length, (world.rank + 1) * length)
    data = np.random.default_rng(world.rank).integers(0, 99, (rows, length) if by_columns else (length, columns)) / 7

    def step():
        with h5py.File("data.h5", "w", driver="mpio", comm=world) as file:
            for number in range(datasets):
                dataset = file.create_dataset(str(number), (rows, columns), "f8", **options)
                with dataset.collective:
                    dataset[(slice(None), part) if by_columns else part] = data

    return step


CASES = {
    "PETSc: CG with Jacobi, 250,000 unknowns": partial(solve, 500, "jacobi"),
    "PETSc: CG with multigrid, 250,000 unknowns": partial(solve, 500, "gamg"),
    "PETSc: CG with Jacobi, 10,000 unknowns": partial(solve, 100, "jacobi"),
    "HDF5: 128 MiB, split by rows": partial(write, 4096, 4096),
    "HDF5: 128 MiB, split by columns": partial(write, 4096, 4096, by_columns=True),
    "HDF5: 32 MiB in 1,024 chunks, with gzip": partial(write, 2048, 2048, chunks=(64, 64), compression=1),
    "HDF5: 200 datasets of 8 KiB": partial(write, 32, 32, datasets=200),
}


def measure(case):
    from mpi4py import MPI

    step, times = CASES[case](), []
    step()
    while len(times) < REPEATS or sum(times) < 1:
        MPI.COMM_WORLD.Barrier()
        start = time.perf_counter()
        step()
        times.append(MPI.COMM_WORLD.allreduce(time.perf_counter() - start, MPI.MAX))
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(statistics.median(times)))


def compare(cases, ranks, rounds):
    tools = Path(sys.executable).parent
    launchers = [
        [tools / "tagwire", "run", "-n", str(ranks)],
        [tools / "mpiexec.hydra", "-n", str(ranks), sys.executable],
    ]
    print("| Case | tagwire | MPICH | Ratio |\n|---|--:|--:|--:|")
    for case in cases:
        times = [[run(launcher, case) for launcher in launchers] for _ in range(rounds)]
        ours, theirs = map(statistics.median, zip(*times, strict=True))
        print(f"| {case} | {1000 * ours:,.1f} ms | {1000 * theirs:,.1f} ms | {ours / theirs:.2f} |", flush=True)


def run(launcher, case):
    with tempfile.TemporaryDirectory() as folder:
        command, environment = (
            [*launcher, os.path.abspath(__file__), "--measure", case],
            os.environ | {"OMP_NUM_THREADS": "1"},
        )
        return json.loads(subprocess.check_output(command, cwd=folder, env=environment, timeout=600))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("match", nargs="?", default="", help="run only the cases whose names have this text")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each system, in turn (default: 5)")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        measure(given.measure)
    else:
        compare([case for case in CASES if given.match in case], given.ranks, given.rounds)
