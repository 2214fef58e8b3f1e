"""MPI.Win."""
