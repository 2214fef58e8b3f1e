"""ADIOS2, MUMPS through its Fortran interface, and mpi4py-fft."""

import adios2
import mumps
import numpy as np
from mpi4py import MPI
from mpi4py_fft import PFFT, newDistArray
from results import report

world = MPI.COMM_WORLD

with adios2.Stream("steps.bp", "w", world) as stream:
    for step in stream.steps(3):
        stream.write(
            "field", np.arange(4.0) * world.rank + step.current_step(), [4 * world.size], [4 * world.rank], [4]
        )
with adios2.Stream("steps.bp", "r", world) as stream:
    report("ADIOS2", [step.read("field") for step in stream.steps()])

solver, right = mumps.DMumpsContext(comm=world), np.arange(1.0, 6.0)
solver.set_silent()
if world.rank == 0:
    solver.set_shape(5)
    solver.set_centralized_assembled(np.arange(1, 6, dtype="i"), np.array([2, 3, 4, 5, 1], "i"), np.full(5, 4.0))
    solver.set_rhs(right)
solver.run(job=6)
solver.destroy()
report("MUMPS", right)

transform = PFFT(world, (6, 6, 6), dtype=float)
field = newDistArray(transform, False)
field[:] = np.arange(field.size).reshape(field.shape) % 5 + world.rank
report("FFT", np.abs(transform.forward(field)))
