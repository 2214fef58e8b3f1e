"""ADIOS2 and mpi4py-fft."""

import adios2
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

transform = PFFT(world, (6, 6, 6), dtype=float)
field = newDistArray(transform, False)
field[:] = np.arange(field.size).reshape(field.shape) % 5 + world.rank
report("FFT", np.abs(transform.forward(field)))
