"""MPI.File."""
