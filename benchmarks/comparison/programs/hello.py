"""The shortest job in which every rank talks. It is timed from outside."""

from mpi4py import MPI

assert MPI.COMM_WORLD.allreduce(1) == MPI.COMM_WORLD.size
