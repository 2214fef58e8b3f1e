"""ADIOS2, which writes and reads a series of steps."""

import adios2
import numpy as np
from mpi4py import MPI
from results import report

world = MPI.COMM_WORLD

with adios2.Stream("steps.bp", "w", world) as stream:
    for step in stream.steps(3):
        stream.write(
            "field", np.arange(4.0) * world.rank + step.current_step(), [4 * world.size], [4 * world.rank], [4]
        )
with adios2.Stream("steps.bp", "r", world) as stream:
    report("ADIOS2", [step.read("field") for step in stream.steps()])
